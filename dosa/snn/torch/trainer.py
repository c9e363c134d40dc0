"""The torch engine: the network's losses on the open loop."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dosa._numerics.descent import Descent
from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.devices import torch_device, upload
from dosa._numerics.rows import ScaledRows
from dosa._utils.errors import InputError
from dosa.snn.job import NetworkSettings, StartingPoint
from dosa.snn.torch.encoding import Draws
from dosa.snn.torch.graphs import StepGraphs
from dosa.snn.torch.modular import ModularSeed
from dosa.snn.torch.stacking import StackedSeeds


class TorchTrainer(Descent):
    """A `dosa.snn.job.NetworkTrainer`. With a part of the user's it takes one seed at a time."""

    epochs_at_once = 1

    def __init__(
        self, settings: NetworkSettings, rows: ScaledRows, starts: list[StartingPoint]
    ) -> None:
        first, device = starts[0], torch_device(settings.device)
        model = (StackedSeeds if settings.is_built_in else ModularSeed)(settings, starts, device)
        self.weights, self.loss_states = model.weights, model.loss_states
        self.set_label_weights = model.set_label_weights
        frozen, penalty = list(model.frozen), []
        for name, weight in model.parameters.items():
            if name.startswith("head."):
                frozen.append(weight.detach().narrow(model.label_axis, 0, first.n_old))
            if name in first.penalty and weight.requires_grad:
                parts = zip(*(start.penalty[name] for start in starts), strict=True)
                penalty.append(
                    (weight, *(upload(np.stack(p), device).view_as(weight) for p in parts))
                )
        # A user's code may read from the device or branch on its data, which a graph cannot.
        is_graphed = settings.is_built_in and device.type == "cuda"
        self._graphs = StepGraphs(device) if is_graphed else None
        super().__init__(
            model.parameters | model.own_parameters,
            partial(
                _losses, model, DeviceRows(rows, device), Draws(settings, starts, device), penalty
            ),
            settings.training,
            n_seeds=len(starts),
            frozen=frozen if first.freeze_old else (),
            capturable=is_graphed,
        )

    def step(self, rows: Tensor, rate: Tensor) -> None:
        if self._graphs:
            return self._graphs.run(super().step, rows, rate)
        try:
            return super().step(rows, rate)
        except RuntimeError as error:
            if "C compiler" not in str(error):
                raise
            raise InputError(
                "On a GPU, SpikingJelly's neurons run through Triton, which needs a C compiler. "
                "Install gcc, or set SJ_PLIF_CUDA_IMPLEMENTATION=torch before Python starts."
            ) from error

    def margins(self) -> list[list[Any]]:
        return [[state.get("margins") for state in self.loss_states()]]


def _losses(
    model: StackedSeeds | ModularSeed,
    rows: DeviceRows,
    draws: Draws,
    penalty: list[tuple[Tensor, ...]],
    indices: Tensor,
) -> Tensor:
    """Each seed's loss. The penalty adds to the gradient, but not to the loss that is reported."""
    if penalty:
        squares = [(strength * (w - anchor).square()).sum() for w, strength, anchor in penalty]
        (indices.shape[1] / 2 * torch.stack(squares).sum()).backward()
    return model.losses(rows[indices], indices, draws)
