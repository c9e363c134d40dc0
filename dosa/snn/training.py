"""Training some seeds of a network on one task, with either engine."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dosa._numerics.devices import torch_device
from dosa._numerics.epochs import check_finite, run_epochs
from dosa._numerics.rows import ScaledRows
from dosa._utils.checks import check_memory
from dosa.snn.job import NetworkSettings, NetworkTrainer, StartingPoint, State
from dosa.snn.online import OnlineWeights

# Of a weight: at the start, in training and at the end, its gradient, its role and two moments.
_COPIES = 7


@dataclass(frozen=True)
class Learned:
    weights: State
    loss_state: State
    loss_curve: np.ndarray  # (epochs,), the mean over the rows
    margin_curve: np.ndarray | None  # (epochs, labels)


def train(
    settings: NetworkSettings, rows: ScaledRows, starts: list[StartingPoint]
) -> list[Learned]:
    """Train the seeds, as one batched model where the engine can."""
    if len(starts) > 1 and not (settings.chosen_engine() == "torch" and settings.is_built_in):
        return [train(settings, rows, [start])[0] for start in starts]
    online = []
    if settings.switches and settings.switches.online:
        online = [OnlineWeights(settings, rows, start) for start in starts]
        starts = [replace(s, targets=o.shown) for s, o in zip(starts, online, strict=True)]
    margins: list[list[Any]] = []

    def run(orders: np.ndarray, rates: np.ndarray) -> ArrayLike:
        losses = trainer.run(orders, rates)
        margins.extend(trainer.margins())
        if online:
            pairs = zip(online, trainer.weights(), strict=True)
            trainer.set_label_weights([one.update(weights) for one, weights in pairs])
        return losses

    with _own_draws(settings, starts[0].seed):
        trainer, seeds = _trainer(settings, rows, starts), [start.seed for start in starts]
        at_once = 1 if online else trainer.epochs_at_once
        curves = run_epochs(run, settings.training, rows.n_rows, seeds, at_once=at_once)
    learned = []
    for weights, state, curve, own_margins in zip(
        trainer.weights(), trainer.loss_states(), curves.T, zip(*margins, strict=True), strict=True
    ):
        check_finite([array.sum() for array in weights.values()], len(curve))
        has_margins = np.shape(state.get("margins", ())) == starts[0].targets.shape[1:]
        learned.append(
            Learned(weights, state, curve, np.array(own_margins) if has_margins else None)
        )
    return learned


def squared_gradients(settings: NetworkSettings, rows: ScaledRows, start: StartingPoint) -> State:
    """The mean over the rows of (∂ row's loss / ∂ weight)²."""
    settings = replace(settings.without_dropout(), batch_size=1)
    if settings.chosen_engine() == "fused" and settings.switches:
        from dosa.snn.fused.trainer import FusedTrainer

        return FusedTrainer(settings, rows, start, may_list=False).squared_gradients()
    from dosa.snn.torch import fisher

    return fisher.squared_gradients(settings, rows, start)


def check_size(settings: NetworkSettings, n_features: int, n_rows: int, n_labels: int) -> None:
    n_layers = int(settings.n_layers) if settings.backbone is None else 0
    width, n_outputs = int(settings.n_neurons), n_labels * (1 + settings.dual_output)
    n_weights = n_features * n_outputs
    if n_layers:
        n_weights = width * (n_features + (n_layers - 1) * width + n_outputs)
    n_samples = int(settings.n_steps) * min(int(settings.batch_size), n_rows)
    n_activities = n_samples * (2 * n_layers * width + n_outputs)
    needed = 4 * (_COPIES * n_weights + n_activities) + n_samples * n_features
    remedy = "Lower n_neurons, n_layers, n_steps or batch_size, or use fewer features."
    check_memory(needed, f"This network's {n_weights:,} weights", remedy)


def _trainer(
    settings: NetworkSettings, rows: ScaledRows, starts: list[StartingPoint]
) -> NetworkTrainer:
    if settings.chosen_engine() == "fused":
        from dosa.snn.fused.trainer import FusedTrainer

        return FusedTrainer(settings, rows, *starts)
    from dosa.snn.torch.trainer import TorchTrainer

    return TorchTrainer(settings, rows, starts)


def _own_draws(settings: NetworkSettings, seed: int) -> AbstractContextManager[None]:
    """Seed whatever a user's torch code draws, dropout for one."""
    if settings.chosen_engine() == "fused" and settings.switches:
        return nullcontext()
    from dosa._numerics.descent import seeded

    return seeded(seed, torch_device(settings.device))
