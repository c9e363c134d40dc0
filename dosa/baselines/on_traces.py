"""A classifier for tables, applied to sequences."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import lfilter
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dosa._numerics.sequences import lengths, pool_steps
from dosa._utils import foreign
from dosa._utils.checks import check_count, check_positive
from dosa._utils.errors import InputError
from dosa.base import Capabilities, ContinualClassifier, Task

_SUMMARIES = (np.mean, np.std, np.min, np.max)


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class OnTraces(ContinualClassifier):
    """Any classifier for tables, on the channels of a sequence and their running means.

    A trace starts at 0 and follows its channel x by m ← a m + (1 − a) x, with a = exp(−1 / τ), so
    it never looks ahead. With labels at each step, a step is a row of the table. With labels for
    a whole sequence, a row holds each column's mean, deviation, minimum and maximum over the steps.

    It has `fit_task`, `predict_proba` and `count_operations` if `estimator` has them.

    Parameters
    ----------
    estimator : estimator
        It needs ``fit(X, Y)`` and ``predict(X)`` for a 0/1 matrix `Y`. If its `fit` takes `groups`,
        it is told which steps belong to one sequence, or to one group of them.
    time_constants : sequence of float, default=(2, 8, 32, 128)
        The τ of each trace, in steps. With none, it has no memory and ignores the order of steps.
    max_steps : int, optional
        Train on a random sample of this many steps, to save time. Their traces are still whole.
    random_state : int or None, default=None
        Seeds that sample.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy. Its columns are the channels, and then their traces for each τ in turn.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = np.eye(6)[:, :, None]  # each sequence has one spike
    >>> Y = X.cumsum(axis=1)  # and its label stays on from then
    >>> OnTraces(DecisionTreeClassifier()).fit(X, Y).predict(X[2:3]).ravel().tolist()
    [0, 0, 1, 1, 1, 1]
    """

    _network_arguments = ("time_constants",)

    estimator_: Any

    def __init__(
        self,
        estimator: Any,
        *,
        time_constants: Sequence[float] = (2, 8, 32, 128),
        max_steps: int | None = None,
        random_state: Any = None,
    ):
        self.estimator = estimator
        self.time_constants = time_constants
        self.max_steps = max_steps
        self.random_state = random_state

    fit_task = _estimator_has("fit_task")(ContinualClassifier.fit_task)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """What the estimator's own `predict` says, laid out as the labels were."""
        said = self._ask(foreign.predictions, self._checked(X)).astype(np.int64)
        return self.classes_[said[:, 0]] if self.flat_target_ else self._laid_out(X, said)

    @available_if(lambda self: foreign.ranking_method(self.estimator))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The estimator's scores, or else its probabilities less 0.5."""
        return super().decision_function(X)

    @_estimator_has("predict_proba")
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each label's probability, laid out as the labels were; (rows, 2) after a vector `y`."""
        shares = self._ask(foreign.probabilities, self._checked(X))
        return np.hstack([1 - shares, shares]) if self.flat_target_ else self._laid_out(X, shares)

    @_estimator_has("count_operations")
    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """The cost of the average sequence. A trace and a summary take one product at each step."""
        rows = self._checked(X)
        table, n_steps = self._table(rows), lengths(rows).mean()
        counts = dict(self.estimator_.count_operations(table))
        for name in counts.keys() - {"parameters"}:
            counts[name] *= len(table) / len(rows)
        own = self.n_features_in_ * len(self.time_constants)
        own += 0 if self.at_each_step_ else table.shape[1]
        for name in counts.keys() & {"multiply_accumulates", "dense_operations"}:
            counts[name] += float(own * n_steps)
        return counts

    def capabilities(self) -> Capabilities:
        """It takes sequences. Its scores are signed if those of `estimator` are."""
        inner = self._inner_capabilities()
        own = super().capabilities()
        return replace(own, signed_scores=inner.signed_scores, compiles=inner.compiles)

    def check_arguments(self) -> None:
        if not (hasattr(self.estimator, "fit") and hasattr(self.estimator, "predict")):
            raise InputError(
                f"OnTraces needs an estimator with fit and predict: {self.estimator!r}."
            )
        if np.ndim(self.time_constants) != 1:
            raise InputError(
                f"time_constants must be a list, which may be empty, not {self.time_constants!r}."
            )
        for value in self.time_constants:
            check_positive("Each of time_constants", value)
        if self.max_steps is not None:
            check_count("max_steps", self.max_steps)
        if hasattr(self.estimator, "check_arguments"):
            self.estimator.check_arguments()

    def _inner_capabilities(self) -> Capabilities:
        return getattr(self.estimator, "capabilities", Capabilities)()

    @property
    def _takes_unknown_cells(self) -> bool:  # type: ignore[override]
        return self._inner_capabilities().unknown_cells

    def _takes_sequences(self) -> bool:
        return True

    def _learn(self, task: Task) -> None:
        table, Y, groups = self._table(task.X), pool_steps(task.Y), task.groups
        shown = np.flatnonzero(~np.isnan(Y).all(axis=0) | (np.arange(Y.shape[1]) >= task.n_old))
        if self.at_each_step_:
            groups = (np.arange(len(task.X)) if groups is None else groups).repeat(lengths(task.X))
            if self.max_steps and self.max_steps < len(Y):
                random = np.random.default_rng([self.seed_, self.n_tasks_])
                kept = np.sort(random.choice(len(Y), self.max_steps, replace=False))
                table, Y, groups = table[kept], Y[kept], groups[kept]
            groups = groups if np.ptp(groups) else None  # one group could never be held out
        model = deepcopy(self.estimator_) if self.n_tasks_ else clone(self.estimator, safe=False)
        learn = model.fit_task if self.n_tasks_ or task.other_rows else model.fit
        facts = foreign.accepted(
            learn,
            labels=[self.label_names_[label] for label in shown],
            feature_kinds="number",
            groups=groups,
            other_rows=task.other_rows,
        )
        Y = Y[:, shown]
        learn(table, Y if np.isnan(Y).any() else Y.astype(np.int64), **facts)
        self.estimator_ = model

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self._ask(foreign.centred_scores, X)

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._check_rows(X, reset=False)

    def _ask(self, question: Callable[..., np.ndarray], sequences: np.ndarray) -> np.ndarray:
        return question(self.estimator_, self._table(sequences), len(self.label_names_))

    def _table(self, sequences: np.ndarray) -> np.ndarray:
        traced = map(self._with_traces, sequences)
        if self.at_each_step_:
            return np.concatenate(list(traced))
        return np.array([np.hstack([f(steps, axis=0) for f in _SUMMARIES]) for steps in traced])

    def _with_traces(self, steps: np.ndarray) -> np.ndarray:
        decays = np.exp(-1 / np.array(self.time_constants, float))
        traces = (lfilter([1 - a], [1, -a], steps.astype(float), axis=0) for a in decays)
        return np.hstack([steps, *traces]).astype(np.float32)
