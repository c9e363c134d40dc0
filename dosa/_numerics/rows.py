"""Scaled rows in the form that both engines read. Sparse rows stay sparse."""

from dataclasses import replace
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from dosa._numerics.scaling import Scaler

MOSTLY_ZERO = 0.15  # rows are, if at most this share of their values is not
_CHUNK_CELLS = 2**20


class ScaledRows(NamedTuple):
    """Dense rows one after another in `values`, or, if `starts` has entries, a CSR matrix."""

    values: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    background: np.ndarray  # what a zero of each feature scales to

    @classmethod
    def from_csr(cls, X: Any) -> Self:
        starts, columns = X.indptr.astype(np.int64), X.indices.astype(np.int32)
        return cls(X.data, starts, columns, np.zeros(X.shape[1], np.float32))

    @property
    def is_sparse(self) -> bool:
        return len(self.starts) > 0

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1 if self.is_sparse else len(self.values) // len(self.background)

    def compacted(self) -> Self | None:
        """The non-zero values alone, if the rows are mostly zero, however they were stored."""
        shape = self.n_rows, len(self.background)
        if (
            self.background.any()
            or np.count_nonzero(self.values) > MOSTLY_ZERO * shape[0] * shape[1]
        ):
            return None
        cells = (
            (self.values, self.columns, self.starts)
            if self.is_sparse
            else self.values.reshape(shape)
        )
        matrix = sparse.csr_array(cells, shape=shape, copy=True)
        matrix.eliminate_zeros()
        return self.from_csr(matrix)


def scaled_rows(X: Any, scaler: "Scaler") -> ScaledRows:
    n_rows, n_features = X.shape
    background = scaler.transform(np.zeros(n_features))
    if not sparse.issparse(X):
        values = np.empty(X.shape, np.float32)
        size = max(1, _CHUNK_CELLS // n_features)
        for start in range(0, n_rows, size):
            values[start : start + size] = scaler.transform(X[start : start + size])
        return ScaledRows(values.ravel(), np.empty(0, np.int64), np.empty(0, np.int32), background)
    X = X.copy()
    X.check_format()  # the kernels trust the indices
    X.sum_duplicates()
    stored = replace(scaler, offset=scaler.offset[X.indices], factor=scaler.factor[X.indices])
    return ScaledRows.from_csr(X)._replace(values=stored.transform(X.data), background=background)


def row_keys(rows: ScaledRows, seed: int) -> np.ndarray:
    """For each dense row a 64-bit key of its draws, which only the seed and its content decide."""
    matrix = rows.values.reshape(-1, len(rows.background)) + np.float32(0)  # -0.0 becomes 0.0
    prefix = f"{seed}:".encode()
    digests = (blake2b(prefix + row.tobytes(), digest_size=8).digest() for row in matrix)
    return np.frombuffer(b"".join(digests), np.uint64).copy()
