"""The network with its steps in the kernel, which is one differentiable operation of torch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from dosa.sequences import kernel
from dosa.sequences.kernel import Activity, Backward, Weights
from dosa.sequences.network import SpikingNetwork

_RUN_ON = 64  # numbers that a dense product may read or write past the end of a matrix


class FusedNetwork(SpikingNetwork):
    """For `AdaptiveLIF` neurons on a CPU. A row's sums never depend on the other rows."""

    _fitted: tuple[np.ndarray, list[Tensor]] | None = None  # a stream packs its weights once

    def run(
        self, inputs: Tensor, neurons: Tensor, output: Tensor, kept: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        starts, weights = self._fitted or self._packed()
        self._fitted = None if self.training else (starts, weights)
        n_rows, n_layers, _, n_neurons = neurons.shape
        n_steps, n_outputs = len(inputs) - len(self.layers[0].weight) + 1, output[0].numel()
        hidden = torch.empty(1 + n_steps, n_layers, 2, n_rows, weights[0].shape[1])
        outputs = torch.empty(1 + n_steps, n_rows, len(weights[3]))
        hidden[0] = _widened(neurons[:, :, 1:].permute(1, 2, 0, 3))
        outputs[0] = _widened(output.flatten(1))
        arrays: Any = (each.numpy() for each in (_widened(inputs), hidden, outputs, _widened(kept)))
        activity = Activity._make([*arrays, starts, self.layers[0].weight_recurrent is not None])
        result = _Pass.apply(activity, *weights)[..., :n_outputs].unflatten(2, (2, -1))
        last = hidden[-1, ..., :n_neurons].permute(2, 0, 1, 3)
        spikes = None if self.training else hidden[1:, :, 0, :, :n_neurons].transpose(1, 2) > 1
        return result, torch.cat([last[:, :, :1] > 1, last], dim=2), spikes

    def _packed(self) -> tuple[np.ndarray, list[Tensor]]:
        """`Activity.starts`, and the parameters as `Weights` has them."""
        blocks, n_neurons = [], len(self.weight)
        for layer in self.layers:
            own = layer.weight_recurrent
            own = torch.zeros(n_neurons, n_neurons) if own is None else own
            sources = _widened(layer.gain * layer.weight, 2).flatten(0, 1), _widened(own, 2)
            blocks.append(torch.cat([*sources, _widened(layer.bias[None])]))
        return np.cumsum([0, *map(len, blocks)]), [
            torch.cat(blocks),
            _widened(torch.stack([layer.neuron.coefficients() for layer in self.layers])),
            _widened(self.weight.flatten(1), 2),
            _widened(self.retention().flatten()),
        ]


def _widened(tensor: Tensor, n_axes: int = 1) -> Tensor:
    """Contiguous, with zeros up to a multiple of 8 along the last axes."""
    padding = [each for size in tensor.shape[::-1][:n_axes] for each in (0, -size % 8)]
    return (pad(tensor, padding) if any(padding) else tensor).contiguous()


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, activity: Activity, *tensors: Tensor) -> Tensor:
        weights = Weights(*(each.detach().contiguous().numpy() for each in tensors))
        kernel.forward(weights, activity, _events(weights))
        context.arrays = weights, activity
        return torch.from_numpy(activity.outputs[1:])

    @staticmethod
    def backward(context: Any, d_outputs: Tensor) -> Any:
        weights, activity = context.arrays
        del context.arrays
        gradients = Weights(*(_zeros(*each.shape) for each in weights))
        work = _backward_work(weights, activity)
        given = d_outputs.contiguous().numpy()
        kernel.backward(weights, activity, given, _events(weights), work, gradients)
        return None, *map(torch.from_numpy, gradients)


def _backward_work(weights: Weights, activity: Activity) -> Backward:
    _, n_layers, n_rows, width = activity.kept.shape
    n_outputs, spare = len(weights.retention), _RUN_ON // 8
    upward = _zeros(n_layers, max(width, n_outputs) + spare, width)
    recurrent = _zeros(n_layers, width + spare, width)
    upward[-1, :n_outputs] = weights.head.T
    for layer, rows in enumerate(np.split(weights.hidden, activity.starts[1:-1])):
        recurrent[layer, :width] = rows[-1 - width : -1].T
        if layer:
            upward[layer - 1, :width] = rows[:width].T
    return Backward(
        currents=_zeros(n_layers, n_rows, width),
        carried=_zeros(n_layers, 2, n_rows, width),
        outputs=_zeros(2, n_rows, n_outputs),
        spikes=_zeros(3, n_rows * width + _RUN_ON),
        upward=upward,
        recurrent=recurrent,
    )


def _events(weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    size = len(weights.hidden) + 8
    return np.zeros(size, np.uint32), _zeros(size)


def _zeros(*shape: int) -> np.ndarray:
    """Unlike NumPy's arrays, torch's start at a cache line."""
    return torch.zeros(shape, dtype=torch.float32).numpy()
