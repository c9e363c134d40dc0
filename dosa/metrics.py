"""Multi-label scores.

`Y_true` and `Y_pred` are (rows, labels) matrices of 0 and 1, dense or sparse; `scores` has the
same shape and is larger where a label is likelier. A vector counts as one label. An F1 with no
true and no predicted cell is 0. The values equal scikit-learn's, except that a single column
stays one label here, where scikit-learn takes it for two classes.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from dosa._numerics.f1 import f1_along
from dosa._utils.errors import InputError

__all__ = [
    "example_f1",
    "hamming_loss",
    "inverse_weighted_f1",
    "label_f1",
    "macro_f1",
    "mean_average_precision",
    "micro_f1",
    "ranking_loss",
    "roc_auc",
    "subset_accuracy",
    "weighted_f1",
]


def label_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> np.ndarray:
    """The F1 of each label.

    >>> label_f1([[1, 0], [1, 1], [1, 0]], [[1, 0], [0, 1], [0, 0]]).tolist()
    [0.5, 1.0]
    """
    return f1_along(*_with_predictions(Y_true, Y_pred))


def micro_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """F1 of all cells pooled."""
    return float(f1_along(*_with_predictions(Y_true, Y_pred), axis=None))


def macro_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Mean of the labels' F1."""
    return float(label_f1(Y_true, Y_pred).mean())


def weighted_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Mean of the labels' F1, each weighted by its number of true rows."""
    truth, predicted = _with_predictions(Y_true, Y_pred)
    support = truth.sum(axis=0)
    return float(f1_along(truth, predicted) @ support / max(support.sum(), 1))


def inverse_weighted_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """F_iw: mean of the labels' F1, each weighted by one over its number of true rows.

    Labels with no true row are left out.

    >>> round(inverse_weighted_f1([[1, 0], [1, 1], [1, 0]], [[1, 0], [0, 1], [0, 0]]), 3)
    0.875
    """
    truth, predicted = _with_predictions(Y_true, Y_pred)
    support = truth.sum(axis=0)
    present = support > 0
    if not present.any():
        return 0.0
    return float(np.average(f1_along(truth, predicted)[present], weights=1 / support[present]))


def example_f1(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Mean of the rows' F1."""
    return float(f1_along(*_with_predictions(Y_true, Y_pred), axis=1).mean())


def hamming_loss(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Share of wrong cells."""
    truth, predicted = _with_predictions(Y_true, Y_pred)
    return float((truth != predicted).mean())


def subset_accuracy(Y_true: ArrayLike, Y_pred: ArrayLike) -> float:
    """Share of rows with no wrong cell."""
    truth, predicted = _with_predictions(Y_true, Y_pred)
    return float((truth == predicted).all(axis=1).mean())


def mean_average_precision(Y_true: ArrayLike, scores: ArrayLike) -> float:
    """Mean of the average precisions of the labels that have a true row; NaN if none has."""
    truth, values = _with_scores(Y_true, scores)
    is_true, true_ahead, false_ahead = _rank(truth.T, values.T)
    precision = true_ahead / (true_ahead + false_ahead)
    return _mean_ratio((precision * is_true).sum(axis=1), is_true.sum(axis=1))


def roc_auc(Y_true: ArrayLike, scores: ArrayLike) -> float:
    """Mean area under the ROC curves of the labels that have true and false rows; else NaN."""
    truth, values = _with_scores(Y_true, scores)
    is_true, true_ahead, false_ahead = _rank(truth.T, values.T)
    pairs = true_ahead[:, -1] * false_ahead[:, -1]
    won_or_tied = (true_ahead * ~is_true).sum(axis=1)
    won = pairs - (false_ahead * is_true).sum(axis=1)
    return _mean_ratio((won + won_or_tied) / 2, pairs)


def ranking_loss(Y_true: ArrayLike, scores: ArrayLike) -> float:
    """Mean share of a row's (true, false) label pairs where the true one does not score higher.

    A row with no such pair counts as 0.
    """
    is_true, true_ahead, false_ahead = _rank(*_with_scores(Y_true, scores))
    pairs = true_ahead[:, -1] * false_ahead[:, -1]
    return float(np.mean((false_ahead * is_true).sum(axis=1) / np.maximum(pairs, 1)))


def _rank(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row by falling score: its truth, and the true and false cells scoring at least that."""
    order = np.argsort(-scores, axis=1)
    is_true = np.take_along_axis(truth, order, axis=1)
    ranked = np.take_along_axis(scores, order, axis=1)
    width = scores.shape[1]
    last_tied = np.broadcast_to(np.arange(width), scores.shape).copy()
    last_tied[:, :-1][ranked[:, :-1] == ranked[:, 1:]] = width
    last_tied = np.minimum.accumulate(last_tied[:, ::-1], axis=1)[:, ::-1]
    true_ahead = np.take_along_axis(is_true.cumsum(axis=1), last_tied, axis=1)
    return is_true, true_ahead, last_tied + 1 - true_ahead


def _mean_ratio(numerators: np.ndarray, denominators: np.ndarray) -> float:
    defined = denominators > 0
    return float(np.mean(numerators[defined] / denominators[defined])) if defined.any() else np.nan


def _with_predictions(Y_true: ArrayLike, Y_pred: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth = _binary(_matrix(Y_true, "Y_true"), "Y_true")
    return truth, _binary(_matrix(Y_pred, "Y_pred", truth.shape), "Y_pred")


def _with_scores(Y_true: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    truth = _binary(_matrix(Y_true, "Y_true"), "Y_true")
    values = _matrix(scores, "scores", truth.shape).astype(float)
    if np.isnan(values).any():
        raise InputError("scores contains NaN, which cannot be ranked. Has the model diverged?")
    return truth, values


def _matrix(cells: Any, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    matrix = cells.toarray() if sparse.issparse(cells) else np.asarray(cells)
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or matrix.size == 0:
        raise InputError(f"{name} must be a (rows, labels) matrix, not of shape {matrix.shape}.")
    if shape and matrix.shape != shape:
        raise InputError(f"{name} has shape {matrix.shape}, but Y_true has {shape}.")
    return matrix


def _binary(matrix: np.ndarray, name: str) -> np.ndarray:
    if matrix.dtype == bool:
        return matrix
    ones = matrix == 1
    stray = ~ones & (matrix != 0)
    if stray.any():
        raise InputError(
            f"{name} must hold 0 and 1, but it holds {matrix[stray].tolist()[0]!r}. "
            "Threshold scores, and map -1 to 0, first."
        )
    return ones
