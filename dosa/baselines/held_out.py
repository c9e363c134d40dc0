"""What the baselines share: thresholds from the scores of rows that a fit has not seen."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dosa._numerics.folds import held_out_folds
from dosa._numerics.thresholds import tune_thresholds
from dosa.base import Matrix, MultiLabelClassifier, Task, row_blocks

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

    def _fit_and_hold_out(self, task: Task) -> np.ndarray:
        """Fit on labels that vary, and return each row's scores from a model without that row."""
        raise NotImplementedError

    def _raw_scores(self, X: Matrix) -> np.ndarray:
        """The scores of the labels that vary, before their thresholds."""
        raise NotImplementedError

    def _learn(self, task: Task) -> None:
        weights = task.row_weights
        counted = task.Y if weights is None else task.Y[weights > 0]
        self.varies_ = counted.min(axis=0) < counted.max(axis=0)
        self.thresholds_ = 1 - 2 * counted[0].astype(float)
        if self.varies_.any():
            Y = task.Y[:, self.varies_]
            scores = self._fit_and_hold_out(replace(task, Y=Y))
            cells = None if weights is None else np.broadcast_to(weights[:, None], Y.shape)
            self.thresholds_[self.varies_], _ = tune_thresholds(scores, Y, cells)

    def _out_of_fold(
        self, task: Task, n_folds: int, score: Callable[[np.ndarray, np.ndarray], ArrayLike]
    ) -> np.ndarray:
        """``score(train, held_out)`` for each fold, joined along its first axis, that of the rows.

        Rows that are all of one group cannot be held out, so they are scored as they were learned.
        """
        every = np.arange(len(task.Y))
        folds = held_out_folds(task.X, task.Y, n_folds, self.seed_, task.groups) or [(every, every)]
        scores = np.concatenate([score(*fold) for fold in folds])
        return scores[np.argsort(np.concatenate([held_out for _, held_out in folds]))]

    def _scores(self, X: Matrix) -> np.ndarray:
        scores = np.zeros((X.shape[0], len(self.varies_)))
        if self.varies_.any():
            scores[:, self.varies_] = self._raw_scores(X)
        return scores - self.thresholds_

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        return row_blocks(X, _BLOCK_ROWS)
