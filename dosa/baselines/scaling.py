"""How the quick baselines and L3A prepare their rows."""

import numpy as np
from sklearn.preprocessing import normalize

from dosa._numerics.features import choose_kinds
from dosa._numerics.scaling import Scaler
from dosa.base import Matrix, Task

_WORD_LENGTH = 16.0  # that of 256 standard scores, so that one learning rate serves both


class ScalesByKind:
    """Numbers become standard scores, which outliers do not spoil, and words tf-idf.

    Attributes
    ----------
    feature_kinds_ : ndarray of str, shape (features,)
        What each feature was taken for.
    """

    feature_weights_: Scaler

    @property
    def feature_kinds_(self) -> np.ndarray:
        return self.feature_weights_.feature_kinds

    def _fit_scaling(self, task: Task) -> None:
        kinds = choose_kinds(task.X, task.feature_kinds)
        self.feature_weights_ = Scaler.by_kind(task.X, kinds, word_length=_WORD_LENGTH, robust=True)

    def _scaled(self, X: Matrix) -> Matrix:
        return self.feature_weights_.in_best_form(X)

    def _unit_rows(self, X: Matrix) -> Matrix:
        return normalize(self._scaled(X), copy=False)
