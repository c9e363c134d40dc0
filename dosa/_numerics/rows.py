"""Scaled rows in the form that both engines read. Sparse rows stay sparse."""

from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dosa._numerics.scaling import Scaler

_CHUNK_CELLS = 2**20


class ScaledRows(NamedTuple):
    """Dense rows one after another in `values`, or, if `starts` has entries, a CSR matrix."""

    values: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    background: np.ndarray  # what a zero of each feature scales to


def scaled_rows(X: Any, scaler: Scaler) -> ScaledRows:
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
    stored = Scaler(scaler.offset[X.indices], scaler.factor[X.indices], scaler.clips)
    starts, columns = X.indptr.astype(np.int64), X.indices.astype(np.int32)
    return ScaledRows(stored.transform(X.data), starts, columns, background)


def row_keys(rows: ScaledRows, seed: int) -> np.ndarray:
    """For each dense row a 64-bit key of its draws, which only the seed and its content decide."""
    matrix = rows.values.reshape(-1, len(rows.background)) + np.float32(0)  # -0.0 becomes 0.0
    prefix = f"{seed}:".encode()
    digests = (blake2b(prefix + row.tobytes(), digest_size=8).digest() for row in matrix)
    return np.frombuffer(b"".join(digests), np.uint64).copy()
