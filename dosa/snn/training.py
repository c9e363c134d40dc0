"""The loop over epochs, for either engine."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from math import isfinite
from typing import TYPE_CHECKING, cast

import numpy as np
from tqdm import tqdm

from dosa._numerics.devices import torch_device
from dosa._numerics.rows import ScaledRows
from dosa.snn.job import NetworkMember, NetworkSettings, NetworkTrainer, State
from dosa.snn.online import OnlineWeights, Scorer

if TYPE_CHECKING:
    from dosa.snn.fused.trainer import FusedTrainer

_WARM_UP = 0.3  # share of a "one_cycle" schedule in which the rate rises


@dataclass(frozen=True)
class Learned:
    weights: State
    loss_state: State
    loss_curve: np.ndarray  # (epochs,), the mean over the rows
    margin_curve: np.ndarray | None  # (epochs, labels)


def train(
    engine: str,
    settings: NetworkSettings,
    rows: ScaledRows,
    members: list[NetworkMember],
    n_epochs: int,
    score: Scorer,
) -> list[Learned]:
    """Train the members, as one batched model where the engine can."""
    is_batched = engine == "torch" and settings.is_built_in
    if len(members) > 1 and not is_batched:
        return [train(engine, settings, rows, [one], n_epochs, score)[0] for one in members]
    online = []
    if settings.recipe and settings.recipe.online:
        online = [OnlineWeights(settings.recipe, member, score) for member in members]
        members = [replace(m, targets=o.shown) for m, o in zip(members, online, strict=True)]

    def reweigh(trainer: NetworkTrainer) -> None:
        pairs = zip(online, trainer.weights(), strict=True)
        trainer.set_label_weights([one.update(weights) for one, weights in pairs])

    with _own_draws(engine, settings, members[0].seed):
        trainer = _trainer(engine, settings, rows, members)
        return _run_epochs(trainer, settings, members, n_epochs, reweigh if online else None)


def squared_gradients(
    engine: str, settings: NetworkSettings, rows: ScaledRows, member: NetworkMember
) -> State:
    """The mean over the rows of (∂ row's loss / ∂ weight)²."""
    settings = replace(settings.without_dropout(), batch_size=1)
    if engine == "fused" and settings.recipe:
        from dosa.snn.fused.trainer import FusedTrainer

        return FusedTrainer(settings, rows, member, may_list=False).squared_gradients()
    from dosa.snn.torch import fisher

    return fisher.squared_gradients(settings, rows, member)


def learning_rates(settings: NetworkSettings, n_rows: int, epoch: int, n_epochs: int) -> np.ndarray:
    """The rate for each batch of an epoch.

    "one_cycle" is a half cosine from 0 up to the learning rate, and a longer one back to 0.
    """
    n_batches = -(-n_rows // settings.batch_size)
    if settings.schedule == "constant":
        return np.full(n_batches, float(settings.learning_rate))
    progress = (epoch + (np.arange(n_batches) + 0.5) / n_batches) / n_epochs
    angles = np.interp(progress, [0, _WARM_UP, 1], [0, np.pi / 2, np.pi])
    return settings.learning_rate * np.sin(angles) ** 2


def _trainer(
    engine: str, settings: NetworkSettings, rows: ScaledRows, members: list[NetworkMember]
) -> NetworkTrainer:
    if engine == "fused":
        from dosa.snn.fused.trainer import FusedTrainer

        return FusedTrainer(settings, rows, *members)
    from dosa.snn.torch.trainer import TorchTrainer

    return TorchTrainer(settings, rows, members)


def _own_draws(engine: str, settings: NetworkSettings, seed: int) -> AbstractContextManager[None]:
    """Seed whatever a user's torch code draws, dropout for one."""
    if engine == "fused" and settings.recipe:
        return nullcontext()
    from dosa.snn.torch.tensors import seeded

    return seeded(seed, torch_device(settings.device))


def _run_epochs(
    trainer: NetworkTrainer,
    settings: NetworkSettings,
    members: list[NetworkMember],
    n_epochs: int,
    after_epoch: Callable[[NetworkTrainer], None] | None,
) -> list[Learned]:
    n_rows, n_labels = members[0].targets.shape
    shufflers = [np.random.default_rng([member.seed, 1]) for member in members]
    losses, margins = [], []
    stride = 1 if after_epoch else getattr(trainer, "epochs_at_once", 1)
    with tqdm(total=n_epochs, unit="epoch", delay=3, leave=False, disable=None) as progress:
        for first in range(0, n_epochs, stride):
            epochs = range(first, min(first + stride, n_epochs))
            rates = [learning_rates(settings, n_rows, epoch, n_epochs) for epoch in epochs]
            orders = [rng.permutation(n_rows) for rng in shufflers for _ in epochs]
            if stride == 1:
                losses.append(trainer.run_epoch(orders, *rates))
                margins.append([state.get("margins") for state in trainer.loss_states()])
            else:
                curves = cast("FusedTrainer", trainer).run_epochs(np.array(orders), np.array(rates))
                losses += curves[0]
                margins += curves[1]
            for epoch in epochs:
                _check_finite(losses[epoch], epoch)
            if after_epoch:
                after_epoch(trainer)
            progress.update(len(epochs))
    learned = []
    for index, (weights, state) in enumerate(
        zip(trainer.weights(), trainer.loss_states(), strict=True)
    ):
        _check_finite([array.sum() for array in weights.values()], n_epochs - 1)
        has_margins = np.shape(state.get("margins", ())) == (n_labels,)
        margin_curve = np.array([row[index] for row in margins]) if has_margins else None
        learned.append(Learned(weights, state, np.array(losses)[:, index] / n_rows, margin_curve))
    return learned


def _check_finite(values: list[float], epoch: int) -> None:
    if not all(map(isfinite, values)):
        raise FloatingPointError(
            f"Training diverged: the loss or a weight is not finite after epoch {epoch + 1}. "
            "Lower learning_rate, scale the features, or check the loss."
        )
