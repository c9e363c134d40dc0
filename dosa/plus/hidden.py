"""The fixed hidden layer of DOSA+.

Coincidence neurons come first: each fires when at least two of its cells do. Then comes a relay
neuron for each cell. `wiring` is (fan-in, coincidence neurons), the cells of each.
"""

import numpy as np
from scipy import sparse

from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.kernels.firing import fire_coincidences

LEAST_FAN_IN, _MOST_FAN_IN = 3, 64
_MEAN_INPUT = 0.4  # spikes a row; at this, a neuron mostly stands for pairs of words


def wire(shares: np.ndarray, n_neurons: int, fan_in: int, rng: np.random.Generator) -> np.ndarray:
    """Random wiring in which each cell has its share of the synapses, to within one."""
    if not (shares.any() and n_neurons):
        return np.empty((LEAST_FAN_IN, 0), np.int32)
    bounds = np.floor(shares.cumsum() / shares.sum() * (fan_in * n_neurons) + rng.random())
    counts = np.diff(bounds[:-1].clip(max=fan_in * n_neurons), prepend=0, append=fan_in * n_neurons)
    cells = np.repeat(np.arange(len(shares), dtype=np.int32), counts.astype(int))
    return rng.permutation(cells).reshape(fan_in, n_neurons)


def wire_for_words(
    shares: np.ndarray, rates: np.ndarray, n_neurons: int, rng: np.random.Generator
) -> np.ndarray:
    """Wiring for cells that seldom fire, with the fan-in that gives a neuron its mean input.

    The rarest cells are left out, as many as would take that fan-in past its limit.
    """
    order = np.argsort(-rates, kind="stable")
    mean_rates = (shares * rates)[order].cumsum() / shares[order].cumsum()
    count = max(int(np.sum(mean_rates >= _MEAN_INPUT / _MOST_FAN_IN)), len(order) // 20, 1)
    kept = np.zeros_like(shares)
    kept[order[:count]] = shares[order[:count]]
    fan_in = round(np.clip(_MEAN_INPUT / mean_rates[count - 1], LEAST_FAN_IN, _MOST_FAN_IN))
    return wire(kept, n_neurons, fan_in, rng)


def coincidences(cell_spikes: BitMatrix, wiring: np.ndarray, *, parity: bool = False) -> BitMatrix:
    """The coincidence neurons' (neurons, rows) spikes, or the parities of their cells."""
    packs = fire_coincidences(cell_spikes.packs, np.require(wiring, None, ["C", "W"]), parity)
    return BitMatrix(packs, cell_spikes.n_columns)


def fire(cell_spikes: BitMatrix, wiring: np.ndarray) -> BitMatrix:
    """The whole layer's (neurons, rows) spikes."""
    return coincidences(cell_spikes, wiring).above(cell_spikes)


def synapses(wiring: np.ndarray, n_cells: int) -> tuple[sparse.csr_array, np.ndarray]:
    """The layer as (neurons, cells) weights, and the input at which each neuron fires."""
    fan_in, n_coincidence = wiring.shape
    neurons = np.r_[np.tile(np.arange(n_coincidence), fan_in), n_coincidence + np.arange(n_cells)]
    cells = np.r_[wiring.ravel(), np.arange(n_cells)]
    weights = sparse.csr_array(
        (np.ones(len(cells), np.float32), (neurons, cells)), (n_coincidence + n_cells, n_cells)
    )
    return weights, np.repeat(np.array([2, 1], np.float32), [n_coincidence, n_cells])
