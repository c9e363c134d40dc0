"""Rows to spikes. A draw is a hash of the row's key, the step and the feature."""

from typing import Any

import numpy as np

from dosa.snn.fused.kernels.lanes import inlined, load, prefetch, view
from dosa.snn.fused.kernels.tables import store_spikes

_LEVELS = 2**15  # a probability is rounded to a multiple of one over this
_COUNTER = np.arange(16, dtype=np.uint32)
_GOLDEN = 0x9E3779B9  # 2**32 over the golden ratio
_MIXERS = (0x7FEB352D, 0x846CA68B)  # Wellons's low-bias constants for this shape of hash


@inlined
def _noise(counter: Any, salt: Any) -> Any:
    """Two numbers a lane, below `_LEVELS`."""
    bits = (counter ^ (counter >> 16)) * _MIXERS[0] + salt
    bits = (bits ^ (bits >> 15)) * _MIXERS[1]
    return view(bits ^ (bits >> 16), np.uint16) >> 1


@inlined
def gather(rows: Any, index: int, out: np.ndarray) -> None:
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
def encode(net: Any, work: Any, rows: Any, indices: np.ndarray, keys: np.ndarray) -> None:
    """Fill `work.spikes`, or for the direct encoder `work.inputs`."""
    n_features, n_rows = len(rows.background), with_idle_rows(net, len(indices))
    levels, spikes, width = work.levels, work.spikes, len(work.levels)
    for position in range(len(indices)):
        if not net.poisson:
            for sample in range(position, net.n_steps * n_rows, n_rows):
                gather(rows, indices[position], work.inputs[sample * n_features :])
            continue
        row = rows.values[indices[position] * n_features :]
        if len(rows.starts):
            row = work.row
            gather(rows, indices[position], row)
        for feature in range(n_features):
            probability = min(max(row[feature], np.float32(0)), np.float32(1))
            # The highest draw that fires; lanes compare with a sign, so -1 never does.
            levels[feature] = np.int32(probability * np.float32(_LEVELS) + np.float32(0.5)) - 1
        if position + 1 < len(indices) and len(rows.starts) == 0:
            for feature in range(0, n_features + 15, 16):
                prefetch(rows.values, indices[position + 1] * n_features + feature)
        counter = load(_COUNTER, 0, 16) * _GOLDEN + keys[position]
        salt = keys[position] >> 32
        for step in range(net.n_steps):
            start = (step * n_rows + position) * width
            for at in range(0, width, 32):
                store_spikes(spikes, start + at, load(levels, at, 32) >= _noise(counter, salt))
                counter = counter + 16 * _GOLDEN


@inlined
def with_idle_rows(net: Any, n_rows: int) -> int:
    """A batch is filled up with rows that have no slope, so that each step is whole vectors."""
    return (n_rows + net.row_multiple - 1) & -net.row_multiple
