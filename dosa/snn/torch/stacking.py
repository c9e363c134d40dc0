"""Built-in networks of one shape as one, so that each operation is launched once for all."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dosa.snn.job import NetworkSettings, StartingPoint, State, pooling_weights
from dosa.snn.torch.encoding import Draws
from dosa.snn.torch.objective import Objective
from dosa.snn.torch.spiking_layers import SpikingLayers
from dosa.snn.torch.tensors import to_arrays
from dosa.snn.weights import head_sides, linear_layers


class StackedSeeds:
    """Computes as each seed's `DOSANetwork` and loss do. Parameters have a seed axis first."""

    label_axis = 1

    def __init__(
        self, settings: NetworkSettings, starts: list[StartingPoint], device: torch.device
    ) -> None:
        def stacked(arrays: list[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(np.stack(arrays))).to(device)

        first, self._settings = starts[0], settings
        self.parameters = {
            name: stacked([start.weights[name] for start in starts]).requires_grad_(
                name.startswith("head.") or not first.freeze_old
            )
            for name in first.weights
        }
        self._hidden, self._sides = linear_layers(first.weights), head_sides(first.weights)
        self._over_time = stacked([_shares_over_time(settings)] * len(starts))
        self._targets = stacked([start.targets for start in starts])
        self._seeds = torch.arange(len(starts), device=device)[:, None]
        losses = [Objective(settings, start, torch.device("cpu")).loss for start in starts]
        self.objective = _stacked_loss(losses).to(device)
        self.own_parameters: dict[str, Tensor] = dict(self.objective.named_parameters())
        self.frozen = [
            margins.detach()[..., : first.n_old] for margins in self.objective.parameters()
        ]
        self._row_weights = None if first.row_weights is None else stacked([first.row_weights])[0]

    def losses(self, batch: Tensor, indices: Tensor, draws: Draws) -> Tensor:
        """(seeds,) for the scaled rows `batch`, (seeds, rows, features)."""
        return self.on_inputs(*draws(batch), indices)

    def on_inputs(self, inputs: Tensor, masks: Tensor | None, indices: Tensor) -> Tensor:
        """(seeds,) for inputs (steps, seeds, rows, features) and masks (layers, seeds, …)."""
        if self._settings.encoder == "direct":  # a steady current is multiplied once
            inputs = inputs[:1]
        outputs = self._head(self._backbone(inputs.transpose(0, 1), masks))
        sides = outputs.chunk(2, dim=-1) if len(self._sides) == 2 else (outputs, -outputs)
        losses = self.objective.row_losses(*sides, self._targets[self._seeds, indices])
        return (losses if self._row_weights is None else losses * self._row_weights[indices]).sum(
            -1
        )

    def _backbone(self, activity: Tensor, masks: Tensor | None) -> Tensor:
        linear = [self._pair(name) for name in self._hidden]
        if not linear or self._settings.neuron == "relu":
            for layer, pair in enumerate(linear):
                activity = _linear(activity, *pair).relu()
                if masks is not None:
                    activity = activity * masks[layer, :, None]
            return activity
        if self._settings.neuron == "plif":
            names = [f"backbone.{2 * layer + 1}.w" for layer in range(len(linear))]
            gains = torch.stack([self.parameters[name] for name in names]).sigmoid()
        else:
            gains = activity.new_full((len(linear), len(activity)), 0.5)
        first = self._in_every_step(_linear(activity, *linear[0]))
        return SpikingLayers.apply(first, gains, masks, *(p for pair in linear[1:] for p in pair))

    def _head(self, activity: Tensor) -> Tensor:
        weights, biases = zip(*map(self._pair, self._sides), strict=True)
        both = torch.cat(weights, dim=1), torch.cat(biases, dim=1)
        if self._settings.readout == "last":  # the layers are linear, so their input can be pooled
            return _linear(self._accumulate(activity), *both).squeeze(1).tanh()
        return self._accumulate(_linear(activity, *both)).tanh().mean(dim=1)

    def _accumulate(self, activity: Tensor) -> Tensor:
        sums = self._over_time @ self._in_every_step(activity).flatten(2)
        return sums.unflatten(2, activity.shape[2:])

    def _in_every_step(self, activity: Tensor) -> Tensor:
        return activity.expand(-1, self._settings.n_steps, -1, -1)

    def _pair(self, layer: str) -> tuple[Tensor, Tensor]:
        return self.parameters[f"{layer}.weight"], self.parameters[f"{layer}.bias"]

    def weights(self) -> list[State]:
        return self._by_seed(to_arrays(self.parameters))

    def loss_states(self) -> list[State]:
        state = to_arrays(self.objective.state_dict())
        return self._by_seed({name: array[:, 0] for name, array in state.items()})

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        new = torch.from_numpy(np.stack(weights, axis=1)[:, :, None])
        self.objective.get_buffer("label_weights").copy_(new)

    def _by_seed(self, state: State) -> list[State]:
        return [
            {name: array[seed, ...].copy() for name, array in state.items()}
            for seed in range(len(self._seeds))
        ]


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    outputs = torch.baddbmm(bias[:, None], inputs.flatten(1, 2), weight.mT)
    return outputs.unflatten(1, inputs.shape[1:3])


def _shares_over_time(settings: NetworkSettings) -> np.ndarray:
    """Row t holds each step's share in an output neuron's potential at t: (1 − leak)^age."""
    if settings.readout == "last":
        return pooling_weights(settings.n_steps, settings.output_leak)[None]
    steps = np.arange(settings.n_steps)
    return np.tril((1.0 - settings.output_leak) ** abs(steps[:, None] - steps)).astype(np.float32)


def _stacked_loss(losses: list[Any]) -> Any:
    """The first of these built-in losses, made to serve (seeds, rows, labels)."""
    first = losses[0]
    weights = [loss.get_buffer("label_weights") for loss in losses]
    first.label_weights = torch.stack(weights, dim=1)[:, :, None]
    for name, parameter in list(first.named_parameters()):
        values = torch.stack([loss.get_parameter(name).detach() for loss in losses])[:, None]
        setattr(first, name, nn.Parameter(values, parameter.requires_grad))
    return first
