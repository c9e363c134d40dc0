"""Dark experience replay with labels, DER++ (Buzzega et al., 2020)."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logit

from dosa._numerics.loss_switches import probability
from dosa._utils.checks import check_number
from dosa.base import Matrix
from dosa.continual.memory import KeepsRows

if TYPE_CHECKING:
    from torch import Tensor

    from dosa.snn.torch.step import Step


class DERPlusPlus(KeepsRows):
    """Keeps a reservoir of rows with their labels and logits, and rehearses both in every step.

    A step adds α times the squared error to the kept logits on one batch from the memory, and β
    times the network's loss on the labels of a second. A row's logits are those after its task.

    Parameters
    ----------
    estimator : SEAClassifier
    alpha, beta : float, default=0.01, 1.0
    rows_per_label : int, default=20
        The memory holds so many rows for each label so far.
    max_rows, unshown, random_state
        As for `Replay`.

    Attributes
    ----------
    memory_ : Memory
    """

    def __init__(
        self,
        estimator: Any,
        *,
        alpha: float = 0.01,
        beta: float = 1.0,
        rows_per_label: int = 20,
        max_rows: int | None = None,
        unshown: str = "ignore",
        random_state: Any = None,
    ):
        super().__init__(estimator, random_state=random_state)
        self.alpha = alpha
        self.beta = beta
        self.rows_per_label = rows_per_label
        self.max_rows = max_rows
        self.unshown = unshown

    def check_arguments(self) -> None:
        super().check_arguments()
        check_number("alpha", self.alpha, least=0)
        check_number("beta", self.beta, least=0)

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        network.fit_task(X, self._taught(Y), self.label_names_)
        logits = logit(probability(network.decision_function(X) + network.thresholds_))
        self.memory_ = self.memory_.sample(X, Y, self._budget(), rng, logits)

    def step(self, step: "Step") -> "Tensor":
        if not len(self.memory_):
            return super().step(step)
        first, second = step.draw(self.memory_), step.draw(self.memory_)
        new, on_first, on_second = step.run_together(step.X, first.X, second.X)
        drift = (on_first.logits - first.logits).nan_to_num().square().sum()
        rehearsal = step.loss(on_second, self._taught(second.Y))
        return step.loss(new) + self.alpha * drift + self.beta * rehearsal
