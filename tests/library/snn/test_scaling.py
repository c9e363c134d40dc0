import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import TfidfTransformer

from dosa import DOSAClassifier, SEAClassifier
from dosa._numerics.rows import scaled_rows
from dosa._numerics.scaling import Scaler

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 8))
Y = X[:, :3] + rng.normal(size=(300, 3)) > 0
COUNTS = rng.poisson(0.1, (300, 40)).astype(float)


def test_z_scores_are_cut_at_three_and_a_constant_feature_is_zero():
    rows = np.column_stack([np.exp(X), np.full(300, 7)])
    found = Scaler.fit(rows, "zscore").transform(rows)
    np.testing.assert_allclose(found[:, :-1], stats.zscore(np.exp(X)).clip(-3, 3), atol=1e-5)
    assert (found.max(), np.abs(found[:, -1]).max()) == (3, 0)


def test_tfidf_is_scikit_learns_of_log_counts():
    expected = TfidfTransformer().fit_transform(np.log1p(COUNTS)).toarray()
    scaler = Scaler.fit(sparse.csr_array(COUNTS), "tfidf")
    np.testing.assert_allclose(scaler.transform(COUNTS), 32 * expected, rtol=1e-5)
    stored = scaled_rows(sparse.csr_array(COUNTS), scaler).values
    np.testing.assert_allclose(stored, 32 * expected[expected > 0], rtol=1e-5)


@pytest.mark.parametrize("n_folds", [0, 2])
def test_float32_and_float64_rows_give_the_same_model_and_stay_as_they_are(n_folds):
    kinds = X.copy(), X.astype(np.float32)
    arguments = {"n_layers": 1, "n_epochs": 10, "threshold_folds": n_folds, "random_state": 0}
    models = [DOSAClassifier(**arguments).fit(rows, Y) for rows in kinds]
    for rows in kinds:
        np.testing.assert_array_equal(rows, X.astype(rows.dtype))
    first, *others = (model.decision_function(rows) for model in models for rows in kinds)
    for scores in others:
        np.testing.assert_array_equal(scores, first)


@pytest.mark.parametrize("rows", [1e9 + X, 1e-60 * X, 1e60 * X], ids=["far", "tiny", "huge"])
def test_features_that_float32_would_blur_keep_their_precision(rows):
    model = DOSAClassifier(n_layers=0, n_epochs=1, encoder="direct").fit(rows, Y)
    expected = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    np.testing.assert_allclose(model.encode(rows)[0], expected, atol=1e-5)


@pytest.mark.parametrize("n_layers", [0, 1])
@pytest.mark.parametrize("scaling", ["minmax", "zscore"])
def test_a_feature_that_was_constant_comes_alive_and_leaves_old_scores_alone(n_layers, scaling):
    arguments = {"n_layers": n_layers, "scaling": scaling, "threshold_folds": 0, "weight_decay": 0}
    first, truth = X * (np.arange(8) > 0), X[:, :1] > 0
    still, learner = (
        SEAClassifier.recommended(**arguments, n_neurons=32, input_dropout=0, random_state=0).fit(
            first, Y[:, 1:]
        )
        for _ in range(2)
    )
    before = still.decision_function(X)
    still.set_params(learning_rate=1e-12).fit_task(X, truth)
    np.testing.assert_allclose(still.decision_function(X)[:, :2], before, atol=1e-5)
    assert (learner.fit_task(X, truth).predict(X)[:, 2:] == truth).mean() > 0.85
