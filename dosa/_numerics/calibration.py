"""From held-out scores to probabilities."""

import numpy as np
from scipy.special import expit

_STEPS = 25


def fit_sigmoids(
    scores: np.ndarray, Y: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Platt scaling: for each label, the a > 0 and b with P(y = 1) = sigmoid(a · score + b).

    All arguments are (rows, labels), and `weights` says how many times a cell counts. With P
    positive and N negative rows the targets are (P + 1) / (P + 2) and 1 / (N + 2), so that no
    probability is 0 or 1. A label whose scores run against it gets its prevalence.
    """
    weights = np.ones(scores.shape) if weights is None else weights.astype(float)
    total, positives = weights.sum(axis=0).clip(min=1e-12), np.sum(weights * (Y == 1), axis=0)
    targets = np.where(Y == 1, (positives + 1) / (positives + 2), 1 / (total - positives + 2))
    mean = np.sum(weights * scores, axis=0) / total
    spread = np.sqrt(np.sum(weights * (scores - mean) ** 2, axis=0) / total).clip(min=1e-6)
    x = (scores - mean) / spread
    slope = np.zeros_like(mean)
    intercept = at_prevalence = np.log((positives + 1) / (total - positives + 1))
    for _ in range(_STEPS):  # Newton's method, in steps of at most 1
        p = expit(slope * x + intercept)
        error, curvature = weights * (p - targets), weights * p * (1 - p)
        for_slope, for_intercept = np.sum(error * x, axis=0), error.sum(axis=0)
        xx, x1, ones = (np.sum(curvature * each, axis=0) for each in (x * x, x, 1))
        xx, ones = xx + 1e-6, ones + 1e-6
        step = np.array(
            [ones * for_slope - x1 * for_intercept, xx * for_intercept - x1 * for_slope]
        )
        step /= xx * ones - x1**2
        step /= np.abs(step).max(axis=0).clip(min=1)
        slope, intercept = slope - step[0], intercept - step[1]
        if np.abs(step).max() < 1e-4:
            break
    # A slope just above 0 keeps the order of the scores.
    intercept, slope = np.where(slope > 0, intercept, at_prevalence), slope.clip(min=1e-6) / spread
    return slope, intercept - slope * mean
