"""The encoder of DOSA+: for each feature, a few cells that fire past a threshold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.kernels.firing import fire_cells

SPACINGS = ("mixed", "quantile", "even")
_REACH = 3.0  # standard deviations on each side of the mean that even thresholds cover
MOST_CELLS = 2**16
_WORD_LEVELS, _MOST_GRADED_WORDS, _MOST_WORDS = 5, 2**13, 2**18


@dataclass(frozen=True)
class Cells:
    """Each array has an entry for each cell. The cells that a feature got at once are in order.

    A cell fires on the side of its threshold that had fewer training rows, so spikes are rare.
    """

    feature: np.ndarray
    threshold: np.ndarray
    fires_below: np.ndarray
    step: np.ndarray  # its share of the feature's levels; for a word, the value that it adds

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int32), np.empty(0), np.empty(0, bool), np.empty(0))

    @classmethod
    def fit(cls, X: sparse.csc_array, features: np.ndarray, n_levels: int, spacing: str) -> Self:
        """Cells for those of `features` that vary in `X`."""
        found = [np.empty((4, 0))]
        for feature in features:
            values, counts = histogram(X, feature)
            if len(values) > 1:
                placed = _place(values, counts, n_levels, spacing)
                found.append(np.vstack([np.full(placed.shape[1], feature), placed]))
        cells = np.hstack(found)
        variance = cells[2] * (1 - cells[2]) * cells[3]
        kept = np.sort(np.argsort(-variance, kind="stable")[:MOST_CELLS])
        feature, threshold, share_below, levels = cells[:, kept]
        return cls(feature.astype(np.int32), threshold, share_below < 0.5, levels / n_levels)

    @classmethod
    def past_edge(
        cls, values: np.ndarray, feature: int, edge: float, count: int, n_levels: int
    ) -> tuple[Self, float]:
        """Cells for `count` levels among `values`, which lie past `edge` in order of distance.

        No value up to the edge fires them. The new edge is the nearest value that fires them all.
        """
        ranks = (_midpoints(count) * len(values)).astype(int)
        ranks[0] *= count == 1
        first_firing, levels = np.unique(values[ranks], return_counts=True)
        ladder, is_below = np.unique(np.r_[edge, values]), values[0] < edge
        silent = ladder[np.searchsorted(ladder, first_firing) + (1 if is_below else -1)]
        features, sides = np.full(len(levels), feature, np.int32), np.full(len(levels), is_below)
        cells = cls(features, silent / 2 + first_firing / 2, sides, levels / n_levels)
        return cells, values[ranks[-1]]

    @classmethod
    def for_words(cls, X: sparse.csc_array, words: np.ndarray, n_levels: int, taken: int) -> Self:
        """Cells for those of `words` that occur in `X`, after `taken` others have got theirs.

        A word's levels lie around its mean value, a factor of √2 apart, and its first cell fires
        whenever it occurs. The commonest come first. Past a few thousand, a word has one cell.
        """
        counts, totals = np.diff(X.indptr), X.sum(axis=0)
        words = words[totals[words] > 0]
        words = words[np.argsort(-counts[words], kind="stable")[: max(_MOST_WORDS - taken, 0)]]
        graded, plain = np.split(words, [max(_MOST_GRADED_WORDS - taken, 0)])
        parts = []
        for some, count in ((graded, min(n_levels, _WORD_LEVELS)), (plain, 1)):
            ladder = 2 ** ((np.arange(count) - (count - 1) / 2) / 2)
            levels = np.outer(totals[some] / counts[some], ladder)
            parts.append(
                cls(
                    np.repeat(some, count).astype(np.int32),
                    (levels * 2**-0.25 * (np.arange(count) > 0)).ravel(),
                    np.zeros(levels.size, bool),
                    np.diff(levels, prepend=0).ravel(),
                )
            )
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.feature)

    def fire(self, X: sparse.csc_array) -> BitMatrix:
        """The spikes, (cells, rows)."""
        arrays = X.data, X.indices.astype(np.int32, copy=False), X.indptr.astype(np.int64)
        own = (np.require(a, None, "W") for a in (self.feature, self.threshold, self.fires_below))
        return BitMatrix(fire_cells(*arrays, X.shape[0], *own), X.shape[0])


def histogram(X: sparse.csc_array, feature: int) -> tuple[np.ndarray, np.ndarray]:
    """The feature's distinct values, in order, and how many rows have them."""
    stored = X.data[X.indptr[feature] : X.indptr[feature + 1]]
    values, counts = np.unique(np.append(stored, 0), return_counts=True)
    counts[values == 0] += X.shape[0] - len(stored) - 1
    return values[counts > 0], counts[counts > 0]


def _place(values: np.ndarray, counts: np.ndarray, n_levels: int, spacing: str) -> np.ndarray:
    """Thresholds midway between values, the share of rows below each, and its number of levels."""
    values, shares = values.astype(float), counts / counts.sum()
    below = shares.cumsum()
    n_even = {"mixed": n_levels // 2, "quantile": 0, "even": n_levels}[spacing]
    unit = values / np.abs(values).max()  # squares of huge values would overflow
    mean = shares @ unit
    reach = _REACH * np.sqrt(shares @ (unit - mean) ** 2)
    low, high = max(unit[0], mean - reach), min(unit[-1], mean + reach)
    even = np.searchsorted(unit, low + _midpoints(n_even) * (high - low), side="right") - 1
    quantile = np.searchsorted(below, _midpoints(n_levels - n_even), side="right")
    gaps, levels = np.unique(np.r_[even, quantile].clip(0, len(values) - 2), return_counts=True)
    return np.array([values[gaps] / 2 + values[gaps + 1] / 2, below[gaps], levels])


def _midpoints(count: int) -> np.ndarray:
    return (np.arange(count) + 0.5) / count
