"""Logistic regression on tf-idf."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from dosa._utils.checks import check_count, check_memory, check_positive
from dosa.base import Matrix, Task
from dosa.baselines.balanced import fit_balanced
from dosa.baselines.held_out import HeldOutBaseline
from dosa.baselines.scaling import ScalesByKind


class TfidfLogistic(ScalesByKind, HeldOutBaseline):
    """One class-balanced logistic regression a label, on tf-idf rows of length 1.

    Features that are numbers are standardised instead.

    Parameters
    ----------
    C : float, default=1.0
        The inverse of the L2 penalty.
    n_folds : int, default=3
        Their held-out scores set the thresholds. The model itself is fitted on all rows.
    random_state : int or None, default=None
        Seeds the folds.

    Attributes
    ----------
    coef_, intercept_ : ndarray of shape (features, labels that vary) and (labels that vary,)
    """

    def __init__(self, *, C: float = 1.0, n_folds: int = 3, random_state: Any = None):
        self.C = C
        self.n_folds = n_folds
        self.random_state = random_state

    def check_arguments(self) -> None:
        check_positive("C", self.C)
        check_count("n_folds", self.n_folds, least=2)

    def _fit_and_hold_out(self, task: Task) -> np.ndarray:
        n_weights = task.X.shape[1] * task.Y.shape[1]
        check_memory(8 * n_weights, f"TfidfLogistic's {n_weights:,} weights", "Use fewer features.")
        self._fit_scaling(task)
        rows = self._unit_rows(task.X)

        def score(train: np.ndarray, held_out: np.ndarray) -> np.ndarray:
            coef, intercept = self._regress(rows[train], task.Y[train])
            return rows[held_out] @ coef + intercept

        scores = self._out_of_fold(task, self.n_folds, score)
        self.coef_, self.intercept_ = self._regress(rows, task.Y)
        return scores

    def _regress(self, rows: Matrix, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coef, intercept = np.zeros((rows.shape[1], Y.shape[1])), 2.0 * Y[0] - 1
        # As a weight, the intercept is penalised too, which suits labels with few positives.
        parts = [rows, np.ones((len(Y), 1), rows.dtype)]
        terms = sparse.hstack(parts, "csr") if sparse.issparse(rows) else np.hstack(parts)
        for label in np.flatnonzero(np.ptp(Y, axis=0)):
            model = LogisticRegression(solver="newton-cg", tol=1e-3, fit_intercept=False)
            fit_balanced(model, terms, Y[:, label], self.C)
            coef[:, label], intercept[label] = model.coef_[0, :-1], model.coef_[0, -1]
        return coef, intercept

    def _raw_scores(self, X: Matrix) -> np.ndarray:
        return self._unit_rows(X) @ self.coef_ + self.intercept_
