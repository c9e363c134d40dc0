"""Which features pushed a label's score up or down."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from dosa.plus import hidden
from dosa.plus.layers import FixedLayers


class Explanation(NamedTuple):
    """A label's scores as ``baseline + contributions.sum(axis=1)``.

    Attributes
    ----------
    contributions : ndarray of shape (rows, features)
        Above 0, a feature speaks for the label. It may be a sparse array.
    baseline : float
        The score that they are counted from.
    """

    contributions: np.ndarray | sparse.csr_array
    baseline: float


def contributions(layers: FixedLayers, weights: np.ndarray, X: np.ndarray) -> sparse.csr_array:
    """(rows, features). A neuron that fires shares its weight evenly among the spikes it got.

    Those are the Shapley values of the spikes, since the neuron treats them all alike.
    """
    synapses, needed = hidden.synapses(layers.wiring, len(layers.cells))
    spikes = layers.cell_spikes(X).T.tocsr()
    shares = (spikes @ synapses.T).astype(float)  # at first, each neuron's input
    fires = shares.data >= needed[shares.indices]
    shares.data = fires * weights[shares.indices] / shares.data
    of_cells = (shares @ synapses).multiply(spikes).tocoo()
    at = of_cells.row, layers.cells.feature[of_cells.col]
    return sparse.csr_array((of_cells.data, at), X.shape)
