"""SEA: DOSA as a continual learner."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from dosa._numerics.rows import ScaledRows
from dosa._numerics.scaling import Scaler
from dosa._utils.checks import check_choice
from dosa._utils.errors import InputError
from dosa._utils.targets import column_names
from dosa.base import ContinualClassifier, Matrix, Task
from dosa.snn.classifier import DOSAClassifier
from dosa.snn.job import OwnStep, StartingPoint, State
from dosa.snn.penalty import checked_penalty
from dosa.snn.recommended import FOR_TASKS
from dosa.snn.training import squared_gradients
from dosa.snn.weights import with_labels

_LEAST_MARGIN = 1e-6
_FULL_SCORE = 2.0  # of y⁺ − y⁻


@dataclass(kw_only=True, eq=False, repr=False)
class SEAClassifier(DOSAClassifier, ContinualClassifier):
    """Sequential learning with model adaptation: new labels from new rows, keeping no row.

    Before each task the model labels the new rows for the old labels, its output layers grow,
    and it trains on both kinds of label. A label may come back, and a NaN in `Y` is an unknown
    cell: predicted if its label is old, left out of the loss if it is new.

    It also has the parameters and attributes of `DOSAClassifier`, with no hidden layer by default.

    Parameters
    ----------
    old_labels : {"hard", "soft", "ignore", "negative"}, default="hard"
        The target in an old label's cells that a task does not show: the old model's prediction,
        its `soft_labels`, none, or 0.
    freeze_old : bool, default=False
        Train only the new labels' output weights and margins.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((800, 4))
    >>> learner = SEAClassifier(loss="mm", random_state=0)
    >>> learner = learner.fit_task(X[:400], X[:400, :1] > 0.5, labels=["sky"])
    >>> learner = learner.fit_task(X[400:], X[400:, 1:2] > 0.5, labels=["sea"])
    >>> learner.label_names_, learner.predict([[0.9, 0.1, 0.5, 0.5]]).tolist()
    (['sky', 'sea'], [[1, 0]])
    """

    _takes_unknown_cells = True
    _task_arguments = ("sample_weight", "soft_targets", "penalty", "step")

    n_layers: int = 0
    old_labels: str = "hard"
    freeze_old: bool = False

    @classmethod
    def recommended(cls, **arguments: Any) -> Self:
        """`DOSAClassifier.recommended` with ``old_labels="soft"`` and ``weight_decay=0.1``."""
        return super().recommended(**FOR_TASKS | arguments)

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("old_labels", self.old_labels, ("hard", "soft", "ignore", "negative"))
        check_choice("freeze_old", self.freeze_old, (True, False))

    def fit_task(
        self,
        X: ArrayLike,
        y: ArrayLike,
        labels: Sequence[str] | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        feature_kinds: str | Sequence[str] | None = None,
        groups: ArrayLike | None = None,
        other_rows: str | None = None,
        soft_targets: ArrayLike | None = None,
        penalty: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
    ) -> Self:
        """Learn one more task.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows, labels of the task)
            0, 1, or NaN for an unknown cell.
        labels : list of str, optional
            Names of the columns of `y`. They are new labels, unless these names or the columns
            of a frame are earlier ones.
        sample_weight, feature_kinds, groups, other_rows : optional
            As for `fit`, and for the `fit_task` of any continual classifier.
        soft_targets : array-like of shape (rows, old labels) or (rows, labels so far), optional
            Targets from 0 to 1 for the cells that `y` does not show. NaN leaves an old label's
            cell to `old_labels`, and exactly 0.5 leaves a cell out of the loss. If they cover the
            new labels too, `threshold_folds` sets every label's threshold by them.
        penalty : dict of str to (strength, anchor), optional
            Adds ½ Σ strength · (w − anchor)² to the loss of each row, for the named entries of
            `weights_`. An anchor has its entry's shape before the task, so new labels are free.
            A strength is a number or has that shape too. `loss_curve_` leaves the penalty out.

        Returns
        -------
        self
        """
        options: dict[str, Any] = {"soft_targets": soft_targets, "penalty": penalty}
        options |= {"sample_weight": sample_weight}
        options |= {"feature_kinds": feature_kinds, "groups": groups, "other_rows": other_rows}
        self.fit_together([self], X, y, labels=labels, afresh=False, **options)
        return self

    def soft_labels(self, X: ArrayLike) -> np.ndarray:
        """The targets that ``old_labels="soft"`` distils.

        Parameters
        ----------
        X : array-like of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows, labels)
            (1 + (y⁺ − y⁻) / margin) / 2, cut to [0, 1]. A loss without margins counts them as 2.
        """
        check_is_fitted(self)
        return (1 + self._guesses(self._check_rows(X, reset=False), "soft")) / 2

    def squared_gradients(
        self, X: ArrayLike, y: ArrayLike, labels: Sequence[str] | None = None
    ) -> State:
        """The diagonal of the empirical Fisher information. It costs a pass for each row.

        Parameters
        ----------
        X : array-like of shape (rows, features)
        y : array-like of shape (rows, some labels)
            0, 1, or NaN for a cell that is left out.
        labels : list of str, optional
            Names of the columns of `y`; by default a frame's, or else the labels learned last.

        Returns
        -------
        dict of str to ndarray
            For each entry of `weights_`, the mean over the rows of (∂ row's loss / ∂ weight)².
        """
        check_is_fitted(self)
        if labels is None and column_names(y) is None:
            labels = self.label_names_[-(np.shape(y)[1] if np.ndim(y) > 1 else 1) :]
        draft = copy(self)
        task = draft._open_task(X, y, labels, {}, is_batch=False, classes=None)
        if strangers := draft.label_names_[task.n_old :]:
            raise InputError(f"The labels {strangers} have not been learned. Call fit_task first.")
        rows, start = self._scaled(task.X), super()._starting_point(task)
        return squared_gradients(self._settings(), rows, start)

    def _start_task(self, task: Task, scaler: Scaler, rounds: bool) -> StartingPoint:
        start = super()._start_task(task, scaler, rounds)
        if "step" not in task.arguments:
            return start
        old_weights = with_labels(start.weights, task.n_old) if task.n_old else {}
        loss, modules = task.arguments["step"]
        step = OwnStep(loss, modules, old_weights, self._scale_raw, np.arange(len(task.Y)))
        return replace(start, step=step)

    def _scale_raw(self, X: ArrayLike) -> ScaledRows:
        return self._scaled(self._check_rows(X, reset=False))

    def _starting_point(self, task: Task) -> StartingPoint:
        start = super()._starting_point(task)
        is_open, n_given = np.isnan(task.Y), 0
        if "soft_targets" in task.arguments:
            given = _checked_soft_targets(task.arguments["soft_targets"], task)
            cells = np.s_[:, : (n_given := given.shape[1])]
            np.copyto(start.targets[cells], 2 * given - 1, where=is_open[cells] & ~np.isnan(given))
            is_open[cells] &= np.isnan(given)
        old = np.s_[:, : task.n_old]
        if is_open[old].any() and self.old_labels != "ignore":
            np.copyto(
                start.targets[old], self._guesses(task.X, self.old_labels), where=is_open[old]
            )
        return replace(
            start,
            penalty=checked_penalty(task.arguments.get("penalty", {}), start.weights),
            freeze_old=self.freeze_old and task.n_old > 0,
            trusts_soft_targets=n_given > task.n_old,
        )

    def _guesses(self, X: Matrix, kind: str) -> np.ndarray:
        """Targets in [-1, 1] for the labels learned so far."""
        if kind == "negative":
            return np.array(-1)
        scores = np.concatenate([self._differences(each) for each in self._blocks(X)])
        if kind == "hard":
            return np.where(scores > self.thresholds_, 1, -1)
        scale = _FULL_SCORE if self.margins_ is None else np.abs(self.margins_)
        return np.clip(scores / np.maximum(scale, _LEAST_MARGIN), -1, 1)


def _checked_soft_targets(given: ArrayLike, task: Task) -> np.ndarray:
    targets, shape = np.asarray(given, np.float32), (len(task.Y), task.n_old)
    if targets.shape not in (shape, task.Y.shape):
        raise InputError(
            f"soft_targets must be (rows, old labels), {shape}, or (rows, labels so far), "
            f"{task.Y.shape}, not {targets.shape}."
        )
    if ((targets < 0) | (targets > 1)).any():
        raise InputError("soft_targets must lie from 0 to 1, or be NaN.")
    return targets
