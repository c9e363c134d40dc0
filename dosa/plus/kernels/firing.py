"""Which cells and coincidence neurons fire, for 64 rows at a time."""

import numpy as np

from dosa._numerics.jit import kernel


@kernel
def fire_cells(
    values: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
    n_rows: int,
    feature: np.ndarray,
    threshold: np.ndarray,
    fires_below: np.ndarray,
) -> np.ndarray:
    """Packed (cells, rows) spikes, from the arrays of a CSC matrix of (rows, features)."""
    packs = np.zeros((len(feature), (n_rows + 63) // 64), np.uint64)
    every_row = np.full(packs.shape[1], ~np.uint64(0))
    every_row[-1] >>= np.uint64(-n_rows % 64)
    for cell in range(len(feature)):
        limit, own = threshold[cell], packs[cell]
        zero_is_above = limit < 0
        for entry in range(starts[feature[cell]], starts[feature[cell] + 1]):
            unlike_zero = (values[entry] > limit) != zero_is_above
            own[rows[entry] >> 6] |= np.uint64(unlike_zero) << np.uint64(rows[entry] & 63)
        if zero_is_above != fires_below[cell]:
            for pack in range(len(own)):
                own[pack] ^= every_row[pack]
    return packs


@kernel
def fire_coincidences(cells: np.ndarray, wiring: np.ndarray, parity: bool) -> np.ndarray:
    """Packed (neurons, rows): whether two or more of a neuron's cells fire, or an odd number."""
    packs = np.empty((wiring.shape[1], cells.shape[1]), np.uint64)
    for start in range(0, wiring.shape[1], 64):  # so many neurons stay in the cache
        count = min(64, wiring.shape[1] - start)
        odd = np.zeros((count, cells.shape[1]), np.uint64)
        two = np.zeros_like(odd)
        for synapse in range(len(wiring)):
            for neuron in range(count):
                cell = np.uint32(wiring[synapse, start + neuron])
                for pack in range(cells.shape[1]):
                    spikes, before = cells[cell, pack], odd[neuron, pack]
                    two[neuron, pack] |= before & spikes
                    odd[neuron, pack] = before ^ spikes
        for neuron in range(count):
            for pack in range(cells.shape[1]):
                packs[start + neuron, pack] = odd[neuron, pack] if parity else two[neuron, pack]
    return packs
