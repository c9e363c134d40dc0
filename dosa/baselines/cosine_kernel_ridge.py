"""Exact kernel ridge regression on the cosines between rows."""

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import strtri
from sklearn.utils import gen_batches

from dosa._utils.checks import check_count, check_number, check_positive
from dosa._utils.errors import InputError
from dosa.base import Matrix
from dosa.baselines.features import FeatureWeights
from dosa.baselines.held_out import HeldOutBaseline

_BLOCK_ROWS = 256
_LEAST_RIDGE = 0.01  # keeps the matrix positive definite in float32


class CosineKernelRidge(HeldOutBaseline):
    """Ridge regression with the kernel exp(γ · (cos(x, x′) − 1)), solved exactly.

    Rows that are mostly 0 are weighted by tf-idf; other rows are standardised. With
    G = (K + ridge · I)⁻¹, the coefficients are α = G (Y − mean), and row i's leave-one-out
    score, which sets the thresholds, is yᵢ − αᵢ / Gᵢᵢ. The model keeps its training rows.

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

    def _fit_and_hold_out(self, X: Matrix, Y: np.ndarray) -> np.ndarray:
        n_rows = len(Y)
        if n_rows > self.max_rows:
            raise InputError(
                f"CosineKernelRidge needs {4e-9 * n_rows**2:.1f} GB for {n_rows} rows. Raise "
                f"max_rows from {self.max_rows} if the memory is there, or pass fewer rows."
            )
        self.feature_weights_ = FeatureWeights.fit(X)
        self.support_ = self.feature_weights_.unit_rows(X).astype(np.float32)
        self.label_means_ = Y.mean(axis=0)

        # One matrix in LAPACK's layout holds the lower half of K + ridge · I, then L, then L⁻¹.
        matrix = np.zeros((n_rows, n_rows), np.float32, order="F")
        for block in gen_batches(n_rows, _BLOCK_ROWS):
            below = slice(block.start, None)
            matrix[below, block] = self._kernel(self.support_[below], self.support_[block])
        matrix[np.diag_indices(n_rows)] += self.ridge
        factor = cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)
        self.dual_coef_ = cho_solve((factor, True), Y - self.label_means_, check_finite=False)
        inverse, _ = strtri(factor, lower=True, overwrite_c=True)
        diagonal = np.einsum("ij,ij->j", inverse, inverse)  # of G = L⁻ᵀ L⁻¹
        return Y - self.dual_coef_ / diagonal[:, None]

    def _raw_scores(self, X: Matrix) -> np.ndarray:
        kernel = self._kernel(self.support_, self.feature_weights_.unit_rows(X))
        return kernel.T @ self.dual_coef_ + self.label_means_

    def _kernel(self, rows: Matrix, block: Matrix) -> np.ndarray:
        cosines = rows @ (block.T.toarray(order="C") if sparse.issparse(block) else block.T)
        cosines -= 1
        cosines *= self.gamma
        return np.exp(cosines, out=cosines)
