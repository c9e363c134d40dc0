"""One set of rules for targets, names, dtypes and sparse rows, for each exported estimator."""

import warnings
from copy import deepcopy
from inspect import isclass, signature

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import f1_score, get_scorer, roc_auc_score
from sklearn.utils.validation import has_fit_parameter

import dosa
from dosa import InputError
from dosa.sequence_base.classifier import SequenceClassifier

EXPORTS = [
    getattr(package, name)
    for package in (dosa, dosa.baselines, dosa.continual)
    for name in package.__all__
]
KINDS = [kind for kind in EXPORTS if isclass(kind) and issubclass(kind, BaseEstimator)]
KINDS.remove(dosa.continual.Strategy)  # a base class
TAKE_NO_TABLE = (SequenceClassifier, dosa.baselines.OnTraces)
KINDS = [kind for kind in KINDS if not issubclass(kind, TAKE_NO_TABLE)]
QUICK = {
    "random_state": 0,
    "n_epochs": 4,
    "learning_rate": 0.05,
    "n_neurons": 32,
    "n_layers": 1,
    "n_trees": 10,
    "Cs": (1.0,),
}
X = np.random.default_rng(0).random((120, 4))
X[X < 0.2] = 0
Y = (X[:, :3] > [0.3, 0.5, 0.7]).astype(int)
NAMES = ["sky", "sea", "sun"]


def quick(kind):
    """An instance. A wrapper gets a small SEA."""
    takes = signature(kind).parameters
    needed = [name for name, argument in takes.items() if argument.default is argument.empty]
    inner = [quick(dosa.SEAClassifier) for name in needed if name not in ("args", "kwargs")]
    return kind(*inner, **{name: QUICK[name] for name in QUICK.keys() & takes})


def for_each(condition=lambda kind: True):
    kinds = list(filter(condition, KINDS))
    return pytest.mark.parametrize("model", kinds, ids=lambda kind: kind.__name__, indirect=True)


every = for_each()
every_continual = for_each(lambda kind: hasattr(kind, "fit_task"))


@pytest.fixture
def model(request):
    return quick(request.param)


def scores(model, rows=X, targets=Y):
    return clone(model).fit(rows, targets).decision_function(X)


def test_the_estimators_are_found():
    assert {"DOSAClassifier", "TunedSVC", "Replay"} <= {kind.__name__ for kind in KINDS}


@every
def test_every_spelling_of_the_targets_fits_and_scores_alike(model):
    expected = model.fit(X, Y).decision_function(X)
    f1 = f1_score(Y, expected > 0, average="macro", zero_division=0)
    words = np.where(Y, "TRUE", "FALSE")
    for targets in 2 * Y - 1, words, sparse.csr_array(Y), pd.DataFrame(Y).astype("boolean"):
        np.testing.assert_array_equal(scores(model, targets=targets), expected)
        assert model.score(X, targets) == pytest.approx(f1)


@every
def test_bad_targets_are_named_and_change_nothing(model):
    expected = model.fit(X, Y).decision_function(X)
    ragged, mixed = [*Y[1:].tolist(), [1]], Y - Y[::-1]
    for method in filter(None, (model.fit, getattr(model, "fit_task", None), model.score)):
        for targets, reason in (2 * Y, "Multi-class"), (ragged, "length"), (mixed, "-1, 0 and 1"):
            with pytest.raises(InputError, match=reason):
                method(X, targets)
    np.testing.assert_array_equal(model.decision_function(X), expected)


@every
def test_unknown_cells_are_not_scored_and_are_learned_from_or_refused(model):
    known = np.random.default_rng(1).random(Y.shape) < 0.8
    with_nan = np.where(known, Y, np.nan)
    with_na = pd.DataFrame(with_nan).astype("Int8")
    said = model.fit(X, Y).predict(X)
    f1 = f1_score(Y * known, said * known, average="macro", zero_division=0)
    assert model.score(X, with_nan) == model.score(X, with_na) == pytest.approx(f1)
    if model.capabilities().unknown_cells:
        np.testing.assert_array_equal(scores(model, X, with_na), scores(model, X, with_nan))
    else:
        with pytest.raises(InputError, match="NaN"):
            model.fit(X, with_na)


@every
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_names_win_over_positions(model, frame):
    rows = frame(dict(zip("abcd", X.T, strict=True)))
    targets = frame(dict(zip(NAMES, Y.T, strict=True)))
    said = model.fit(rows, targets).predict(rows)
    assert (list(model.feature_names_in_), model.label_names_) == ([*"abcd"], NAMES)
    np.testing.assert_array_equal(said, scores(model) > 0)
    f1 = f1_score(Y, said, average=None, zero_division=0)
    assert model.score(rows, targets[NAMES[::-1]]) == pytest.approx(f1.mean())
    assert model.score(rows, targets["sea"]) == pytest.approx(f1[1])
    with pytest.raises(InputError, match="'moon' has no prediction"):
        model.score(rows, frame({"sky": Y[:, 0], "moon": Y[:, 1]}))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(rows[[*"dcba"]])


@every
def test_dtype_and_sparsity_change_at_most_2_percent_of_the_rows(model):
    said = model.fit(X, Y).predict(X)
    for rows in X.astype(np.float32), sparse.csr_array(X), sparse.coo_matrix(X):
        assert (model.predict(rows) != said).any(axis=1).mean() <= 0.02
        assert ((scores(model, rows) > 0) != said).any(axis=1).mean() <= 0.02


@every
def test_one_label_as_a_column_or_a_vector(model):
    column = Y[:, 1:2]
    expected = model.fit(X, column).decision_function(X)
    assert get_scorer("roc_auc")(model, X, column) == roc_auc_score(column, expected)
    for no, yes in ("ham", "spam"), (1, 2), ("false", "TRUE"):
        targets = np.where(column, yes, no)
        model.fit(X, targets[:, 0])
        np.testing.assert_array_equal(model.predict(X), np.where(expected[:, 0] > 0, yes, no))
        f1 = f1_score(column, expected > 0, zero_division=0)
        assert model.score(X, targets) == model.score(X, targets[:, 0]) == pytest.approx(f1)


@every_continual
def test_a_series_keeps_its_name(model):
    model.fit_task(X, pd.Series(Y[:, 0], name="a")).fit_task(X, pl.Series("b", Y[:, 1]))
    assert model.label_names_ == ["a", "b"]


@every_continual
def test_a_later_task_cannot_flip_the_positive_class(model):
    """Alone, the class 1 would be a yes."""
    twin = deepcopy(model.fit_task(X, Y[:, 0] + 1, labels=["a"]))
    model.fit_task(X[:40], np.ones(40, int), labels=["b"])
    twin.fit_task(X[:40], np.zeros((40, 1)), labels=["b"])
    np.testing.assert_array_equal(model.decision_function(X), twin.decision_function(X))
    with pytest.raises(InputError, match=r"classes are \[1, 2\]"):
        model.fit_task(X, Y[:, 0] + 2, labels=["a"])


@every_continual
def test_a_feature_that_was_constant_counts_in_a_later_task(model):
    # At this learning rate the scores of `fmm` collapse to noise around 0, whatever the features.
    model.set_params(**{name: "mm" for name in model.get_params() if name.endswith("loss")})
    model.fit_task(X * [1, 1, 1, 0], Y).fit_task(X, X[:, 3:] > 0.5)
    high, low = (model.decision_function(np.c_[X[:, :3], np.full(len(X), v)]) for v in (0.9, 0.1))
    assert (high[:, 3] > low[:, 3]).mean() > 0.85


@every
def test_an_outlier_is_named_unless_it_is_harmless(model):
    spoiled = np.vstack([np.full(4, -9999), X[1:]])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        clean = model.fit(X, Y).score(X, Y)
        assert not [warning for warning in caught if "flattens" in str(warning.message)]
        score = model.fit(spoiled, Y).score(X, Y)
    is_named = any("-9999, in row 0 and columns 0, 1" in str(w.message) for w in caught)
    assert is_named or score > clean - 0.05
    if "scaling" in model.get_params():
        assert model.set_params(scaling="robust").fit(spoiled, Y).score(X, Y) > clean - 0.1


@every
def test_sample_weights_count_or_are_refused(model):
    weights = np.where(Y[:, 0], 0.01, 1)
    if has_fit_parameter(model, "sample_weight"):
        weighed = model.fit(X, Y, sample_weight=weights).decision_function(X)
        assert not np.allclose(weighed, scores(model))
        weights = -weights
    with pytest.raises(InputError, match="sample_weight"):
        model.fit_together([model], X, Y, sample_weight=weights)


@for_each(lambda kind: not {"backbone", "estimator"} & signature(kind).parameters.keys())
def test_rows_with_several_axes_are_flattened(model):
    pictures = X.reshape(-1, 2, 2)
    flat, model = clone(model).fit(X, Y), clone(model).fit(pictures, Y)
    np.testing.assert_array_equal(model.predict(pictures), flat.predict(X))
    if hasattr(model, "count_operations"):
        assert model.count_operations(pictures) == flat.count_operations(X)
