import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from dosa_pipeline.stages import fetch, split
from dosa_pipeline.storage.formats import read_json
from dosa_pipeline.storage.splits import read_split

from dosa._utils.errors import InputError
from dosa.datasets import download

TRIVIAL = {"every_label": {"estimator": "dosa.baselines.EveryLabel"}}

# Table I of the paper: rows and labels of each task.
TABLE_ONE = {
    "flags": ([43, 43, 43], [3, 2, 2]),
    "virus": ([32, 60, 32], [2, 2, 2]),
    "scene": ([405, 403, 403], [2, 2, 2]),
    "human": ([310, 310, 310, 310, 622], [2, 2, 2, 2, 3]),
}


def configure(study, names, **more):
    one = {"datasets": names, "protocol": "continual", "compare": {"every_label": {}}}
    study.configure(methods=TRIVIAL, studies={"one": one}, **more)


def test_the_real_sets_are_cut_as_in_table_one(study, real_datasets, monkeypatch):
    monkeypatch.setenv("DOSA_DATA_MIRROR", str(real_datasets))
    configure(study, list(TABLE_ONE))
    fetch.run(study.root)
    split.run(study.root)
    for name, sizes in TABLE_ONE.items():
        plain, file, shuffled, relabelled = (
            read_split(study.root, name, "paper", order)
            for order in (None, "file", "shuffled", "labels_shuffled")
        )
        assert (file.task_rows, file.task_labels) == sizes
        assert np.array_equal(file.X_train, plain.X_train)
        rows = [np.hstack([each.X_train, each.Y_train]).tolist() for each in (file, shuffled)]
        assert rows[0] != rows[1] and sorted(rows[0]) == sorted(rows[1])
        columns = [file.label_names.index(label) for label in relabelled.label_names]
        assert columns != sorted(columns)
        assert np.array_equal(relabelled.Y_test, file.Y_test[:, columns])
    assert read_split(study.root, "human", "all", "file").task_labels == [2, 2, 2, 2, 6]


@pytest.fixture
def server(study, monkeypatch):
    """Serves a stand-in for the file of virus, cut short while `cuts_short` is set."""
    content = b"the file" * 1000

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:100] if self.server.cuts_short else content)

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        file = {"name": "virus.arff", "url": f"http://127.0.0.1:{running.server_port}/"}
        file["sha256"] = hashlib.sha256(content).hexdigest()
        (study.home / "catalogue.json").write_text(json.dumps({"virus": {"files": [file]}}))
        monkeypatch.setenv("DOSA_CATALOGUE", str(study.home / "catalogue.json"))
        monkeypatch.setenv("DOSA_OFFLINE", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(download, "RETRY_PAUSES_SECONDS", (0,))
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield running
        running.shutdown()


def test_a_download_cut_short_is_a_missing_set_that_the_next_run_tries_again(study, server, capsys):
    def missing():
        fetch.run(study.root)
        sources = read_json(study.root / "data" / "sources.json")["datasets"]
        return [name for name, facts in sources.items() if facts["missing"]]

    server.cuts_short = True
    configure(study, ["virus", "digits"], strict=True)
    with pytest.raises(InputError, match="virus is missing, and 'strict' is set"):
        missing()
    configure(study, ["virus", "digits"])
    assert missing() == ["virus"]
    assert "virus is missing" in capsys.readouterr().err
    assert list((study.root / "data" / "raw").iterdir()) == []
    server.cuts_short = False
    assert missing() == []


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"path": "absent.csv", "tasks": 2}, "there is no file absent.csv"),
        ({}, "needs its 'tasks'"),
        ({"tasks": 3}, "2 labels make 1 to 2 tasks"),
        ({"tasks": {"rows": [5, 5], "labels": 2}}, "add up to the 14 training rows"),
    ],
)
def test_a_fault_in_a_users_data_set_names_its_entry(study, monkeypatch, entry, message):
    monkeypatch.chdir(study.root)
    rows = "".join(f"{row / 7},{row % 2},{row % 3 % 2}\n" for row in range(20))
    (study.root / "mine.csv").write_text("size,sky,sea\n" + rows)
    configure(study, ["mine"], datasets={"mine": {"path": "mine.csv", "labels": "last:2"} | entry})
    with pytest.raises(InputError, match=f"datasets.mine: .*{message}"):
        fetch.run(study.root)
        split.run(study.root)


def test_an_edited_labels_file_or_picture_changes_what_dvc_watches(study):
    def sources():
        study.here("fetch")
        return (study.root / "data" / "sources.json").read_text()

    files = {"x.csv": "id,picture\n1,a.png\n2,b.png\n", "y.csv": "id,sky\n1,0\n2,1\n"}
    for name, text in (files | {"a.png": "a", "b.png": "b"}).items():
        (study.root / name).write_text(text)
    entry = {"path": "x.csv", "labels_file": "y.csv", "images": "picture", "tasks": 1}
    configure(study, ["mine"], datasets={"mine": entry})
    seen = [sources(), sources()]
    for name, text in {"y.csv": "id,sky\n1,1\n2,0\n", "b.png": "c"}.items():
        (study.root / name).write_text(text)
        seen.append(sources())
    assert seen[0] == seen[1] and len(set(seen)) == 3 and str(study.root) not in seen[0]


def test_a_users_set_keeps_a_name_that_the_catalogue_took_later(study):
    rows = "".join(f"{row / 7},{row % 2},{row % 3 % 2}\n" for row in range(20))
    (study.root / "mine.csv").write_text("size,sky,sea\n" + rows)
    entry = {"path": "mine.csv", "labels": "last:2", "tasks": 2}
    configure(study, ["medical"], datasets={"medical": entry})
    study.here("fetch", "split")
    assert read_split(study.root, "medical", "all", "file").label_names == ["sky", "sea"]
