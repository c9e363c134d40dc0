"""Divisive normalisation of the features that are words."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from dosa._numerics.features import canonical_rows, inverse_document_frequency, weigh_words
from dosa.plus.importance import excess_chi_square, importance

# Beside other columns, a row's text weighs as so many words at most, or it would drown them.
_MOST_WORDS_BESIDE_OTHERS = 16


@dataclass(frozen=True)
class Normaliser:
    """With uⱼ = gainⱼ √|xⱼ|, word j of a row becomes length · uⱼ / ‖u‖. Other features stay."""

    gain: np.ndarray  # of each feature; 0 unless it is a word
    length: np.ndarray  # one number; in a text alone, it makes a typical word about 1

    @classmethod
    def fit(cls, X: Any, is_word: np.ndarray, Y: np.ndarray | None) -> Self:
        """The gain is √(importance · idf) / the mean of √x where it is not 0.

        The importance is 1 without `Y`.
        """
        if not is_word.any():
            return cls(np.zeros(len(is_word)), np.array(1.0))
        columns, n_rows = canonical_rows(X).tocsc(), X.shape[0]
        counts = np.diff(columns.indptr)
        occurs = is_word & (counts > 0)
        typical = abs(columns).sqrt().sum(axis=0) / counts.clip(min=1)
        typical[counts == 0] = np.median(typical[occurs]) if occurs.any() else 1
        gain = is_word * np.sqrt(inverse_document_frequency(counts, n_rows)) / typical
        if Y is not None:
            present = (columns[:, occurs].T != 0).astype(np.float32)
            gain[occurs] *= np.sqrt(importance(excess_chi_square(present, counts[occurs], Y)))
        n_words = max(counts[is_word].sum(), 1) / n_rows
        if not is_word.all():
            n_words = min(n_words, _MOST_WORDS_BESIDE_OTHERS)
        return cls(gain, np.array(np.sqrt(n_words)))

    @property
    def is_word(self) -> np.ndarray:
        return self.gain > 0

    def transform(self, X: Any) -> sparse.csc_array:
        """Dense or sparse rows as the cells see them."""
        if not (self.gain.any() or sparse.issparse(X)):  # every value, without a search for zeros
            rows = np.tile(np.arange(len(X), dtype=np.int32), X.shape[1])
            entries = X.T.astype(float).ravel(), rows, np.arange(0, X.size + 1, len(X))
            return sparse.csc_array(entries, X.shape)
        return weigh_words(X, self.gain, float(self.length), lambda x: np.sqrt(abs(x))).tocsc()
