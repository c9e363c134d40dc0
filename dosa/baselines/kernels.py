"""The two kernel baselines."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from dosa._utils.checks import check_count
from dosa.base import Matrix, Task
from dosa.baselines.tuned import TunedBaseline, out_of_fold


class _KernelBaseline(TunedBaseline):
    """Its terms are a kernel, of width 1 / features, between a row and the kept rows `support_`."""

    _kernel: ClassVar[str]
    _products_per_cell: ClassVar[int]  # the rest of a distance's two operations a cell are sums

    max_rows: int
    support_: Matrix

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """The cost of a row, which does not depend on `X`. Exponentials are left out."""
        check_is_fitted(self)
        cells = self.support_.size  # the stored ones, if it is sparse
        products = self._products_per_cell * cells
        return {
            "parameters": float(cells + self.coef_.size + self.intercept_.size),
            "spikes": 0.0,
            "accumulates": float(2 * (cells - products)),
            "multiply_accumulates": float(products + np.count_nonzero(self.coef_)),
            "dense_operations": float(
                (2 - self._products_per_cell) * np.prod(self.support_.shape) + self.coef_.size
            ),
        }

    def check_arguments(self) -> None:
        super().check_arguments()
        check_count("max_rows", self.max_rows, least=2)

    def _learn(self, task: Task) -> None:
        X, Y = task.X, task.Y
        if len(Y) > self.max_rows:
            warnings.warn(
                f"{type(self).__name__} learns from {self.max_rows} of the {len(Y)} rows, since "
                "its memory grows with their square. Raise max_rows to use more.",
                stacklevel=2,
            )
            kept = np.random.default_rng(self.seed_).choice(len(Y), self.max_rows, replace=False)
            X, Y = X[kept], Y[kept]
        self._fit_scaling(X)
        self.support_ = self._standardise(X)
        self._fit_readout(pairwise_kernels(self.support_, metric=self._kernel), Y)
        used = self.coef_.any(axis=1)
        if used.any():
            self.support_, self.coef_ = self.support_[used], self.coef_[used]

    def _terms(self, X: Matrix) -> np.ndarray:
        return pairwise_kernels(self._standardise(X), self.support_, metric=self._kernel)


class TunedSVC(_KernelBaseline):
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

    def _held_out_scores(self, terms: np.ndarray, Y: np.ndarray) -> np.ndarray:
        def along_grid(train: np.ndarray, y: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            columns = terms.take(train, axis=1)
            seen, unseen = columns[train], columns[held_out]
            return [unseen @ coef + bias for coef, bias in (_svc(seen, y, C) for C in self.Cs)]

        return out_of_fold(along_grid, Y, len(self.Cs), self.seed_)

    def _solve(self, terms: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coefs, intercepts = zip(*(_svc(terms, y, self.penalty_) for y in Y.T), strict=True)
        return np.column_stack(coefs), np.array(intercepts)


def _svc(kernel: np.ndarray, y: np.ndarray, C: float) -> tuple[np.ndarray, float]:
    """A coefficient for each row, and the intercept."""
    model = SVC(kernel="precomputed", C=C, class_weight="balanced", random_state=0).fit(kernel, y)
    coef = np.zeros(len(y))
    coef[model.support_] = model.dual_coef_[0]
    return coef, model.intercept_[0]


class LaplacianKernelRidge(_KernelBaseline):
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
