"""What the tuned baselines share: standardising, folds, and the choice on held-out scores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from dosa._numerics.thresholds import best_candidate, check_grid
from dosa._utils.checks import check_choice
from dosa.base import Matrix, MultiLabelClassifier, Task
from dosa.baselines.features import clip_columns, inlier_bounds

_N_FOLDS = 5


class TunedBaseline(MultiLabelClassifier):
    """A linear read-out of the standardised features, or of a kernel on them.

    One penalty for all labels and a threshold for each are chosen on held-out training scores.
    A label that has only one value in training keeps it.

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
    bounds_: np.ndarray
    offset_: np.ndarray
    scale_: np.ndarray
    coef_: np.ndarray
    intercept_: np.ndarray
    penalty_: float

    def _held_out_scores(self, terms: Matrix, Y: np.ndarray) -> Iterable[np.ndarray]:
        """For each value of the grid, every row's scores from a model that has not seen it."""
        raise NotImplementedError

    def _solve(self, terms: Matrix, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and intercepts at `penalty_`."""
        raise NotImplementedError

    def check_arguments(self) -> None:
        check_grid(self._grid_name, getattr(self, self._grid_name))
        check_choice("scaling", self.scaling, ("standard", "robust"))

    def _learn(self, task: Task) -> None:
        self._fit_scaling(task.X)
        self._fit_readout(self._terms(task.X), task.Y)

    def _fit_scaling(self, X: Matrix) -> None:
        inliers = inlier_bounds(X) if self.scaling == "robust" else None
        moments = StandardScaler(with_mean=False)
        moments.fit(X if inliers is None else clip_columns(X, inliers))
        self.scale_ = moments.scale_
        self.bounds_ = moments.mean_ + np.outer([-self._reach, self._reach], self.scale_)
        if inliers is not None:
            self.bounds_ = np.clip(self.bounds_, *inliers)
        # No model here minds a shift, so sparse rows get the one that keeps their zeros.
        self.offset_ = np.clip(0, *self.bounds_) if sparse.issparse(X) else moments.mean_

    def _fit_readout(self, terms: Matrix, Y: np.ndarray) -> None:
        varies = Y.min(axis=0) < Y.max(axis=0)
        self.coef_ = np.zeros((terms.shape[1], Y.shape[1]))
        self.intercept_ = 2.0 * Y[0].astype(float) - 1
        self.penalty_ = np.nan
        if varies.any():
            Y = Y[:, varies].astype(float)
            best, thresholds = best_candidate(self._held_out_scores(terms, Y), Y)
            self.penalty_ = float(getattr(self, self._grid_name)[best])
            self.coef_[:, varies], intercepts = self._solve(terms, Y)
            self.intercept_[varies] = intercepts - thresholds

    def _standardise(self, X: Matrix) -> Matrix:
        rows = clip_columns(X, self.bounds_)
        if not sparse.issparse(rows):
            return (rows - self.offset_) / self.scale_
        rows.data = (rows.data - self.offset_[rows.indices]) / self.scale_[rows.indices]
        return rows

    def _terms(self, X: Matrix) -> Matrix:
        """What the read-out weighs, (rows, terms), for raw rows."""
        return self._standardise(X)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self._terms(X) @ self.coef_ + self.intercept_


def out_of_fold(
    fit_and_score: Callable[[np.ndarray, np.ndarray, np.ndarray], Sequence[np.ndarray]],
    Y: np.ndarray,
    n_candidates: int,
    seed: int,
) -> np.ndarray:
    """Five-fold scores, (candidates, rows, labels), with folds stratified for each label.

    ``fit_and_score(train, y_train, held_out)`` gives each candidate's scores of the held-out rows.
    """
    scores = np.zeros((n_candidates, *Y.shape))
    for label, y in enumerate(Y.T):
        for train, held_out in _folds(y, seed):
            if y[train].min() == y[train].max():
                scores[:, held_out, label] = 2 * y[train[0]] - 1
            else:
                scores[:, held_out, label] = fit_and_score(train, y[train], held_out)
    return scores


def _folds(y: np.ndarray, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Unlike scikit-learn's, these accept a class with fewer rows than there are folds."""
    order = np.lexsort([np.random.default_rng(seed).permutation(len(y)), y])
    fold = np.argsort(order) % _N_FOLDS
    for number in np.unique(fold):
        yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)
