"""Rows to the network's input, on their device."""

import torch
from torch import Tensor

from dosa.snn.job import NetworkSettings


def encode(settings: NetworkSettings, batch: Tensor, generators: list[torch.Generator]) -> Tensor:
    """(members, rows, features) to the network's input, (steps, members, rows, features)."""
    if settings.encoder == "spikes":
        return batch.unflatten(2, (settings.n_steps, -1)).movedim(2, 0)
    if settings.encoder != "poisson":
        return batch.expand(settings.n_steps, *batch.shape)
    shape = len(batch), settings.n_steps, *batch.shape[1:]
    n_draws = settings.n_steps * batch[0].numel()
    # One 64-bit number makes four 16-bit draws, in half the time of four floats.
    words = batch.new_empty(len(batch), -(-n_draws // 4), dtype=torch.int64)
    for member_words, generator in zip(words, generators, strict=True):
        member_words.random_(-(2**63), None, generator=generator)
    draws = words.view(torch.int16)[:, :n_draws].float().view(shape)
    return draws.lt_((batch * 2**16 - 2**15).round().unsqueeze(1)).transpose(0, 1)


def dropout_mask(
    share: float, shape: tuple[int, ...], generators: list[torch.Generator], like: Tensor
) -> Tensor:
    """(members, *shape): 0 with the probability `share`, else 1 / (1 − share)."""
    masks = like.new_empty(len(generators), *shape)
    for mask, generator in zip(masks, generators, strict=True):
        mask.bernoulli_(1 - share, generator=generator)
    return masks / (1 - share)
