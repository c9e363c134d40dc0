"""Rows to the network's input, on their device."""

import numpy as np
import torch
from torch import Tensor

from dosa.snn.job import NetworkSettings, StartingPoint
from dosa.snn.torch.draws import KeyedWords, Words, bernoulli, dropout_mask, global_words
from dosa.snn.weights import linear_layers


def encode(settings: NetworkSettings, batch: Tensor, words: Words = global_words) -> Tensor:
    """(seeds, rows, features) to the network's input, (steps, seeds, rows, features)."""
    if settings.encoder == "spikes":
        return batch.unflatten(2, (settings.n_steps, -1)).movedim(2, 0)
    if settings.encoder != "poisson":
        return batch.expand(settings.n_steps, *batch.shape)
    return bernoulli(batch[:, None], (settings.n_steps, *batch.shape[1:]), words).transpose(0, 1)


class Draws:
    """The spikes and the dropout of training batches. A seed's draws depend on that seed alone."""

    def __init__(
        self, settings: NetworkSettings, starts: list[StartingPoint], device: torch.device
    ) -> None:
        keys = [np.random.default_rng([start.seed, 5]).integers(2**63) for start in starts]
        self._settings, self.words = settings, KeyedWords(torch.tensor(keys, device=device))
        weights = starts[0].weights
        n_hidden = len(linear_layers(weights)) if settings.backbone is None else 1
        self._n_masks = n_hidden if settings.dropout else 0
        self._width = weights["head.positive.weight"].shape[1]

    def __call__(self, batch: Tensor) -> tuple[Tensor, Tensor | None]:
        """What `encode` gives for `batch`, and the masks, (layers, seeds, rows, neurons)."""
        settings, words, (_, n_rows, n_features) = self._settings, self.words, batch.shape
        if settings.input_dropout:  # a spike train lacks a feature in all of its steps
            n_steps = settings.n_steps if settings.encoder == "spikes" else 1
            mask = dropout_mask(settings.input_dropout, (n_rows, 1, n_features // n_steps), words)
            batch = (batch.unflatten(2, (n_steps, -1)) * mask).flatten(2)
        masks = None
        if self._n_masks:
            shape = self._n_masks, n_rows, self._width
            masks = dropout_mask(settings.dropout, shape, words).transpose(0, 1)
        return encode(settings, batch, words), masks
