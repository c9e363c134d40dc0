"""Training with autograd. Within an epoch nothing is read back from the device."""

import numpy as np
import torch
from torch import Tensor

from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.devices import torch_device
from dosa._numerics.rows import ScaledRows
from dosa.snn.job import NetworkMember, NetworkSettings, State
from dosa.snn.torch.building import build_network
from dosa.snn.torch.encoding import dropout_mask, encode
from dosa.snn.torch.objective import Objective
from dosa.snn.torch.stacking import stack_networks
from dosa.snn.torch.tensors import freeze_labels, new_optimizer, set_rate, to_arrays
from dosa.snn.weights import decays, linear_layers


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
        self._decayed = []  # parameters, each with 1 where it is not frozen
        for name, parameter in self._network.named_parameters():
            if settings.weight_decay and decays(name) and parameter.requires_grad:
                is_free = torch.ones_like(parameter)
                if members[0].freeze_old:
                    is_free.narrow(int(self._is_stacked), 0, members[0].n_old).zero_()
                self._decayed.append((parameter, is_free))
        weights = members[0].weights
        self._width = weights["head.positive.weight"].shape[1]
        n_hidden = len(linear_layers(weights)) if settings.backbone is None else 1
        self._n_masks = n_hidden if settings.dropout else 0
        self._rows = DeviceRows(rows, self._device)
        self._generators = [
            torch.Generator(self._device).manual_seed(member.seed) for member in members
        ]

    @staticmethod
    def _like(parameter: Tensor, arrays: tuple[np.ndarray, ...]) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(parameter).view_as(parameter)

    def run_epoch(self, orders: list[np.ndarray], rates: np.ndarray) -> list[float]:
        return self.queue_epoch(torch.from_numpy(np.stack(orders)).to(self._device), rates).tolist()

    def queue_epoch(self, orders: Tensor, rates: np.ndarray) -> Tensor:
        """`run_epoch` on the device alone."""
        totals = torch.zeros(len(orders), dtype=torch.float64, device=self._device)
        batches = orders.split(self._settings.batch_size, dim=1)
        for indices, rate in zip(batches, rates.tolist(), strict=True):
            positive, negative = self._outputs(self._rows[indices])
            members = zip(self._objectives, positive, negative, indices, strict=True)
            values = torch.stack([objective(*batch) for objective, *batch in members])
            self._optimizer.zero_grad()
            pulls = (strength * (w - anchor).square() for w, strength, anchor in self._penalty)
            (values.sum() + indices.shape[1] / 2 * sum(pull.sum() for pull in pulls)).backward()
            with torch.no_grad():
                for parameter, is_free in self._decayed:
                    parameter.addcmul_(
                        parameter, is_free, value=-rate * self._settings.weight_decay
                    )
            set_rate(self._optimizer, rate)
            self._optimizer.step()
            totals += values.detach()
        return totals

    def _outputs(self, batch: Tensor) -> tuple[Tensor, ...]:
        """y⁺ and y⁻ of (members, rows, features), with dropout."""
        settings, generators = self._settings, self._generators
        if settings.input_dropout:
            batch = batch * dropout_mask(settings.input_dropout, batch.shape[1:], generators, batch)
        inputs, shape = encode(settings, batch, generators), (batch.shape[1], self._width)
        masks = [
            dropout_mask(settings.dropout, shape, generators, batch) for _ in range(self._n_masks)
        ]
        if self._is_stacked:
            return self._network(inputs, masks)
        return tuple(side[None] for side in self._network(inputs[:, 0], [m[0] for m in masks]))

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
