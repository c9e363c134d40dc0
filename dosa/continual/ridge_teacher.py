"""A ridge regression of all labels on the scaled rows, solved from sums over the tasks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, logit

from dosa.base import Matrix

_MOST_TERMS = 2048  # further features are hashed onto these, so that the sums stay small


@dataclass(frozen=True, eq=False)
class RidgeTeacher:
    """With z = (x, 1), it keeps A = Σ z zᵀ and C = Σ z yᵀ, and solves W = (A + λI)⁻¹ C.

    In the class-incremental protocol a label's positives all lie in its own task. So C is already
    that of joint training, and A brings in the other tasks' rows as negatives.
    """

    autocorrelation: np.ndarray  # A
    cross_correlation: np.ndarray  # C
    weights: np.ndarray  # from z to each label's log-odds

    @classmethod
    def untaught(cls, n_features: int) -> Self:
        size = min(n_features, _MOST_TERMS) + 1
        return cls(np.zeros((size, size), np.float32), np.zeros((size, 0)), np.zeros((size, 0)))

    def taught(
        self, X: Matrix, Y: np.ndarray, weights: np.ndarray, ridge: float, *, pooled: bool
    ) -> Self:
        """After one more task. Unless `pooled`, its labels learn from its rows alone.

        λ is `ridge` times the mean squared length of a row.
        """
        known, padding = ~np.isnan(Y), [(0, 0), (0, Y.shape[1] - self.weights.shape[1])]
        shares = np.nansum(Y, axis=0) / known.sum(axis=0).clip(min=1)
        terms, weighted = _terms(X), sparse.diags_array(weights) @ _terms(X)
        A, C = terms.T @ weighted, weighted.T @ np.where(known, Y, shares)
        A = A.toarray() if sparse.issparse(A) else A
        if pooled:
            A, C = A + self.autocorrelation, C + np.pad(self.cross_correlation, padding)
        solved = np.pad(self.weights, padding)
        labels = known.any(axis=0) | (C[-1] > 0)
        solved[:, labels] = _log_odds(A, C[:, labels], ridge)
        return type(self)(A.astype(np.float32), C, solved)

    def probabilities(self, X: Matrix) -> np.ndarray:
        return expit(_terms(X) @ self.weights).astype(np.float32)


def _log_odds(A: np.ndarray, C: np.ndarray, ridge: float) -> np.ndarray:
    """The ridge's scores as log-odds, if they are Gaussian in each class with one variance."""
    n_rows = A[-1, -1]
    penalty = np.append(np.full(len(A) - 1, ridge * np.trace(A) / n_rows), 0)
    W = linalg.solve(A + np.diag(penalty), C, assume_a="pos")
    share = (C[-1] / n_rows).clip(0.5 / (n_rows + 1), 1 - 0.5 / (n_rows + 1))
    mean = A[-1] @ W / n_rows
    gap = ((C * W).sum(axis=0) - C[-1] * mean) / (n_rows * share * (1 - share))  # between the means
    variance = (W * (A @ W)).sum(axis=0) / n_rows - mean**2 - share * (1 - share) * gap**2
    gain = gap / variance.clip(min=1e-6)
    W *= gain
    W[-1] += logit(share) - gain * (mean + (0.5 - share) * gap)
    return W


def _terms(X: Matrix) -> Matrix:
    if (n_features := X.shape[1]) > _MOST_TERMS:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], n_features)
        cells = np.arange(n_features), np.arange(n_features) % _MOST_TERMS
        X = X @ sparse.csr_array((signs, cells))
    ones = np.ones((X.shape[0], 1))
    return sparse.hstack([X, ones], "csr") if sparse.issparse(X) else np.hstack([X, ones])
