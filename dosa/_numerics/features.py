"""The kind of each column of X, and the weighing of those that are words."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError, suggest

# A category is one level's 0/1 column. A word is any count or weight that is mostly absent, such
# as a term, a keyword or a visual blob. "auto" is a column of which nothing is known.
FEATURE_KINDS = ("number", "category", "word", "auto")

_FEWEST_WORDS = 64
_RARE, _COMMONEST, _MOST_NEGATIVE = 0.2, 0.9, 0.01  # shares of the rows


def checked_kinds(stated: Any, n_features: int) -> np.ndarray:
    """A kind for each column, from None, one kind for all, or a kind for each."""
    kinds = np.asarray("auto" if stated is None else stated, str)
    if kinds.shape not in ((), (n_features,)):
        raise InputError(
            f"feature_kinds has {kinds.size} entries, but X has {n_features} features. "
            "Give one kind for each feature, or a single kind for all."
        )
    for kind in kinds[~np.isin(kinds, FEATURE_KINDS)][:1].tolist():
        raise InputError(f"feature_kinds holds {kind!r}. {suggest(kind, FEATURE_KINDS)}")
    return np.broadcast_to(kinds, n_features)


def choose_kinds(X: Any, stated: np.ndarray) -> np.ndarray:
    """`stated` with each "auto" settled. This is the one rule for bare arrays.

    Such columns are numbers, unless at least half of them, and at least 64, are rare: present in
    at most a fifth of the rows. Then those are words that are absent from a tenth of the rows and
    hardly ever negative.

    >>> X = np.hstack([np.arange(100.0)[:, None], np.eye(100)])
    >>> choose_kinds(X, checked_kinds(None, 101))[:3].tolist()
    ['number', 'word', 'word']
    """
    is_open = stated == "auto"
    if not is_open.any():
        return np.array(stated)
    present, negative = rows_with(X) / X.shape[0], rows_with(X < 0) / X.shape[0]
    may_be_word = is_open & (present <= _COMMONEST) & (negative <= _MOST_NEGATIVE)
    rare = may_be_word & (present <= _RARE)
    has_words = np.sum(rare & (present > 0)) >= _FEWEST_WORDS and rare[is_open].mean() >= 0.5
    return np.where(may_be_word & has_words, "word", np.where(is_open, "number", stated))


def rows_with(X: Any) -> np.ndarray:
    """For each column of dense or sparse rows, the rows in which it is not 0."""
    return np.ravel((X != 0).sum(axis=0))


def inverse_document_frequency(counts: np.ndarray, n_rows: float) -> np.ndarray:
    """idf = 1 + ln((1 + rows) / (1 + rows with the word))."""
    return 1 + np.log((1 + n_rows) / (1 + counts))


def weigh_words(
    X: Any, gain: np.ndarray, length: float, damp: Callable[[np.ndarray], np.ndarray]
) -> sparse.csr_array:
    """With uⱼ = gainⱼ · damp(xⱼ), word j of a row becomes length · uⱼ / ‖u‖.

    A column whose gain is 0 is no word, and keeps its values.
    """
    rows = canonical_rows(X)
    row = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    weighted = gain[rows.indices] * damp(rows.data)
    norms, is_word = np.sqrt(np.bincount(row, weighted**2)), gain[rows.indices] > 0
    rows.data[is_word] = length * weighted[is_word] / norms[row[is_word]].clip(min=1e-300)
    return rows


def canonical_rows(X: Any) -> sparse.csr_array:
    """A checked CSR copy that stores each cell once and no zero.

    Its indices have 32 bits where those suffice, as liblinear and scikit-learn's trees need.
    """
    rows = sparse.csr_array(X, dtype=float, copy=True)
    rows.check_format()  # the kernels trust the indices
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if max(rows.nnz, *rows.shape) < 2**31:
        rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return rows
