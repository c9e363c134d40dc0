"""What all the classifiers share: input checks, label names, and the scikit-learn interface."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dosa._numerics.f1 import f1_along
from dosa._utils.errors import InputError

Matrix = Any  # a float array or a CSR matrix, (rows, features)
_CHUNK_CELLS = 2**20
_CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Task:
    """Checked training rows.

    `Y` is float32 with a column for each label met so far, the `n_old` earlier ones first.
    A cell is 0, 1, or NaN where the task does not show it.
    """

    X: Matrix
    Y: np.ndarray
    n_old: int = 0


@dataclass(frozen=True)
class Capabilities:
    """What an estimator, with its present arguments, can do beyond `fit` and `predict`.

    A study reads this from the estimator's ``capabilities()`` method, if it has one.

    Parameters
    ----------
    seeds_together : bool, default=False
        Its static method ``fit_together(models, X, Y, labels=None, afresh=True)`` trains models
        that differ only in their seed faster than one by one.
    gpu : bool, default=False
        It can train on ``device="cuda"``. If it has a method
        ``gains_from_gpu(n_rows, n_features, n_labels, n_seeds)``, that decides for each fit.
    unknown_cells : bool, default=False
        NaN in `Y` is an unknown cell.
    signed_scores : bool, default=False
        `predict` is ``decision_function(X) > 0``, so one call gives both.
    compiles : bool, default=False
        Its first fit on a machine compiles code, which a study does while Ray starts.
    engine : str, optional
        How it trains, for the record.
    """

    seeds_together: bool = False
    gpu: bool = False
    unknown_cells: bool = False
    signed_scores: bool = False
    compiles: bool = False
    engine: str | None = None


def dense_chunks(X: Matrix) -> Iterator[np.ndarray]:
    """The rows of `X` in dense blocks of bounded size."""
    size = int(np.clip(_CHUNK_CELLS // X.shape[1], 1, _CHUNK_ROWS))
    for start in range(0, X.shape[0], size):
        block = X[start : start + size]
        yield block.toarray() if sparse.issparse(block) else block


class MultiLabelClassifier(ClassifierMixin, BaseEstimator):
    """A subclass gives `_learn` and `_scores`, and may give the other underscored hooks.

    Attributes
    ----------
    label_names_ : list of str
        In order of arrival; taken from a frame's columns, else ``label0``, ``label1``, ...
    n_tasks_ : int
        Tasks learned so far.
    seed_ : int
        The seed of every draw: `random_state`, or one drawn from it.
    """

    _takes_unknown_cells: ClassVar[bool] = False

    label_names_: list[str]
    n_tasks_: int
    seed_: int
    classes_: np.ndarray
    flat_target_: bool

    def check_arguments(self) -> None:
        """Raise `InputError` for a bad constructor argument. Needs no data."""

    def _learn(self, task: Task) -> None:
        """Learn task number `n_tasks_`, from 0. Rebind attributes; change none in place."""
        raise NotImplementedError

    @classmethod
    def _learn_together(cls, models: Sequence[Self], task: Task) -> None:
        """`_learn` for models that differ only in their seed."""
        for model in models:
            model._learn(task)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        """Scores of a dense block of rows, (rows, labels), positive where a label is predicted."""
        raise NotImplementedError

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        """The checked rows in the blocks that `_scores` takes."""
        return dense_chunks(X)

    def capabilities(self) -> Capabilities:
        """What it can do with its present arguments."""
        predicts_as_here = type(self).predict is MultiLabelClassifier.predict
        return Capabilities(unknown_cells=self._takes_unknown_cells, signed_scores=predicts_as_here)

    def _export_state(self) -> dict[str, np.ndarray]:
        """All that `_learn` has set, for a saved model. The keys are part of the file format."""
        raise NotImplementedError

    def _import_state(self, state: dict[str, np.ndarray]) -> None:
        """The inverse of `_export_state`; the attributes of this base class are already set."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn afresh from `X` (rows, features) and `y` (rows, labels) of 0 and 1."""
        self.fit_together([self], X, y)
        return self

    @staticmethod
    def fit_together(
        models: Sequence["MultiLabelClassifier"],
        X: ArrayLike,
        Y: ArrayLike,
        *,
        labels: Sequence[str] | None = None,
        afresh: bool = True,
    ) -> None:
        """`fit` (afresh) or `fit_task` for models that differ only in their seed.

        The torch engine trains them as one batch. After an error every model is as it was.
        """
        drafts = [copy(model) for model in models]
        for draft in drafts:
            if afresh or not hasattr(draft, "n_tasks_"):
                draft._forget()
            task = draft._open_task(X, Y, labels)
        type(drafts[0])._learn_together(drafts, task)
        for model, draft in zip(models, drafts, strict=True):
            draft.n_tasks_ += 1
            model.__dict__ = draft.__dict__

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Scores, (rows, labels), that are positive exactly where a label is predicted."""
        check_is_fitted(self)
        chunks = self._blocks(self._check_rows(X, reset=False))
        scores = np.concatenate([self._scores(chunk) for chunk in chunks])
        return scores[:, 0] if self.flat_target_ else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """0 or 1 for each row and label; a class for each row if `y` was one-dimensional."""
        predicted = (self.decision_function(X) > 0).astype(np.int64)
        return self.classes_[predicted] if self.flat_target_ else predicted

    def score(self, X: ArrayLike, y: Any) -> float:
        """Macro F1."""
        truth = y.toarray() if sparse.issparse(y) else np.asarray(y)
        predicted = self.decision_function(X) > 0
        if self.flat_target_:
            truth, predicted = truth.reshape(-1, 1) == self.classes_[1], predicted[:, None]
        if truth.shape != predicted.shape:
            raise InputError(f"y has shape {truth.shape}, but the predictions {predicted.shape}.")
        return float(f1_along(truth, predicted).mean())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags

    def _check_rows(self, X: ArrayLike, *, reset: bool) -> Matrix:
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[float, np.float32])

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        seed = getattr(self, "random_state", 0)
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        elif int(seed) < 0:
            raise InputError(f"random_state must be 0 or more, not {seed}.")
        self.seed_, self.n_tasks_, self.label_names_ = int(seed), 0, []

    def _open_task(self, X: ArrayLike, Y: Any, labels: Sequence[str] | None) -> Task:
        """Check a task and note its labels."""
        self.check_arguments()
        if Y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        rows = self._check_rows(X, reset=self.n_tasks_ == 0)
        shown, classes = _read_targets(Y, unknown_cells=self._takes_unknown_cells)
        check_consistent_length(rows, shown)
        n_old = len(self.label_names_)
        names = _name_labels(Y, labels, shown.shape[1], self.label_names_)
        self.label_names_ = list(dict.fromkeys([*self.label_names_, *names]))
        column_of = {name: column for column, name in enumerate(self.label_names_)}
        targets = np.full((len(shown), len(column_of)), np.nan, np.float32)
        targets[:, [column_of[name] for name in names]] = shown
        self.flat_target_ = classes is not None and len(column_of) == 1
        self.classes_ = np.asarray(classes if self.flat_target_ else range(len(column_of)))
        return Task(rows, targets, n_old)


class ContinualClassifier(MultiLabelClassifier):
    """A classifier that can go on to learn further labels from further rows."""

    def fit_task(self, X: ArrayLike, y: ArrayLike, labels: Sequence[str] | None = None) -> Self:
        """Learn one more task, whose `y` holds only its own labels.

        The labels are new, unless `labels` or the columns of a frame name earlier ones.
        """
        self.fit_together([self], X, y, labels=labels, afresh=False)
        return self


def _read_targets(Y: Any, *, unknown_cells: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """A float32 matrix of 0, 1 and NaN; for a one-dimensional `Y`, its two classes as well."""
    cells = check_array(
        Y.toarray() if sparse.issparse(Y) else Y,
        ensure_2d=False,
        dtype=None,
        ensure_all_finite=False,
        input_name="Y",
    )
    if cells.ndim == 1:
        check_classification_targets(cells)
        classes = np.unique(cells)
        if len(classes) == 1 and classes[0] in (0, 1):
            classes = np.array([0, 1], dtype=cells.dtype)
        if len(classes) != 2:
            raise InputError(
                f"Only binary classification is supported for a one-dimensional y, but it has "
                f"{len(classes)} class(es). Pass a matrix with a 0/1 column for each label."
            )
        return (cells == classes[1]).astype(np.float32)[:, None], classes
    unknown = cells != cells
    if unknown.any() and not unknown_cells:
        raise InputError(
            "Y contains NaN. Drop those rows, or use SEAClassifier or DOSAPlusClassifier, "
            "which read NaN as an unknown cell."
        )
    stray = ~(unknown | (cells == 0) | (cells == 1))
    if stray.any():
        raise InputError(
            f"Y must hold 0 and 1, with a column for each label, but it holds "
            f"{cells[stray].tolist()[0]!r}. Multi-class and continuous targets are not supported."
        )
    return cells.astype(np.float32), None


def _name_labels(Y: Any, labels: Sequence[str] | None, count: int, known: list[str]) -> list[str]:
    columns = list(getattr(Y, "columns", []))
    if labels is None and columns and all(isinstance(name, str) for name in columns):
        labels = columns
    if labels is None:
        taken = set(known)
        fresh = (f"label{number}" for number in range(len(known), 2 * len(known) + count))
        return [name for name in fresh if name not in taken][:count]
    names = [labels] if isinstance(labels, str) else [str(name) for name in labels]
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"Y has {count} column(s), so it needs {count} distinct name(s): {names}.")
    return names
