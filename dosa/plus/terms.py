"""The terms φ of the regressions. Each is a weighted sum of hidden spikes.

In order, they are:

- the constant 1;
- one for each coincidence neuron. With three cells it is their parity, which is the sum of their
  relays less twice the neuron: unlike the neuron's spike, that is mostly interaction;
- ramps, each the sum of a run of one feature's relays, and so a piece of a linear spline.

All get the same penalty, so a term's gain is the prior standard deviation of its weight.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from dosa.plus import hidden
from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.layers import FixedLayers

RAMPS = 2048  # shared by the features that are no words
_RAMP_SHARE, _RAMP_SHARE_OF_WORDS = 0.2, 0.4  # of the terms' variance; the neurons have the rest
_NOMINAL_VARIANCE = 0.2  # of a spike


@dataclass(frozen=True)
class Design:
    """The (rows, terms) matrix Φ of some rows, kept as bits and a sparse matrix."""

    neurons: BitMatrix  # (neurons, rows)
    neuron_gain: np.float32
    ramps: sparse.csr_array  # (ramps, rows)

    def split(self, n_terms: int) -> tuple[Self, sparse.csr_array]:
        """The first terms, and the (ramps, rows) that follow them."""
        n_ramps = n_terms - 1 - len(self.neurons)
        return replace(self, ramps=self.ramps[:n_ramps]), self.ramps[n_ramps:]

    def times(self, weights: np.ndarray) -> np.ndarray:
        """Φ W"""
        constant, neurons, ramps = np.split(weights, [1, 1 + len(self.neurons)])
        return constant + self.neuron_gain * (self.neurons.T @ neurons) + self.ramps.T @ ramps

    def transposed_times(self, values: np.ndarray, total: np.ndarray | None = None) -> np.ndarray:
        """Φᵀ V, added in place to `total` if there is one."""
        if total is None:
            total = np.zeros(
                (1 + len(self.neurons) + self.ramps.shape[0], values.shape[1]), np.float32
            )
        constant, neurons, ramps = np.split(total, [1, 1 + len(self.neurons)])
        constant += values.sum(axis=0)
        self.neurons.add_product(self.neuron_gain * values, neurons)
        ramps += self.ramps @ values
        return total

    def gram(self) -> np.ndarray:
        """Φ Φᵀ"""
        gram = self.neurons.T.gram()
        gram *= self.neuron_gain**2
        is_common = np.diff(self.ramps.indptr) > 0.03 * len(gram)
        common, rare = self.ramps[is_common].toarray(), self.ramps[~is_common]
        gram += common.T @ common
        gram += (rare.T @ rare).toarray().T
        gram += 1
        return gram

    def toarray(self) -> np.ndarray:
        """Φ, in Fortran order."""
        ones = np.ones((1, self.neurons.n_columns), np.float32)
        return np.vstack([ones, self.neuron_gain * self.neurons.toarray(), self.ramps.toarray()]).T


@dataclass(frozen=True)
class Terms:
    """Terms for the first `n_neurons` coincidence neurons, and for all cells."""

    n_neurons: np.ndarray
    neuron_gain: np.ndarray
    ramp: np.ndarray  # of each cell
    slope: np.ndarray  # what each cell adds to its ramp, before the gain
    ramp_gain: np.ndarray

    @classmethod
    def fit(
        cls,
        layers: FixedLayers,
        cell_spikes: BitMatrix | None,
        importance: np.ndarray | float = 1.0,
        n_neurons: int | None = None,
    ) -> Self:
        """Terms whose variances on these rows add up to 1; without rows, roughly so."""
        ramp, slope = _ramps(layers, 0)
        count, one = np.array(layers.wiring[:, :n_neurons].shape[1]), np.array(1.0)
        terms = cls(count, one, ramp, slope * np.sqrt(importance), one)
        if cell_spikes is None:
            of_neurons = _NOMINAL_VARIANCE * count
            of_ramps = _NOMINAL_VARIANCE * np.sum(np.bincount(ramp, abs(terms.slope)) ** 2)
        else:
            design, n_rows = terms.design(layers, cell_spikes), cell_spikes.n_columns
            rates, ramps = design.neurons.row_sums() / n_rows, design.ramps.astype(float)
            of_neurons = rates @ (1 - rates)
            of_ramps = ramps.data @ ramps.data / n_rows - np.sum((ramps.sum(axis=1) / n_rows) ** 2)
        share = _RAMP_SHARE_OF_WORDS if layers.has_words else _RAMP_SHARE
        if count < layers.wiring.shape[1]:  # a few neurons are a noisy sample of all
            share = share + (1 - share) * 0.4
        share = share if of_neurons else 1.0
        return replace(
            terms,
            neuron_gain=np.array(np.sqrt((1 - share) / max(of_neurons, _NOMINAL_VARIANCE))),
            ramp_gain=np.array(np.sqrt(share / max(of_ramps, _NOMINAL_VARIANCE / 10))),
        )

    def __len__(self) -> int:
        return 1 + int(self.n_neurons) + self._n_ramps

    @property
    def _n_ramps(self) -> int:
        return int(self.ramp.max(initial=-1)) + 1

    def extended(self, layers: FixedLayers) -> Self:
        """A copy with ramps for the cells that have been added."""
        ramp, slope = _ramps(layers, len(self.ramp))
        ramp, slope = np.r_[self.ramp, ramp + self._n_ramps], np.r_[self.slope, slope]
        return replace(self, ramp=ramp, slope=slope)

    def design(self, layers: FixedLayers, cell_spikes: BitMatrix) -> Design:
        wiring = layers.wiring[:, : int(self.n_neurons)]
        neurons = hidden.coincidences(cell_spikes, wiring, parity=_has_parities(layers))
        ramps = self._cells_to_ramps() @ cell_spikes.tocsr()
        return Design(neurons, np.float32(self.neuron_gain), ramps)

    def of_hidden(self, layers: FixedLayers) -> sparse.csr_array:
        """The (terms, hidden neurons) matrix M with φ = M · spikes, but for the constant."""
        count, n_cells = int(self.n_neurons), len(layers.cells)
        own = sparse.eye_array(count, layers.wiring.shape[1], dtype=np.float32)
        relays = sparse.csr_array((count, n_cells), dtype=np.float32)
        if _has_parities(layers):
            own, relays = -2 * own, hidden.synapses(layers.wiring[:, :count], n_cells)[0][:count]
        gain = np.float32(self.neuron_gain)
        constant = sparse.csr_array((1, n_cells), dtype=np.float32)
        blocks = [[None, constant], [gain * own, gain * relays], [None, self._cells_to_ramps()]]
        return sparse.block_array(blocks, format="csr")

    def _cells_to_ramps(self) -> sparse.csr_array:
        slopes, cells = (self.ramp_gain * self.slope).astype(np.float32), len(self.ramp)
        at = self.ramp.astype(np.int32), np.arange(cells, dtype=np.int32)
        return sparse.csr_array((slopes, at), (self._n_ramps, cells))


def _has_parities(layers: FixedLayers) -> bool:
    return len(layers.wiring) == 3


def _ramps(layers: FixedLayers, first: int) -> tuple[np.ndarray, np.ndarray]:
    """The ramp, from 0, and the slope of each cell from the `first` on.

    A word has one ramp, which adds up to its value. Another feature's cells are cut into ramps of
    equal steps; a ramp with steps of s in all rises by √s, as a random walk would.
    """
    cells, words = layers.cells, layers.normaliser.is_word
    feature, step = cells.feature[first:], cells.step[first:]
    is_word = words[feature]
    pieces = np.where(is_word, 1, max(1, RAMPS // max(1, np.sum(~words))))
    run = np.cumsum(np.diff(feature, prepend=-1) != 0) - 1
    totals = np.bincount(run, step)
    place = (step.cumsum() - step / 2 - (totals.cumsum() - totals)[run]) / totals[run]
    ramp = np.unique(run * RAMPS + (place * pieces).astype(int), return_inverse=True)[1]
    slope = np.where(is_word, step, step / np.sqrt(np.bincount(ramp, step)[ramp]))
    return ramp, np.where(cells.fires_below[first:], -slope, slope)
