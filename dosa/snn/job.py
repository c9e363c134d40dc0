"""What an estimator hands to an engine, and what it gets back."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from dosa._numerics.epochs import TrainingSettings
from dosa._numerics.loss_switches import LOSSES, LossSwitches
from dosa._numerics.rows import ScaledRows
from dosa._utils.errors import InputError
from dosa.snn.arguments import ENCODERS, NEURONS, NetworkArguments

State = dict[str, np.ndarray]  # a torch module's state_dict, as arrays
Penalty = dict[str, tuple[np.ndarray, np.ndarray]]  # a strength and an anchor for each weight


def pooling_weights(n_steps: int, leak: float) -> np.ndarray:
    """Each step's share in an output neuron's last potential, which goes as (1 − leak)^age."""
    shares = (1.0 - leak) ** np.arange(n_steps)[::-1]
    return (shares / shares.sum()).astype(np.float32)


@dataclass(kw_only=True, eq=False)
class NetworkSettings(NetworkArguments):
    """An estimator's arguments, and what follows from them."""

    row_shape: tuple[int, ...] | None = None  # of one step's input to a backbone, if not flat
    has_own_step: bool = False

    def without_dropout(self) -> Self:
        return replace(self, dropout=0.0, input_dropout=0.0)

    @property
    def training(self) -> TrainingSettings:
        shared = {each.name for each in fields(TrainingSettings)} & vars(self).keys()
        return TrainingSettings(**{name: getattr(self, name) for name in shared})

    @property
    def switches(self) -> LossSwitches | None:
        """Those of a built-in loss; None for a user's own."""
        return LOSSES.get(self.loss) if isinstance(self.loss, str) else None

    @property
    def has_own_modules(self) -> bool:
        return not (self.backbone is None and self.neuron in NEURONS and self.encoder in ENCODERS)

    @property
    def is_built_in(self) -> bool:
        """Whether no module, surrogate, loss or step is the user's."""
        is_own = self.has_own_modules or self.has_own_step
        return not is_own and self.surrogate is None and self.switches is not None

    @property
    def fits_kernels(self) -> bool:
        """Whether the fused kernels compute this network."""
        return not self.has_own_modules and self.surrogate is None and self.encoder != "spikes"

    def chosen_engine(self) -> str:
        can_fuse = self.fits_kernels and str(self.device) == "cpu" and not self.has_own_step
        if self.engine == "fused" and not can_fuse:
            raise InputError(
                "engine='fused' runs on the CPU, with a built-in neuron, the 'poisson' or 'direct' "
                "encoder, and no surrogate, backbone or training step of your own. "
                "Use engine='auto'."
            )
        return "fused" if can_fuse and self.engine != "torch" else "torch"


@dataclass(frozen=True)
class OwnStep:
    """A strategy's training step, and what `dosa.continual.Step` needs to serve it."""

    loss: Callable[[Any], Any]  # Step -> scalar tensor
    modules: Mapping[str, Any]  # the strategy's, which are trained too
    old_weights: State  # from before the task; empty in the first
    scale: Callable[[Any], ScaledRows]  # for raw rows
    rows: np.ndarray  # where each training row stood in the X of the fit


@dataclass(frozen=True)
class StartingPoint:
    """Where one seed starts a task, and what it is to learn."""

    weights: State
    loss_state: State
    targets: np.ndarray  # (rows, labels) in [-1, 1]; 0 is an unknown cell
    seed: int
    n_old: int  # labels of earlier tasks
    row_weights: np.ndarray | None = None  # (rows,), with a mean of 1
    groups: np.ndarray | None = None
    freeze_old: bool = False  # train only the new labels' output weights and margins
    trusts_soft_targets: bool = False  # they are fair enough to set the thresholds
    penalty: Penalty = field(default_factory=dict)  # ½ Σ strength (w − anchor)² for each row
    step: OwnStep | None = None

    def on_rows(self, rows: np.ndarray) -> Self:
        """For a fold. It gets a copy of the step, so that the strategy itself learns nothing."""
        return replace(
            self,
            targets=self.targets[rows],
            row_weights=None if self.row_weights is None else self.row_weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            step=self.step and replace(deepcopy(self.step), rows=self.step.rows[rows]),
        )


class NetworkTrainer(Protocol):
    """Trains some seeds on the same rows. Each list has an entry for each seed."""

    epochs_at_once: int

    def run(self, orders: np.ndarray, rates: np.ndarray) -> ArrayLike:
        """A `dosa._numerics.epochs.EpochTrainer`."""

    def margins(self) -> list[list[Any]]:
        """For each epoch of the last `run`, each seed's margins, or None if its loss has none."""

    def weights(self) -> list[State]: ...

    def loss_states(self) -> list[State]: ...

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        """Replace a built-in loss's `dosa._numerics.loss_switches.label_weights`."""
