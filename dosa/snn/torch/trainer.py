"""Training with autograd. Within an epoch nothing is read back from the device."""

import numpy as np
import torch
from torch import Tensor

from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.devices import torch_device, upload
from dosa._numerics.rows import ScaledRows
from dosa.snn.job import NetworkMember, NetworkSettings, State
from dosa.snn.torch.draws import KeyedWords, dropout_mask
from dosa.snn.torch.encoding import encode
from dosa.snn.torch.graphs import StepGraphs
from dosa.snn.torch.modular import ModularMember
from dosa.snn.torch.stacking import StackedMembers
from dosa.snn.torch.tensors import freeze_labels, new_optimizer
from dosa.snn.weights import decays, linear_layers


class TorchTrainer:
    """A `dosa.snn.job.NetworkTrainer`. With a part of the user's it takes one member at a time."""

    def __init__(
        self, settings: NetworkSettings, rows: ScaledRows, members: list[NetworkMember]
    ) -> None:
        first, device = members[0], torch_device(settings.device)
        self._settings, self._device, self._rows = settings, device, DeviceRows(rows, device)
        kind = StackedMembers if settings.is_built_in else ModularMember
        self._model = model = kind(settings, members, device)
        # A user's code may read from the device or branch on its data, which a graph cannot.
        is_graphed = settings.is_built_in and device.type == "cuda"
        self._graphs = StepGraphs(device) if is_graphed else None
        self._rate = torch.zeros((), device=device)
        self._totals = torch.zeros(len(members), dtype=torch.float64, device=device)
        parameters = [*model.parameters.values(), *model.objective.parameters()]
        self._optimizer = new_optimizer(settings, parameters, self._rate, capturable=is_graphed)
        self._penalty, self._decayed = [], []
        for name, parameter in model.parameters.items():
            if not parameter.requires_grad:
                continue
            if first.freeze_old:
                freeze_labels(parameter, first.n_old, axis=model.label_axis)
            if name in first.penalty:
                parts = zip(*(member.penalty[name] for member in members), strict=True)
                strength, anchor = (upload(np.stack(p), device).view_as(parameter) for p in parts)
                self._penalty.append((parameter, strength, anchor))
            if settings.weight_decay and decays(name):
                decay = torch.full_like(parameter, settings.weight_decay)
                if first.freeze_old:
                    decay.narrow(model.label_axis, 0, first.n_old).zero_()
                self._decayed.append((parameter, decay))
        self._width = first.weights["head.positive.weight"].shape[1]
        n_hidden = len(linear_layers(first.weights)) if settings.backbone is None else 1
        self._n_masks = n_hidden if settings.dropout else 0
        self._rngs = [np.random.default_rng([member.seed, 5]) for member in members]

    def run_epoch(self, orders: list[np.ndarray], rates: np.ndarray) -> list[float]:
        return self.queue_epoch(orders, rates).tolist()

    def queue_epoch(self, orders: list[np.ndarray], rates: np.ndarray) -> Tensor:
        """`run_epoch`, with its result left on the device."""
        keys = np.stack([rng.integers(2**63, size=len(rates)) for rng in self._rngs], axis=1)
        batches = zip(
            upload(np.stack(orders), self._device).split(self._settings.batch_size, dim=1),
            upload(keys, self._device),
            upload(rates.astype(np.float32), self._device),
            strict=True,
        )
        self._totals.zero_()
        for batch in batches:
            if self._graphs:
                self._graphs.run(self._step, *batch)
            else:
                self._step(*batch)
        return self._totals

    def _step(self, indices: Tensor, keys: Tensor, rate: Tensor) -> None:
        """Train on the rows `indices`, (members, rows). The members' `keys` decide their draws."""
        settings, words, n_rows = self._settings, KeyedWords(keys), indices.shape[1]
        batch, masks = self._rows[indices], None
        if settings.input_dropout:
            batch = batch * dropout_mask(settings.input_dropout, batch.shape[1:], words)
        if self._n_masks:
            shape = self._n_masks, n_rows, self._width
            masks = dropout_mask(settings.dropout, shape, words).transpose(0, 1)
        values = self._model.losses(encode(settings, batch, words), masks, indices)
        total = values.sum()
        for weight, strength, anchor in self._penalty:
            total = total + n_rows / 2 * (strength * (weight - anchor).square()).sum()
        total.backward()
        with torch.no_grad():
            self._totals += values
            self._rate.copy_(rate)
            for weight, decay in self._decayed:  # w ← w (1 − rate · decay)
                weight.addcmul_(weight, rate * decay, value=-1)
        self._optimizer.step()
        self._optimizer.zero_grad()

    def weights(self) -> list[State]:
        return self._model.weights()

    def loss_states(self) -> list[State]:
        return self._model.loss_states()

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        self._model.set_label_weights(weights)
