"""Histograms of held-out scores, from which thresholds and probabilities come without the rows.

A score here is the regression's estimate of a label, about 0 for a negative and 1 for a positive.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dosa._numerics.calibration import fit_sigmoids
from dosa._numerics.thresholds import tune_thresholds

# Bins are finest near 0, where all scores of a rare label lie.
_BINS, _FINEST = 384, 0.02
_LOW, _HIGH = np.arcsinh(np.array([-0.5, 1.5]) / _FINEST)
_CENTRES = _FINEST * np.sinh(np.linspace(_LOW, _HIGH, _BINS))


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


@dataclass(frozen=True)
class HeldOutScores:
    """Each array has an entry for each label. The methods change them in place."""

    counts: np.ndarray  # (labels, 2, bins): the weight of the negative and the positive rows
    rows: np.ndarray  # the weight of the rows that have shown the label
    scale: np.ndarray  # below 1 for a label that came late: earlier rows pull its scores to 0
    owed: np.ndarray  # rows to count before a threshold that came without counts is replaced

    @classmethod
    def of_uncounted(cls, rows: np.ndarray) -> Self:
        counts = np.zeros((len(rows), 2, _BINS), np.float32)
        return cls(counts, rows, np.ones(len(rows)), rows.copy())

    def padded(self, n_labels: int) -> Self:
        """A copy with room for further labels."""
        more = self.of_uncounted(np.zeros(n_labels - len(self.rows)))
        return replace(
            self, **{n: np.concatenate([a, vars(more)[n]]) for n, a in vars(self).items()}
        )

    def count(
        self, labels: np.ndarray, scores: np.ndarray, Y: np.ndarray, weights: np.ndarray
    ) -> None:
        """Add (rows, labels) cells; one with weight 0 may be NaN."""
        for label, column, y, weight in zip(labels, scores.T, Y.T, weights.T, strict=True):
            shown = weight > 0
            bins = _BINS * (y[shown] == 1) + _bin(column[shown] / self.scale[label])
            self.counts[label] += np.bincount(bins, weight[shown], 2 * _BINS).reshape(2, _BINS)
        self.rows[labels] += weights.sum(axis=0)
        self.owed[labels] = (self.owed[labels] - weights.sum(axis=0)).clip(min=0)

    def fade(self, labels: np.ndarray, new_rows: np.ndarray) -> None:
        """Let a row count in proportion to the rows before it, since early scores were poorer."""
        self.counts[labels] *= (self.rows[labels] / (self.rows[labels] + new_rows))[:, None, None]

    def lower(self, label: int, totals: tuple[float, float]) -> None:
        """Shrink the negative and the positive rows' scores, so their sums fall by `totals`."""
        for counts, fall in zip(self.counts[label], totals, strict=True):
            mass = counts @ _CENTRES.clip(min=0)
            if mass > 0:
                factor = np.clip(1 - fall / mass, 0.05, 1.2)
                counts[:] = np.bincount(_bin(_CENTRES * factor), counts, _BINS)

    def calibrate(self, labels: np.ndarray, old: Calibration, *, tune: bool) -> Calibration:
        """A copy of `old` with new entries for these labels. Without `tune`, thresholds are 0.5."""
        new = Calibration(*(array.copy() for array in vars(old).values()))
        weights = self.counts[labels].reshape(len(labels), -1).T.astype(float)
        scores = np.outer(np.tile(_CENTRES, 2), self.scale[labels])
        Y = np.broadcast_to(np.repeat([[0], [1]], _BINS, axis=0), scores.shape)
        thresholds = np.full(len(labels), 0.5) * self.scale[labels]
        if tune and (both := self.counts[labels].any(axis=2).all(axis=1)).any():
            thresholds[both] = tune_thresholds(scores[:, both], Y[:, both], weights[:, both])[0]
        new.threshold[labels] = np.where(self.owed[labels] > 0, old.threshold[labels], thresholds)
        centred = scores - new.threshold[labels]
        new.slope[labels], new.intercept[labels] = fit_sigmoids(centred, Y, weights)
        return new


def _bin(scores: np.ndarray) -> np.ndarray:
    places = (np.arcsinh(scores / _FINEST) - _LOW) / (_HIGH - _LOW) * (_BINS - 1)
    return np.rint(places.clip(0, _BINS - 1)).astype(int)
