"""Tuned kernel ridge regression on the L1 distances between rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.linalg import cho_solve

from dosa._numerics.kernel_ridge import cholesky_factor, dual_and_errors, inverse_root
from dosa.base import Task
from dosa.baselines.kernel_baseline import KernelBaseline


class LaplacianKernelRidge(KernelBaseline):
    """Ridge regression with the kernel exp(−‖x − x′‖₁ / features).

    The features are standardised and clipped to ±3.

    Parameters
    ----------
    ridges : sequence of float, default=(0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
        Penalties; leave-one-out scores choose one, and the thresholds.
    max_rows : int, default=6000
        Past this, it learns from a random sample of the rows, and warns.
    scaling : {"standard", "robust"}, default="standard"
        "robust" first clips outliers, such as a code of -9999, to the range of the other values.
    random_state : int or None, default=None
        Seeds that sample.
    """

    _grid_name = "ridges"
    _reach = 3.0
    _kernel = "laplacian"
    _products_per_cell = 0

    def __init__(
        self,
        *,
        ridges: Sequence[float] = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
        max_rows: int = 6000,
        scaling: str = "standard",
        random_state: Any = None,
    ):
        self.ridges = ridges
        self.max_rows = max_rows
        self.scaling = scaling
        self.random_state = random_state

    def _held_out_scores(self, terms: np.ndarray, task: Task) -> Iterator[np.ndarray]:
        centred = task.Y - task.Y.mean(axis=0, dtype=float)
        for ridge in self.ridges:
            root = inverse_root(terms.copy(), ridge)
            yield task.Y - dual_and_errors(root, centred, task.groups)[1]

    def _solve(self, terms: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        factor = cholesky_factor(terms, self.penalty_)
        return cho_solve((factor, True), Y - Y.mean(axis=0)), Y.mean(axis=0)
