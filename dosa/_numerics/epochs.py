"""The one loop over epochs: the order of the rows, the learning rates, progress and divergence.

What happens in a batch is up to the caller: `dosa._numerics.descent` in torch, or a kernel.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

_WARM_UP = 0.3  # share of a "one_cycle" schedule in which the rate rises

# (epochs, seeds, rows) of row indices and (epochs, batches) of learning rates
# -> (epochs, seeds) of losses, each summed over the rows
EpochTrainer = Callable[[np.ndarray, np.ndarray], ArrayLike]


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """How gradient descent runs, whatever the network."""

    n_epochs: int
    batch_size: int
    learning_rate: float
    schedule: str = "constant"  # or "one_cycle"
    optimizer: str = "adam"  # or "sgd"
    weight_decay: float = 0.0  # w ← w (1 − rate · this), for the parameters that `decays` names
    max_gradient_norm: float | None = None
    device: str = "cpu"


def decays(name: str) -> bool:
    """Whether weight decay acts on a parameter. It spares biases, time constants and margins."""
    return name.rpartition(".")[2].startswith("weight")


def run_epochs(
    train: EpochTrainer,
    settings: TrainingSettings,
    n_rows: int,
    seeds: Sequence[int],
    *,
    at_once: int = 1,
) -> np.ndarray:
    """The mean loss of a row, (epochs, seeds). `train` gets up to `at_once` epochs in a call."""
    shufflers = [np.random.default_rng([seed, 1]) for seed in seeds]
    losses = np.empty((settings.n_epochs, len(seeds)))
    with tqdm(total=settings.n_epochs, unit="epoch", delay=3, leave=False, disable=None) as bar:
        for first in range(0, settings.n_epochs, at_once):
            epochs = range(first, min(first + at_once, settings.n_epochs))
            orders = np.array([[rng.permutation(n_rows) for rng in shufflers] for _ in epochs])
            rates = np.array([learning_rates(settings, n_rows, epoch) for epoch in epochs])
            losses[first : epochs.stop] = train(orders, rates)
            check_finite(losses[first : epochs.stop], epochs.stop)
            bar.update(len(epochs))
    return losses / n_rows


def learning_rates(settings: TrainingSettings, n_rows: int, epoch: int) -> np.ndarray:
    """The rate for each batch of an epoch.

    "one_cycle" is a half cosine from 0 up to the learning rate, and a longer one back to 0.
    """
    n_batches = -(-n_rows // settings.batch_size)
    if settings.schedule == "constant":
        return np.full(n_batches, float(settings.learning_rate))
    progress = (epoch + (np.arange(n_batches) + 0.5) / n_batches) / settings.n_epochs
    angles = np.interp(progress, [0, _WARM_UP, 1], [0, np.pi / 2, np.pi])
    return settings.learning_rate * np.sin(angles) ** 2


def check_finite(values: ArrayLike, n_epochs: int) -> None:
    if not np.isfinite(values).all():
        raise FloatingPointError(
            f"Training diverged: the loss or a weight is not finite after epoch {n_epochs}. "
            "Lower learning_rate, scale the features, or check the loss."
        )
