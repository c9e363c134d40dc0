import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks
from spikingjelly.activation_based.op_counter.simple_energy import SimpleEnergyCostConfig

from dosa._numerics.cost import energy_pj
from dosa._numerics.thresholds import tune_thresholds
from dosa._utils.errors import InputError
from dosa.baselines import (
    EveryLabel,
    FrequentLabels,
    LaplacianKernelRidge,
    PerTask,
    TunedLogistic,
    TunedSVC,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 4)) * [1, 10, 100, 1] * (RNG.random((90, 4)) < 0.7)
Y = (scale(X)[:, :2] + RNG.normal(0, 0.4, (90, 2)) > [0, 1]).astype(int)
TUNED = [
    TunedLogistic(Cs=[0.1], random_state=0),
    TunedSVC(Cs=[3.0], random_state=0),
    LaplacianKernelRidge(ridges=[0.3], random_state=0),
]
tuned = pytest.mark.parametrize("model", TUNED, ids=lambda model: type(model).__name__)


@parametrize_with_checks(TUNED)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (TUNED[0], LogisticRegression(C=0.1, class_weight="balanced")),
        (TUNED[1], SVC(C=3.0, gamma=1 / 4, class_weight="balanced")),
    ],
)
def test_scores_are_scikit_learns_less_a_threshold(model, reference):
    scores = clone(model).fit(X, Y).decision_function(X)
    for ours, y in zip(scores.T, Y.T, strict=True):
        assert np.ptp(ours - reference.fit(scale(X), y).decision_function(scale(X))) < 1e-2


def test_kernel_ridge_sets_its_thresholds_on_leave_one_out_scores():
    reference = KernelRidge(alpha=0.3, kernel="laplacian", gamma=1 / 4)
    rows, targets = scale(X).clip(-3, 3), Y - Y.mean(axis=0)
    thresholds, _ = tune_thresholds(
        cross_val_predict(reference, rows, targets, cv=LeaveOneOut()), Y
    )
    expected = reference.fit(rows, targets).predict(rows) - thresholds
    np.testing.assert_allclose(clone(TUNED[2]).fit(X, Y).decision_function(X), expected, atol=1e-6)


def test_held_out_scores_choose_the_penalty():
    rows = np.random.default_rng(1).normal(size=(200, 2))
    stripes = np.sin(3 * rows[:, :1]) > 0
    assert TunedSVC(Cs=[0.01, 100.0], random_state=0).fit(rows, stripes).penalty_ == 100
    assert LaplacianKernelRidge(ridges=[1000.0, 0.1]).fit(rows, stripes).penalty_ == 0.1


@tuned
def test_sparse_rows_give_the_same_scores(model):
    dense, thin = (clone(model).fit(x, Y).decision_function(X) for x in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(thin, dense, atol=2e-2)


@tuned
def test_constant_labels_stay_so_and_a_single_row_does_not_flood(model):
    labels = np.column_stack([np.zeros(90), np.ones(90), np.arange(90) == 7])
    never, always, once = clone(model).fit(X, labels).predict(X).mean(axis=0)
    assert (never, always) == (0, 1)
    assert once < 0.2


def test_a_kernel_baseline_says_when_it_samples_the_rows():
    with pytest.warns(UserWarning, match="40 of the 90 rows"):
        assert LaplacianKernelRidge(max_rows=40).fit(X, Y).support_.shape == (40, 4)


def test_a_bad_grid_is_named():
    with pytest.raises(InputError, match="Cs must be a list"):
        TunedSVC(Cs=1.0).fit(X, Y)


def test_frequent_labels_says_as_many_as_a_row_has():
    labels = [[0, 1, 1, 0], [1, 1, 1, 0], [0, 0, 1, 1]]
    assert FrequentLabels().fit(X[:3], labels).predict(X[:1]).tolist() == [[0, 1, 1, 0]]


@pytest.mark.parametrize("model", [TUNED[2], DecisionTreeClassifier(random_state=0)])
def test_per_task_joins_separate_fits_and_the_newest_answers(model):
    learner = PerTask(model).fit_task(X[:40], Y[:40], labels=["a", "b"])
    learner.fit_task(X[40:], Y[40:, :1], labels=["a"])
    first, second = clone(model).fit(X[:40], Y[:40]), clone(model).fit(X[40:], Y[40:, :1])
    expected = np.column_stack([second.predict(X), first.predict(X)[:, 1]])
    np.testing.assert_array_equal(learner.predict(X), expected)


class Cautious(LogisticRegression):
    """Predicts from a probability of 0.8 on, not where its decision function changes sign."""

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.8).astype(int)


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_per_task_takes_the_models_own_predictions():
    learner, alone = PerTask(Cautious()).fit(X, Y[:, :1]), Cautious().fit(X, Y[:, 0])
    assert (alone.predict(X) != (alone.decision_function(X) > 0)).any()
    np.testing.assert_array_equal(learner.predict(X)[:, 0], alone.predict(X))
    assert not learner.capabilities().signed_scores
    assert PerTask(EveryLabel()).capabilities().signed_scores
    assert not hasattr(PerTask(MultiOutputClassifier(RidgeClassifier())), "decision_function")


@pytest.mark.parametrize("labels", [Y, Y[:, :1], np.column_stack([Y[:, 0], np.zeros(90, int)])])
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_per_task_ranks_on_probabilities(labels):
    scores = PerTask(KNeighborsClassifier(7)).fit(X, labels).decision_function(X)
    shares = KNeighborsRegressor(7).fit(X, labels).predict(X)
    np.testing.assert_allclose(scores + 0.5, shares, atol=1e-12)


@tuned
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_row_of_codes_is_named_and_robust_scaling_survives_it(model, store):
    spoilt = X.copy()
    spoilt[7] = -99999
    with pytest.warns(UserWarning, match="row 7.*scaling='robust'"):
        clone(model).fit(store(spoilt), Y)
    robust = clone(model).set_params(scaling="robust").fit(store(spoilt), Y)
    assert robust.score(X, Y) > clone(model).fit(X, Y).score(X, Y) - 0.05


def test_operations_match_a_count_on_paper():
    logistic, svc, ridge = (clone(model).fit(X, Y) for model in TUNED)
    assert logistic.count_operations([[1, 0, 2, 3]])["multiply_accumulates"] == 3 * 2
    assert ridge.count_operations(X) == {
        "parameters": 90 * 4 + 90 * 2 + 2,
        "spikes": 0,
        "accumulates": 2 * 90 * 4,
        "multiply_accumulates": 90 * 2,
        "dense_operations": 2 * 90 * 4 + 90 * 2,
    }
    supports = [
        SVC(C=3, gamma=1 / 4, class_weight="balanced").fit(scale(X), y).support_ for y in Y.T
    ]
    products = 4 * len(np.union1d(*supports)) + sum(map(len, supports))
    assert svc.count_operations(X)["multiply_accumulates"] == products
    twice = PerTask(TUNED[2]).fit_task(X, Y).fit_task(X, Y)
    assert twice.count_operations(X)["accumulates"] == 2 * 2 * 90 * 4
    assert not hasattr(PerTask(EveryLabel()), "count_operations")


def test_the_energy_constants_are_spikingjellys():
    theirs, counts = SimpleEnergyCostConfig(), {"accumulates": 3, "multiply_accumulates": 2}
    arithmetic = 3 * theirs.e_ac_pj + 2 * theirs.e_mac_pj
    assert energy_pj(counts) == pytest.approx(arithmetic)
    traffic = 5 * 4 * theirs.e_memory_pj_per_byte
    assert energy_pj(counts, memory=True) == pytest.approx(arithmetic + traffic)


def test_per_task_hands_on_rows_in_their_own_shape():
    class TopRow:
        def fit(self, X, Y):
            assert X.shape[1:] == (2, 3)

        def predict(self, X):
            return X[:, 0, :] > 0.5

    pictures = np.random.default_rng(0).random((9, 2, 3))
    Y = (pictures[:, 0] > 0.5).astype(int)
    np.testing.assert_array_equal(PerTask(TopRow()).fit_task(pictures, Y).predict(pictures), Y)
