"""L3A: label-augmented analytic adaptation (Zhang et al., ICML 2025)."""

from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit
from sklearn.utils import gen_batches

from dosa._utils.checks import check_count, check_number, check_positive
from dosa.base import ContinualClassifier, Matrix, Task
from dosa.baselines.scaling import ScalesByKind

_BLOCK_ROWS = 2048


class L3A(ScalesByKind, ContinualClassifier):
    """Weighted ridge regression on fixed random features, from sums over the tasks.

    With h = ReLU(Px), each task adds A += Σ wᵢ hᵢhᵢᵀ and C += Σ wᵢ hᵢyᵢᵀ, and the read-out is
    W = (A + γI)⁻¹C. No row is kept. In yᵢ, an old label that the task does not show is 1 where
    the previous read-out is confident. The paper's x comes from a frozen image network; here it
    is the row as tf-idf or standard scores, fitted on the first task, at length 1.

    Parameters
    ----------
    n_neurons : int, default=4096
        Random units. The model holds 4 · n_neurons² bytes.
    ridge : float, default=1.0
        γ, for an h of about length 1.
    confidence : float, default=0.7
        An old label is taken as present where the sigmoid of its score is above this.
    weight_power : float, default=0.5
        A label weighs (its positives so far) ** −weight_power, scaled to a mean of 1. wᵢ is the
        mean weight of the row's positives, or 1 if it has none.
    threshold : float, default=0.5
        A label is predicted where hᵀW is above this share of its positives' mean score, which is
        Cᵀ W / Σ wᵢ yᵢ. A fixed cut would miss that other tasks' rows shrink the scores.
    random_state : int or None, default=None
        Seeds P.

    Attributes
    ----------
    projection_ : ndarray of shape (features, n_neurons)
    autocorrelation_ : ndarray of shape (n_neurons, n_neurons)
    cross_correlation_, coef_ : ndarray of shape (n_neurons, labels)
        These four are Pᵀ, A, C and W.
    positives_, target_sums_, thresholds_ : ndarray of shape (labels,)
        The positive cells that the tasks have shown, Σ wᵢ yᵢ, and where hᵀW is cut.
    """

    _network_arguments = ("n_neurons",)
    _stored = (
        *("feature_weights_", "projection_", "autocorrelation_", "cross_correlation_"),
        *("coef_", "positives_", "target_sums_", "thresholds_"),
    )

    projection_: np.ndarray
    autocorrelation_: np.ndarray
    cross_correlation_: np.ndarray
    coef_: np.ndarray
    positives_: np.ndarray
    target_sums_: np.ndarray
    thresholds_: np.ndarray

    def __init__(
        self,
        *,
        n_neurons: int = 4096,
        ridge: float = 1.0,
        confidence: float = 0.7,
        weight_power: float = 0.5,
        threshold: float = 0.5,
        random_state: Any = None,
    ):
        self.n_neurons = n_neurons
        self.ridge = ridge
        self.confidence = confidence
        self.weight_power = weight_power
        self.threshold = threshold
        self.random_state = random_state

    def check_arguments(self) -> None:
        check_count("n_neurons", self.n_neurons)
        check_positive("ridge", self.ridge)
        for name in ("confidence", "weight_power", "threshold"):
            check_number(name, getattr(self, name), least=0, most=1)

    def _learn(self, task: Task) -> None:
        if self.n_tasks_ == 0:
            self._start(task)
        self.feature_weights_ = self.feature_weights_.extended(task.X, "auto")
        n_old, n_new = task.n_old, task.Y.shape[1] - task.n_old
        self.positives_ = np.pad(self.positives_, (0, n_new)) + np.nansum(task.Y, axis=0)
        label_weights = np.maximum(self.positives_, 1) ** -self.weight_power
        label_weights /= label_weights.mean()

        A, C = self.autocorrelation_.copy(), np.pad(self.cross_correlation_, [(0, 0), (0, n_new)])
        totals = np.pad(self.target_sums_, (0, n_new))
        for block in gen_batches(len(task.Y), _BLOCK_ROWS):
            H, Y = self._hidden(task.X[block]).astype(np.float32), task.Y[block].copy()
            old = Y[:, :n_old]
            np.copyto(old, expit(H @ self.coef_) > self.confidence, where=np.isnan(old))
            counts = Y.sum(axis=1)
            row_weights = np.where(counts, Y @ label_weights / np.maximum(counts, 1), 1)
            roots = np.sqrt(row_weights, dtype=np.float32)[:, None]
            H *= roots
            A += H.T @ H
            C += H.T @ (roots * Y)
            totals += row_weights @ Y
        self.autocorrelation_, self.cross_correlation_, self.target_sums_ = A, C, totals

        ridged = A.copy()
        ridged[np.diag_indices_from(A)] += self.ridge
        self.coef_ = cho_solve(cho_factor(ridged.T, overwrite_a=True), C)
        mean_scores = (C * self.coef_).sum(axis=0) / np.where(totals, totals, 1)
        self.thresholds_ = self.threshold * mean_scores

    def _start(self, task: Task) -> None:
        n_neurons, rng = self.n_neurons, np.random.default_rng(self.seed_)
        self._fit_scaling(task)
        self.projection_ = rng.standard_normal((task.X.shape[1], n_neurons), np.float32)
        self.projection_ *= np.sqrt(2 / n_neurons)
        self.autocorrelation_ = np.zeros((n_neurons, n_neurons), np.float32)
        self.cross_correlation_ = self.coef_ = np.zeros((n_neurons, 0), np.float32)
        self.positives_ = self.target_sums_ = np.zeros(0)

    def _hidden(self, X: Matrix) -> np.ndarray:
        return np.maximum(self._unit_rows(X) @ self.projection_, 0)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self._hidden(X) @ self.coef_ - self.thresholds_
