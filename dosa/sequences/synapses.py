"""Products whose work follows the inputs that are not 0. Every width is a multiple of 8.

A step's inputs are first listed. `events` is ``(sources, values)``: the rows of the weights that
have an input, and, at each such row's index, that input.
"""

from typing import Any

import numpy as np

from dosa._numerics.lanes import fma, inlined, load, store, to_bits, zeros

_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_SET_BITS_FIRST = np.argsort(1 - _BITS, kind="stable").astype(np.uint32)
_BIT_COUNTS = _BITS.sum(axis=1)
# Columns that stay in registers together. A pass over the events costs a mispredicted branch.
_BLOCKS = (64, 40, 16, 8)


@inlined
def list_events(inputs: Any, first: int, events: Any, count: int) -> int:
    """Append 8 lanes of inputs, for the rows from `first` on, and return the new `count`."""
    sources, values = events
    bits = to_bits(inputs)
    store(values, first, inputs)
    store(sources, count, load(_SET_BITS_FIRST, 8 * bits, 8) + first)
    return count + _BIT_COUNTS[np.uint64(bits)]


def _summing(size: int) -> Any:
    @inlined
    def block(events: Any, count: int, weights: np.ndarray, out: np.ndarray, at: int) -> None:
        sources, values = events
        sums = zeros(size)
        for event in range(np.uint64(count)):
            source = sources[event]
            sums = fma(load(weights, source * weights.shape[1] + at, size), values[source], sums)
        store(out, at, sums)

    return block


def _spreading(size: int) -> Any:
    @inlined
    def block(events: Any, count: int, weights: np.ndarray, row: np.ndarray, at: int) -> None:
        sources, values = events
        lanes = load(row, at, size)
        for event in range(np.uint64(count)):
            source = sources[event]
            place = source * weights.shape[1] + at
            store(weights, place, fma(lanes, values[source], load(weights, place, size)))

    return block


def _in_blocks(block_of: Any) -> Any:
    widest, wide, narrow, narrowest = map(block_of, _BLOCKS)

    @inlined
    def product(events: Any, count: int, weights: np.ndarray, row: np.ndarray) -> None:
        at = 0
        while at < weights.shape[1]:
            left = weights.shape[1] - at
            if left >= _BLOCKS[0]:
                widest(events, count, weights, row, at)
                at += _BLOCKS[0]
            elif left >= _BLOCKS[1]:
                wide(events, count, weights, row, at)
                at += _BLOCKS[1]
            elif left >= _BLOCKS[2]:
                narrow(events, count, weights, row, at)
                at += _BLOCKS[2]
            else:
                narrowest(events, count, weights, row, at)
                at += _BLOCKS[3]

    return product


weigh = _in_blocks(_summing)  # row = inputs @ weights, summed in the order of the events
add_outer_product = _in_blocks(_spreading)  # weights += inputs ⊗ row
