"""Matrix products. The lanes run across a block of the result's columns.

Rows are not padded to whole vectors. A row's last vector runs on into the next row, which is
written afterwards; for that, rows go from first to last and blocks of columns from last to first.
Each sum runs in a fixed order, so a row of the result never depends on the other rows.
"""

from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from dosa._numerics.lanes import fma, helper, load, store, zeros

_HAS_WIDE_REGISTERS = bool(get_host_cpu_features().get("avx512f"))  # five rows of 64 fit in them


def in_blocks(kernel_for: Any, most: int) -> Any:
    """A product of any width, from the kernels for 8, 16 and `most` columns."""
    narrow, middle, wide = map(kernel_for, (8, 16, most))

    @helper
    def product(
        a: Any, shape: Any, b: np.ndarray, bias: np.ndarray, out: np.ndarray, width: int
    ) -> None:
        for at in range((width - 1) // most * most, -1, -most):
            if width - at <= 8:
                narrow(a, shape, b[at:], bias[at:], out[at:], width)
            elif width - at <= 16:
                middle(a, shape, b[at:], bias[at:], out[at:], width)
            else:
                wide(a, shape, b[at:], bias[at:], out[at:], width)

    return product


def _dense(count: int) -> Any:
    """Four or five rows stay in registers. Past the end, the last row is repeated."""
    n_rows = 4 if count == 24 else 5

    @helper
    def columns(
        a: Any, shape: Any, b: np.ndarray, bias: np.ndarray, out: np.ndarray, width: int
    ) -> None:
        values, down, across = a
        last = shape[0] - 1
        for i0 in range(0, shape[0], n_rows):
            i1, i2 = min(i0 + 1, last), min(i0 + 2, last)
            i3, i4 = min(i0 + 3, last), min(i0 + 4, last)
            sum0 = sum1 = sum2 = sum3 = sum4 = load(bias, 0, count)
            for k in range(shape[1]):
                row = load(b, k * width, count)
                sum0 = fma(row, values[np.uint64(i0 * down + k * across)], sum0)
                sum1 = fma(row, values[np.uint64(i1 * down + k * across)], sum1)
                sum2 = fma(row, values[np.uint64(i2 * down + k * across)], sum2)
                sum3 = fma(row, values[np.uint64(i3 * down + k * across)], sum3)
                sum4 = fma(row, values[np.uint64(i4 * down + k * across)], sum4)
            store(out, i0 * width, sum0)
            store(out, i1 * width, sum1)
            store(out, i2 * width, sum2)
            store(out, i3 * width, sum3)
            if n_rows == 5:
                store(out, i4 * width, sum4)

    return columns


_any_width, _widest = in_blocks(_dense, 32 if _HAS_WIDE_REGISTERS else 24), _dense(64)


@helper
def product(
    a: Any, shape: Any, b: np.ndarray, bias: np.ndarray, out: np.ndarray, width: int
) -> None:
    """``out = A @ b + bias``, where A has `shape`.

    For ``a = (values, down, across)``, ``A[i, k] = values[i * down + k * across]``.
    """
    if _HAS_WIDE_REGISTERS and width >= 64:
        for block in range(0, width, 64):
            at = min(block, width - 64)
            _widest(a, shape, b[at:], bias[at:], out[at:], width)
    else:
        _any_width(a, shape, b, bias, out, width)


@helper
def column_sums(matrix: np.ndarray, n_rows: int, width: int, out: np.ndarray) -> None:
    for at in range(0, width, 32):
        sums = zeros(32)
        for row in range(n_rows):
            sums = sums + load(matrix, row * width + at, 32)
        store(out, at, sums)


@helper
def clear(array: np.ndarray, count: int) -> None:
    for at in range(0, count, 32):
        store(array, at, zeros(32))
