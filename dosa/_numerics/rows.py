"""Scaled rows in the form that both engines read. Sparse rows stay sparse."""

from hashlib import blake2b
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from dosa._numerics.features import canonical_rows
from dosa._numerics.scaling import Scaler, extremes

_MOST_LISTED = 0.15  # share of values that are not 0, up to which listing them is quicker
_CHUNK_CELLS = 2**20
_FARTHEST = 2**14  # from 0, in units of a feature's range
_MOST_DECADES = 30  # by which a feature's size may differ from 1


class ScaledRows(NamedTuple):
    """Dense rows one after another in `values`, or, if `starts` has entries, a CSR matrix."""

    values: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    background: np.ndarray  # what a zero of each feature scales to

    @classmethod
    def of(cls, X: Any, background: np.ndarray) -> Self:
        if not sparse.issparse(X):
            return cls(X.ravel(), np.empty(0, np.int64), np.empty(0, np.int32), background)
        starts, columns = X.indptr.astype(np.int64), X.indices.astype(np.int32)
        return cls(X.data.astype(np.float32, copy=False), starts, columns, background)

    @property
    def is_sparse(self) -> bool:
        return len(self.starts) > 0

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1 if self.is_sparse else len(self.values) // len(self.background)

    def take(self, indices: np.ndarray | slice) -> Self:
        return self.of(self._matrix()[indices], self.background)

    def dense(self) -> Self:
        if not self.is_sparse:
            return self
        values = np.tile(self.background, (self.n_rows, 1))
        values[np.arange(self.n_rows).repeat(np.diff(self.starts)), self.columns] = self.values
        return self.of(values, self.background)

    def compacted(self) -> Self | None:
        """The non-zero values alone, if the rows are mostly zero, however they were stored."""
        most = _MOST_LISTED * self.n_rows * len(self.background)
        if self.background.any() or np.count_nonzero(self.values) > most:
            return None
        return self.of(canonical_rows(self._matrix()), self.background)

    def _matrix(self) -> Any:
        shape = self.n_rows, len(self.background)
        if self.is_sparse:
            return sparse.csr_array((self.values, self.columns, self.starts), shape=shape)
        return self.values.reshape(shape)


def scaled_rows(X: Any, scaler: Scaler, *, consume: bool = False) -> ScaledRows:
    """With `consume`, `X` is of float32 and may be overwritten."""
    if len(scaler.words) or len(scaler.categories):  # then the numbers are few enough to list
        rows = scaler.in_best_form(X)
        rows = rows if sparse.issparse(rows) else rows.astype(np.float32)
        return ScaledRows.of(rows, np.zeros(X.shape[1], np.float32))
    if sparse.issparse(X):
        rows = canonical_rows(X)
        rows.data = scaler.scale(rows.data, rows.indices)
    else:
        rows = X if consume else np.empty(X.shape, np.float32)
        for chunk in gen_batches(len(X), max(1, _CHUNK_CELLS // X.shape[1])):
            rows[chunk] = scaler.scale(X[chunk])
    return ScaledRows.of(rows, scaler.background.astype(np.float32))


def suits_float32(X: Any) -> bool:
    """Whether float32 resolves each feature's range. It does not for a narrow one far from 0."""
    low, high = extremes(X)
    sizes, ranges = np.maximum(-low, high)[high > low], (high - low)[high > low]
    return bool(((sizes < _FARTHEST * ranges) & (np.abs(np.log10(sizes)) < _MOST_DECADES)).all())


def as_float32(X: Any) -> Any:
    """A row's last bits seed its spikes, so float64 rows are rounded to draw as float32 ones do."""
    if X.dtype == np.float32:
        return X
    with np.errstate(over="ignore"):
        rows = X.astype(np.float32)
    values, most = rows.data if sparse.issparse(rows) else rows, np.finfo(np.float32).max
    values.clip(-most, most, out=values)
    return rows


def row_keys(rows: ScaledRows, seed: int) -> np.ndarray:
    """For each dense row a 64-bit key of its draws, which only the seed and its content decide."""
    matrix = rows.values.reshape(-1, len(rows.background)) + np.float32(0)  # -0.0 becomes 0.0
    prefix = f"{seed}:".encode()
    digests = (blake2b(prefix + row.tobytes(), digest_size=8).digest() for row in matrix)
    return np.frombuffer(b"".join(digests), np.uint64).copy()
