"""Finding rows with the same features, which make a score look held out when it is not."""

from hashlib import blake2b
from typing import Any

import numpy as np
from scipy import sparse

_BLOCK_ROWS = 1024


def fingerprints(X: Any) -> np.ndarray:
    """A 64-bit hash of each row's features, the same if dense or sparse, float32 or float64.

    Parameters
    ----------
    X : array or sparse matrix of shape (rows, ...)

    Returns
    -------
    ndarray of shape (rows,)
    """
    if X.dtype == object and X.ndim == 1:  # sequences of unequal lengths
        return np.array([fingerprints(steps[None])[0] for steps in X], np.uint64)
    digests = bytearray()
    for start in range(0, X.shape[0], _BLOCK_ROWS):
        cells = X[start : start + _BLOCK_ROWS]
        cells = cells if sparse.issparse(X) else cells.reshape(len(cells), -1)
        block = sparse.csr_array(cells, dtype=np.float32, copy=True)
        block.sum_duplicates()
        block.eliminate_zeros()
        pairs = np.column_stack([block.indices.astype(np.int32), block.data.view(np.int32)])
        for row in np.split(pairs, block.indptr[1:-1]):
            digests += blake2b(row.tobytes(), digest_size=8).digest()
    return np.frombuffer(digests, np.uint64)


def repeats(X: Any, seen: Any) -> np.ndarray:
    """Whether each row of `X` has the features of a row of `seen`.

    >>> repeats(np.array([[1, 0], [0, 2]]), sparse.csr_array([[0.0, 2.0]])).tolist()
    [False, True]
    """
    return np.isin(fingerprints(X), fingerprints(seen))
