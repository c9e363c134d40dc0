"""A seed's loss as torch computes it, for either engine."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dosa._numerics.descent import Descent, seeded
from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa.losses import get_loss
from dosa.snn.job import NetworkSettings, StartingPoint, State
from dosa.snn.torch.tensors import to_arrays, to_tensors


class Objective(nn.Module):
    """The loss of a batch, given by its row indices."""

    targets: Tensor
    row_weights: Tensor | None

    def __init__(
        self, settings: NetworkSettings, start: StartingPoint, device: torch.device
    ) -> None:
        super().__init__()
        with seeded(start.seed):
            self.loss = _started_loss(settings, start)
        weights = start.row_weights
        self.register_buffer("targets", torch.tensor(start.targets))
        self.register_buffer("row_weights", None if weights is None else torch.tensor(weights))
        self._is_built_in, self._n_frozen = bool(settings.switches), start.n_old * start.freeze_old
        self._has_unknown_cells = bool(start.step or (start.targets == 0).any())
        self.to(device)

    def forward(self, positive: Tensor, negative: Tensor, indices: Tensor) -> Tensor:
        weights = None if self.row_weights is None else self.row_weights[indices]
        return self.on_targets(positive, negative, self.targets[indices], weights)

    def on_targets(
        self, positive: Tensor, negative: Tensor, targets: Tensor, weights: Tensor | None = None
    ) -> Tensor:
        if self._is_built_in:
            losses = self.loss.row_losses(positive, negative, targets)
            return (losses if weights is None else weights * losses).sum()
        # A user's loss need know of neither unknown cells nor weights: both scale its gradient.
        if self._has_unknown_cells or weights is not None:
            scale = (targets != 0) * (1 if weights is None else weights[:, None])
            positive, negative = (
                y.detach() + scale * (y - y.detach()) for y in (positive, negative)
            )
        return checked_loss(self.loss(positive, negative, targets), "loss")

    def frozen(self) -> list[Tensor]:
        """The old labels' margins, if they are not to change."""
        margins = getattr(self.loss, "margins", None)
        is_frozen = self._n_frozen and isinstance(margins, Tensor)
        return [margins.detach()[..., : self._n_frozen]] if is_frozen else []  # type: ignore[union-attr]

    def state(self) -> State:
        return to_arrays(self.loss.state_dict()) if isinstance(self.loss, nn.Module) else {}


class StandaloneObjective(Objective):
    """For the fused engine: takes and gives arrays, and trains the loss's own parameters."""

    def __init__(self, settings: NetworkSettings, start: StartingPoint) -> None:
        super().__init__(settings, start, torch.device("cpu"))
        self._descent, training = None, replace(settings.training, weight_decay=0.0)
        if any(each.requires_grad for each in self.parameters()):
            parameters = dict(self.named_parameters())
            self._descent = Descent(parameters, lambda loss: loss, training, frozen=self.frozen())

    def step(
        self, outputs: np.ndarray, indices: np.ndarray, rate: float
    ) -> tuple[float, np.ndarray]:
        """The loss of (y⁺ and y⁻, rows, labels), and its gradient in the same shape."""
        both = torch.from_numpy(outputs).requires_grad_()
        value = self.forward(*both.unbind(), torch.from_numpy(indices))  # type: ignore[call-arg]
        if self._descent:
            self._descent.step(value, torch.tensor(rate))
        else:
            value.backward()
        return value.item(), np.zeros_like(outputs) if both.grad is None else both.grad.numpy()


def checked_loss(value: Any, source: str) -> Tensor:
    if not isinstance(value, Tensor) or value.ndim != 0:
        found = f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else repr(value)
        raise InputError(f"The {source} must return a scalar tensor, not {found}. End with .sum().")
    if not value.requires_grad:
        raise InputError(f"The {source} has no gradient. Compute it with torch from its arguments.")
    return value


def _started_loss(settings: NetworkSettings, start: StartingPoint) -> Any:
    """A loss of the seed's own, as the last task left it, and told of this task."""
    loss: Any = get_loss(settings.loss) if settings.switches else settings.loss
    if isinstance(loss, str):
        loss = import_object(loss)
    loss = loss() if isinstance(loss, type) else deepcopy(loss)
    if not callable(loss):
        raise InputError(f"loss={settings.loss!r} is neither a function nor a torch module.")
    if isinstance(loss, nn.Module):
        loss.cpu()
    start_task = getattr(loss, "start_task", lambda Y: None)
    Y = torch.tensor(np.where(start.targets == 0, np.nan, start.targets > 0), dtype=torch.float32)
    if start.loss_state and isinstance(loss, nn.Module):
        # The state of a built-in loss has grown already; a user's loss grows its own.
        start_task(Y if settings.switches else Y[:, : start.n_old])
        if loss.state_dict().keys() == start.loss_state.keys():  # else it is another loss now
            loss.load_state_dict(to_tensors(start.loss_state))
    start_task(Y)
    return loss
