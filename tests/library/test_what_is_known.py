"""The kinds of the columns and the groups of the rows reach each estimator, and are used."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dosa import DOSAClassifier, InputError
from dosa._numerics.features import checked_kinds, choose_kinds
from dosa._numerics.kernel_ridge import dual_and_errors, inverse_root
from dosa.baselines import MLP, CosineKernelRidge, ExtraTrees, LaplacianKernelRidge, TfidfLogistic
from dosa.continual import L3A

rng = np.random.default_rng(0)
RECIPE = DOSAClassifier.recommended(n_neurons=32, n_epochs=15, input_dropout=0.1, random_state=0)


def name_of(model):
    return type(model).__name__


def ordinary_table(n_rows=700):
    """Age, income and temperature decide the labels, beside three categories of 30 levels."""
    scores = rng.normal(size=(n_rows, 3))
    levels = np.eye(30)[rng.integers(30, size=(n_rows, 3))].reshape(n_rows, -1)
    return np.hstack([[45, 50_000, 37] + [10, 9_000, 0.5] * scores, levels]), scores > 0.3


@pytest.mark.parametrize("kinds", [None, ["number"] * 3 + ["category"] * 90], ids=["bare", "said"])
@pytest.mark.parametrize(
    "model",
    [RECIPE, MLP(random_state=0), CosineKernelRidge(), TfidfLogistic(), L3A(n_neurons=512)],
    ids=name_of,
)
def test_the_numbers_of_a_table_with_categories_are_not_taken_for_words(model, kinds):
    X, Y = ordinary_table()
    model = clone(model).fit(X[:500], Y[:500], feature_kinds=kinds)
    assert model.feature_kinds_[:3].tolist() == ["number"] * 3
    assert kinds is None or model.feature_kinds_.tolist() == kinds
    assert model.score(X[500:], Y[500:]) > 0.75  # saying yes to all scores 0.55


@pytest.mark.parametrize("odd", [-1, 0, 1e6])
def test_no_single_row_changes_the_kinds_of_a_bare_array(odd):
    for X, kind in (rng.poisson(0.05, (300, 100)), "word"), (rng.normal(size=(300, 100)), "number"):
        spoiled = np.vstack([X, np.full(100, odd)])
        for rows in spoiled, sparse.csr_array(spoiled):
            assert set(choose_kinds(rows, checked_kinds(None, 100))) == {kind}


@pytest.mark.parametrize(("kinds", "message"), [(["word"], "1 entries"), ("words", "'word'")])
def test_bad_kinds_are_named(kinds, message):
    with pytest.raises(InputError, match=message):
        clone(RECIPE).fit(np.eye(4), np.eye(4), feature_kinds=kinds)


@pytest.mark.parametrize(
    "model", [LaplacianKernelRidge(), ExtraTrees(n_trees=30, random_state=0)], ids=name_of
)
def test_thresholds_are_not_flattered_by_a_patients_other_rows(model):
    """Each patient's rows are near twins, and say nothing of a stranger's label.

    Saying yes to most strangers is then best for F1. Twins make the model look sure instead.
    """
    rng = np.random.default_rng(1)
    patient = np.arange(300).repeat(4)
    X = rng.normal(size=(300, 10))[patient] + 0.01 * rng.normal(size=(1200, 10))
    Y = (rng.random((300, 6)) < 0.3)[patient]
    apart, mixed = (clone(model).fit(X[:600], Y[:600], groups=g) for g in (patient[:600], None))
    assert apart.score(X[600:], Y[600:]) > mixed.score(X[600:], Y[600:]) + 0.15


def test_a_networks_thresholds_hold_out_whole_groups():
    X, Y = rng.normal(size=(90, 4)), rng.random((90, 2)) < 0.3
    apart, mixed = (clone(RECIPE).fit(X, Y, groups=g) for g in (np.arange(90) // 30, None))
    np.testing.assert_array_equal(apart.predict_proba(X), mixed.predict_proba(X))
    assert not np.allclose(apart.thresholds_, mixed.thresholds_)


def test_a_groups_held_out_errors_are_those_of_a_ridge_fitted_without_it():
    X, Y, groups = rng.normal(size=(20, 3)), rng.normal(size=(20, 2)), np.arange(20) % 7
    kernel = X @ X.T
    _, errors = dual_and_errors(inverse_root(kernel.copy(), 0.5), Y, groups)
    for held in (groups == group for group in range(7)):
        dual = np.linalg.solve(kernel[~held][:, ~held] + 0.5 * np.eye((~held).sum()), Y[~held])
        np.testing.assert_allclose(errors[held], Y[held] - kernel[held][:, ~held] @ dual)


def test_a_score_takes_weights_also_where_metadata_is_routed():
    X, Y = ordinary_table(120)
    weights, model = rng.random(120), CosineKernelRidge().fit(X[:60], Y[:60])
    expected = f1_score(Y, model.predict(X), average="macro", sample_weight=weights)
    assert model.score(X, Y, sample_weight=weights) == pytest.approx(expected)
    pipeline = make_pipeline(StandardScaler(), clone(RECIPE).set_params(n_epochs=2))
    search = GridSearchCV(pipeline, {"dosaclassifier__n_steps": [2]}, cv=2)
    plain = search.fit(X, Y).best_score_
    with config_context(enable_metadata_routing=True):
        assert search.fit(X, Y).best_score_ == plain > 0


@pytest.mark.parametrize("method", ["decision_function", "predict_proba"])
def test_the_scores_of_one_column_are_cross_validated(method):
    X, Y = ordinary_table(120)
    model = clone(RECIPE).set_params(n_epochs=2)
    found = cross_val_predict(model, X, Y[:, :1], cv=KFold(2), method=method)
    expected = getattr(model.fit(X[:60], Y[:60, :1]), method)(X[60:])
    np.testing.assert_array_equal(found[60:], expected)


def test_weights_that_pass_the_memory_are_refused():
    X = sparse.eye_array(40, 20_000_000, format="csr")
    with pytest.raises(InputError, match="fewer features"):
        TfidfLogistic().fit(X, rng.random((40, 20_000)) < 0.5)
