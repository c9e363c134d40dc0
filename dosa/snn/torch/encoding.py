"""Rows to the network's input, on their device."""

from torch import Tensor

from dosa.snn.job import NetworkSettings
from dosa.snn.torch.draws import Words, bernoulli, global_words


def encode(settings: NetworkSettings, batch: Tensor, words: Words = global_words) -> Tensor:
    """(members, rows, features) to the network's input, (steps, members, rows, features)."""
    if settings.encoder == "spikes":
        return batch.unflatten(2, (settings.n_steps, -1)).movedim(2, 0)
    if settings.encoder != "poisson":
        return batch.expand(settings.n_steps, *batch.shape)
    return bernoulli(batch[:, None], (settings.n_steps, *batch.shape[1:]), words).transpose(0, 1)
