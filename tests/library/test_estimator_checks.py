"""What every classifier owes to scikit-learn's conventions and to ours."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from dosa import CIFDMClassifier, DOSAClassifier, DOSAPlusClassifier, SEAClassifier

# Few epochs at a high rate keep the checks quick.
CLASSIFIERS = [
    DOSAClassifier(n_layers=1, loss="mm", n_epochs=40, learning_rate=0.02, random_state=0),
    SEAClassifier(loss="mm", n_epochs=40, learning_rate=0.05, random_state=0),
    CIFDMClassifier(n_epochs=25, learning_rate=0.02, random_state=0),
    DOSAPlusClassifier(n_neurons=256, random_state=0),
]
X = np.random.default_rng(0).random((150, 5))
Y = (X[:, :3] > 0.5).astype(int)


@pytest.fixture(params=CLASSIFIERS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


def expected_failures(model):
    reason = "a weighted row is held out whole, and meets a batch once, unlike a repeated row"
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(checks, reason)


@parametrize_with_checks(CLASSIFIERS, expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_pipelines_searches_and_cross_validation(model):
    pipeline = make_pipeline(StandardScaler(), model)
    assert cross_val_score(pipeline, X, Y, cv=2).min() > 0.7
    search = GridSearchCV(model, {"random_state": [0, 1]}, cv=2).fit(X, Y)
    assert search.predict(X).shape == Y.shape


def test_a_rows_score_depends_on_that_row_alone(model):
    scores = model.fit(X, Y).decision_function(X)
    order = np.random.default_rng(0).permutation(len(X))
    one_by_one = np.concatenate([model.decision_function(row[None]) for row in X[:9]])
    np.testing.assert_array_equal(one_by_one, scores[:9])
    np.testing.assert_array_equal(model.decision_function(X[order]), scores[order])
    np.testing.assert_array_equal(model.decision_function(sparse.csr_array(X)), scores)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).decision_function(X), scores)
    np.testing.assert_array_equal(model.predict(X), scores > 0)


def test_the_seed_fixes_the_fit(model):
    first, again, other = (
        clone(model).set_params(random_state=seed).fit(X, Y).decision_function(X)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
