"""What the quick baselines share: thresholds from the scores of rows that a fit has not seen."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import KFold

from dosa._numerics.thresholds import tune_thresholds
from dosa.base import Matrix, MultiLabelClassifier, Task

_BLOCK_ROWS = 512


class HeldOutBaseline(MultiLabelClassifier):
    """Scores less a threshold for each label. A label with one value in training keeps it.

    Attributes
    ----------
    varies_ : ndarray of bool, shape (labels,)
        The labels that have a positive and a negative training row.
    thresholds_ : ndarray of shape (labels,)
    """

    varies_: np.ndarray
    thresholds_: np.ndarray

    def _fit_and_hold_out(self, X: Matrix, Y: np.ndarray) -> np.ndarray:
        """Fit on labels that vary, and return each row's scores from a model without that row."""
        raise NotImplementedError

    def _raw_scores(self, X: Matrix) -> np.ndarray:
        """The scores of the labels that vary, before their thresholds."""
        raise NotImplementedError

    def _learn(self, task: Task) -> None:
        self.varies_ = task.Y.min(axis=0) < task.Y.max(axis=0)
        self.thresholds_ = 1 - 2 * task.Y[0].astype(float)
        if self.varies_.any():
            Y = task.Y[:, self.varies_]
            self.thresholds_[self.varies_], _ = tune_thresholds(
                self._fit_and_hold_out(task.X, Y), Y
            )

    def _scores(self, X: Matrix) -> np.ndarray:
        scores = np.zeros((X.shape[0], len(self.varies_)))
        if self.varies_.any():
            scores[:, self.varies_] = self._raw_scores(X)
        return scores - self.thresholds_

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        return (X[start : start + _BLOCK_ROWS] for start in range(0, X.shape[0], _BLOCK_ROWS))


def folds(n_rows: int, n_folds: int, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows to train on and the rows to hold out, for each fold."""
    splitter = KFold(min(n_folds, n_rows), shuffle=True, random_state=seed % 2**32)
    return splitter.split(np.empty(n_rows))
