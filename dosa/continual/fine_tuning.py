"""Fine-tuning: the floor of continual learning."""

from typing import Any

import numpy as np

from dosa._utils.checks import check_choice
from dosa.base import Matrix
from dosa.continual.strategy import Strategy


class FineTuning(Strategy):
    """Trains the whole network on each task, and does nothing against forgetting.

    Parameters
    ----------
    estimator : SEAClassifier
    old_labels : {"ignore", "negative"}, default="ignore"
        Whether the old labels are left out of the loss, or are taught as absent from every new
        row. Papers do either, and "negative" gives a much lower floor.
    random_state : int or None, default=None
        Seeds the network, unless that has a seed of its own.
    """

    def __init__(self, estimator: Any, *, old_labels: str = "ignore", random_state: Any = None):
        super().__init__(estimator, random_state=random_state)
        self.old_labels = old_labels

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("old_labels", self.old_labels, ("ignore", "negative"))

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        network.set_params(old_labels=self.old_labels).fit_task(X, Y, self.label_names_)
