"""`--images` from the command line and in a study, through a tiny network with random weights."""

import csv
import io
import shlex

import pytest
from dosa_pipeline.cli import main
from dosa_pipeline.planning.plan import Plan

from dosa.datasets.preprocessing import image_cache

Image = pytest.importorskip("PIL.Image", reason="needs the extra 'images'")


def colours(number):
    return [(number >> bit) & 1 for bit in range(3)]


@pytest.fixture
def folder(study, image_model, monkeypatch):
    monkeypatch.setattr(image_cache, "user_cache_path", lambda *_, **__: study.home)
    (study.root / "pictures").mkdir()
    rows = ["file,red,green,blue,dull"]
    for n in range(48):
        shade = tuple(150 * bit + n for bit in colours(n))
        Image.new("RGB", (40, 30), shade).save(study.root / f"pictures/{n}.png")
        rows.append(",".join(map(str, [f"{n}.png", *colours(n), 1 - n % 2])))
    (study.root / "table.csv").write_text("\n".join(rows))
    return study


def test_a_model_fitted_on_pictures_labels_new_ones(folder, image_model, capsys):
    Image.new("RGB", (20, 20), (170, 20, 170)).save(folder.root / "new.jpg")
    (folder.root / "new.csv").write_text("file\nnew.jpg\n")
    pictures = f"--images file --image-folder pictures --image-model {image_model}"
    with folder.entered():
        assert main(shlex.split(f"fit table.csv --labels last:4 {pictures} -o m.dosa")) == 0
        capsys.readouterr()
        assert main(["predict", "m.dosa", "new.csv", "--image-folder", "."]) == 0
    (said,) = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert [name for name in ("red", "green", "blue", "dull") if float(said[name]) > 0] == [
        "red",
        "blue",
    ]


def test_a_class_incremental_study_runs_on_pictures(folder, image_model):
    pictures = {"images": "file", "image_folder": "pictures", "image_model": image_model}
    one = {"protocol": "class_incremental", "datasets": "colours", "compare": {"l3a": {}}}
    folder.configure(
        seeds=0,
        ray={"in_process": True},
        datasets={"colours": {"path": "table.csv", "labels": "last:4", **pictures}},
        methods={"l3a": {"estimator": "dosa.continual.L3A", "args": {"n_neurons": 64}}},
        studies={"one": one},
    )
    folder.here("fetch", "split", "plan", "train")
    (key,) = Plan.read(folder.root).keys
    assert [said.shape[1] for said in folder.store.read(key).predictions] == [2, 4]
