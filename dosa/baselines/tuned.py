"""What the tuned baselines add: a grid of penalties for a linear read-out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from dosa._numerics.scaling import Scaler
from dosa._numerics.thresholds import check_grid, tune_thresholds
from dosa._utils.checks import check_choice
from dosa.base import Matrix, Task, dense_chunks
from dosa.baselines.held_out import HeldOutBaseline

_N_FOLDS = 5


class TunedBaseline(HeldOutBaseline):
    """A linear read-out of the standardised features, or of a kernel on them.

    One penalty serves all labels: the one whose held-out scores give the best smoothed macro F1.

    Attributes
    ----------
    penalty_ : float
        The chosen value of the grid; NaN if no label varies.
    coef_, intercept_ : ndarray of shape (terms, labels) and (labels,)
        The read-out, with the thresholds taken off the intercepts.
    """

    _grid_name: ClassVar[str]
    _reach: ClassVar[float] = np.inf  # standard deviations at which a feature is clipped

    scaling: str
    scaler_: Scaler
    coef_: np.ndarray
    intercept_: np.ndarray
    penalty_: float

    def _held_out_scores(self, terms: Matrix, task: Task) -> Iterable[np.ndarray]:
        """For each value of the grid, every row's scores from a model that has not seen it."""
        raise NotImplementedError

    def _solve(self, terms: Matrix, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and intercepts at `penalty_`."""
        raise NotImplementedError

    def check_arguments(self) -> None:
        check_grid(self._grid_name, getattr(self, self._grid_name))
        check_choice("scaling", self.scaling, ("standard", "robust"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Earlier releases kept the scaling in three arrays."""
        if "scale_" in state:
            bounds, offset, scale = (state.pop(name) for name in ("bounds_", "offset_", "scale_"))
            state["scaler_"] = Scaler(offset, 1 / scale, *(bounds - offset) / scale)
        super().__setstate__(state)

    def _learn(self, task: Task) -> None:
        scaler = Scaler.standard_scores(task.X, reach=self._reach, robust=self.scaling == "robust")
        self.scaler_ = scaler.keeping_zeros() if sparse.issparse(task.X) else scaler
        self.coef_ = np.zeros((self._fit_terms(task.X), task.Y.shape[1]))
        self.intercept_, self.penalty_ = np.zeros(task.Y.shape[1]), np.nan
        super()._learn(task)
        self.intercept_ -= self.thresholds_

    def _fit_and_hold_out(self, task: Task) -> np.ndarray:
        terms = self._terms(task.X)
        candidates = list(self._held_out_scores(terms, task))
        best = np.argmax([tune_thresholds(scores, task.Y)[1].mean() for scores in candidates])
        self.penalty_ = float(getattr(self, self._grid_name)[best])
        solution = self._solve(terms, task.Y.astype(float))
        self.coef_[:, self.varies_], self.intercept_[self.varies_] = solution
        return candidates[best]

    def _label_by_label(
        self, task: Task, along_grid: Callable[[np.ndarray, np.ndarray, np.ndarray], Sequence[Any]]
    ) -> np.ndarray:
        """Five-fold scores, (grid, rows, labels), from ``along_grid(train, y_train, held_out)``."""
        n_candidates = len(getattr(self, self._grid_name))

        def score(train: np.ndarray, held_out: np.ndarray) -> np.ndarray:
            scores = np.empty((len(held_out), n_candidates, task.Y.shape[1]))
            for label, y in enumerate(task.Y[train].T):
                found = along_grid(train, y, held_out) if np.ptp(y) else 2 * y[:1] - 1
                scores[..., label] = np.transpose(found)
            return scores

        return self._out_of_fold(task, _N_FOLDS, score).swapaxes(0, 1)

    def _fit_terms(self, X: Matrix) -> int:
        """Prepare `_terms`, and return their number."""
        return X.shape[1]

    def _terms(self, X: Matrix) -> Matrix:
        """What the read-out weighs, (rows, terms), for raw rows."""
        return self.scaler_.transform(X)

    def _blocks(self, X: Matrix) -> Iterator[np.ndarray]:
        return dense_chunks(X)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self._terms(X) @ self.coef_ + self.intercept_
