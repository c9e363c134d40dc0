"""What every strategy that wraps a network shares, yours included."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from dosa._utils.errors import InputError
from dosa.base import Capabilities, ContinualClassifier, Matrix, Task


class Strategy(ContinualClassifier):
    """A way to train one network on task after task. A subclass gives `learn`.

    It inherits `fit`, `fit_task`, `predict` and `decision_function`, with their input checks.

    Parameters
    ----------
    estimator : SEAClassifier
        The network. A copy of it is trained, and the strategy sets that copy's `old_labels`.
    random_state : int or None, default=None
        Seeds the strategy's draws, and the network unless that has a seed of its own.

    Attributes
    ----------
    estimator_ : SEAClassifier
        The trained network.
    """

    _takes_unknown_cells = True

    estimator_: Any

    def __init__(self, estimator: Any, *, random_state: Any = None):
        self.estimator = estimator
        self.random_state = random_state

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        """Train `network` on one task, by ``network.fit_task(X, Y, self.label_names_)``.

        `n_tasks_` counts the earlier tasks. Keep what later tasks need in attributes whose names
        end in an underscore, which `fit` clears. Rebind them instead of changing them in place,
        so that a task that fails leaves the strategy as it was.

        Parameters
        ----------
        network : SEAClassifier
            As the last task left it, with ``old_labels="ignore"``. Not fitted in the first task.
        X : ndarray or CSR matrix of shape (rows, features)
        Y : ndarray of shape (rows, labels so far)
            0, 1, or NaN where the task does not show a label. The new labels come last.
        rng : numpy.random.Generator
            Seeded by `random_state` and the number of the task.
        """
        raise NotImplementedError(f"{type(self).__name__} must define learn(network, X, Y, rng).")

    @property
    def loss_curve_(self) -> np.ndarray:
        """The network's mean loss in each epoch, of all tasks so far."""
        return self.estimator_.loss_curve_

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """What the network spends on the average row of `X`."""
        check_is_fitted(self)
        return self.estimator_.count_operations(self._shaped(self._check_rows(X, reset=False)))

    def capabilities(self) -> Capabilities:
        """The network's engine and device, for one seed at a time."""
        self.check_arguments()
        network = self.estimator.capabilities()
        shared = {name: getattr(network, name) for name in ("gpu", "compiles", "engine")}
        return replace(super().capabilities(), **shared)

    def check_arguments(self) -> None:
        if not hasattr(self.estimator, "old_labels"):
            raise InputError(
                f"{type(self).__name__} wraps a network that can grow, such as "
                f"SEAClassifier(n_layers=1), not {self.estimator!r}. "
                "dosa.baselines.PerTask takes any other estimator."
            )
        self.estimator.check_arguments()

    def _takes_any_shape(self) -> bool:
        return self.estimator.encoder == "spikes" or self.estimator.backbone is not None

    def _learn(self, task: Task) -> None:
        network = clone(self.estimator)
        if self.n_tasks_:  # arguments may change between tasks, as they may on the network itself
            network = deepcopy(self.estimator_).set_params(**network.get_params(deep=False))
        seed = self.seed_ if network.random_state is None else network.random_state
        network.set_params(old_labels="ignore", random_state=seed)
        rng = np.random.default_rng([self.seed_, self.n_tasks_, 1])
        self.learn(network, self._shaped(task.X), task.Y, rng)
        self.estimator_ = network

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self.estimator_.decision_function(self._shaped(X))
