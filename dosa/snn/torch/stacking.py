"""Built-in networks of one shape as one, so that each operation is launched once for all."""

import numpy as np
import torch
from torch import Tensor, nn

from dosa.snn.job import NetworkMember, NetworkSettings, State, pooling_weights
from dosa.snn.torch.objective import Objective
from dosa.snn.torch.spiking_layers import SpikingLayers
from dosa.snn.torch.tensors import freeze_labels, to_arrays
from dosa.snn.weights import head_sides, linear_layers


class StackedMembers:
    """Computes as each member's `DOSANetwork` and loss do. Parameters have a member axis first."""

    label_axis = 1

    def __init__(
        self, settings: NetworkSettings, members: list[NetworkMember], device: torch.device
    ) -> None:
        def stacked(arrays: list[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(np.stack(arrays))).to(device)

        first, self._settings = members[0], settings
        self.parameters = {
            name: stacked([member.weights[name] for member in members]).requires_grad_(
                name.startswith("head.") or not first.freeze_old
            )
            for name in first.weights
        }
        self._hidden, self._sides = linear_layers(first.weights), head_sides(first.weights)
        self._over_time = stacked([_shares_over_time(settings)] * len(members))
        self._targets = stacked([member.targets for member in members])
        self._members = torch.arange(len(members), device=device)[:, None]
        losses = [Objective(settings, member, torch.device("cpu")).loss for member in members]
        self.objective = _stacked_loss(losses).to(device)
        if first.freeze_old and settings.recipe and settings.recipe.trained_margin:
            freeze_labels(self.objective.get_parameter("margins"), first.n_old, axis=2)

    def losses(self, inputs: Tensor, masks: Tensor | None, indices: Tensor) -> Tensor:
        """(members,) for inputs (steps, members, rows, features) and masks (layers, members, …)."""
        if self._settings.encoder == "direct":  # a steady current is multiplied once
            inputs = inputs[:1]
        outputs = self._head(self._backbone(inputs.transpose(0, 1), masks))
        sides = outputs.chunk(2, dim=-1) if len(self._sides) == 2 else (outputs, -outputs)
        return self.objective(*sides, self._targets[self._members, indices])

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
        return self._by_member(to_arrays(self.parameters))

    def loss_states(self) -> list[State]:
        state = to_arrays(self.objective.state_dict())
        return self._by_member({name: array[:, 0] for name, array in state.items()})

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        new = torch.from_numpy(np.stack(weights, axis=1)[:, :, None])
        self.objective.get_buffer("label_weights").copy_(new)

    def _by_member(self, state: State) -> list[State]:
        return [
            {name: array[member, ...].copy() for name, array in state.items()}
            for member in range(len(self._members))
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


def _stacked_loss(losses: list[nn.Module]) -> nn.Module:
    """The first of these built-in losses, made to serve (members, rows, labels)."""
    first = losses[0]
    weights = [loss.get_buffer("label_weights") for loss in losses]
    first.label_weights = torch.stack(weights, dim=1)[:, :, None]
    for name, parameter in list(first.named_parameters()):
        values = torch.stack([loss.get_parameter(name).detach() for loss in losses])[:, None]
        setattr(first, name, nn.Parameter(values, parameter.requires_grad))
    return first
