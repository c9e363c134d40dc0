import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from dosa import InputError
from dosa._numerics.thresholds import tune_thresholds
from dosa.base import Task
from dosa.baselines import MLP, CosineKernelRidge, ExtraTrees, TfidfLogistic, extra_trees
from dosa.metrics import mean_average_precision

RNG = np.random.default_rng(0)
WORDS = RNG.poisson(0.2, (300, 12)).astype(float)
NUMBERS = RNG.normal(size=(300, 4)) * [1, 10, 100, 1]
Y = (WORDS[:, :2] > 0).astype(int)
SIGNS = (NUMBERS[:, :2] > 0).astype(int)
AS_WORDS = np.full(12, "word")
QUICK = [
    CosineKernelRidge(),
    TfidfLogistic(random_state=0),
    MLP(n_neurons=32, n_epochs=10, learning_rate=0.03, random_state=0),
    ExtraTrees(n_trees=20, random_state=0),
]


@pytest.fixture(params=QUICK, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


@pytest.mark.parametrize(("X", "labels"), [(WORDS, Y), (NUMBERS, SIGNS)], ids=["words", "numbers"])
def test_each_learns_whatever_the_storage_and_despite_a_row_of_codes(model, X, labels):
    spoilt = X[:200].copy()
    spoilt[7] = -9999
    for rows in (X[:200], sparse.csr_array(X[:200]), spoilt):
        model.fit(rows, labels[:200], feature_kinds="word" if X is WORDS else "number")
        assert model.score(X[200:], labels[200:]) > 0.85


def test_sparse_rows_are_never_made_dense_as_a_whole(model, monkeypatch):
    toarray = sparse.csr_array.toarray

    def guarded(rows, *arguments, **keywords):
        assert rows.shape != WORDS.shape
        return toarray(rows, *arguments, **keywords)

    monkeypatch.setattr(sparse.csr_array, "toarray", guarded)
    model.fit(sparse.csr_array(WORDS), Y, feature_kinds="word")
    assert model.predict(WORDS[:3]).shape == (3, 2)


def test_constant_labels_stay_so_and_a_single_row_does_not_flood(model):
    labels = np.column_stack([np.zeros(300), np.ones(300), np.arange(300) == 7])
    never, always, once = model.fit(NUMBERS, labels).predict(NUMBERS).mean(axis=0)
    assert (never, always) == (0, 1)
    assert once < 0.2


def test_the_scores_behind_the_thresholds_are_held_out(model):
    rng = np.random.default_rng(1)
    noise = (rng.random((150, 3)) < 0.3).astype(np.float32)
    rows = rng.normal(size=(150, 100))
    held_out = model.fit(rows, noise)._fit_and_hold_out(Task(rows, noise))
    assert mean_average_precision(noise, held_out) < 0.45
    assert mean_average_precision(noise, model.decision_function(rows)) > 0.7
    np.testing.assert_allclose(model.thresholds_, tune_thresholds(held_out, noise)[0])


def test_kernel_ridge_equals_a_solve_for_each_row_left_out():
    rows = TfidfTransformer().fit_transform(np.log1p(WORDS)).toarray()
    K, centred = np.exp(2 * (rows @ rows.T - 1)), Y - Y.mean(axis=0)

    def predict(row, train):
        coefficients = np.linalg.solve(K[train][:, train] + np.eye(train.sum()), centred[train])
        return K[row, train] @ coefficients + Y.mean(axis=0)

    model, some = CosineKernelRidge(ridge=1, gamma=2), [0, 9, 299]
    model.fit(sparse.csr_array(WORDS), Y, feature_kinds="word")
    left_out = [predict(row, np.arange(300) != row) for row in some]
    whole = [predict(row, np.ones(300, bool)) for row in some]
    held_out = model._fit_and_hold_out(Task(WORDS, Y.astype(np.float32), feature_kinds=AS_WORDS))
    np.testing.assert_allclose(held_out[some], left_out, atol=1e-4)
    scores = model.decision_function(WORDS[some]) + model.thresholds_
    np.testing.assert_allclose(scores, whole, atol=1e-4)


def test_kernel_ridge_refuses_rows_past_its_memory():
    with pytest.raises(InputError, match=r"for 300 rows\. Raise max_rows"):
        CosineKernelRidge(max_rows=100).fit(WORDS, Y)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # of the reference's C and solver
def test_logistic_equals_scikit_learns_on_tf_idf():
    rows = TfidfTransformer().fit_transform(np.log1p(WORDS))
    reference = LogisticRegression(C=0.5, class_weight="balanced", solver="liblinear")
    model = TfidfLogistic(C=0.5).fit(WORDS, Y, feature_kinds="word")
    np.testing.assert_allclose(model.coef_[:, 1], reference.fit(rows, Y[:, 1]).coef_[0], atol=0.05)


def test_a_compact_tree_predicts_as_scikit_learns():
    rows, draws = NUMBERS.astype(np.float32), np.arange(300) % 3
    grown = ExtraTreeRegressor(min_samples_leaf=3, random_state=0).fit(rows, Y, draws)
    tree = extra_trees._Tree.of(grown.tree_, grown.apply(rows), draws, sparse.csr_array(Y))
    new = 0.9 * rows
    np.testing.assert_allclose(tree.shares[tree.leaves(new)].toarray(), grown.predict(new), 1e-5)


def test_trees_learn_many_labels_through_projections():
    many = np.tile(SIGNS, 12)
    model = clone(QUICK[3]).fit(NUMBERS[:200], many[:200])
    assert model.score(NUMBERS[200:], many[200:]) > 0.85


@pytest.mark.parametrize(
    "bad",
    [CosineKernelRidge(ridge=0), TfidfLogistic(n_folds=1), MLP(dropout=1), ExtraTrees(n_trees=0)],
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(InputError, match=r"^(ridge|n_folds|dropout|n_trees) must be"):
        bad.fit(WORDS, Y)


@pytest.mark.slow
@parametrize_with_checks(
    QUICK,
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a weighted row meets a batch once"
        for kind in ("dense", "sparse")
        if isinstance(model, MLP)
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_trees_probabilities_are_shares_and_a_constant_label_is_certain():
    rows = np.random.default_rng(0).normal(size=(1000, 2))
    chance = np.where(rows[:, 0] > 0, 0.8, 0.1)
    drawn = np.random.default_rng(1).random(len(chance)) < chance
    labels = np.column_stack([drawn, np.ones_like(drawn), np.zeros_like(drawn)])
    trees = ExtraTrees(n_trees=30, min_samples_leaf=10, max_features=1.0, random_state=0)
    shares = trees.fit(rows, labels).predict_proba(rows)
    assert np.abs(shares[:, 0] - chance).mean() < 0.12
    assert (shares[:, 1:] == [1, 0]).all()
