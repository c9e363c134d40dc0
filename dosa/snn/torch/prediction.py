"""Prediction for networks that the kernels do not compute."""

import warnings
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np
import torch
from spikingjelly.activation_based import neuron
from torch import Tensor, nn

from dosa._numerics.descent import seeded
from dosa._numerics.rows import ScaledRows, row_keys
from dosa.snn.job import NetworkSettings, State
from dosa.snn.torch.building import build_network
from dosa.snn.torch.encoding import encode

_MAPS = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d


def scores(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """y⁺ − y⁻ for dense rows."""
    network = build_network(settings, weights, seed).eval()
    outputs = [network(inputs) for inputs in _each_row(settings, rows, seed)]
    return torch.cat([positive - negative for positive, negative in outputs]).numpy()


def features(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    network = build_network(settings, weights, seed).eval()
    pooled = [network.head.pool(network.hidden(row)[0]) for row in _each_row(settings, rows, seed)]
    return torch.cat(pooled).numpy()


def inputs(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    return torch.cat(list(_each_row(settings, rows, seed)), dim=1).numpy()


def count_synapses(
    settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int
) -> np.ndarray:
    """Spikes, accumulates, multiply-accumulates and dense operations, summed over the rows.

    Spikes are counted where the encoder and SpikingJelly's neurons emit them. Other neurons are
    not known as such, so what enters a map as 0s and 1s is counted instead, if that is more.
    """
    network = build_network(settings, weights, seed).eval()
    counts, emitted, received = np.zeros(4), [], {}
    maps = [each for each in network.modules() if isinstance(each, _MAPS)]
    counted = {id(each.weight) for each in maps}
    for name, weight in network.named_parameters():
        if weight.ndim > 1 and id(weight) not in counted:
            warnings.warn(
                f"The operations of {name} are left out: only Linear and Conv layers are counted.",
                stacklevel=2,
            )

    def note_output(_module: nn.Module, _inputs: object, output: Tensor) -> None:
        emitted.append(output)

    def note_input(_module: nn.Module, inputs: tuple[Tensor]) -> None:
        received[inputs[0].data_ptr()] = inputs[0]  # once, however many maps it enters

    def count_products(layer: Any, inputs: tuple[Tensor], _output: Tensor) -> None:
        ones = copy(layer)
        ones._parameters = {"weight": torch.ones_like(layer.weight), "bias": None}
        active = ones.forward((inputs[0] != 0).float())
        counts[1 if _is_binary(inputs[0]) else 2] += float(active.sum())
        counts[3] += float(ones.forward(torch.ones_like(inputs[0])).sum())

    for module in network.modules():
        if module is network.encoder or isinstance(module, neuron.BaseNode):
            module.register_forward_hook(note_output)
        elif module in maps:
            module.register_forward_hook(count_products)
    for module in {*maps, network.head} - {*network.head.children()}:
        module.register_forward_pre_hook(note_input)
    for row in _each_row(settings, rows, seed):
        network(row)
        counts[0] += max(map(_count_spikes, (emitted, received.values())))
        emitted.clear()
        received.clear()
    return counts


def _count_spikes(activities: Iterable[Tensor]) -> float:
    return sum(float(each.sum()) for each in activities if _is_binary(each))


def _is_binary(values: Tensor) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _each_row(settings: NetworkSettings, rows: ScaledRows, seed: int) -> Iterator[Tensor]:
    """One row at a time, as torch rounds batches differently. The row seeds what follows it."""
    matrix = torch.from_numpy(rows.values).view(-1, 1, 1, len(rows.background))
    for row, key in zip(matrix, row_keys(rows, seed).tolist(), strict=True):
        with seeded(key), torch.no_grad():
            yield encode(settings, row)[:, 0]
