"""Tuned logistic regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from dosa.base import Matrix, Task
from dosa.baselines.balanced import fit_balanced
from dosa.baselines.tuned import TunedBaseline


class TunedLogistic(TunedBaseline):
    """One class-balanced logistic regression a label, on standardised features.

    Parameters
    ----------
    Cs : sequence of float, default=(0.001, 0.01, 0.1, 1.0)
        Inverse penalties; five-fold scores choose one, and the thresholds.
    scaling : {"standard", "robust"}, default="standard"
        "robust" first clips outliers, such as a code of -9999, to the range of the other values.
    random_state : int or None, default=None
        Seeds the folds.
    """

    _grid_name = "Cs"

    def __init__(
        self,
        *,
        Cs: Sequence[float] = (0.001, 0.01, 0.1, 1.0),
        scaling: str = "standard",
        random_state: Any = None,
    ):
        self.Cs = Cs
        self.scaling = scaling
        self.random_state = random_state

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """The cost of an average row of `X`, with the scaling folded into the weights."""
        check_is_fitted(self)
        rows = self._check_rows(X, reset=False)
        inputs = (rows != 0) @ np.count_nonzero(self.coef_, axis=1)
        return {
            "parameters": float(self.coef_.size + self.intercept_.size),
            "spikes": 0.0,
            "accumulates": 0.0,
            "multiply_accumulates": float(inputs.mean()),
            "dense_operations": float(self.coef_.size),
        }

    def _held_out_scores(self, terms: Matrix, task: Task) -> np.ndarray:
        terms = terms.astype(np.float32)

        def along_grid(train: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            model, rows, unseen = (
                LogisticRegression(max_iter=2000, warm_start=True),
                terms[train],
                terms[held_out],
            )
            return [fit_balanced(model, rows, y, C).decision_function(unseen) for C in self.Cs]

        return self._label_by_label(task, along_grid)

    def _solve(self, terms: Matrix, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        models = [
            fit_balanced(LogisticRegression(max_iter=2000), terms, y, self.penalty_) for y in Y.T
        ]
        return np.vstack([m.coef_ for m in models]).T, np.hstack([m.intercept_ for m in models])
