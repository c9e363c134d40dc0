"""Statistics of each label's rows, from which rows like them can be drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from dosa._numerics.features import canonical_rows
from dosa._numerics.scaling import Scaler
from dosa.base import Matrix

_JITTER = 1e-4  # added to the variance of a standard score
_MOST_RATE = 0.999


@dataclass(frozen=True, eq=False)
class RowStatistics:
    """A source is the rows of one task that have one label, or none.

    Its numbers are Gaussian, with its own mean and a covariance that all sources share. Each of
    its words and categories is present at its own rate, independently.
    """

    labels: np.ndarray  # of each source; -1 for rows without any
    n_rows: np.ndarray  # of each source; a row is split evenly between its labels
    means: np.ndarray  # (sources, numbers)
    scatter: np.ndarray  # (numbers, numbers): Σ (x − mean)(x − mean)ᵀ over all sources
    rates: sparse.csr_array  # (sources, features)
    values: sparse.csr_array  # the same entries: a feature's mean where it is present

    @classmethod
    def of(cls, X: Matrix, Y: np.ndarray, weights: np.ndarray, scaler: Scaler) -> Self:
        positive = np.column_stack([~(Y == 1).any(axis=1), Y == 1]) * weights[:, None]
        sources = np.flatnonzero(positive.any(axis=0))
        positive = positive[:, sources]
        shares = positive / np.count_nonzero(positive, axis=1, keepdims=True).clip(min=1)
        averages = sparse.csr_array((positive / positive.sum(axis=0)).T)

        numbers = _numbers(scaler)
        x = X[:, numbers].toarray() if sparse.issparse(X) else X[:, numbers]
        x = _unscaled(scaler.scale(x, numbers), scaler)  # cut to ±3 standard deviations
        means, n_rows, centre = averages @ x, shares.sum(axis=0), x.mean(axis=0)
        x, offsets = x - centre, means - centre
        cross = offsets.T @ (shares.T @ x)
        scatter = (x.T * weights) @ x - cross - cross.T + (offsets.T * n_rows) @ offsets

        others = canonical_rows(canonical_rows(X) * (scaler.feature_kinds != "number"))
        rates = canonical_rows(averages @ (others != 0))
        return cls(
            sources - 1, n_rows, means, scatter, rates, (averages @ others) * rates.power(-1)
        )

    def joined(self, later: Self) -> Self:
        return type(self)(
            np.concatenate([self.labels, later.labels]),
            np.concatenate([self.n_rows, later.n_rows]),
            np.vstack([self.means, later.means]),
            self.scatter + later.scatter,
            sparse.vstack([self.rates, later.rates], "csr"),
            sparse.vstack([self.values, later.values], "csr"),
        )

    def draw(
        self, n_rows: int, scaler: Scaler, rng: np.random.Generator
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Raw rows, and the label that each was drawn for."""
        sizes = rng.multinomial(n_rows, self.n_rows / self.n_rows.sum())
        sources, firsts = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes

        # Hits at the Poisson rate −ln(1 − p) reach each of a source's rows with the probability p.
        rates = self.rates.tocoo()
        hits = rng.poisson(-np.log1p(-rates.data.clip(max=_MOST_RATE)) * sizes[rates.row])
        owners, columns = rates.row.repeat(hits), rates.col.repeat(hits)
        cells = firsts[owners] + rng.integers(sizes[owners]), columns
        rows = sparse.csr_array((np.ones(len(columns)), cells), (n_rows, rates.shape[1]))
        if rows.nnz:
            rows.data = self.values[sources.repeat(np.diff(rows.indptr)), rows.indices]

        numbers = _numbers(scaler)
        factor = scaler.factor[numbers]
        covariance = self.scatter / self.n_rows.sum() * np.outer(factor, factor)
        root = np.linalg.cholesky(covariance + _JITTER * np.eye(len(numbers)))
        noise = _unscaled(rng.standard_normal((n_rows, len(numbers))) @ root.T, scaler)
        x = sparse.csr_array(self.means[sources] + noise - scaler.offset[numbers])
        x = sparse.csr_array((x.data, numbers[x.indices], x.indptr), rows.shape)
        return rows + x, self.labels[sources]


def _numbers(scaler: Scaler) -> np.ndarray:
    return np.flatnonzero(scaler.feature_kinds == "number")


def _unscaled(scores: np.ndarray, scaler: Scaler) -> np.ndarray:
    offset, factor = scaler.offset[_numbers(scaler)], scaler.factor[_numbers(scaler)]
    return offset + np.divide(scores, factor, out=np.zeros_like(scores), where=factor > 0)
