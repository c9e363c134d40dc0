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
    return f1_from_counts((truth & predicted).sum(axis), truth.sum(axis), predicted.sum(axis))
