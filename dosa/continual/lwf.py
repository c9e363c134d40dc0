"""Learning without forgetting (Li and Hoiem, 2016)."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dosa._utils.checks import check_choice, check_number, check_positive
from dosa.base import Matrix
from dosa.continual.strategy import Strategy

if TYPE_CHECKING:
    from torch import Tensor

    from dosa.snn.torch.step import Step


class LwF(Strategy):
    """Teaches the old labels on the new rows as the old network answered them, keeping no row.

    A row's loss gains λ T² times the cross-entropy between σ(z_old / T) and σ(z / T), where z are
    the old labels' logits. Both networks meet the same dropout. Otherwise the new one would be
    pushed to make up for the noise, which costs more than the distillation saves.

    With λ = T = 1 and no dropout, the old network's `soft_labels` are targets of the network's own
    loss instead. That is the same for ``loss="bce"``, and keeps the fused engine.

    Parameters
    ----------
    estimator : SEAClassifier
    strength : float, default=1.0
        λ.
    temperature : float, default=1.0
        T. The higher, the more the order among unlikely rows counts.
    warm_up : bool, default=False
        First train the new labels' outputs alone, as the paper does. It doubles the epochs.
    random_state : int or None, default=None
        Seeds the network, unless that has a seed of its own.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        strength: float = 1.0,
        temperature: float = 1.0,
        warm_up: bool = False,
        random_state: Any = None,
    ):
        super().__init__(estimator, random_state=random_state)
        self.strength = strength
        self.temperature = temperature
        self.warm_up = warm_up

    def check_arguments(self) -> None:
        check_number("strength", self.strength, least=0)
        check_positive("temperature", self.temperature)
        check_choice("warm_up", self.warm_up, (True, False))
        super().check_arguments()
        if self.warm_up:
            self._refuse_sequence_network("LwF's warm_up")

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        if self.n_tasks_ and self.warm_up:
            network.set_params(freeze_old=True).fit_task(X, Y, self.label_names_)
            network.set_params(freeze_old=self.estimator.freeze_old)
        network.set_params(old_labels="ignore" if self._has_step() else "soft")
        network.fit_task(X, Y, self.label_names_)

    def step(self, step: "Step") -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits

        if not step.n_old:
            return super().step(step)
        outputs, before = step.run_with_old(step.X)
        old, T = np.s_[:, : step.n_old], self.temperature
        taught = (before.logits / T).sigmoid()
        errors = binary_cross_entropy_with_logits(outputs.logits[old] / T, taught, reduction="none")
        return step.loss(outputs) + self.strength * T**2 * (errors * step.Y[old].isnan()).sum()

    def _has_step(self) -> bool:
        network = self.estimator
        is_noisy = "step" in network._task_arguments and (network.dropout or network.input_dropout)
        is_plain = (self.strength, self.temperature) == (1, 1) and type(self).step is LwF.step
        return bool(is_noisy) or not is_plain
