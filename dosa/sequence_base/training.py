"""Backpropagation through pieces of the sequences, on the open loop."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dosa._numerics.descent import train
from dosa._numerics.devices import torch_device
from dosa._numerics.epochs import TrainingSettings
from dosa._numerics.sequences import has_steps, lengths, pool_steps


def train_in_pieces(
    network: Any,
    X: np.ndarray,
    Y: np.ndarray,
    weights: np.ndarray,
    settings: TrainingSettings,
    *,
    piece_steps: int,
    pooling: str,
    input_dropout: float,
    seed: int,
) -> np.ndarray:
    """Train `network` in place, and return each epoch's cross-entropy of a step or a sequence.

    The pieces are shuffled. Each starts from the state in which the one before it last ended, so
    the network meets the states of a long run, while gradients and memory stop at the piece.
    """
    device = torch_device(settings.device)
    network.to(device).train()
    owners, firsts, sizes = _cut(lengths(X), piece_steps)
    at_each_step, n_pieces = has_steps(Y), len(owners)
    # A sequence's first piece starts from the last row, which stays at rest.
    before = np.where(np.diff(owners, prepend=-1), n_pieces, np.arange(n_pieces) - 1)
    states = torch.zeros(n_pieces + 1, network.state_size, device=device)
    cells = pool_steps(Y)
    row_shares = (weights[owners] / (sizes.mean() if at_each_step else 1)).astype(np.float32)
    inputs, targets, known, shares, earlier, first_steps, n_steps, owner_rows = (
        torch.from_numpy(each).to(device)
        for each in (
            *(pool_steps(X), np.nan_to_num(cells), ~np.isnan(cells)),
            *(row_shares, before, firsts, sizes, owners),
        )
    )
    is_all_known = bool(known.all())

    def batch_loss(pieces: Tensor) -> Tensor:
        own = n_steps[pieces]
        clock = torch.arange(int(own.max()), device=device)[:, None]
        steps = first_steps[pieces] + torch.minimum(clock, own - 1)
        is_real = (clock < own)[..., None]
        given = functional.dropout(_take(inputs, steps), input_dropout)
        logits, state, _ = network(given, states[earlier[pieces]])
        states[pieces] = state.detach()
        rows, counts = steps, shares[pieces, None] * is_real
        if not at_each_step:
            rows, counts = owner_rows[pieces], shares[pieces, None]
            logits = _pooled(logits, is_real, pooling)
        counts = counts if is_all_known else counts * _take(known, rows)
        return functional.binary_cross_entropy_with_logits(
            logits, _take(targets, rows), counts, reduction="sum"
        )

    return train(dict(network.named_parameters()), batch_loss, settings, n_pieces, seed)


def _cut(n_steps: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each piece's sequence, first step among the steps of all sequences, and number of steps."""
    counts = -(-n_steps // most)
    owners = np.arange(len(counts)).repeat(counts)
    places = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    sizes = np.minimum(most, n_steps[owners] - places * most)
    return owners, sizes.cumsum() - sizes, sizes


def _take(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def _pooled(logits: Tensor, is_real: Tensor, pooling: str) -> Tensor:
    if pooling == "max":
        return logits.masked_fill(~is_real, -torch.inf).amax(dim=0)
    return (logits * is_real).sum(dim=0) / is_real.sum(dim=0)
