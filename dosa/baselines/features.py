"""The one preparation of rows that the quick baselines and L3A share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from dosa.base import Matrix

_DENSEST_WORDS = 0.25  # share of cells that are not 0
_REACH = 3.0  # standard deviations


@dataclass(frozen=True, eq=False)
class FeatureWeights:
    """Tf-idf for rows that are mostly 0, and clipped standard scores for other rows.

    The training rows' values decide which, not the way they are stored.
    """

    factor: np.ndarray
    mean: np.ndarray | None = None  # None for tf-idf

    @classmethod
    def fit(cls, X: Matrix) -> Self:
        n_rows, rows_with = X.shape[0], np.ravel((X != 0).sum(axis=0))
        if rows_with.mean() <= _DENSEST_WORDS * n_rows:
            return cls(1 + np.log((1 + n_rows) / (1 + rows_with)))  # idf = 1 + ln((1+n) / (1+df))
        moments = StandardScaler().fit(_dense(X))
        return cls(1 / moments.scale_, moments.mean_)

    def transform(self, X: Matrix) -> Matrix:
        """A CSR matrix of tf-idf rows of length 1, or an array of standard scores."""
        if self.mean is not None:
            return np.clip((_dense(X) - self.mean) * self.factor, -_REACH, _REACH)
        return normalize(sparse.csr_array(X, dtype=float) @ sparse.diags_array(self.factor))

    def unit_rows(self, X: Matrix) -> Matrix:
        """`transform`, with rows of length 1 in either case."""
        return normalize(self.transform(X), copy=False)


def _dense(X: Matrix) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)
