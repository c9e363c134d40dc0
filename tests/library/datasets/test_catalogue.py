import json

import numpy as np
import pytest
from scipy import sparse
from scipy.io.arff import loadarff
from sklearn.datasets import load_digits

from dosa._utils.errors import InputError
from dosa.datasets import load
from dosa.datasets.catalogue import catalogue
from dosa.datasets.download import git_blob_sha1
from dosa.datasets.splitting import cut_tasks

PAPER = [name for name, entry in catalogue().items() if entry.kind == "paper"]
AT_HAND = [name for name in PAPER if name != "eukaryote"]
BENCHMARK = [name for name, entry in catalogue().items() if entry.kind == "benchmark"]
QUICK = ("medical", "yahoo_recreation", "reuters_k500")  # two files, MATLAB, a split by rule
TABLE_ONE = {  # rows and labels of each task
    "flags": ([43, 43, 43], [3, 2, 2]),
    "virus": ([32, 60, 32], [2, 2, 2]),
    "scene": ([405, 403, 403], [2, 2, 2]),
    "human": ([310, 310, 310, 310, 622], [2, 2, 2, 2, 3]),
    "eukaryote": ([435, 530, 438, *[465] * 7], [*[2] * 9, 1]),
}


@pytest.fixture
def manifest(real_datasets, monkeypatch):
    monkeypatch.setenv("DOSA_DATA_MIRROR", str(real_datasets))
    return json.loads((real_datasets / "manifest.json").read_text())


@pytest.mark.parametrize("name", AT_HAND)
def test_counts_match_the_manifest(name, manifest, tmp_path):
    data, facts, entry = load(name, folder=tmp_path), manifest[name], catalogue()[name]
    assert data.X_train.shape == (facts["train_rows"], facts["features"])
    assert data.X_test.shape == (facts["test_rows"], facts["features"])
    assert data.label_names == facts["label_names"]
    assert data.Y_train.sum(axis=0).tolist() == facts["train_positives"]
    assert data.Y_test.sum(axis=0).tolist() == facts["test_positives"]
    kept = data.take_labels(entry.paper_labels)
    assert cut_tasks(kept, rows=entry.task_rows, labels=entry.task_labels)[1] == entry.task_rows


@pytest.mark.parametrize(
    "name",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in BENCHMARK],
)
def test_benchmark_sets_are_sparse_and_as_pinned(name, manifest, real_datasets, tmp_path):
    facts = json.loads((real_datasets / "benchmark.json").read_text())[name]
    data = load(name, folder=tmp_path)
    assert sparse.issparse(data.X_train)
    assert sparse.vstack([data.X_train, data.X_test]).shape == (facts["rows"], facts["features"])
    assert len(data.Y_train) == facts.get("train_rows", (np.arange(facts["rows"]) % 5 < 3).sum())
    assert data.Y_train.sum() + data.Y_test.sum() == facts["positive_cells"]
    assert len(data.label_names) == facts["labels"]
    pins = [(f["url"], f["sha256"]) for f in facts["files"] if not f["name"].endswith(".xml")]
    assert [(f.url, f.sha256) for f in catalogue()[name].files] == pins


def test_the_catalogue_pins_what_the_manifest_does(manifest):
    assert set(PAPER) == set(manifest)
    for name, facts in manifest.items():
        entry = catalogue()[name]
        pins = [(f["url"], f.get("sha256"), f.get("git_blob_sha1")) for f in facts["files"]]
        pins = [pin for pin in pins if not pin[0].endswith(".xml")]
        assert [(f.url, f.sha256, f.git_blob_sha1) for f in entry.files] == pins
        assert entry.paper_dropped_labels == facts["paper_dropped_labels"]
        assert (entry.credit, entry.n_labels) == (facts["credit"], facts["labels"])


def test_cells_agree_with_scipy(manifest, real_datasets, tmp_path):
    records, header = loadarff(real_datasets / "foodtruck.arff")
    columns = [
        [values.index(cell.decode()) for cell in records[name]] if values else records[name]
        for name, (_, values) in ((name, header[name]) for name in header)
    ]
    cells = np.column_stack(columns)[np.arange(len(records)) % 5 >= 3]
    data = load("foodtruck", folder=tmp_path)
    np.testing.assert_array_equal(np.hstack([data.X_test, data.Y_test]), cells)


def test_tasks_match_table_one_and_use_every_row_and_label():
    for name, sizes in TABLE_ONE.items():
        assert (catalogue()[name].task_rows, catalogue()[name].task_labels) == sizes
    for entry in catalogue().values():
        assert sum(entry.task_rows) == entry.train_rows
        assert sum(entry.task_labels) == len(entry.paper_labels)


def test_digits_are_labelled_by_their_value():
    data, digits = load("digits"), load_digits()
    np.testing.assert_array_equal(np.vstack([data.X_train, data.X_test]), digits.data)
    seven = data.Y_train[digits.target.tolist().index(7)]
    assert np.array(data.label_names)[seven == 1].tolist() == ["prime", "five_or_more"]


def test_a_file_of_the_wrong_shape_is_refused(write, tmp_path, monkeypatch):
    header = "".join(f"@attribute a{column} numeric\n" for column in range(462))
    path = write(f"@relation short\n{header}@data\n{{0 1,461 1}}\n", "short.arff")
    file = {"name": path.name, "url": "", "git_blob_sha1": git_blob_sha1(path)}
    monkeypatch.setenv("DOSA_CATALOGUE", str(write(json.dumps({"eukaryote": {"files": [file]}}))))
    with pytest.raises(InputError, match="should have train_rows 4658, but has 1"):
        load("eukaryote", folder=tmp_path)


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'yeast'"):
        load("yeats")


@pytest.mark.parametrize("name", ["qtdb", "jsb", "nottingham", "aras"])
def test_sequences_are_as_pinned(name, manifest, real_datasets, tmp_path):
    facts = json.loads((real_datasets / "sequences.json").read_text())[name]
    data, pins = load(name, folder=tmp_path), [(f["url"], f["sha256"]) for f in facts["files"]]
    assert [(f.url, f.sha256) for f in catalogue()[name].files] == pins
    assert (len(data.X_train), len(data.X_test)) == (
        facts["train_sequences"],
        facts["test_sequences"],
    )
    X, Y = np.concatenate(data.X_train), np.concatenate(data.Y_train)
    assert (X.shape, Y.shape) == ((len(Y), facts["channels"]), (len(X), facts["labels"]))
    assert np.unique(X).tolist() == np.unique(Y).tolist() == [0, 1]
    if "train_positives" in facts:
        assert Y.sum(axis=0).tolist() == facts["train_positives"]
    else:  # music, whose labels are the next frame
        assert len(Y) == facts["train_steps"]
        np.testing.assert_array_equal(data.X_test[3][1:], data.Y_test[3][:-1])
