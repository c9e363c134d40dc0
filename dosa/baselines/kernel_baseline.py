"""What the two tuned kernel baselines share."""

import warnings
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.validation import check_is_fitted

from dosa._utils.checks import check_count
from dosa.base import Matrix, Task
from dosa.baselines.tuned import TunedBaseline


class KernelBaseline(TunedBaseline):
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
        n_rows = len(task.Y)
        if n_rows > self.max_rows:
            warnings.warn(
                f"{type(self).__name__} learns from {self.max_rows} of the {n_rows} rows, since "
                "its memory grows with their square. Raise max_rows to use more.",
                stacklevel=2,
            )
            kept = np.random.default_rng(self.seed_).choice(n_rows, self.max_rows, replace=False)
            groups = None if task.groups is None else task.groups[kept]
            task = replace(task, X=task.X[kept], Y=task.Y[kept], groups=groups)
        super()._learn(task)
        used = self.coef_.any(axis=1)
        if used.any():
            self.support_, self.coef_ = self.support_[used], self.coef_[used]

    def _fit_terms(self, X: Matrix) -> int:
        self.support_ = self.scaler_.transform(X)
        return X.shape[0]

    def _terms(self, X: Matrix) -> np.ndarray:
        return pairwise_kernels(self.scaler_.transform(X), self.support_, metric=self._kernel)
