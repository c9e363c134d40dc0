"""A change must give new keys to the fits that it can affect, and to no others."""

import shutil

import numpy as np
import pytest
from dosa_pipeline.planning import keys
from dosa_pipeline.planning.plan import Plan

LOSS = """
from helpers.maths import square

def loss(positive, negative, targets):
    return square(positive - negative - targets).sum()
"""


def write_table(path, seed):
    rng = np.random.default_rng(seed)
    cells = np.hstack([rng.random((60, 3)), rng.integers(0, 2, (60, 2))])
    np.savetxt(path, cells, fmt="%g", delimiter=",", header="a,b,c,sky,sea", comments="")


def planned(study):
    study.stages("fetch", "split", "plan")
    return {each.describe(): each.keys for each in Plan.read(study.root).combinations}


def test_only_the_fits_that_a_change_reaches_get_new_keys(study):
    (study.root / "mine.py").write_text(LOSS)
    (study.root / "helpers").mkdir()
    (study.root / "helpers" / "maths.py").write_text("def square(x):\n    return x * x\n")
    for seed, name in enumerate("xy"):
        write_table(study.root / f"{name}.csv", seed)
    params = {
        "methods": {"dosa": {"estimator": "dosa.DOSAClassifier"}},
        "datasets": {name: {"path": f"{name}.csv", "labels": "last:2"} for name in "xy"},
        "studies": {
            "one": {"datasets": ["x", "y"], "compare": {"dosa": {"loss": ["fmm", "mine.loss"]}}},
            "two": {"datasets": ["x"], "compare": {"dosa": {"n_layers": 3}}},
        },
    }
    study.configure(**params, seeds=[0, 1])
    before = planned(study)
    assert before["two / x / dosa n_layers=3"] == before["one / x / dosa loss=fmm"]  # the defaults
    assert len(Plan.read(study.root).keys) == 8

    # A module that the loss imports, one file, one more seed, and settings that are not hashed.
    (study.root / "helpers" / "maths.py").write_text("def square(x):\n    return x**2\n")
    write_table(study.root / "y.csv", seed=2)
    study.configure(**params, seeds=[0, 1, 2], ray={"address": "head:6379", "device": "cpu"})
    study.root = shutil.move(study.root, study.home / "moved")
    after = planned(study)
    unchanged = {name for name in before if after[name][:2] == before[name]}
    assert unchanged == {"one / x / dosa loss=fmm", "two / x / dosa n_layers=3"}


@pytest.mark.parametrize(
    ("path", "inside", "outside"),
    [
        ("dosa.SEAClassifier", "dosa.losses", "dosa.cifdm.classifier"),
        ("dosa.CIFDMClassifier", "dosa.base", "dosa.losses"),
        ("dosa.DOSAPlusClassifier", "dosa.plus.classifier", "dosa.metrics"),
        ("sklearn.svm.SVC", "dosa_pipeline.execution.fitting", "sklearn.svm"),
    ],
)
def test_a_key_follows_the_imports_of_the_estimator(path, inside, outside):
    found = keys.sources([path])
    assert inside in found and outside not in found


def test_imports_are_found_wherever_they_run(tmp_path, monkeypatch):
    package = tmp_path / "users_package"
    package.mkdir()
    for name in ("__init__", "sibling", "late", "for_types", "unused"):
        (package / f"{name}.py").touch()
    (package / "model.py").write_text(
        "import typing, dosa as d\n"
        "from . import sibling\n"
        "if typing.TYPE_CHECKING:\n"
        "    from . import for_types\n"
        "def make():\n"
        "    from .late import thing\n"
        "    return d.CIFDMClassifier()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    found = keys.sources(["users_package.model.make"])
    own = {name.removeprefix("users_package") for name in found if keys.is_users(name)}
    assert own == {"", ".model", ".sibling", ".late"}
    assert "dosa.cifdm.classifier" in found
