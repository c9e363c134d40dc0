"""Products with a matrix of spikes, which multiply nothing.

A row's spikes are dealt into groups of `BITS`, and a group's code is its spikes as a binary
number. The sums of all subsets of the group's weights are tabulated once, and one look-up then
does the work of `BITS` multiplications.
"""

from typing import Any

import numpy as np

from dosa._numerics.lanes import helper, inlined, load, store, to_bytes, zeros
from dosa._numerics.products import in_blocks

BITS = 5
COLUMNS = 24  # at a time
_TABLES = 8  # at a time: 26 kB, to stay in the first-level cache
_SPIKE = 8  # a code counts in vectors of 8, so that the CPU needs no arithmetic to find its entry
_PLANE = (2**BITS + 2) * 8  # a vector of each entry; the two spare ones spread the cache's sets
TABLE_SIZE = _TABLES * _PLANE * COLUMNS // 8


@inlined
def group_count(n_spikes: int) -> int:
    return (n_spikes + BITS - 1) // BITS


@inlined
def store_spikes(spikes: np.ndarray, at: int, fired: Any) -> None:
    store(spikes, at, to_bytes(fired) * _SPIKE)


@inlined
def pack(spikes: np.ndarray, gap: int, count: int, codes: np.ndarray) -> None:
    """Bit j of ``codes[g]`` becomes ``spikes[j * gap + g]``, for g below `count`."""
    for group in range(0, count, 32):
        code = load(spikes, (BITS - 1) * gap + group, 32)
        for bit in range(BITS - 2, -1, -1):
            code = code + code + load(spikes, bit * gap + group, 32)
        store(codes, group, code)


def _looking_up(count: int) -> Any:
    common = {8: 1, 16: 2, 24: 4}[count]  # tables between hidden layers of 5, 10 and 20 neurons

    @inlined
    def entry(table: int, code: int) -> Any:
        start = table * _PLANE * (count // 8)
        return start + code * min(count // 8, 2), start + 2 * _PLANE + code

    @inlined
    def add_entries(a: Any, n_rows: int, first: int, n_tables: int, old: Any, new: Any) -> None:
        codes, down, across, tables, _ = a
        for row in range(n_rows):
            sums = load(old[0], row * old[1], count)
            for table in range(n_tables):
                code = np.int64(codes[np.uint64(row * down + (first + table) * across)])
                sums = sums + load(tables, entry(table, code), count)
            store(new[0], row * new[1], sums)

    @helper
    def columns(
        a: Any, shape: Any, b: np.ndarray, bias: np.ndarray, out: np.ndarray, width: int
    ) -> None:
        tables, partial_sums = a[3:]
        groups = group_count(shape[1])
        old: Any = bias, np.int64(0)  # sums so far, and the step between their rows
        for first in range(0, groups, _TABLES):
            n_tables = min(groups - first, _TABLES)
            for table in range(n_tables):
                store(tables, entry(table, np.int64(0)), zeros(count))
                for bit in range(BITS):
                    k = bit * groups + first + table
                    row = load(b, k * width, count) if k < shape[1] else zeros(count)
                    for code in range(0, _SPIKE << bit, _SPIKE):
                        subset = load(tables, entry(table, code), count) + row
                        store(tables, entry(table, code + (_SPIKE << bit)), subset)
            new = (partial_sums, np.int64(count)) if first + _TABLES < groups else (out, width)
            # Given as a constant, the number of tables lets their loop be unrolled.
            if n_tables == _TABLES:
                add_entries(a, shape[0], first, np.int64(_TABLES), old, new)
            elif n_tables == common:
                add_entries(a, shape[0], first, np.int64(common), old, new)
            else:
                add_entries(a, shape[0], first, n_tables, old, new)
            old = new

    return columns


# `product` for an A of spikes: ``a = (codes, down, across, room for tables, room for sums)``.
spike_product = in_blocks(_looking_up, COLUMNS)
