"""Continual learning for any estimator."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dosa._utils.errors import InputError
from dosa.base import Capabilities, ContinualClassifier, Matrix, Task


class PerTask(ContinualClassifier):
    """Fits a fresh copy of `estimator` for each task, and so forgets nothing.

    A label that comes back is answered by the newest copy. `predict` is the copies' own.
    `decision_function` is theirs too, or else their `predict_proba` less 0.5, or else ±1, so it
    ranks the rows as they do, but its sign need not be the prediction.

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
    fitted_sparse_ = False

    def __init__(self, estimator: Any):
        self.estimator = estimator

    def predict(self, X: ArrayLike) -> np.ndarray:
        """What the copies' own `predict` says: (rows, labels), or (rows,) if `y` was a vector."""
        check_is_fitted(self)
        blocks = self._blocks(self._check_rows(X, reset=False))
        said = np.concatenate([self._join(_predictions, block) > 0 for block in blocks])
        return self.classes_[said[:, 0].astype(int)] if self.flat_target_ else said.astype(np.int64)

    def capabilities(self) -> Capabilities:
        """Its scores are signed if those of `estimator` are."""
        own = getattr(self.estimator, "capabilities", Capabilities)()
        return Capabilities(signed_scores=own.signed_scores, compiles=own.compiles)

    @available_if(lambda self: hasattr(self.estimator, "count_operations"))
    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """The summed cost of all the copies."""
        check_is_fitted(self)
        rows = self._shaped(self._check_rows(X, reset=False))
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
        model.fit(self._shaped(task.X).copy(), task.Y[:, columns].astype(np.int64))
        self.fitted_sparse_ = sparse.issparse(task.X)
        self.estimators_ = [*getattr(self, "estimators_", []), model]
        self.columns_ = [*getattr(self, "columns_", []), columns]

    def _scores(self, X: Matrix) -> np.ndarray:
        return self._join(_ranking_scores, X)

    def _join(self, ask: Callable[[Any, Matrix, int], np.ndarray], X: Matrix) -> np.ndarray:
        answers = np.empty((X.shape[0], len(self.label_names_)))
        for model, columns in zip(self.estimators_, self.columns_, strict=True):
            answers[:, columns] = ask(model, self._shaped(X), len(columns))
        return answers

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        """The copies predict on the kind of matrix that they were fitted on."""
        return iter([X]) if self.fitted_sparse_ else super()._blocks(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags


def _predictions(model: Any, X: Matrix, n_labels: int) -> np.ndarray:
    said = model.predict(X.copy())  # a model may scale its rows in place
    return np.reshape(said.toarray() if sparse.issparse(said) else said, (-1, n_labels))


def _ranking_scores(model: Any, X: Matrix, n_labels: int) -> np.ndarray:
    if hasattr(model, "decision_function"):
        return np.reshape(model.decision_function(X.copy()), (-1, n_labels))
    if not hasattr(model, "predict_proba"):
        return 2.0 * _predictions(model, X, n_labels) - 1
    found = model.predict_proba(X.copy())
    if isinstance(found, list):  # scikit-learn's other layout: (rows, classes) for each label
        classes = getattr(model, "classes_", [[0, 1]] * n_labels)
        found = np.column_stack([p @ np.equal(c, 1) for p, c in zip(found, classes, strict=True)])
    found = np.reshape(found.toarray() if sparse.issparse(found) else found, (X.shape[0], -1))
    return found[:, -n_labels:] - 0.5  # a single label may come as its two classes
