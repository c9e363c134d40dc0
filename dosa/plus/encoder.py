"""The encoder of DOSA+: for each feature, a few cells that fire past a threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from dosa._numerics.scaling import extremes

SPACINGS = ("mixed", "quantile", "even")
_REACH = 3.0  # standard deviations on each side of the mean that even thresholds cover
_MOST_CELLS = 2**16
_BATCH = 512


@dataclass(frozen=True)
class Cells:
    """Each array has an entry for each cell.

    A cell fires on the side of its threshold that had fewer training rows, so spikes are rare.
    """

    feature: np.ndarray
    threshold: np.ndarray
    fires_below: np.ndarray
    levels: np.ndarray  # how many of its feature's levels fell on this threshold

    @classmethod
    def fit(cls, X: Any, features: np.ndarray, n_levels: int, spacing: str) -> Self:
        """Cells for those of `features` that vary in `X`."""
        found = [np.empty((4, 0))]
        for feature, (values, counts) in zip(features, _histograms(X, features), strict=True):
            if len(values) > 1:
                placed = _place(values, counts, n_levels, spacing)
                found.append(np.vstack([np.full(placed.shape[1], feature), placed]))
        cells = np.hstack(found)
        variance = cells[2] * (1 - cells[2]) * cells[3]
        kept = np.sort(np.argsort(-variance, kind="stable")[:_MOST_CELLS])
        feature, threshold, share_below, levels = cells[:, kept]
        return cls(feature.astype(np.int32), threshold, share_below < 0.5, levels.astype(np.int32))

    def __len__(self) -> int:
        return len(self.feature)

    def __add__(self, other: Self) -> Self:
        pairs = ((getattr(self, part.name), getattr(other, part.name)) for part in fields(self))
        return type(self)(*map(np.concatenate, pairs))

    def fire(self, X: Any) -> np.ndarray:
        """The spikes for dense or sparse rows: (cells, rows), boolean."""
        columns = X.T.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X.T)
        spikes = np.empty((len(self), X.shape[0]), bool)
        for cells in batches(len(self)):
            values = columns[self.feature[cells]]
            values = values.toarray() if sparse.issparse(values) else values
            spikes[cells] = (values > self.threshold[cells, None]) ^ self.fires_below[cells, None]
        return spikes

    def unresolved(self, X: Any) -> np.ndarray:
        """The features for which no cell tells two rows of `X` apart."""
        low, high = extremes(X)
        splits = (low[self.feature] <= self.threshold) & (self.threshold < high[self.feature])
        return np.setdiff1d(np.flatnonzero(low < high), self.feature[splits])


def batches(count: int) -> Iterator[slice]:
    """Slices of `count` neurons, few enough at a time to hold their spikes as floats."""
    return gen_batches(count, _BATCH) if count else iter(())


def _histograms(X: Any, features: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each feature's distinct values, in order, and how many rows have them."""
    if not sparse.issparse(X):
        yield from (np.unique(X[:, feature], return_counts=True) for feature in features)
        return
    columns = X.tocsc(copy=True)
    columns.sum_duplicates()
    for feature in features:
        stored = columns.data[columns.indptr[feature] : columns.indptr[feature + 1]]
        values, counts = np.unique(np.append(stored, 0), return_counts=True)
        counts[values == 0] += X.shape[0] - len(stored) - 1
        yield values[counts > 0], counts[counts > 0]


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
