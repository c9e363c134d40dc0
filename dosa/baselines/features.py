"""How the baselines and L3A prepare their rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from dosa._numerics.outliers import find_outliers
from dosa.base import Matrix

_DENSEST_WORDS = 0.25  # share of cells that are not 0
_REACH = 3.0  # standard deviations


@dataclass(frozen=True, eq=False)
class FeatureWeights:
    """Tf-idf for rows that are mostly 0, and clipped standard scores for other rows.

    The training rows' values decide which, not the way they are stored. Outliers, such as a
    code of -9999, do not set a feature's mean and deviation.
    """

    factor: np.ndarray
    mean: np.ndarray | None = None  # None for tf-idf

    @classmethod
    def fit(cls, X: Matrix) -> Self:
        n_rows, rows_with = X.shape[0], np.ravel((X != 0).sum(axis=0))
        if rows_with.mean() <= _DENSEST_WORDS * n_rows:
            return cls(1 + np.log((1 + n_rows) / (1 + rows_with)))  # idf = 1 + ln((1+n) / (1+df))
        moments = StandardScaler().fit(clip_columns(_dense(X), inlier_bounds(X)))
        return cls(1 / moments.scale_, moments.mean_)

    def transform(self, X: Matrix) -> Matrix:
        """A CSR matrix of tf-idf rows of length 1, or an array of standard scores."""
        if self.mean is not None:
            return np.clip((_dense(X) - self.mean) * self.factor, -_REACH, _REACH)
        rows = canonical_rows(X)
        frequency = np.sign(rows.data) * np.log1p(np.abs(rows.data))  # tf = ln(1 + count)
        rows.data = frequency * self.factor[rows.indices]
        return normalize(rows, copy=False)

    def unit_rows(self, X: Matrix) -> Matrix:
        """`transform`, with rows of length 1 in either case."""
        return normalize(self.transform(X), copy=False)


def inlier_bounds(X: Matrix) -> np.ndarray:
    """The lowest and highest value, (2, features), that is no outlier; ±inf where none is."""
    bounds, outliers = np.outer([-np.inf, np.inf], np.ones(X.shape[1])), find_outliers(X)
    bounds[:, outliers.columns] = outliers.low, outliers.high
    return bounds


def clip_columns(X: Matrix, bounds: np.ndarray) -> Matrix:
    """A copy within `bounds`, (2, features). Cells that a sparse matrix leaves out stay 0."""
    if not sparse.issparse(X):
        return np.clip(X, *bounds)
    rows = canonical_rows(X)
    rows.data = np.clip(rows.data, *bounds[:, rows.indices])
    return rows


def canonical_rows(X: Matrix) -> sparse.csr_array:
    """A CSR copy with one entry a cell, and the 32-bit indices that liblinear and trees need."""
    rows = sparse.csr_array(X, dtype=float, copy=True)
    rows.sum_duplicates()
    if max(rows.nnz, *rows.shape) < 2**31:
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows


def _dense(X: Matrix) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)
