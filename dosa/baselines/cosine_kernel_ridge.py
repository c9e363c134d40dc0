"""Exact kernel ridge regression on the cosines between rows."""

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from dosa._numerics.kernel_ridge import dual_and_errors, inverse_root
from dosa._utils.checks import check_count, check_number, check_positive
from dosa._utils.errors import InputError
from dosa.base import Matrix, Task
from dosa.baselines.held_out import HeldOutBaseline
from dosa.baselines.scaling import ScalesByKind

_BLOCK_ROWS = 256
_LEAST_RIDGE = 0.01  # keeps the matrix positive definite in float32


class CosineKernelRidge(ScalesByKind, HeldOutBaseline):
    """Ridge regression with the kernel exp(γ · (cos(x, x′) − 1)), solved exactly.

    Words are weighted by tf-idf, and numbers standardised. Leave-one-out scores set the
    thresholds. The model keeps its training rows.

    Parameters
    ----------
    ridge : float, default=0.5
        At least 0.01.
    gamma : float, default=1.5
        The larger, the narrower the kernel.
    max_rows : int, default=30000
        More rows are refused, since a fit holds 4 · rows² bytes.

    Attributes
    ----------
    support_ : array or CSR matrix of shape (rows, features)
        The training rows, weighted and of length 1.
    dual_coef_ : ndarray of shape (rows, labels that vary)
    """

    def __init__(self, *, ridge: float = 0.5, gamma: float = 1.5, max_rows: int = 30_000):
        self.ridge = ridge
        self.gamma = gamma
        self.max_rows = max_rows

    def check_arguments(self) -> None:
        check_number("ridge", self.ridge, least=_LEAST_RIDGE)
        check_positive("gamma", self.gamma)
        check_count("max_rows", self.max_rows)

    def _fit_and_hold_out(self, task: Task) -> np.ndarray:
        Y, n_rows = task.Y, len(task.Y)
        if n_rows > self.max_rows:
            raise InputError(
                f"CosineKernelRidge needs {4e-9 * n_rows**2:.1f} GB for {n_rows} rows. Raise "
                f"max_rows from {self.max_rows} if the memory is there, or pass fewer rows."
            )
        self._fit_scaling(task)
        self.support_ = self._unit_rows(task.X).astype(np.float32)
        self.label_means_ = Y.mean(axis=0)
        kernel = np.zeros((n_rows, n_rows), np.float32)  # only its upper half is needed
        for block in gen_batches(n_rows, _BLOCK_ROWS):
            later = slice(block.start, None)
            kernel[block, later] = self._kernel(self.support_[later], self.support_[block]).T
        root = inverse_root(kernel, self.ridge)
        self.dual_coef_, errors = dual_and_errors(root, Y - self.label_means_, task.groups)
        return Y - errors

    def _raw_scores(self, X: Matrix) -> np.ndarray:
        kernel = self._kernel(self.support_, self._unit_rows(X))
        return kernel.T @ self.dual_coef_ + self.label_means_

    def _kernel(self, rows: Matrix, block: Matrix) -> np.ndarray:
        cosines = rows @ (block.T.toarray(order="C") if sparse.issparse(block) else block.T)
        cosines -= 1
        cosines *= self.gamma
        return np.exp(cosines, out=cosines)
