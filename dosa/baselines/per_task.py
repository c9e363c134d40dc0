"""Continual learning for any estimator."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dosa._utils.errors import InputError
from dosa.base import ContinualClassifier, Task


class PerTask(ContinualClassifier):
    """Fits a fresh copy of `estimator` for each task, and so forgets nothing.

    A label that comes back is answered by the newest copy.

    Parameters
    ----------
    estimator : estimator
        It needs ``fit(X, Y)`` and ``predict(X)`` for a 0/1 matrix `Y`.

    Attributes
    ----------
    estimators_ : list of estimators
    columns_ : list of ndarray
        The labels that each of them answers, as positions in `label_names_`.

    >>> from dosa.baselines import EveryLabel
    >>> learner = PerTask(EveryLabel()).fit_task([[0]], [[1]]).fit_task([[1]], [[0, 1]])
    >>> learner.predict([[5]]).tolist()
    [[1, 1, 1]]
    """

    estimators_: list[Any]
    columns_: list[np.ndarray]

    def __init__(self, estimator: Any):
        self.estimator = estimator

    @available_if(lambda self: hasattr(self.estimator, "count_operations"))
    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """The summed cost of all the copies."""
        check_is_fitted(self)
        rows = self._check_rows(X, reset=False)
        total: Counter[str] = Counter()
        for model in self.estimators_:
            total.update(model.count_operations(rows))
        return dict(total)

    def check_arguments(self) -> None:
        if not (hasattr(self.estimator, "fit") and hasattr(self.estimator, "predict")):
            raise InputError(
                f"PerTask needs an estimator with fit and predict: {self.estimator!r}."
            )

    def _learn(self, task: Task) -> None:
        columns = np.flatnonzero(~np.isnan(task.Y[0]))
        model = clone(self.estimator, safe=False)
        model.fit(task.X, task.Y[:, columns].astype(np.int64))
        self.estimators_ = [*getattr(self, "estimators_", []), model]
        self.columns_ = [*getattr(self, "columns_", []), columns]

    def _scores(self, X: np.ndarray) -> np.ndarray:
        scores = np.empty((len(X), len(self.label_names_)))
        for model, columns in zip(self.estimators_, self.columns_, strict=True):
            scores[:, columns] = _signed_scores(model, X)
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags


def _signed_scores(model: Any, X: np.ndarray) -> np.ndarray:
    """The model's decision function, or ±1 for its prediction if it has none."""
    if hasattr(model, "decision_function"):
        return np.reshape(model.decision_function(X), (len(X), -1))
    return 2.0 * np.reshape(model.predict(X), (len(X), -1)) - 1
