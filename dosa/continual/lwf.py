"""Learning without forgetting (Li and Hoiem, 2016)."""

from typing import Any

import numpy as np

from dosa._utils.checks import check_choice
from dosa.base import Matrix
from dosa.continual.strategy import Strategy


class LwF(Strategy):
    """Teaches the old labels on the new rows as the old network answered them, keeping no row.

    The loss is L(y_new, ŷ_new) + L(y_old, ŷ_old), where y_old is the old network's
    `soft_labels`. Both terms are the network's own loss, so the paper's λ is 1 and there is no
    temperature.

    Parameters
    ----------
    estimator : SEAClassifier
    warm_up : bool, default=False
        First train the new labels' outputs alone, as the paper does. It doubles the epochs.
    random_state : int or None, default=None
        Seeds the network, unless that has a seed of its own.
    """

    def __init__(self, estimator: Any, *, warm_up: bool = False, random_state: Any = None):
        super().__init__(estimator, random_state=random_state)
        self.warm_up = warm_up

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("warm_up", self.warm_up, (True, False))

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        if self.n_tasks_ == 0:
            network.fit_task(X, Y, self.label_names_)
            return
        recorded = network.soft_labels(X)
        if self.warm_up:
            network.set_params(freeze_old=True).fit_task(X, Y, self.label_names_)
            network.set_params(freeze_old=self.estimator.freeze_old)
            n_new = Y.shape[1] - recorded.shape[1]  # the network now counts these as old
            recorded = np.pad(recorded, [(0, 0), (0, n_new)], constant_values=np.nan)
        network.fit_task(X, Y, self.label_names_, soft_targets=recorded)
