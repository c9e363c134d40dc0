"""What release 0.1.0 offered and pickled still works. Its folder is never rewritten."""

import gzip
import json
import pickle
from importlib import import_module
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from sklearn.base import clone

import dosa

FOLDER = Path(__file__).with_name("0.1.0")
NAMES = json.loads((FOLDER / "names.json").read_text())
with np.load(FOLDER / "recorded.npz") as arrays:
    RECORDED = dict(arrays)
X = RECORDED["X"]
Y = (X > 0).astype(int)
ESTIMATORS = sorted(RECORDED.keys() - {"X", "words", "Preprocessor"})


def unpickle(name):
    return pickle.loads(gzip.decompress((FOLDER / f"{name}.pkl.gz").read_bytes()))


def assert_scores_as_recorded(model, name):
    agrees = np.isclose(model.decision_function(X), RECORDED[name], rtol=1e-4, atol=1e-5)
    assert agrees.mean() > 0.95  # rounding on another processor can flip a spike


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickle_scores_as_recorded_and_goes_on_learning(name):
    model = unpickle(name)
    assert isinstance(model, getattr(dosa, name, None) or getattr(dosa.baselines, name))
    assert_scores_as_recorded(model, name)
    assert_scores_as_recorded(pickle.loads(pickle.dumps(model)), name)
    assert model.score(X, Y[:, :3]) == pytest.approx(
        dosa.metrics.macro_f1(Y[:, :3], RECORDED[name] > 0), abs=0.05
    )
    assert clone(model).fit(X, Y).predict(X).shape == Y.shape
    if hasattr(model, "fit_task"):
        model.fit_task(X, Y[:, 3:], labels=["new"])
        assert (model.n_tasks_, model.label_names_[2:]) == (3, ["label2", "new"])
        kept = model.predict(X)[:, :3] == (RECORDED[name] > 0)
        assert kept.mean() > 0.7 or name == "CIFDMClassifier"  # its merge trains them anew


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name.endswith("Classifier")])
def test_a_pickle_can_become_a_saved_model(name, tmp_path):
    dosa.save_model(unpickle(name), tmp_path / "model.dosa")
    assert_scores_as_recorded(dosa.load_model(tmp_path / "model.dosa"), name)


def test_a_pickle_keeps_its_positive_class():
    model = unpickle("words")
    assert_scores_as_recorded(model, "words")
    model.fit_task(X[:5], ["spam"] * 5, labels=["label0"])
    assert model.classes_.tolist() == ["ham", "spam"]


def test_a_pickled_preprocessor_encodes_as_recorded():
    rows = FOLDER.parents[1] / "io" / "saved_models" / "rows.csv"
    np.testing.assert_array_equal(
        unpickle("Preprocessor").transform(rows), RECORDED["Preprocessor"]
    )


def test_every_module_can_be_imported():
    def is_gone(module):
        try:
            import_module(module)
        except ModuleNotFoundError:
            return True
        return False

    assert list(filter(is_gone, NAMES["modules"])) == []


def test_every_offered_name_takes_its_arguments():
    for path, arguments in NAMES["offered"].items():
        found = resolve_name(path)
        if arguments:
            assert set(arguments.split()) <= signature(found).parameters.keys(), path
