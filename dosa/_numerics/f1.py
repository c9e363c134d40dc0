"""F1 from counts.

It stands apart from `dosa.metrics` because the estimators import it, and whatever they import
is part of a fit's key: a new metric must not force a refit.
"""

import numpy as np


def f1_from_counts(hits: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """F1 from counts of true positives, true cells and predicted cells; 0 if there are none."""
    return 2 * hits / np.maximum(true + predicted, 1)


def f1_along(truth: np.ndarray, predicted: np.ndarray, axis: int | None = 0) -> np.ndarray:
    """F1 of each label (axis 0), of each row (axis 1) or of all cells (None) of 0/1 matrices."""
    truth, predicted = np.asarray(truth, bool), np.asarray(predicted, bool)
    return f1_from_counts(*(count(cells, axis) for cells in (truth & predicted, truth, predicted)))


def count(cells: np.ndarray, axis: int | None = 0) -> np.ndarray:
    """The true cells along an axis. Summing in 16 bits, where they suffice, is much quicker."""
    if axis is None:
        return np.asarray(np.count_nonzero(cells))
    return cells.sum(axis, np.uint16 if cells.shape[axis] < 2**16 else np.int64).astype(np.int64)


def macro_f1_of_known(
    truth: np.ndarray,
    predicted: np.ndarray,
    known: np.ndarray | None,
    weights: np.ndarray | None = None,
) -> float:
    """Mean F1 of the labels that have a known cell, on those cells. None: all cells are known."""
    if known is not None:
        truth, predicted = ((cells & known)[:, known.any(axis=0)] for cells in (truth, predicted))
    if weights is None:
        return float(f1_along(truth, predicted).mean())
    weights = weights / weights[weights > 0].min()  # so that any count is at least 1
    counts = (weights @ cells for cells in (truth & predicted, truth, predicted))
    return float(f1_from_counts(*counts).mean())
