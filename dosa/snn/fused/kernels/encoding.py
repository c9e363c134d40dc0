"""Rows to the network's input. A draw is a hash of the row's key and a counter."""

from typing import Any

import numpy as np

from dosa._numerics.lanes import helper, inlined, load, prefetch, store, view
from dosa._numerics.rows import ScaledRows
from dosa.snn.fused.kernels.structures import Net, Work
from dosa.snn.fused.kernels.tables import store_spikes

_LEVELS = 2**15  # a probability is rounded to a multiple of one over this
_COUNTER = np.arange(16, dtype=np.uint32)
_GOLDEN = 0x9E3779B9  # 2**32 over the golden ratio
_MIXERS = (0x7FEB352D, 0x846CA68B)  # Wellons's low-bias constants for this shape of hash
_ONE = 0x3F800000  # the bits of 1.0


@inlined
def _hashed(counter: Any, salt: Any) -> Any:
    bits = (counter ^ (counter >> 16)) * _MIXERS[0] + salt
    bits = (bits ^ (bits >> 15)) * _MIXERS[1]
    return bits ^ (bits >> 16)


@helper
def _uniform(key: np.uint64, stream: int, count: int, out: np.ndarray) -> None:
    """Draws from [0, 1). A row's streams are independent, of each other and of `encode`."""
    counter = load(_COUNTER, 0, 16) * _GOLDEN + key
    salt = np.int64(key >> np.uint64(32)) + (stream + 1) * _GOLDEN
    for at in range(0, count, 16):
        store(out, at, view((_hashed(counter, salt) >> 9) ^ _ONE, np.float32) - 1)
        counter = counter + 16 * _GOLDEN


@helper
def dropout_mask(key: np.uint64, layer: int, share: float, count: int, out: np.ndarray) -> None:
    """0 with the probability `share`, else 1 / (1 − share). Layer 0 is the input."""
    _uniform(key, -2 - layer, count, out)
    for at in range(0, count, 16):
        store(out, at, (load(out, at, 16) >= share) * (1 / (1 - share)))


@inlined
def _gather(rows: ScaledRows, index: int, out: np.ndarray) -> None:
    """One row of dense or sparse `rows`."""
    n_features = len(rows.background)
    is_dense = len(rows.starts) == 0
    source = rows.values[index * n_features :] if is_dense else rows.background
    for feature in range(n_features):
        out[feature] = source[feature]
    if not is_dense:
        for stored in range(rows.starts[index], rows.starts[index + 1]):
            out[rows.columns[stored]] = rows.values[stored]


@inlined
def encode(net: Net, work: Work, rows: ScaledRows, indices: np.ndarray, keys: np.ndarray) -> None:
    """Fill `work.spikes`, or for the direct encoder `work.inputs`."""
    n_features, n_rows = len(rows.background), with_idle_rows(net, len(indices))
    levels, spikes, width = work.levels, work.spikes, len(work.levels)
    for position in range(len(indices)):
        row = rows.values[indices[position] * n_features :]
        if len(rows.starts) or net.input_dropout or not net.poisson:
            row = work.row if net.poisson else work.inputs[position * n_features :]
            _gather(rows, indices[position], row)
        if net.input_dropout:
            dropout_mask(keys[position], np.int64(0), net.input_dropout, n_features, work.draws)
            for feature in range(n_features):
                row[feature] *= work.draws[feature]
        for feature in range(n_features * net.poisson):
            probability = min(max(row[feature], np.float32(0)), np.float32(1))
            # The highest draw that fires; lanes compare with a sign, so -1 never does.
            levels[feature] = np.int32(probability * np.float32(_LEVELS) + np.float32(0.5)) - 1
        # Any earlier, and this row's loads would queue behind the next one's.
        if position + 1 < len(indices) and len(rows.starts) == 0:
            for feature in range(0, n_features + 15, 16):
                prefetch(rows.values, indices[position + 1] * n_features + feature)
        if not net.poisson:
            continue
        counter = load(_COUNTER, 0, 16) * _GOLDEN + keys[position]
        salt = keys[position] >> 32
        for step in range(net.n_steps):
            start = (step * n_rows + position) * width
            for at in range(0, width, 32):
                draws = view(_hashed(counter, salt), np.uint16) >> 1  # two a lane, below _LEVELS
                store_spikes(spikes, start + at, load(levels, at, 32) >= draws)
                counter = counter + 16 * _GOLDEN


@inlined
def list_inputs(
    net: Net, work: Work, rows: ScaledRows, indices: np.ndarray, keys: np.ndarray
) -> None:
    """`encode` for sparse rows, into `work.listed_inputs`.

    What is the same in every step is listed once, in a further step after the last: a current, or
    a feature that is sure to fire.
    """
    starts, columns, values = work.listed_inputs
    n_rows, entry = with_idle_rows(net, len(indices)), np.uint64(0)
    is_random = False
    for step in range(net.n_steps + 1):
        is_steady, is_needed = step == net.n_steps, net.poisson and (step == 0 or is_random)
        for position in range(n_rows):
            if position < len(indices) and (is_steady or is_needed):
                first, key = rows.starts[indices[position]], keys[position]
                count = rows.starts[indices[position] + 1] - first
                if net.input_dropout:
                    dropout_mask(key, np.int64(0), net.input_dropout, count, work.row)
                if not is_steady:
                    _uniform(key, step, count, work.draws)
                for offset in range(count):
                    value = rows.values[np.uint64(first + offset)]
                    if net.input_dropout:
                        value *= work.row[offset]
                    is_listed = value != 0
                    if net.poisson:
                        is_sure = value >= 1
                        is_random |= is_listed & (not is_sure)
                        fires = (value > work.draws[offset]) & (not is_sure)
                        is_listed, value = is_sure if is_steady else fires, np.float32(1)
                    columns[entry], values[entry] = rows.columns[np.uint64(first + offset)], value
                    entry += np.uint64(is_listed)
            starts[step * n_rows + position + 1] = entry


@inlined
def with_idle_rows(net: Net, n_rows: int) -> int:
    """A batch is filled up with rows that have no gradient, so that a step is whole vectors."""
    return (n_rows + net.row_multiple - 1) & -net.row_multiple
