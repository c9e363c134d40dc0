"""What each release offered and pickled still works. Their folders are never rewritten."""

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

HERE = Path(__file__).parent
RELEASES = ["0.1.0", "0.2.0"]
NAMES = {release: json.loads((HERE / release / "names.json").read_text()) for release in RELEASES}
RECORDED = {release: dict(np.load(HERE / release / "recorded.npz")) for release in RELEASES}
X = RECORDED["0.1.0"]["X"]
Y = (X > 0).astype(int)
ESTIMATORS = [
    (release, name)
    for release in RELEASES
    for name in sorted(RECORDED[release].keys() - {"X", "counts", "words", "Preprocessor"})
]
each_release = pytest.mark.parametrize("release", RELEASES)


def unpickle(release, name):
    return pickle.loads(gzip.decompress((HERE / release / f"{name}.pkl.gz").read_bytes()))


def rows_of(name):
    return RECORDED["0.2.0"]["counts"] if name.endswith(".words") else X


def assert_scores_as_recorded(model, release, name):
    scores = model.decision_function(rows_of(name))
    agrees = np.isclose(scores, RECORDED[release][name], rtol=1e-4, atol=1e-5)
    assert agrees.mean() > 0.95  # rounding on another processor can flip a spike


@pytest.mark.parametrize(("release", "name"), ESTIMATORS)
def test_a_pickle_scores_as_recorded_and_goes_on_learning(release, name):
    model, rows, said = unpickle(release, name), rows_of(name), RECORDED[release][name] > 0
    assert type(model).__name__ == name.partition(".")[0]
    assert_scores_as_recorded(model, release, name)
    assert_scores_as_recorded(pickle.loads(pickle.dumps(model)), release, name)
    expected = dosa.metrics.macro_f1(Y[:, :3], said)
    assert model.score(rows, Y[:, :3]) == pytest.approx(expected, abs=0.05)
    assert clone(model).fit(rows, Y).predict(rows).shape == Y.shape
    if hasattr(model, "fit_task"):
        model.fit_task(rows, Y[:, 3:], labels=["new"])
        assert (model.n_tasks_, model.label_names_[2:]) == (3, ["label2", "new"])
        kept = model.predict(rows)[:, :3] == said
        assert kept.mean() > 0.7 or name == "CIFDMClassifier"  # its merge trains them anew


@pytest.mark.parametrize(
    ("release", "name"), [each for each in ESTIMATORS if "Classifier" in each[1]]
)
def test_a_pickle_can_become_a_saved_model(release, name, tmp_path):
    dosa.save_model(unpickle(release, name), tmp_path / "model.dosa")
    assert_scores_as_recorded(dosa.load_model(tmp_path / "model.dosa"), release, name)


@pytest.mark.parametrize("name", ["DOSAClassifier.recommended", "DOSAClassifier.recommended.words"])
def test_a_saved_model_keeps_its_standard_scores_or_tf_idf(name):
    assert_scores_as_recorded(dosa.load_model(HERE / "0.2.0" / f"{name}.dosa"), "0.2.0", name)


@each_release
def test_a_pickle_keeps_its_positive_class(release):
    model = unpickle(release, "words")
    assert_scores_as_recorded(model, release, "words")
    model.fit_task(X[:5], ["spam"] * 5, labels=["label0"])
    assert model.classes_.tolist() == ["ham", "spam"]


@each_release
def test_a_pickled_preprocessor_encodes_as_recorded(release):
    rows = HERE.parent / "io" / "saved_models" / "rows.csv"
    np.testing.assert_array_equal(
        unpickle(release, "Preprocessor").transform(rows), RECORDED[release]["Preprocessor"]
    )


def test_every_module_can_be_imported():
    def is_gone(module):
        try:
            import_module(module)
        except ModuleNotFoundError:
            return True
        return False

    assert list(filter(is_gone, NAMES["0.1.0"]["modules"])) == []


@each_release
def test_every_offered_name_takes_its_arguments(release):
    for path, arguments in NAMES[release]["offered"].items():
        found = resolve_name(path)
        if arguments:
            assert set(arguments.split()) <= signature(found).parameters.keys(), path
