import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics as reference

from dosa import metrics
from dosa._utils.errors import InputError

TRUTH = np.array([[1, 0, 0], [1, 1, 0], [1, 0, 0], [1, 0, 0]])
PREDICTED = np.array([[1, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]])


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shape = draw(st.integers(2, 30)), draw(st.integers(2, 6))
    truth = rng.random(shape) < draw(st.sampled_from([0.05, 0.4, 0.9]))
    scores = (rng.normal(size=shape) + truth).round(draw(st.sampled_from([0, 5])))  # 0 gives ties
    return truth.astype(int), scores


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("label_f1", [6 / 7, 2 / 3, 0]),
        ("micro_f1", 8 / 10),
        ("macro_f1", (6 / 7 + 2 / 3) / 3),
        ("weighted_f1", (4 * 6 / 7 + 2 / 3) / 5),
        ("inverse_weighted_f1", (6 / 7 / 4 + 2 / 3) / (1 / 4 + 1)),
        ("example_f1", (2 / 3 + 1 + 1 + 0) / 4),
        ("hamming_loss", 2 / 12),
        ("subset_accuracy", 2 / 4),
    ],
)
def test_worked_example(name, expected):
    score = getattr(metrics, name)
    assert score(TRUTH, PREDICTED) == pytest.approx(expected)
    assert score(sparse.csr_array(TRUTH), PREDICTED.tolist()) == pytest.approx(expected)


def test_worked_ranking_with_a_tie():
    truth, scores = [1, 0, 1, 0], [0.9, 0.5, 0.5, -np.inf]
    assert metrics.mean_average_precision(truth, scores) == pytest.approx((1 + 2 / 3) / 2)
    assert metrics.roc_auc(truth, scores) == 3.5 / 4
    assert metrics.ranking_loss([truth], [scores]) == 1 / 4


@given(problems())
def test_predictions_score_as_in_scikit_learn(problem):
    truth, scores = problem
    predicted = (scores > 0.5).astype(int)
    for score, average in [
        (metrics.label_f1, None),
        (metrics.micro_f1, "micro"),
        (metrics.macro_f1, "macro"),
        (metrics.weighted_f1, "weighted"),
        (metrics.example_f1, "samples"),
    ]:
        expected = reference.f1_score(truth, predicted, average=average, zero_division=0)
        assert score(truth, predicted) == pytest.approx(expected)
    assert metrics.hamming_loss(truth, predicted) == reference.hamming_loss(truth, predicted)
    assert metrics.subset_accuracy(truth, predicted) == reference.accuracy_score(truth, predicted)


@given(problems())
def test_rankings_score_as_in_scikit_learn(problem):
    truth, scores = problem
    truth[:2, 0] = 0, 1
    columns = list(zip(truth.T, scores.T, strict=True))
    precision = [reference.average_precision_score(y, s) for y, s in columns if y.any()]
    area = [reference.roc_auc_score(y, s) for y, s in columns if y.any() and not y.all()]
    assert metrics.mean_average_precision(truth, scores) == pytest.approx(np.mean(precision))
    assert metrics.roc_auc(truth, scores) == pytest.approx(np.mean(area))
    expected = reference.label_ranking_loss(truth, scores)
    assert metrics.ranking_loss(truth, scores) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["micro_f1", "macro_f1", "weighted_f1", "inverse_weighted_f1"])
def test_a_single_column_is_one_label_not_two_classes(name):
    truth, predicted = np.array([1, 1, 1, 0, 0, 0, 0, 0]), np.array([1, 0, 0, 0, 0, 0, 0, 0])
    assert getattr(metrics, name)(truth[:, None], predicted[:, None]) == 0.5
    assert getattr(metrics, name)(truth, predicted) == 0.5


def test_no_true_cell():
    nothing = np.zeros((3, 2))
    assert metrics.weighted_f1(nothing, nothing) == 0
    assert metrics.inverse_weighted_f1(nothing, nothing) == 0
    assert np.isnan(metrics.roc_auc(nothing, nothing))
    assert np.isnan(metrics.mean_average_precision(nothing, nothing))


@pytest.mark.parametrize(
    ("score", "second", "message"),
    [
        (metrics.macro_f1, PREDICTED[:, :1], "has shape"),
        (metrics.macro_f1, 2 * PREDICTED - 1, "holds -1"),
        (metrics.macro_f1, PREDICTED / 2, "holds 0.5"),
        (metrics.macro_f1, [], "matrix"),
        (metrics.roc_auc, np.full(TRUTH.shape, np.nan), "NaN"),
    ],
)
def test_bad_input_is_refused(score, second, message):
    with pytest.raises(InputError, match=message):
        score(TRUTH, second)
