"""Gated recurrent units (Cho et al., 2014): the recurrent rival without spikes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dosa._numerics.sequences import lengths
from dosa.sequence_base.classifier import SequenceClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class GRU(SequenceClassifier):
    """torch's GRU under a linear layer, which is scaled, trained and thresholded as DOSA is.

    It has the methods, the attributes and these parameters of `dosa.DOSASequenceClassifier`.

    Parameters
    ----------
    n_layers, n_neurons : int, default=1, 128
    n_epochs, learning_rate, batch_size : default=30, 0.005, 8
    piece_steps, pooling, dropout, input_dropout, weight_decay, threshold_folds, old_labels
    device, random_state
    """

    _network_arguments = ("n_layers", "n_neurons", "pooling")

    learning_rate: float = 0.005

    def _network(self, *, training: bool = False) -> Any:
        from dosa.baselines.gru_network import GRUNetwork

        sizes = self.n_features_in_, len(self.label_names_), self.n_layers, self.n_neurons
        network = GRUNetwork(*sizes, self.dropout)
        # A product's rounding depends on the other rows. In float64, no score shows it.
        return network if training else network.double()

    def _count(self, X: np.ndarray) -> dict[str, float]:
        n_steps, gates = lengths(X).sum(), 3 * self.n_neurons
        later = self.n_neurons * ((2 * self.n_layers - 1) * gates + len(self.label_names_))
        n_spikes, n_values = self._count_inputs(X)
        return {
            "spikes": 0,
            "accumulates": n_spikes * gates,
            "multiply_accumulates": n_values * gates + n_steps * later,
            "dense_operations": n_steps * (self.n_features_in_ * gates + later),
        }
