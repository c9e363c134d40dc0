"""Prediction for networks that the kernels do not compute."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import torch
from spikingjelly.activation_based import neuron
from torch import Tensor, nn

from dosa._numerics.rows import ScaledRows, row_keys
from dosa.snn.job import NetworkSettings, State
from dosa.snn.torch.building import build_network
from dosa.snn.torch.encoding import encode
from dosa.snn.torch.tensors import seeded


def scores(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """y⁺ − y⁻ for dense rows."""
    network = build_network(settings, weights, seed).eval()
    outputs = [network(inputs) for inputs in _each_row(settings, rows, seed)]
    return torch.cat([positive - negative for positive, negative in outputs]).numpy()


def inputs(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    return torch.cat(list(_each_row(settings, rows, seed)), dim=1).numpy()


def count_synapses(
    settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int
) -> np.ndarray:
    """Spikes, accumulates, multiply-accumulates and dense operations, summed over the rows."""
    network = build_network(settings, weights, seed).eval()
    counts = np.zeros(4)
    is_steady = settings.encoder == "direct" and settings.backbone is None
    steady = next(iter(network.backbone.children()), None) if is_steady else None

    def count_spikes(_module: nn.Module, _inputs: object, output: Tensor) -> None:
        counts[0] += _is_binary(output) * float(output.sum())

    def count_products(layer: Any, inputs: tuple[Tensor], _output: Tensor) -> None:
        if layer is steady:  # a steady current is multiplied once
            inputs = (inputs[0][:1],)
        ones = copy(layer)
        ones._parameters = {"weight": torch.ones_like(layer.weight), "bias": None}
        active = ones.forward((inputs[0] != 0).float())
        counts[1 if _is_binary(inputs[0]) else 2] += float(active.sum())
        counts[3] += float(ones.forward(torch.ones_like(inputs[0])).sum())

    for module in network.modules():
        if module is network.encoder or isinstance(module, neuron.BaseNode):
            module.register_forward_hook(count_spikes)
        elif isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d):
            module.register_forward_hook(count_products)
    for row in _each_row(settings, rows, seed):
        network(row)
    return counts


def _is_binary(values: Tensor) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _each_row(settings: NetworkSettings, rows: ScaledRows, seed: int) -> Iterator[Tensor]:
    """One row at a time, as torch rounds batches differently. The row seeds what follows it."""
    matrix = torch.from_numpy(rows.values).view(-1, 1, 1, len(rows.background))
    for row, key in zip(matrix, row_keys(rows, seed).tolist(), strict=True):
        with seeded(key), torch.no_grad():
            yield encode(settings, row)[:, 0]
