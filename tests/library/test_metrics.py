import numpy as np
import pandas as pd
import polars as pl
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


@pytest.mark.parametrize("name", metrics.__all__)
def test_any_spelling_and_order_of_the_labels_scores_alike(name):
    score = getattr(metrics, name)
    expected = score(TRUTH, PREDICTED)
    signed = PREDICTED if name == "negative_log_likelihood" else 2 * PREDICTED - 1  # no probability
    np.testing.assert_array_equal(score(2 * TRUTH - 1, signed), expected)
    np.testing.assert_array_equal(score(np.where(TRUTH, "TRUE", "FALSE"), PREDICTED), expected)
    truth, predicted = pd.DataFrame(TRUTH, columns=[*"abc"]), pl.DataFrame(PREDICTED, [*"abc"])
    np.testing.assert_array_equal(score(truth, predicted.select(*"cab")), expected)
    with pytest.raises(InputError, match="'c' has no prediction"):
        score(truth, predicted.rename({"c": "d"}))
    with pytest.warns(UserWarning, match="matched by position"):
        np.testing.assert_array_equal(score(truth, pl.DataFrame(PREDICTED, [*"xyz"])), expected)


@given(problems())
def test_unknown_cells_are_left_out(problem):
    truth, scores = problem
    known, predicted = np.random.default_rng(0).random(truth.shape) < 0.7, scores > 0.5
    truth[:2, 0], known[:2, 0], known[:, -1], known[2:3] = (0, 1), True, False, False
    shown = np.where(known, truth, np.nan)

    def mean(measure, other, axis, keep=len):
        lines = zip(*(np.moveaxis(a, 1 - axis, 0) for a in (truth, other, known)), strict=True)
        return pytest.approx(np.mean([measure(y[k], s[k]) for y, s, k in lines if keep(y[k])]))

    def f1(y, said):
        return 2 * (y & said).sum() / max(y.sum() + said.sum(), 1)

    def share_out_of_order(y, s):
        wrong = s[y == 1, None] <= s[y == 0]
        return wrong.mean() if wrong.size else 0

    assert metrics.macro_f1(shown, predicted) == mean(f1, predicted, 0)
    assert metrics.example_f1(shown, predicted) == mean(f1, predicted, 1)
    assert metrics.subset_accuracy(shown, predicted) == mean(np.array_equal, predicted, 1)
    assert metrics.micro_f1(shown, predicted) == f1(truth[known], predicted[known])
    assert metrics.hamming_loss(shown, predicted) == (truth != predicted)[known].mean()
    assert np.isnan(metrics.label_f1(shown, predicted)[-1])
    precision = mean(reference.average_precision_score, scores, 0, keep=any)
    assert metrics.mean_average_precision(shown, scores) == precision
    area = mean(reference.roc_auc_score, scores, 0, keep=lambda y: len(set(y)) == 2)
    assert metrics.roc_auc(shown, scores) == area
    assert metrics.ranking_loss(shown, scores) == mean(share_out_of_order, scores, 1)


def test_predictions_may_show_one_of_a_vectors_classes():
    assert metrics.macro_f1([1, 2, 2], [1, 1, 1]) == 0
    assert metrics.macro_f1(["ham", "spam", "spam"], ["spam"] * 3) == 0.8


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
        (metrics.macro_f1, PREDICTED - TRUTH, "holds -1, 0 and 1"),
        (metrics.macro_f1, np.where(PREDICTED, 1, np.nan), "Only Y_true may have unknown"),
        (metrics.macro_f1, [[1], [0, 1], [1], [0]], "differ in length"),
        (metrics.roc_auc, np.full(TRUTH.shape, "high"), "must hold numbers"),
        (metrics.macro_f1, PREDICTED / 2, "holds 0.5"),
        (metrics.macro_f1, [], "matrix"),
        (metrics.roc_auc, np.full(TRUTH.shape, np.nan), "NaN"),
    ],
)
def test_bad_input_is_refused(score, second, message):
    with pytest.raises(InputError, match=message):
        score(TRUTH, second)
