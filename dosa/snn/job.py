"""What an estimator hands to an engine, and what it gets back."""

from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from dosa._numerics.loss_recipes import RECIPES, LossRecipe

NEURONS = ("plif", "lif", "relu")
ENCODERS = ("poisson", "direct", "spikes")

State = dict[str, np.ndarray]  # a torch module's state_dict, as arrays
Penalty = dict[str, tuple[np.ndarray, np.ndarray]]  # a strength and an anchor for each weight


def pooling_weights(n_steps: int, leak: float) -> np.ndarray:
    """Each step's share in an output neuron's last potential, which goes as (1 − leak)^age."""
    shares = (1.0 - leak) ** np.arange(n_steps)[::-1]
    return (shares / shares.sum()).astype(np.float32)


@dataclass(frozen=True)
class NetworkSettings:
    """The arguments of `DOSAClassifier` that concern an engine."""

    n_layers: int
    n_neurons: int
    loss: Any
    learning_rate: float
    batch_size: int
    n_steps: int
    optimizer: str
    output_leak: float
    dual_output: bool
    neuron: Any
    surrogate: Any
    encoder: Any
    backbone: Any
    device: str
    n_jobs: int | None
    readout: str
    dropout: float
    input_dropout: float
    weight_decay: float
    schedule: str
    hidden_bias: float
    row_shape: tuple[int, ...] | None = None  # of one step's input to a backbone, if not flat

    def without_dropout(self) -> Self:
        return replace(self, dropout=0.0, input_dropout=0.0)

    @property
    def recipe(self) -> LossRecipe | None:
        """The switches of a built-in loss; None for a user's own."""
        return RECIPES.get(self.loss) if isinstance(self.loss, str) else None

    @property
    def has_own_modules(self) -> bool:
        return not (self.backbone is None and self.neuron in NEURONS and self.encoder in ENCODERS)

    @property
    def is_built_in(self) -> bool:
        """Whether no module, surrogate or loss is the user's."""
        return not self.has_own_modules and self.surrogate is None and self.recipe is not None

    @property
    def fits_kernels(self) -> bool:
        """Whether the fused kernels compute this network."""
        return not self.has_own_modules and self.surrogate is None and self.encoder != "spikes"


@dataclass(frozen=True)
class NetworkMember:
    """One seed's starting point for a task."""

    weights: State
    loss_state: State
    targets: np.ndarray  # (rows, labels) in [-1, 1]; 0 is an unknown cell
    seed: int
    n_old: int  # labels of earlier tasks
    freeze_old: bool = False  # train only the new labels' output weights and margins
    penalty: Penalty = field(default_factory=dict)  # ½ Σ strength (w − anchor)² for each row


class NetworkTrainer(Protocol):
    """Trains some members on the same rows. Each list has an entry for each member."""

    def run_epoch(self, orders: list[np.ndarray], rates: np.ndarray) -> list[float]:
        """Visit the rows in these orders, with a learning rate for each batch; sum the losses."""

    def weights(self) -> list[State]: ...

    def loss_states(self) -> list[State]: ...

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        """Replace a built-in loss's `dosa._numerics.loss_recipes.label_weights`."""
