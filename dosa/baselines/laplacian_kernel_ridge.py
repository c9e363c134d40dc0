"""Tuned kernel ridge regression on the L1 distances between rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.kernel_ridge import KernelRidge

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

    def _held_out_scores(self, terms: np.ndarray, Y: np.ndarray) -> Iterator[np.ndarray]:
        values, vectors = np.linalg.eigh(terms)
        rotated, squares = vectors.T @ (Y - Y.mean(axis=0)), vectors**2
        for ridge in self.ridges:
            inverse = 1 / (values + ridge)
            yield Y - vectors @ (inverse[:, None] * rotated) / (squares @ inverse)[:, None]

    def _solve(self, terms: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        regression = KernelRidge(alpha=self.penalty_, kernel="precomputed")
        return regression.fit(terms, Y - Y.mean(axis=0)).dual_coef_, Y.mean(axis=0)
