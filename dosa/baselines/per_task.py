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

from dosa._numerics.sequences import lengths, map_steps, pool_steps
from dosa._utils.errors import InputError
from dosa._utils.foreign import accepted, centred_scores, predictions, ranking_method
from dosa.base import Capabilities, ContinualClassifier, Matrix, Task


class PerTask(ContinualClassifier):
    """Fits a fresh copy of `estimator` for each task, and so forgets nothing.

    A label that comes back is answered by the newest copy. `predict` is the copies' own.
    `decision_function` is theirs too, or else their `predict_proba` less 0.5, so it ranks the
    rows as they do, but its sign need not be the prediction. If they have neither, it has none.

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
        said = np.concatenate([self._join(predictions, block) > 0 for block in blocks])
        if self.flat_target_:
            return self.classes_[said[:, 0].astype(int)]
        return self._laid_out(X, said.astype(np.int64))

    @available_if(lambda self: ranking_method(self.estimator))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The copies' scores: (rows, labels), or (rows,) if `y` was a vector."""
        return super().decision_function(X)

    def capabilities(self) -> Capabilities:
        """Its scores are signed if those of `estimator` are."""
        own = getattr(self.estimator, "capabilities", Capabilities)()
        shared = ("signed_scores", "compiles", "sequences")
        return Capabilities(**{name: getattr(own, name) for name in shared})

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

    def _takes_sequences(self) -> bool:
        return hasattr(self.estimator, "_takes_sequences") and self.estimator._takes_sequences()

    def _learn(self, task: Task) -> None:
        columns = np.flatnonzero(~np.isnan(pool_steps(task.Y[:1])[0]))
        Y = map_steps(lambda table: table[:, columns].astype(np.int64), task.Y)
        model = clone(self.estimator, safe=False)
        kinds = task.feature_kinds if (task.feature_kinds != "auto").any() else None
        facts = accepted(model.fit, feature_kinds=kinds, groups=task.groups)
        model.fit(self._shaped(task.X).copy(), Y, **facts)
        self.fitted_sparse_ = sparse.issparse(task.X)
        self.estimators_ = [*getattr(self, "estimators_", []), model]
        self.columns_ = [*getattr(self, "columns_", []), columns]

    def _scores(self, X: Matrix) -> np.ndarray:
        return self._join(centred_scores, X)

    def _join(self, ask: Callable[..., np.ndarray], X: Matrix) -> np.ndarray:
        n_answers = lengths(X).sum() if self.at_each_step_ else X.shape[0]
        answers = np.empty((n_answers, len(self.label_names_)))
        for model, columns in zip(self.estimators_, self.columns_, strict=True):
            answers[:, columns] = ask(
                model, self._shaped(X), len(columns), per_step=self.at_each_step_
            )
        return answers

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        """The copies predict on the kind of matrix that they were fitted on."""
        return iter([X]) if self.fitted_sparse_ else super()._blocks(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags.sparse = get_tags(self.estimator).input_tags.sparse
        return tags
