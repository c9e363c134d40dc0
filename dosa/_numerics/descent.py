"""The one open training loop in torch. Within an epoch nothing is read back from the device."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from dosa._numerics.devices import torch_device, upload
from dosa._numerics.epochs import TrainingSettings, check_finite, decays, run_epochs


def train(
    parameters: Mapping[str, Tensor],
    batch_loss: Callable[[Tensor], Tensor],
    settings: TrainingSettings,
    n_rows: int,
    seed: int,
) -> np.ndarray:
    """Train `parameters` in place, and return the mean loss of a row in each epoch.

    `batch_loss` maps a batch's row indices, on the device, to its loss summed over the rows.
    The seed orders the rows, and fixes whatever `batch_loss` draws from torch.
    """
    descent = Descent(parameters, lambda rows: batch_loss(rows[0]), settings)
    with seeded(seed, descent.device):
        curve = run_epochs(descent.run, settings, n_rows, [seed])[:, 0]
    check_finite([weight.detach().sum().item() for weight in parameters.values()], len(curve))
    return curve


class Descent:
    """Gradient steps on the losses of one seed, or of several whose weights are stacked.

    `batch_losses` maps row indices, (seeds, rows), to each seed's loss. `frozen` are parts of the
    parameters that keep their values.
    """

    def __init__(
        self,
        parameters: Mapping[str, Tensor],
        batch_losses: Callable[[Tensor], Tensor],
        settings: TrainingSettings,
        *,
        n_seeds: int = 1,
        frozen: Sequence[Tensor] = (),
        capturable: bool = False,
    ) -> None:
        self.device = torch_device(settings.device)
        self._batch_losses, self._settings = batch_losses, settings
        trained = {name: each for name, each in parameters.items() if each.requires_grad}
        self._trained = list(trained.values())
        self._decayed = [each for name, each in trained.items() if decays(name)]
        self._frozen = [(part, part.clone()) for part in frozen]
        self._losses = torch.zeros(n_seeds, dtype=torch.float64, device=self.device)
        self._rate = torch.zeros((), device=self.device)  # the optimiser reads it at each step
        self._optimizer: torch.optim.Optimizer = (
            torch.optim.Adam(self._trained, self._rate, fused=True, capturable=capturable)
            if settings.optimizer == "adam"
            else torch.optim.SGD(self._trained, self._rate, fused=True)
        )

    def run(self, orders: np.ndarray, rates: np.ndarray) -> list[list[float]]:
        """One epoch, as `run_epochs` asks for it."""
        return [self.queue_epoch(orders[0], rates[0]).tolist()]

    def queue_epoch(self, orders: np.ndarray, rates: np.ndarray) -> Tensor:
        """The summed losses stay on the device."""
        batches = upload(orders, self.device).split(self._settings.batch_size, dim=1)
        self._losses.zero_()
        for rows, rate in zip(batches, upload(rates.astype(np.float32), self.device), strict=True):
            self.step(rows, rate)
        return self._losses

    def step(self, rows: Tensor, rate: Tensor) -> None:
        losses = self._batch_losses(rows)
        losses.sum().backward()
        if self._settings.max_gradient_norm:
            torch.nn.utils.clip_grad_norm_(self._trained, self._settings.max_gradient_norm)
        with torch.no_grad():
            self._losses += losses
            self._rate.copy_(rate)
            for weight in self._decayed if self._settings.weight_decay else ():
                weight.mul_(1 - rate * self._settings.weight_decay)
        self._optimizer.step()
        self._optimizer.zero_grad()
        for part, values in self._frozen:
            part.copy_(values)


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generator, from which users' modules draw, for the length of a block."""
    gpus = [device] if device and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
