"""Baselines that ignore their input."""

import numpy as np
from sklearn.utils import Tags

from dosa.base import MultiLabelClassifier, Task


class _Constant(MultiLabelClassifier):
    scores_: np.ndarray

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return np.tile(self.scores_, (len(X), 1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


class EveryLabel(_Constant):
    """Says every label for every row: the macro F1 that any model has to beat.

    >>> EveryLabel().fit([[0], [1]], [[1, 0], [0, 0]]).predict([[5]]).tolist()
    [[1, 1]]
    """

    def _learn(self, task: Task) -> None:
        self.scores_ = np.ones(task.Y.shape[1])


class FrequentLabels(_Constant):
    """Says the most frequent labels: as many as the average training row has, and at least one.

    >>> Y = [[1, 1, 0], [0, 1, 0], [0, 1, 0]]
    >>> FrequentLabels().fit([[0], [1], [2]], Y).predict([[5]]).tolist()
    [[0, 1, 0]]
    """

    def _learn(self, task: Task) -> None:
        wanted = max(1, round(float(task.Y.sum(axis=1).mean())))
        rank = np.argsort(np.argsort(-task.Y.sum(axis=0), kind="stable"))
        self.scores_ = wanted - rank - 0.5
