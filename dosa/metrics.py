"""Multi-label scores.

`Y_true` and `Y_pred` are (rows, labels) matrices, dense or sparse, of 0 and 1, ±1, booleans or
words such as TRUE and FALSE; `scores` is larger where a label is likelier. A vector counts as one
label. Two frames are matched by their columns' names. NaN in `Y_true` is an unknown cell and is
left out, as is a label or a row with no known cell.

For sequences with labels at each step, both arguments are (rows, steps, labels) arrays or lists of
(steps, labels) arrays. The steps are pooled, so each counts as a row.

An F1 with no true and no predicted cell is 0. The values equal scikit-learn's, except that a single
column stays one label here, where scikit-learn takes it for two classes.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dosa._numerics.f1 import count, f1_along, f1_from_counts, macro_f1_of_known
from dosa._numerics.ranks import TrueCellRanks
from dosa._numerics.sequences import check_same_steps, has_steps, pool_steps
from dosa._utils.errors import InputError
from dosa._utils.targets import Targets, as_array, column_names, match_columns, read_targets

__all__ = [
    "example_f1",
    "hamming_loss",
    "inverse_weighted_f1",
    "label_f1",
    "macro_f1",
    "mean_average_precision",
    "micro_f1",
    "negative_log_likelihood",
    "ranking_loss",
    "roc_auc",
    "subset_accuracy",
    "top_label_accuracy",
    "weighted_f1",
]

_LEAST_PROBABILITY = 1e-15


def label_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> np.ndarray:
    """The F1 of each label: 2 TP / (2 TP + FP + FN).

    Parameters
    ----------
    Y_true, Y_pred : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    ndarray of shape (labels,)
        NaN for a label with no known cell.

    Examples
    --------
    >>> label_f1([[1, 0], [1, 1], [1, 0]], [[1, 0], [0, 1], [0, 0]]).tolist()
    [0.5, 1.0]
    """
    truth, predicted = _with_predictions(Y_true, Y_pred)
    return np.where(_has_known(truth, axis=0), f1_along(truth.positive, predicted), np.nan)


def micro_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """F1 of all cells pooled.

    Parameters
    ----------
    Y_true, Y_pred : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    truth, predicted = _with_predictions(Y_true, Y_pred)
    return float(f1_along(truth.positive, predicted, axis=None))


def macro_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Mean of the labels' F1.

    Parameters
    ----------
    Y_true, Y_pred : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    truth, predicted = _with_predictions(Y_true, Y_pred)
    return macro_f1_of_known(truth.positive, predicted, truth.known)


def weighted_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Mean of the labels' F1, each weighted by its number of true rows.

    Parameters
    ----------
    Y_true, Y_pred : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    f1, support = _f1_and_support(Y_true, Y_pred)
    return float(f1 @ support / max(support.sum(), 1))


def inverse_weighted_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """F_iw: mean of the labels' F1, each weighted by one over its number of true rows.

    Labels with no true row are left out.

    Parameters
    ----------
    Y_true, Y_pred : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float

    Examples
    --------
    >>> round(inverse_weighted_f1([[1, 0], [1, 1], [1, 0]], [[1, 0], [0, 1], [0, 0]]), 3)
    0.875
    """
    f1, support = _f1_and_support(Y_true, Y_pred)
    present = support > 0
    return float(np.average(f1[present], weights=1 / support[present])) if present.any() else 0.0


def example_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Mean of the rows' F1.

    Parameters
    ----------
    Y_true, Y_pred : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    truth, predicted = _with_predictions(Y_true, Y_pred)
    return float(f1_along(truth.positive, predicted, axis=1).mean(where=_has_known(truth, axis=1)))


def hamming_loss(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Share of wrong cells.

    Parameters
    ----------
    Y_true, Y_pred : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    truth, predicted = _with_predictions(Y_true, Y_pred)
    n_known = predicted.size if truth.known is None else np.count_nonzero(truth.known)
    return float(np.count_nonzero(truth.positive != predicted) / n_known)


def subset_accuracy(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Share of rows with no wrong cell.

    Parameters
    ----------
    Y_true, Y_pred : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    truth, predicted = _with_predictions(Y_true, Y_pred)
    return float((truth.positive == predicted).all(axis=1).mean(where=_has_known(truth, axis=1)))


def mean_average_precision(Y_true: ArrayLike, scores: ArrayLike) -> float:
    """Mean of the average precisions of the labels that have a true row; NaN if none has.

    A label's is the mean, over its true rows, of the true share of the rows that score as high.

    Parameters
    ----------
    Y_true, scores : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    ranks = TrueCellRanks(*_with_scores(Y_true, scores), axis=0)
    at_least, true_at_least = ranks.at_least()
    return _mean_ratio(ranks.total(true_at_least / at_least), ranks.n_true)


def roc_auc(Y_true: ArrayLike, scores: ArrayLike) -> float:
    """Mean area under the ROC curves of the labels that have true and false rows; else NaN.

    A label's is the share of its (true, false) pairs of rows that are in order; a tie counts half.

    Parameters
    ----------
    Y_true, scores : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    ranks = TrueCellRanks(*_with_scores(Y_true, scores), axis=0)
    in_order = ranks.total(ranks.mid_ranks()) - ranks.n_true * (ranks.n_true + 1) / 2
    return _mean_ratio(in_order, ranks.n_pairs)


def ranking_loss(Y_true: ArrayLike, scores: ArrayLike) -> float:
    """Mean share of a row's (true, false) label pairs where the true one does not score higher.

    A row with no such pair counts as 0.

    Parameters
    ----------
    Y_true, scores : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float
    """
    truth, values = _with_scores(Y_true, scores)
    ranks = TrueCellRanks(truth, values, axis=1)
    at_least, true_at_least = ranks.at_least()
    losses = ranks.total(at_least - true_at_least) / np.maximum(ranks.n_pairs, 1)
    return float(losses.mean(where=_has_known(truth, axis=1)))


def top_label_accuracy(Y_true: ArrayLike, scores: ArrayLike) -> float:
    """Share of rows whose highest-scoring label is true. Labels that tie share the row.

    Parameters
    ----------
    Y_true, scores : array-like or sparse matrix of shape (rows, labels)
        Give probabilities where there are some, since thresholds shift each label's scores.

    Returns
    -------
    float

    Examples
    --------
    >>> top_label_accuracy([[1, 0], [0, 1]], [[0.9, 0.2], [0.4, 0.4]])
    0.75
    """
    truth, values = _with_scores(Y_true, scores)
    known = True if truth.known is None else truth.known
    is_top = known & (values == values.max(axis=1, keepdims=True, where=known, initial=-np.inf))
    return _mean_ratio(count(is_top & truth.positive, axis=1), count(is_top, axis=1))


def negative_log_likelihood(Y_true: ArrayLike, probabilities: ArrayLike) -> float:
    """Mean over the rows of −Σ ln P(cell), in nats, summed over a row's labels.

    A cell's probability counts as at least 10⁻¹⁵, so that one cell cannot make it infinite.

    Parameters
    ----------
    Y_true, probabilities : array-like or sparse matrix of shape (rows, labels)

    Returns
    -------
    float

    Examples
    --------
    >>> round(negative_log_likelihood([[1, 0]], [[0.5, 0.5]]), 3)
    1.386
    """
    truth, values = _with_scores(Y_true, probabilities)
    if values.min() < 0 or values.max() > 1:
        raise InputError("probabilities must lie from 0 to 1, as those of predict_proba do.")
    right = np.where(truth.positive, values, 1 - values.astype(float)).clip(min=_LEAST_PROBABILITY)
    rows = -np.log(right).sum(axis=1, where=True if truth.known is None else truth.known)
    return float(rows.mean(where=_has_known(truth, axis=1)))


def _mean_ratio(numerators: np.ndarray, denominators: np.ndarray) -> float:
    defined = denominators > 0
    return float(np.mean(numerators[defined] / denominators[defined])) if defined.any() else np.nan


def _has_known(truth: Targets, axis: int) -> Any:
    return True if truth.known is None else truth.known.any(axis)


def _f1_and_support(Y_true: ArrayLike, Y_pred: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth, predicted = _with_predictions(Y_true, Y_pred)
    support = count(truth.positive)
    return f1_from_counts(count(truth.positive & predicted), support, count(predicted)), support


def _with_predictions(Y_true: ArrayLike, Y_pred: ArrayLike) -> tuple[Targets, np.ndarray]:
    """A prediction for an unknown cell counts as a no, like the cell itself."""
    truth, cells = _matched(Y_true, Y_pred, "Y_pred")
    # A vector of predictions may show only one of the true vector's classes.
    predicted = read_targets(
        cells if truth.classes is None else cells[:, 0], "Y_pred", truth.classes
    )
    if predicted.known is not None:
        raise InputError("Y_pred contains NaN. Only Y_true may have unknown cells.")
    return truth, predicted.positive if truth.known is None else predicted.positive & truth.known


def _with_scores(Y_true: ArrayLike, scores: ArrayLike) -> tuple[Targets, np.ndarray]:
    truth, values = _matched(Y_true, scores, "scores")
    try:
        values = values if values.dtype == np.float32 else values.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError("scores must hold numbers, as those of decision_function.") from None
    if np.isnan(values).any():
        raise InputError("scores contains NaN, which cannot be ranked. Has the model diverged?")
    return truth, values


def _matched(Y_true: ArrayLike, other: ArrayLike, name: str) -> tuple[Targets, np.ndarray]:
    """The truth, and the cells of `other` that go with it."""
    if has_steps(Y_true) and has_steps(other):
        check_same_steps(Y_true, other, ("Y_true", name))
    Y_true, other = pool_steps(Y_true, "Y_true"), pool_steps(other, name)
    truth, cells = read_targets(Y_true, "Y_true"), as_array(other, name)
    cells = cells.reshape(len(cells), -1)[:, match_columns(*map(column_names, (Y_true, other)))]
    if cells.shape != truth.positive.shape:
        raise InputError(f"{name} has shape {cells.shape}, but Y_true has {truth.positive.shape}.")
    if truth.known is not None and not truth.known.any():
        raise InputError("Y_true has no known cell, so there is nothing to score.")
    return truth, cells
