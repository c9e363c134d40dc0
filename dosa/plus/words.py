"""Divisive normalisation, for rows that are bags of words.

A word is any such column: a term, a keyword, a category, a visual blob.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from dosa.plus.importance import excess_chi_square, importance

_FEWEST_RARE = 64  # columns that are not negative, and 0 in most rows
_RARE, _COMMONEST = 0.2, 0.9  # shares of the rows


@dataclass(frozen=True)
class Normaliser:
    """With uⱼ = gainⱼ √|xⱼ|, word j of a row becomes length · uⱼ / ‖u‖. Other features stay."""

    gain: np.ndarray  # of each feature; 0 unless it is a word
    length: np.ndarray  # one number, which makes a typical word about 1

    @classmethod
    def without_words(cls, n_features: int) -> Self:
        return cls(np.zeros(n_features), np.array(1.0))

    @classmethod
    def fit(cls, X: Any, Y: np.ndarray | None) -> Self:
        """The gain is √(importance · idf) / the mean of √x where it is not 0.

        Here idf = 1 + ln((1 + rows) / (1 + rows with the word)). The importance is 1 without `Y`.
        """
        columns, (n_rows, n_features) = _canonical(X).tocsc(), X.shape
        counts = np.diff(columns.indptr)
        is_word = (columns.min(axis=0).toarray().ravel() >= 0) & (counts <= _COMMONEST * n_rows)
        rare = is_word & (counts <= _RARE * n_rows)
        if np.sum(rare & (counts > 0)) < _FEWEST_RARE or rare.mean() < 0.5:
            return cls.without_words(n_features)
        typical = abs(columns).sqrt().sum(axis=0) / counts.clip(min=1)
        typical[counts == 0] = np.median(typical[is_word & (counts > 0)])
        gain = is_word * np.sqrt(1 + np.log((1 + n_rows) / (1 + counts))) / typical
        if Y is not None:
            gain *= (
                importance(excess_chi_square((columns.T != 0).astype(np.float32), counts, Y)) ** 0.5
            )
        return cls(gain, np.array(np.sqrt(counts[is_word].sum() / n_rows)))

    @property
    def is_word(self) -> np.ndarray:
        return self.gain > 0

    def transform(self, X: Any) -> sparse.csc_array:
        """Dense or sparse rows as the cells see them."""
        if not (self.gain.any() or sparse.issparse(X)):  # every value, without a search for zeros
            rows = np.tile(np.arange(len(X), dtype=np.int32), X.shape[1])
            entries = X.T.astype(float).ravel(), rows, np.arange(0, X.size + 1, len(X))
            return sparse.csc_array(entries, X.shape)
        matrix = _canonical(X)
        row = np.repeat(np.arange(X.shape[0]), np.diff(matrix.indptr))
        weighted = self.gain[matrix.indices] * np.sqrt(np.abs(matrix.data))
        norms = np.sqrt(np.bincount(row, weighted**2))
        words = weighted > 0
        matrix.data[words] = self.length * weighted[words] / norms[row[words]].clip(min=1e-300)
        return matrix.tocsc()


def _canonical(X: Any) -> sparse.csr_array:
    matrix = sparse.csr_array(X, dtype=float, copy=True)
    matrix.check_format()  # the kernels trust the indices
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
