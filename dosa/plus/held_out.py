"""Thresholds and probabilities, from held-out scores or from a few sums that stand for them.

A score here is the regression's estimate of a label, about 0 for a negative and 1 for a positive.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import exprel

from dosa._numerics.calibration import fit_sigmoids
from dosa._numerics.thresholds import tune_thresholds

# Scores and the weight of the rows that have them, both (negative or positive, points, labels).
Histograms = tuple[np.ndarray, np.ndarray]

# Bins are finest near 0, where all scores of a rare label lie.
_BINS, _FINEST = 384, 0.02
_LOW, _HIGH = np.arcsinh(np.array([-0.5, 1.5]) / _FINEST)
BIN_CENTRES = _FINEST * np.sinh(np.linspace(_LOW, _HIGH, _BINS))

_NORMAL = np.linspace(-4, 4, 33)[:, None]
_DENSITY = np.exp(-(_NORMAL**2) / 2) / np.exp(-(_NORMAL**2) / 2).sum()
# The shape of held-out scores, as fitted on the training rows of fourteen data sets.
_OF_SIGNAL, _OF_LEVERAGE, _LEAST_SPREAD, _SKEW = 0.75, 0.2, 0.05, 0.1


@dataclass(frozen=True)
class Calibration:
    """For each label. Its estimate is the network's score plus `threshold`."""

    threshold: np.ndarray
    slope: np.ndarray  # the probability is sigmoid(slope · score + intercept); 0 if not fitted
    intercept: np.ndarray

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0), np.empty(0), np.empty(0))

    def padded(self, n_labels: int) -> Self:
        """A copy with further labels, whose probability is just under a half."""
        more = (0, n_labels - len(self.slope))
        threshold = np.pad(self.threshold, more, constant_values=0.5)
        slope = np.pad(self.slope, more, constant_values=1e-6)
        return type(self)(threshold, slope, np.pad(self.intercept, more))

    def fit(
        self, labels: np.ndarray, histograms: Histograms, tune: bool, kept: np.ndarray | float = 0.0
    ) -> None:
        """Set these labels' entries in place, but for the `kept` share of their present values."""
        scores, weights = (each.reshape(-1, len(labels)) for each in histograms)
        Y = np.broadcast_to(np.repeat([[0], [1]], len(scores) // 2, axis=0), scores.shape)
        threshold = np.full(len(labels), 0.5)
        if tune and (both := histograms[1].any(axis=1).all(axis=0)).any():
            threshold[both] = tune_thresholds(scores[:, both], Y[:, both], weights[:, both])[0]
        threshold += kept * (self.threshold[labels] - threshold)
        slope, intercept = fit_sigmoids(scores - threshold, Y, weights)
        kept = kept * (self.slope[labels] > 0)
        self.slope[labels] = slope + kept * (self.slope[labels] - slope)
        self.intercept[labels] = intercept + kept * (self.intercept[labels] - intercept)
        self.threshold[labels] = threshold


def binned(scores: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> Histograms:
    """The histograms of (rows, labels) scores. One with a weight of 0 may be NaN."""
    counts = np.empty((2, _BINS, Y.shape[1]))
    for label, (column, y, weight) in enumerate(zip(scores.T, Y.T, weights.T, strict=True)):
        places = (np.arcsinh(column[weight > 0] / _FINEST) - _LOW) / (_HIGH - _LOW) * (_BINS - 1)
        bins = _BINS * (y[weight > 0] == 1) + np.rint(places.clip(0, _BINS - 1)).astype(int)
        counts[..., label] = np.bincount(bins, weight[weight > 0], 2 * _BINS).reshape(2, _BINS)
    return np.broadcast_to(BIN_CENTRES[:, None], counts.shape), counts


@dataclass(frozen=True)
class HeldOutScores:
    """For each label, sums over the weighted rows that have shown it, whatever their order."""

    rows: np.ndarray
    positives: np.ndarray
    shortfall: np.ndarray  # Σ (1 − held-out score) over the positives
    scale: np.ndarray  # below 1 for a label that came late: earlier rows pull its scores to 0

    @classmethod
    def none(cls) -> Self:
        return cls(*np.empty((4, 0)))

    def padded(self, n_labels: int) -> Self:
        """A copy with room for further labels."""
        return type(self)(*(np.pad(a, (0, n_labels - len(a))) for a in vars(self).values()))

    def start(self, labels: np.ndarray, histograms: Histograms) -> None:
        """Take the sums of new labels from their actual held-out scores, in place."""
        scores, weights = histograms
        self.rows[labels], self.positives[labels] = weights.sum(axis=(0, 1)), weights[1].sum(axis=0)
        self.shortfall[labels], self.scale[labels] = np.sum(weights[1] * (1 - scores[1]), axis=0), 1

    def histograms(self, labels: np.ndarray, leverage: float) -> Histograms:
        """What the held-out scores of a ridge regression look like, given their two means.

        With a mean score of p, and the positives' mean d above the negatives', the scores vary
        within the classes by about p (1 − p) (1 − d) (0.75 d + 0.2 leverage). The class whose
        mean is nearer to a half has more of that, and each has a tail towards the other end.
        """
        rows, positives = self.rows[labels], self.positives[labels]
        mean = (self.scale[labels] * positives / rows).clip(1e-6, 1 - 1e-6)
        gap = (1 - self.shortfall[labels] / positives.clip(min=1e-9) / (1 - mean)).clip(0.01, 0.99)
        gap = np.where((positives > 0) & (positives < rows), gap, 0.01)
        means = np.array([[mean - mean * gap], [mean + (1 - mean) * gap]])
        variance = mean * (1 - mean) * (1 - gap) * (_OF_SIGNAL * gap + _OF_LEVERAGE * leverage)
        shares = means * (1 - means) + _LEAST_SPREAD
        variances = variance * shares / ((1 - mean) * shares[0] + mean * shares[1])
        skew = _SKEW * np.log((1 - means) / means)
        points = _NORMAL * exprel(skew * _NORMAL)  # log-normal
        points -= np.sum(_DENSITY * points, axis=1, keepdims=True)
        points *= np.sqrt(variances / np.sum(_DENSITY * points**2, axis=1, keepdims=True))
        return means + points, _DENSITY * np.array([[(rows - positives).clip(min=0)], [positives]])
