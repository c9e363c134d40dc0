"""The definition of the network, step by step in torch. `FusedNetwork` is tested against it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dosa.sequences.neuron import time_constant

_OUTPUT_STEPS = (0.1, 100.0)  # the bounds of an output neuron's time constant
_OUTPUT_PLACES = (-1.0, -0.2)  # the positive outputs start at 0.6 steps, the negative ones at 2.2
_HIDDEN_GAIN = 4.0  # of a layer that hears spikes; the first layer's is fitted to the input
_DROPOUT_PERIOD = 13  # steps after which the masks repeat; drawing more would take longer


def _uniform(*shape: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1) / fan_in**0.5)


class Layer(nn.Module):
    """I = gain · W x + V s + c, where s is the layer's own spikes at the step before."""

    gain: Tensor

    def __init__(self, n_delays: int, n_inputs: int, width: int, neuron: Any, recurrent: bool):
        super().__init__()
        self.weight = _uniform(n_delays, n_inputs, width, fan_in=n_delays * n_inputs)
        own = nn.init.orthogonal_(torch.empty(width, width))
        self.weight_recurrent = nn.Parameter(own) if recurrent else None
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("gain", torch.tensor(_HIDDEN_GAIN))
        self.neuron = neuron


class SpikingNetwork(nn.Module):
    """Layers of recurrent neurons under a positive and a negative layer of leaky outputs.

    An output follows its input current, y = r y + (1 − r) I, and a label's logit is
    y⁺ − y⁻ + bias. It is a network as `dosa.sequence_base` describes them.
    """

    layers: Any

    def __init__(
        self,
        n_channels: int,
        n_labels: int,
        n_layers: int,
        n_neurons: int,
        neuron: Callable[[int], nn.Module],
        *,
        n_delays: int,
        recurrent: bool,
        dropout: float,
    ) -> None:
        super().__init__()
        inputs = [(n_delays, n_channels)] + [(1, n_neurons)] * (n_layers - 1)
        self.layers = nn.ModuleList(
            Layer(*shape, n_neurons, neuron(n_neurons), recurrent) for shape in inputs
        )
        self.weight = _uniform(n_neurons, 2, n_labels, fan_in=n_neurons)
        self.places = nn.Parameter(torch.tensor(_OUTPUT_PLACES)[:, None].repeat(1, n_labels))
        self.bias = nn.Parameter(torch.zeros(n_labels))
        self.dropout = dropout
        first: Any = self.layers[0]
        self._shapes = [  # of a row's state: the last inputs, spikes and neurons, and outputs
            (n_delays - 1, n_channels),
            (n_layers, 1 + first.neuron.n_states, n_neurons),
            (2, n_labels),
        ]
        self._sizes = [torch.Size(shape).numel() for shape in self._shapes]
        self.state_size = sum(self._sizes)

    def forward(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        n_steps, n_rows, _ = inputs.shape
        parts = zip(state.split(self._sizes, dim=1), self._shapes, strict=True)
        past, neurons, outputs = (part.reshape(n_rows, *shape) for part, shape in parts)
        inputs = torch.cat([past.transpose(0, 1), inputs])
        kept = inputs.new_ones(1, len(self.layers), n_rows, len(self.weight))
        if self.training and self.dropout:
            draws = torch.rand(_DROPOUT_PERIOD, *kept.shape[1:], device=inputs.device)
            kept = (draws >= self.dropout) / (1 - self.dropout)
        outputs, neurons, spikes = self.run(inputs, neurons, outputs, kept)
        after = inputs[n_steps:].transpose(0, 1), neurons, outputs[-1].detach()
        positive, negative = outputs.unbind(2)
        state = torch.cat([part.flatten(1) for part in after], dim=1)
        return positive - negative + self.bias, state, spikes

    def retention(self) -> Tensor:
        return (-1 / time_constant(self.places, *_OUTPUT_STEPS)).exp()

    def run(
        self, inputs: Tensor, neurons: Tensor, output: Tensor, kept: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The outputs at each step, the neurons' last state, and, unless training, the spikes."""
        fired, states = [], []
        for index, layer in enumerate(self.layers):
            windows = inputs.unfold(0, len(layer.weight), 1)  # the oldest step comes first
            currents = torch.einsum("trid,din->trn", windows, layer.gain * layer.weight)
            (spikes, *state), train = neurons[:, index].unbind(1), []
            for current in currents + layer.bias:
                if layer.weight_recurrent is not None:
                    current = current + spikes @ layer.weight_recurrent
                spikes, *state = layer.neuron(current, *state)
                train.append(spikes)
            fired.append(torch.stack(train))
            states.append(torch.stack([spikes, *state], dim=1))
            inputs = fired[-1] * kept[torch.arange(len(train)) % len(kept), index]
        outputs, retention = [], self.retention()
        for current in torch.einsum("trn,nsl->trsl", inputs, self.weight):
            output = retention * output + (1 - retention) * current
            outputs.append(output)
        hidden = None if self.training else torch.stack(fired, dim=2) != 0
        return torch.stack(outputs), torch.stack(states, dim=1), hidden
