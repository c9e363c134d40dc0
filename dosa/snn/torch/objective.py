"""A member's loss as torch computes it, for either engine."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa.losses import get_loss
from dosa.snn.job import NetworkMember, NetworkSettings, State
from dosa.snn.torch.tensors import (
    freeze_labels,
    new_optimizer,
    seeded,
    to_arrays,
    to_tensors,
)


class Objective(nn.Module):
    """The loss of a batch, given by its row indices."""

    targets: Tensor

    def __init__(
        self, settings: NetworkSettings, member: NetworkMember, device: torch.device
    ) -> None:
        super().__init__()
        with seeded(member.seed):
            self.loss = _started_loss(settings, member)
        self.register_buffer("targets", torch.tensor(member.targets))
        self._has_unknown_cells = bool((member.targets == 0).any())
        self.to(device)
        margins = getattr(self.loss, "margins", None)
        if member.freeze_old and isinstance(margins, Tensor) and margins.requires_grad:
            freeze_labels(margins, member.n_old, axis=0)

    def forward(self, positive: Tensor, negative: Tensor, indices: Tensor) -> Tensor:
        targets = self.targets[indices]
        if self._has_unknown_cells:  # a user's loss need not know of them
            positive = torch.where(targets == 0, positive.detach(), positive)
            negative = torch.where(targets == 0, negative.detach(), negative)
        value = self.loss(positive, negative, targets)
        if not isinstance(value, Tensor) or value.ndim != 0:
            found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else repr(value)
            raise InputError(f"The loss must return a scalar tensor, not {found}. End with .sum().")
        if not value.requires_grad:
            raise InputError("The loss has no gradient. Compute it with torch from its arguments.")
        return value

    def state(self) -> State:
        return to_arrays(self.loss.state_dict()) if isinstance(self.loss, nn.Module) else {}


class StandaloneObjective(Objective):
    """For the fused engine: takes and gives arrays, and trains the loss's own parameters."""

    def __init__(self, settings: NetworkSettings, member: NetworkMember) -> None:
        super().__init__(settings, member, torch.device("cpu"))
        parameters = list(self.parameters())
        self._rate = torch.zeros(())
        self._optimizer = new_optimizer(settings, parameters, self._rate) if parameters else None

    def step(
        self, outputs: np.ndarray, indices: np.ndarray, rate: float
    ) -> tuple[float, np.ndarray]:
        """The loss of (y⁺ and y⁻, rows, labels), and its gradient in the same shape."""
        both = torch.from_numpy(outputs).requires_grad_()
        value = self.forward(*both.unbind(), torch.from_numpy(indices))  # type: ignore[call-arg]
        value.backward()
        if self._optimizer:
            self._rate.fill_(rate)
            self._optimizer.step()
            self._optimizer.zero_grad()
        return value.item(), np.zeros_like(outputs) if both.grad is None else both.grad.numpy()


def _started_loss(settings: NetworkSettings, member: NetworkMember) -> Any:
    """A loss of the member's own, as the last task left it, and told of this task."""
    loss: Any = get_loss(settings.loss) if settings.recipe else settings.loss
    if isinstance(loss, str):
        loss = import_object(loss)
    loss = loss() if isinstance(loss, type) else deepcopy(loss)
    if not callable(loss):
        raise InputError(f"loss={settings.loss!r} is neither a function nor a torch module.")
    start_task = getattr(loss, "start_task", lambda Y: None)
    Y = torch.tensor(np.where(member.targets == 0, np.nan, member.targets > 0), dtype=torch.float32)
    if member.loss_state:
        # The state of a built-in loss has grown already; a user's loss grows its own.
        start_task(Y if settings.recipe else Y[:, : member.n_old])
        loss.load_state_dict(to_tensors(member.loss_state))
    start_task(Y)
    return loss
