"""What every strategy that wraps a network shares, yours included."""

import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dosa._numerics.sequences import pool_steps
from dosa._utils.checks import is_same_argument
from dosa._utils.errors import InputError
from dosa.base import Capabilities, Matrix, Task, WeightedContinualClassifier

if TYPE_CHECKING:
    from torch import Tensor

    from dosa.snn.torch.step import Step


def _network_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class Strategy(WeightedContinualClassifier):
    """A way to train one network on task after task. A subclass gives `learn`, `step`, or both.

    It inherits `fit`, `fit_task`, `predict` and `decision_function`, with their input checks.

    Parameters
    ----------
    estimator : SEAClassifier, DOSASequenceClassifier or GRU
        The network. A copy of it is trained, which starts with ``old_labels="ignore"``.
    random_state : int or None, default=None
        Seeds the strategy's draws, and the network unless that has a seed of its own.

    Attributes
    ----------
    estimator_ : SEAClassifier
        The trained network.
    """

    _takes_unknown_cells = True
    _task: Task  # while it is being learned

    estimator_: Any

    def __init__(self, estimator: Any, *, random_state: Any = None):
        self.estimator = estimator
        self.random_state = random_state

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        """Train `network` on one task, by ``network.fit_task(X, Y, self.label_names_)``.

        Override it to change what the network is shown, or to act before and after a task.
        `n_tasks_` counts the earlier tasks. Keep what later tasks need in attributes whose names
        end in an underscore, which `fit` clears. Rebind them instead of changing them in place,
        so that a task that fails leaves the strategy as it was.

        Parameters
        ----------
        network : SEAClassifier
            As the last task left it, arguments included. Not fitted in the first task.
        X : ndarray or CSR matrix of shape (rows, features)
            The task's groups and sample weights reach the network along with this very `X`.
        Y : ndarray of shape (rows, labels so far)
            0, 1, or NaN where the task does not show a label. The new labels come last.
        rng : numpy.random.Generator
            Seeded by `random_state` and the number of the task.
        """
        network.fit_task(X, Y, self.label_names_)

    def step(self, step: "Step") -> "Tensor":
        """The loss of one batch, summed over its rows. Override it to take over training steps.

        The network then trains on the torch engine. Any torch module or parameter that is an
        attribute of the strategy, with a name that ends in an underscore, is trained too.

        Parameters
        ----------
        step : Step
            The batch, the network, its frozen copy from before the task, and its loss.
        """
        return step.loss(step.run(step.X))

    @_network_has("predict_proba")
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The network's probabilities: (rows, labels), or (rows, 2) if `y` was a vector."""
        shares = pool_steps(self._ask("predict_proba", X))
        return np.hstack([1 - shares, shares]) if self.flat_target_ else self._laid_out(X, shares)

    @_network_has("transform")
    def transform(self, X: ArrayLike) -> np.ndarray:
        """The network's hidden features, (rows, neurons)."""
        return self._ask("transform", X)

    @_network_has("transform")
    def fit_transform(self, X: ArrayLike, y: ArrayLike, **arguments: Any) -> np.ndarray:
        """`fit`, then `transform`."""
        return self.fit(X, y, **arguments).transform(X)

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """What the network spends on the average row of `X`."""
        return self._ask("count_operations", X)

    @property
    def loss_curve_(self) -> np.ndarray:
        """The network's mean loss in each epoch, of all tasks so far."""
        return self.estimator_.loss_curve_

    def capabilities(self) -> Capabilities:
        """The network's engine and device, for one seed at a time."""
        self.check_arguments()
        network = self.estimator.capabilities()
        shared = {name: getattr(network, name) for name in ("gpu", "compiles", "engine")}
        shared |= {"gpu": True, "engine": "torch"} if self._has_step() else {}
        return replace(super().capabilities(), **shared)

    def check_arguments(self) -> None:
        kind = type(self).__name__
        if not hasattr(self.estimator, "old_labels"):
            raise InputError(
                f"{kind} wraps a network that can grow, such as SEAClassifier(n_layers=1), not "
                f"{self.estimator!r}. dosa.baselines.PerTask takes any other estimator."
            )
        self.estimator.check_arguments()
        if self._has_step() and "step" not in self.estimator._task_arguments:
            raise InputError(
                f"{kind} takes over the training step, which only SEAClassifier allows. "
                "FineTuning and Replay wrap this network too."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = get_tags(self.estimator).transformer_tags
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "estimator_" in state and "handed_arguments_" not in state:
            self.handed_arguments_ = self.estimator.get_params(deep=False)

    def _import_state(self, state: dict[str, np.ndarray]) -> None:
        super()._import_state(state)
        self.handed_arguments_ = self.estimator.get_params(deep=False)

    def _has_step(self) -> bool:
        return type(self).step is not Strategy.step

    def _takes_sequences(self) -> bool:
        return hasattr(self.estimator, "old_labels") and self.estimator._takes_sequences()

    def _refuse_sequence_network(self, what: str) -> None:
        if self._takes_sequences():
            raise InputError(
                f"{what} needs a network for tables, such as SEAClassifier. FineTuning, Replay, "
                f"PRS and LwF with its defaults wrap a {type(self.estimator).__name__}."
            )

    def _takes_any_shape(self) -> bool:
        return self.estimator.encoder == "spikes" or self.estimator.backbone is not None

    def _learn(self, task: Task) -> None:
        network, X = self._next_network(), self._shaped(task.X)
        self.__dict__.update(deepcopy(self._own_modules()))  # they are trained in place
        self._task, network._presets = task, self._presets_for(task, X)
        with config_context(assume_finite=True), self._torch_draws():  # the rows are checked
            self.learn(network, X, task.Y, np.random.default_rng([self.seed_, self.n_tasks_, 1]))
        del self._task, network._presets
        self.estimator_ = network

    def _next_network(self) -> Any:
        """A copy of the network so far, with the arguments of `estimator` that have changed."""
        network = clone(self.estimator)
        handed = network.get_params(deep=False)
        if self.n_tasks_ == 0:
            seed = self.seed_ if network.random_state is None else network.random_state
            changed = {"old_labels": "ignore", "random_state": seed}
        else:
            network, before = deepcopy(self.estimator_), self.handed_arguments_
            changed = {k: v for k, v in handed.items() if not is_same_argument(before[k], v)}
        self.handed_arguments_ = handed
        return network.set_params(**changed)

    def _presets_for(self, task: Task, X: Matrix) -> Callable[[Any], dict[str, Any]]:
        """So that `learn` need not pass on what is known of the data, nor the step."""

        def presets(rows: Any) -> dict[str, Any]:
            known: dict[str, Any] = {"feature_kinds": task.feature_kinds}
            if rows is X:
                known |= {"groups": task.groups, "sample_weight": task.sample_weight}
            if self._has_step():
                known["step"] = self.step, self._own_modules()
            return known

        return presets

    def _with_further_rows(self, n_rows: int, *, copies: int = 1) -> dict[str, Any]:
        """Groups and weights for `copies` of the task's rows, followed by so many further rows."""
        groups, weights, facts = self._task.groups, self._task.row_weights, {}
        if groups is not None:
            facts["groups"] = np.r_[np.tile(groups, copies), len(groups) + np.arange(n_rows)]
        if weights is not None:
            facts["sample_weight"] = np.r_[np.tile(weights, copies), np.ones(n_rows)]
        return facts

    def _own_modules(self) -> dict[str, Any]:
        nn = sys.modules.get("torch.nn")  # without it there are none, and no need to import it
        kinds = (nn.Module, nn.Parameter) if nn else ()
        return {k: v for k, v in vars(self).items() if k.endswith("_") and isinstance(v, kinds)}

    def _torch_draws(self) -> Any:
        """Seed the modules that `learn` makes."""
        if not self._has_step():
            return nullcontext()
        from dosa._numerics.descent import seeded

        return seeded(int(np.random.default_rng([self.seed_, self.n_tasks_, 2]).integers(2**63)))

    def _ask(self, method: str, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, method)(self._shaped(self._check_rows(X, reset=False)))

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        return iter([X])

    def _scores(self, X: Matrix) -> np.ndarray:
        with config_context(assume_finite=True):
            return pool_steps(self.estimator_.decision_function(self._shaped(X)))
