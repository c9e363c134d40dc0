"""Squared gradients of single rows, by autograd."""

import torch

from dosa._numerics.descent import seeded
from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.rows import ScaledRows
from dosa.snn.job import NetworkSettings, StartingPoint, State
from dosa.snn.torch.building import build_network
from dosa.snn.torch.encoding import encode
from dosa.snn.torch.objective import Objective
from dosa.snn.torch.tensors import to_arrays


def squared_gradients(settings: NetworkSettings, rows: ScaledRows, start: StartingPoint) -> State:
    """The mean over the rows of (∂ row's loss / ∂ weight)²."""
    cpu, n_rows = torch.device("cpu"), len(start.targets)
    network = build_network(settings, start.weights, start.seed).eval()
    for module in network.modules():
        if hasattr(module, "surrogate_function"):  # a neuron has a gradient only in training
            module.train()
    objective, matrix = Objective(settings, start, cpu), DeviceRows(rows, cpu)
    means = {name: torch.zeros_like(array) for name, array in network.state_dict().items()}
    with seeded(start.seed):
        for index in torch.arange(n_rows).split(1):
            inputs = encode(settings, matrix[index[None]])
            network.zero_grad()
            objective(*network(inputs[:, 0]), index).backward()
            for name, parameter in network.named_parameters():
                if parameter.grad is not None:
                    means[name] += parameter.grad.square() / n_rows
    return to_arrays(means)
