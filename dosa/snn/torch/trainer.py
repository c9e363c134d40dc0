"""Training with autograd. Within an epoch nothing is read back from the device."""

import numpy as np
import torch
from torch import Tensor

from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.devices import torch_device
from dosa._numerics.rows import ScaledRows
from dosa.snn.job import NetworkMember, NetworkSettings, State
from dosa.snn.torch.building import build_network
from dosa.snn.torch.encoding import encode
from dosa.snn.torch.objective import Objective
from dosa.snn.torch.stacking import stack_networks
from dosa.snn.torch.tensors import freeze_labels, new_optimizer, to_arrays


class TorchTrainer:
    """A `dosa.snn.job.NetworkTrainer`. With a user's own modules it takes one member at a time."""

    def __init__(
        self, settings: NetworkSettings, rows: ScaledRows, members: list[NetworkMember]
    ) -> None:
        self._settings, self._device = settings, torch_device(settings.device)
        networks = [build_network(settings, member.weights, member.seed) for member in members]
        self._shapes = {name: value.shape for name, value in networks[0].named_parameters()}
        self._is_stacked = len(members) > 1
        self._network = stack_networks(networks) if self._is_stacked else networks[0]
        self._network.to(self._device).train()
        if members[0].freeze_old:
            for part in (self._network.encoder, self._network.backbone):
                part.requires_grad_(False).eval()
            for parameter in self._network.head.parameters():
                freeze_labels(parameter, members[0].n_old, axis=int(self._is_stacked))
        self._objectives = [Objective(settings, member, self._device) for member in members]
        trained = torch.nn.ModuleList([self._network, *self._objectives])
        self._optimizer = new_optimizer(settings, trained.parameters())
        self._penalty = [
            (parameter, *(self._like(parameter, part) for part in zip(*pairs, strict=True)))
            for name, parameter in self._network.named_parameters()
            if name in members[0].penalty and parameter.requires_grad
            for pairs in [[member.penalty[name] for member in members]]
        ]
        self._rows = DeviceRows(rows, self._device)
        self._generators = [
            torch.Generator(self._device).manual_seed(member.seed) for member in members
        ]

    @staticmethod
    def _like(parameter: Tensor, arrays: tuple[np.ndarray, ...]) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(parameter).view_as(parameter)

    def run_epoch(self, orders: list[np.ndarray]) -> list[float]:
        return self.queue_epoch(torch.from_numpy(np.stack(orders)).to(self._device)).tolist()

    def queue_epoch(self, orders: Tensor) -> Tensor:
        """`run_epoch` on the device alone."""
        totals = torch.zeros(len(orders), dtype=torch.float64, device=self._device)
        for indices in orders.split(self._settings.batch_size, dim=1):
            inputs = encode(self._settings, self._rows[indices], self._generators)
            if self._is_stacked:
                positive, negative = self._network(inputs)
            else:
                positive, negative = (side[None] for side in self._network(inputs[:, 0]))
            members = zip(self._objectives, positive, negative, indices, strict=True)
            values = torch.stack([objective(*batch) for objective, *batch in members])
            self._optimizer.zero_grad()
            pulls = (strength * (w - anchor).square() for w, strength, anchor in self._penalty)
            (values.sum() + indices.shape[1] / 2 * sum(pull.sum() for pull in pulls)).backward()
            self._optimizer.step()
            totals += values.detach()
        return totals

    def weights(self) -> list[State]:
        state = to_arrays(self._network.state_dict())
        if not self._is_stacked:
            return [state]
        return [
            {name: state[name][member].reshape(shape) for name, shape in self._shapes.items()}
            for member in range(len(self._objectives))
        ]

    def loss_states(self) -> list[State]:
        return [objective.state() for objective in self._objectives]

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        for objective, new in zip(self._objectives, weights, strict=True):
            objective.loss.label_weights.copy_(torch.from_numpy(new))
