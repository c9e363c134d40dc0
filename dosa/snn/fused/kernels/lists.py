"""Products with a sparse matrix, whose work follows its non-zero entries.

A matrix is ``(starts, columns, values)``, as in CSR.
"""

from typing import Any

import numpy as np

from dosa._numerics.lanes import fma, helper, inlined, load, store, total, zeros


def _summing(count: int) -> Any:
    @inlined
    def columns(a: Any, row: int, b: np.ndarray, width: int, sums: Any) -> Any:
        starts, indices, values = a
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            sums = fma(load(b, indices[entry] * width, count), values[entry], sums)
        return sums

    return columns


_narrow, _wide = _summing(32), _summing(64)


@helper
def row_product(
    a: Any, row: int, b: np.ndarray, bias: np.ndarray, out: np.ndarray, width: int
) -> None:
    """``out = A[row] @ b + bias``, rounded as `product` does. A narrow result runs on."""
    if width >= 64:
        for block in range(0, width, 64):
            at = min(block, width - 64)
            store(out, at, _wide(a, row, b[at:], width, load(bias, at, 64)))
    else:
        for at in range(0, width, 32):
            store(out, at, _narrow(a, row, b[at:], width, load(bias, at, 32)))


@inlined
def count_active(values: np.ndarray, count: int) -> float:
    active = zeros(32)
    for at in range(0, count, 32):
        active = active + (load(values, at, 32) > 0)
    return total(active)


@helper
def list_active(dense: np.ndarray, n_rows: int, width: int, out: Any) -> None:
    """List the positive entries of a dense matrix. No branch depends on them."""
    starts, columns, values = out
    entry = np.uint64(0)
    for row in range(n_rows):
        for column in range(width):
            value = dense[np.uint64(row * width + column)]
            columns[entry], values[entry] = column, value
            entry += np.uint64(value > 0)
        starts[row + 1] = entry


@helper
def transpose(a: Any, n_rows: int, n_columns: int, out: Any) -> None:
    """By a counting sort. `out` needs two spare starts."""
    (starts, columns, values), (places, rows, moved) = a, out
    for column in range(n_columns + 2):
        places[column] = 0
    for entry in range(starts[n_rows]):
        places[np.uint64(columns[entry] + 2)] += 1
    for column in range(n_columns):
        places[column + 2] += places[column + 1]
    for row in range(n_rows):
        for stored in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            after = np.uint64(columns[stored] + 1)
            place = np.uint64(places[after])
            rows[place], moved[place] = row, values[stored]
            places[after] += 1
