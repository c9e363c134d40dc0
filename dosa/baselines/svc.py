"""The tuned support vector classifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.svm import SVC

from dosa.base import Task
from dosa.baselines.kernel_baseline import KernelBaseline


class TunedSVC(KernelBaseline):
    """One class-balanced RBF support vector classifier a label, on standardised features.

    Parameters
    ----------
    Cs : sequence of float, default=(0.3, 1.0, 3.0, 10.0)
        Inverse penalties; five-fold scores choose one, and the thresholds.
    max_rows : int, default=6000
        Past this, it learns from a random sample of the rows, and warns.
    scaling : {"standard", "robust"}, default="standard"
        "robust" first clips outliers, such as a code of -9999, to the range of the other values.
    random_state : int or None, default=None
        Seeds the folds and that sample.
    """

    _grid_name = "Cs"
    _kernel = "rbf"
    _products_per_cell = 1

    def __init__(
        self,
        *,
        Cs: Sequence[float] = (0.3, 1.0, 3.0, 10.0),
        max_rows: int = 6000,
        scaling: str = "standard",
        random_state: Any = None,
    ):
        self.Cs = Cs
        self.max_rows = max_rows
        self.scaling = scaling
        self.random_state = random_state

    def _held_out_scores(self, terms: np.ndarray, task: Task) -> np.ndarray:
        def along_grid(train: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            columns = terms.take(train, axis=1)
            seen, unseen = columns[train], columns[held_out]
            return [unseen @ coef + bias for coef, bias in (_svc(seen, y, C) for C in self.Cs)]

        return self._label_by_label(task, along_grid)

    def _solve(self, terms: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coefs, intercepts = zip(*(_svc(terms, y, self.penalty_) for y in Y.T), strict=True)
        return np.column_stack(coefs), np.array(intercepts)


def _svc(kernel: np.ndarray, y: np.ndarray, C: float) -> tuple[np.ndarray, float]:
    """A coefficient for each row, and the intercept."""
    model = SVC(kernel="precomputed", C=C, class_weight="balanced", random_state=0).fit(kernel, y)
    coef = np.zeros(len(y))
    coef[model.support_] = model.dual_coef_[0]
    return coef, model.intercept_[0]
