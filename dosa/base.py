"""What all the classifiers share: input checks, label names, and the scikit-learn interface."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from inspect import signature
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from dosa._numerics.f1 import macro_f1_of_known
from dosa._numerics.features import checked_kinds
from dosa._numerics.outliers import OutlierWarning, find_outliers
from dosa._numerics.sequences import (
    FOR_SEQUENCES,
    check_same_steps,
    checked_sequences,
    has_steps,
    laid_out_as,
    map_steps,
    pool_steps,
    warn_if_transposed,
)
from dosa._utils.checks import (
    check_choice,
    check_groups,
    check_sample_weight,
    check_seed,
    is_same_argument,
)
from dosa._utils.errors import InputError
from dosa._utils.state import flatten, unflatten
from dosa._utils.targets import (
    Targets,
    as_array,
    column_names,
    is_yes_or_no,
    match_columns,
    read_targets,
)

Matrix = Any  # a float array or a CSR matrix, (rows, features)
_CHUNK_CELLS = 2**20
_CHUNK_ROWS = 1024
_FACTS = ("feature_kinds", "groups", "other_rows")  # what any classifier can be told of its data


@dataclass(frozen=True)
class Task:
    """Checked training rows.

    Attributes
    ----------
    X : float ndarray or CSR matrix of shape (rows, features)
        Rows of any other shape are flattened; the estimator's `row_shape_` restores them.
        Sequences are a 1-D object array of (steps, channels) arrays.
    Y : float32 ndarray of shape (rows, labels)
        A column for each label met so far. A cell is 0, 1, or NaN where the task does not show it.
        Labels at each step are a 1-D object array of (steps, labels) arrays.
    n_old : int
        The labels of earlier tasks, which come first.
    sample_weight : float ndarray of shape (rows,), or None
        None negative, and not all zero.
    arguments : mapping
        What else the fit was given, of the estimator's `_task_arguments`.
    is_batch : bool
        It comes from `partial_fit`.
    feature_kinds : ndarray of str, shape (features,)
        As they were stated; `dosa._numerics.features.choose_kinds` settles those that are "auto".
    groups : int ndarray of shape (rows,), or None
    other_rows : {"negative", "unknown"} or None
        What other tasks' rows are for this task's labels, if the protocol has said so.
    """

    X: Matrix
    Y: np.ndarray
    n_old: int = 0
    sample_weight: np.ndarray | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    is_batch: bool = False
    feature_kinds: np.ndarray = field(default_factory=lambda: np.array("auto"))
    groups: np.ndarray | None = None
    other_rows: str | None = None

    @property
    def row_weights(self) -> np.ndarray | None:
        """`sample_weight` as float32 with a mean of 1, so that its scale is no learning rate."""
        weights = self.sample_weight
        return None if weights is None else (weights / weights.mean()).astype(np.float32)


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
    sequences : bool, default=False
        A row of `X` is a sequence, (steps, channels), and `Y` may have labels at each step.
    """

    seeds_together: bool = False
    gpu: bool = False
    unknown_cells: bool = False
    signed_scores: bool = False
    compiles: bool = False
    engine: str | None = None
    sequences: bool = False


def block_size(n_features: int) -> int:
    """How many dense rows to hold at once."""
    return int(np.clip(_CHUNK_CELLS // n_features, 1, _CHUNK_ROWS))


def row_blocks(X: Matrix, size: int | None = None) -> Iterator[Matrix]:
    """The rows of `X`, dense or sparse as they are, in blocks of bounded size."""
    size = size or (_CHUNK_ROWS if sparse.issparse(X) else block_size(X.shape[1]))
    return (X[first : first + size] for first in range(0, X.shape[0], size))


def dense_chunks(X: Matrix) -> Iterator[np.ndarray]:
    """The rows of `X` in dense blocks of bounded size."""
    blocks = row_blocks(X, block_size(X.shape[1]))
    return (block.toarray() if sparse.issparse(block) else block for block in blocks)


class MultiLabelClassifier(ClassifierMixin, BaseEstimator):
    """A subclass gives `_learn` and `_scores`, and may give the other underscored hooks.

    Attributes
    ----------
    label_names_ : list of str
        In order of arrival; from a frame's columns or a series' name, else ``label0``, ...
    label_classes_ : dict of str to list
        The negative and the positive class of each label that came as a vector of other classes
        than no and yes, such as ham and spam.
    classes_ : ndarray
        The two classes of a vector `y`, ``[[0, 1]]`` for one column, else the labels' positions.
    row_shape_ : tuple of int or None
        The shape of a row, if it has more than one axis.
    at_each_step_ : bool
        Whether it has learned labels at each step of a sequence, and so answers at each step.
    n_tasks_ : int
        Tasks learned so far.
    seed_ : int
        The seed of every draw: `random_state`, or one drawn from it.
    """

    _takes_unknown_cells: ClassVar[bool] = False
    _task_arguments: ClassVar[tuple[str, ...]] = ()  # the keywords that `fit_together` passes on
    _network_arguments: ClassVar[tuple[str, ...]] = ()  # those that the learned state depends on
    _free_between_tasks: ClassVar[tuple[str, ...]] = ()  # those of them that a task can retrain for
    _stored: ClassVar[tuple[str, ...]] = ()  # the attributes that a saved model holds, by default
    # Where a search routes metadata, the groups that its splitter gets reach the model too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    # While a strategy trains this model: from the X of a fit to what the strategy adds to that fit.
    _presets: Callable[[Any], dict[str, Any]] | None = None

    label_names_: list[str]
    label_classes_: dict[str, list[Any]]
    classes_: np.ndarray
    row_shape_: tuple[int, ...] | None
    n_tasks_: int
    seed_: int
    flat_target_: bool
    at_each_step_ = False
    fitted_arguments_: dict[str, Any]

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
        """Scores of a dense block of rows, (rows, labels), positive where a label is predicted.

        With labels at each step, the steps of all the sequences are the rows of the result.
        """
        raise NotImplementedError

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        """The checked rows in the blocks that `_scores` takes."""
        return iter([X]) if self._takes_sequences() else dense_chunks(X)

    def _takes_sequences(self) -> bool:
        """Whether a row is a sequence, of any length."""
        return False

    def _takes_any_shape(self) -> bool:
        """Whether a row may have several axes, as an image does. It is then flattened."""
        return True

    def _shaped(self, X: Matrix) -> Matrix:
        """Images and spike trains as they came."""
        return X if self.row_shape_ is None else X.reshape(-1, *self.row_shape_)

    def _sensitive_features(self, task: Task) -> np.ndarray | bool:
        """Which features get a scale from the first task that a few far values would spoil."""
        return getattr(self, "scaling", None) in ("minmax", "standard")

    def _can_fit_together(self) -> bool:
        """False if a user's subclass has its own `fit` or `fit_task`, which it would bypass."""
        methods = (getattr(self, name) for name in ("fit", "fit_task") if hasattr(self, name))
        return all(method.__module__.startswith("dosa.") for method in methods)

    def capabilities(self) -> Capabilities:
        """What it can do with its present arguments."""
        predicts_as_here = type(self).predict is MultiLabelClassifier.predict
        return Capabilities(
            unknown_cells=self._takes_unknown_cells,
            signed_scores=predicts_as_here,
            sequences=self._takes_sequences(),
        )

    def _export_state(self) -> dict[str, np.ndarray]:
        """All that `_learn` has set, for a saved model. The keys are part of the file format."""
        parts = (flatten(getattr(self, name), name) for name in self._stored)
        return {key: array for part in parts for key, array in part.items()}

    def _import_state(self, state: dict[str, np.ndarray]) -> None:
        """The inverse of `_export_state`; the attributes of this base class are already set."""
        for name in self._stored:
            setattr(self, name, unflatten(state, name, type(self)))

    def _check_state(self) -> None:
        """Raise ValueError if the learned arrays do not fit each other or the arguments."""

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        labels: Sequence[str] | None = None,
        feature_kinds: str | Sequence[str] | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn afresh.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
        y : array-like or sparse matrix of shape (rows, labels), or (rows,) with two classes
            0 and 1, ±1, booleans, or words such as TRUE and FALSE. NaN or None is an unknown
            cell, where `capabilities` allows those.
        labels : sequence of str, optional
            The names of its columns; by default those of a frame or a series.
        feature_kinds : str or sequence of str, optional
            "number", "category" (one level's 0/1 column), "word" or "auto", for all features or
            for each. A model that treats them differently shows its choice in `feature_kinds_`.
        groups : array-like of shape (rows,), optional
            Rows with one value, such as a patient's, are held out together when the model sets
            its thresholds.

        Returns
        -------
        self
        """
        self.fit_together([self], X, y, labels=labels, feature_kinds=feature_kinds, groups=groups)
        return self

    @staticmethod
    def fit_together(
        models: Sequence["MultiLabelClassifier"],
        X: ArrayLike,
        Y: ArrayLike,
        *,
        labels: Sequence[str] | None = None,
        afresh: bool = True,
        **arguments: Any,
    ) -> None:
        """Fit models that differ only in their seed. After an error every model is as it was.

        Parameters
        ----------
        models : sequence of estimators
            The torch engine trains them as one batch.
        X : array-like or sparse matrix of shape (rows, features)
        Y : array-like or sparse matrix of shape (rows, labels)
        labels : sequence of str, optional
            The names of the columns of `Y`.
        afresh : bool, default=True
            As `fit` does; if False, as `fit_task` does.
        **arguments
            Those that the estimator's `fit_task` takes besides, such as `groups`.
        """
        _fit(models, X, Y, labels=labels, afresh=afresh, arguments=arguments)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Scores that are positive exactly where a label is predicted.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows, labels), or (rows,) if `y` was a vector
            After labels at each step, they are laid out as `X` is.
        """
        check_is_fitted(self)
        chunks = self._blocks(self._check_rows(X, reset=False))
        scores = np.concatenate([self._scores(chunk) for chunk in chunks])
        return scores[:, 0] if self.flat_target_ else self._laid_out(X, scores)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The labels of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows, labels)
            0 or 1, in the order of `label_names_`. If `y` was a vector, a class for each row.
        """
        predicted = map_steps(
            lambda scores: (scores > 0).astype(np.int64), self.decision_function(X)
        )
        return self.classes_[predicted] if self.flat_target_ else predicted

    def score(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Macro F1 on the known cells.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
        y : array-like or sparse matrix of shape (rows, labels) or (rows,)
            As for `fit`. A frame's columns are matched by name, and may be some of the labels.
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        float
        """
        said = self.predict(X)
        weights = check_sample_weight(sample_weight, len(said))
        if self.at_each_step_ and has_steps(y):
            check_same_steps(said, y, ("X", "y"))
            weights = None if weights is None else weights.repeat(list(map(len, said)))
            y = pool_steps(y, "y")
        said = pool_steps(said)
        predicted = (said == self.classes_[1])[:, None] if self.flat_target_ else said == 1
        columns = match_columns(column_names(y), self.label_names_)
        predicted, first = predicted[:, columns], np.array(self.label_names_)[columns][0]
        cells = as_array(y, "y")
        if self.flat_target_ and cells.shape[1:] == (1,):
            cells = cells[:, 0]
        truth = read_targets(cells, "y", self.label_classes_.get(first, [0, 1]))
        if truth.positive.shape != predicted.shape:
            raise InputError(
                f"y has shape {truth.positive.shape}, but the predictions {predicted.shape}."
            )
        if truth.known is not None and not truth.known.any():
            raise InputError("y has no known cell, so there is nothing to score.")
        return macro_f1_of_known(truth.positive, predicted, truth.known, weights)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of an earlier release gets the defaults of what has been added since."""
        super().__setstate__(state)
        for name, argument in signature(type(self).__init__).parameters.items():
            if argument.default is not argument.empty and not hasattr(self, name):
                setattr(self, name, argument.default)
        if "label_names_" in state and "label_classes_" not in state:
            self.row_shape_, self.label_classes_ = None, {}
            self._note_arguments()
            self._note_classes(self.label_names_[0], self.classes_ if self.flat_target_ else None)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self._takes_sequences()
        tags.input_tags.sparse = tags.input_tags.two_d_array = not self._takes_sequences()
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags

    def _check_rows(self, X: Any, *, reset: bool) -> Matrix:
        if self._takes_sequences():
            rows = checked_sequences(X, None if reset else self.n_features_in_)
            first = X[0] if hasattr(X[0], "columns") else rows[0]  # a frame names the channels
            validate_data(self, first, reset=reset, skip_check_array=True)
            return rows
        if has_steps(X):
            self._refuse_sequences(X, reset=reset)
        if self._takes_any_shape() and not sparse.issparse(X):
            shape = tuple(X.shape if hasattr(X, "shape") else np.asarray(X).shape)
            if len(shape) > 2:
                if reset:
                    self.row_shape_ = shape[1:]
                elif shape[1:] != (fitted := self.row_shape_ or (self.n_features_in_,)):
                    raise InputError(f"A row of X has shape {shape[1:]}, but in the fit {fitted}.")
                X = np.asarray(X).reshape(shape[0], np.prod(shape[1:]))
        return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[float, np.float32])

    def _refuse_sequences(self, X: Any, *, reset: bool) -> None:
        """Rows of one shape may be images, so a classifier that can flatten them only warns."""
        said = f"X looks like sequences, but this {type(self).__name__} is for tables"
        if not self._takes_any_shape() or len(set(map(np.shape, X))) > 1:
            raise InputError(f"{said}. {FOR_SEQUENCES}")
        if reset and vars(self).keys().isdisjoint({"backbone", "estimator"}):
            warnings.warn(f"{said}, and flattens each row. {FOR_SEQUENCES}", stacklevel=7)

    def _laid_out(self, X: Any, scores: np.ndarray) -> Any:
        return laid_out_as(X, scores) if self.at_each_step_ else scores

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        seed = getattr(self, "random_state", 0)
        check_seed(seed)
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.seed_, self.n_tasks_, self.row_shape_ = int(seed), 0, None
        self.label_names_, self.label_classes_ = [], {}

    def _open_task(
        self,
        X: ArrayLike,
        Y: Any,
        labels: Sequence[str] | None,
        arguments: Mapping[str, Any],
        *,
        is_batch: bool,
        classes: Any,
    ) -> Task:
        """Check a task and note its labels."""
        kind = type(self).__name__
        self.check_arguments()
        self._refuse_changed_arguments()
        self._note_arguments()
        pairs = [*(self._presets(X) if self._presets else {}).items(), *arguments.items()]
        given = {name: value for name, value in pairs if value is not None}
        for name in given.keys() - {*self._task_arguments, *_FACTS}:
            raise InputError(f"{kind} takes no {name}.")
        if Y is None:
            raise InputError(f"{kind} requires y to be passed, but the target y is None.")
        rows = self._check_rows(X, reset=self.n_tasks_ == 0)
        if self._takes_sequences():
            self._note_steps(rows, Y)
        cells = as_array(pool_steps(Y) if self.at_each_step_ else Y, "Y")
        if len(cells) != rows.shape[0] and not self.at_each_step_:
            raise InputError(
                f"X and Y have inconsistent numbers of samples: {rows.shape[0]} and {len(cells)}."
            )
        n_old, count = len(self.label_names_), cells[:1].size
        labels = column_names(Y) if labels is None else labels
        names = _name_labels(labels, count, self.label_names_, again=is_batch)
        shown = self._read_targets(cells, names[0], classes)
        self.label_names_ = list(dict.fromkeys([*self.label_names_, *names]))
        self._note_classes(names[0], shown.classes)
        column_of = {name: column for column, name in enumerate(self.label_names_)}
        targets = shown.positive.astype(np.float32)
        if shown.known is not None:
            targets[~shown.known] = np.nan
        if names != self.label_names_:
            own, targets = targets, np.full((len(cells), len(column_of)), np.nan, np.float32)
            targets[:, [column_of[name] for name in names]] = own
        targets = self._laid_out(rows, targets)
        weights = check_sample_weight(given.pop("sample_weight", None), len(targets))
        kinds = checked_kinds(given.pop("feature_kinds", None), self.n_features_in_)
        groups = check_groups(given.pop("groups", None), len(targets))
        if other_rows := given.pop("other_rows", None):
            check_choice("other_rows", other_rows, ("negative", "unknown"))
        return Task(rows, targets, n_old, weights, given, is_batch, kinds, groups, other_rows)

    def _note_steps(self, sequences: np.ndarray, Y: Any) -> None:
        if self.n_tasks_ and has_steps(Y) != self.at_each_step_:
            learned = "at each step" if self.at_each_step_ else "for whole sequences"
            raise InputError(
                f"This {type(self).__name__} has learned labels {learned}, and so must every "
                "later task be. Lay Y out as before, or fit afresh."
            )
        self.at_each_step_ = has_steps(Y)
        if self.at_each_step_:
            check_same_steps(sequences, Y, ("X", "Y"))
        elif self.n_tasks_ == 0:
            warn_if_transposed(sequences)

    def _read_targets(self, cells: np.ndarray, label: str, stated: Any) -> Targets:
        """A vector is read by the classes that its label had, so the positive one stays so."""
        classes: Any = None
        if cells.ndim == 1:
            if label in self.label_names_:
                classes = self.label_classes_.get(label, [0, 1])
                classes = self.classes_ if self.flat_target_ else classes
            elif stated is not None:
                classes = read_targets(stated, "classes").classes
            else:  # a new label may show only one of an earlier label's classes
                seen = set(map(str, cells.tolist()))
                pairs = self.label_classes_.values()
                classes = next((pair for pair in pairs if seen <= set(map(str, pair))), None)
        shown = read_targets(cells, "Y", classes)
        if shown.known is not None and not self._takes_unknown_cells:
            raise InputError(
                "Y contains NaN. Drop those rows, or use SEAClassifier or DOSAPlusClassifier, "
                "which read NaN as an unknown cell."
            )
        return shown

    def _refuse_changed_arguments(self) -> None:
        for name, fitted in self.fitted_arguments_.items() if self.n_tasks_ else ():
            now = getattr(self, name)
            if name not in self._free_between_tasks and not is_same_argument(fitted, now):
                raise InputError(
                    f"{name} cannot change between tasks: this {type(self).__name__} has learned "
                    f"with {name}={fitted!r}, not {now!r}. Set it back, or fit afresh."
                )

    def _note_arguments(self) -> None:
        self.fitted_arguments_ = {name: getattr(self, name) for name in self._network_arguments}

    def _note_classes(self, label: str, classes: np.ndarray | None) -> None:
        """`classes` are those of the latest task, if it was a vector."""
        count = len(self.label_names_)
        self.flat_target_ = classes is not None and count == 1
        # Given as a vector, one label's classes would make scikit-learn expect a vector of scores.
        positions = range(count) if count > 1 else [[0, 1]]
        self.classes_ = np.asarray(classes if self.flat_target_ else positions)
        if classes is not None and not is_yes_or_no(classes):
            self.label_classes_ = self.label_classes_ | {label: classes.tolist()}

    def _warn_of_outliers(self, task: Task) -> None:
        sensitive = self.n_tasks_ == 0 and self._sensitive_features(task)
        if np.any(sensitive) and (outliers := find_outliers(task.X, among=sensitive)):
            robust = ", or set scaling='robust'" if hasattr(self, "scaling") else ""
            found = outliers.describe(getattr(self, "feature_names_in_", None))
            warnings.warn(f"{found} Mend or drop them{robust}.", OutlierWarning, stacklevel=5)


class WeightedClassifier(MultiLabelClassifier):
    """A classifier whose `fit` takes `sample_weight`."""

    _task_arguments: ClassVar[tuple[str, ...]] = ("sample_weight",)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        labels: Sequence[str] | None = None,
        feature_kinds: str | Sequence[str] | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn afresh.

        Parameters
        ----------
        X, y, labels, feature_kinds, groups
            As for any of the classifiers; see `MultiLabelClassifier.fit`.
        sample_weight : array-like of shape (rows,), optional
            How much a row counts in the loss and in the thresholds, relative to the mean.

        Returns
        -------
        self
        """
        facts: dict[str, Any] = {"feature_kinds": feature_kinds, "groups": groups}
        self.fit_together([self], X, y, labels=labels, sample_weight=sample_weight, **facts)
        return self


class ContinualClassifier(MultiLabelClassifier):
    """A classifier that can go on to learn further labels from further rows."""

    def fit_task(
        self,
        X: ArrayLike,
        y: ArrayLike,
        labels: Sequence[str] | None = None,
        *,
        feature_kinds: str | Sequence[str] | None = None,
        groups: ArrayLike | None = None,
        other_rows: str | None = None,
    ) -> Self:
        """Learn one more task.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
        y : array-like or sparse matrix of shape (rows, labels) or (rows,)
            As for `fit`, with only the task's own labels.
        labels : sequence of str, optional
            Their names; by default those of a frame or a series. A name of an earlier task is
            the same label again, and a label without a name is new.
        feature_kinds, groups : optional
            As for `fit`.
        other_rows : {"negative", "unknown"}, optional
            What other tasks' rows are for a task's labels. They are negative in the
            class-incremental protocol, where a task has all rows of its labels.

        Returns
        -------
        self
        """
        facts: dict[str, Any] = {
            "feature_kinds": feature_kinds,
            "groups": groups,
            "other_rows": other_rows,
        }
        self.fit_together([self], X, y, labels=labels, afresh=False, **facts)
        return self

    def _partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        labels: Sequence[str] | None = None,
        classes: ArrayLike | None = None,
        **arguments: Any,
    ) -> Self:
        """`fit_task`, but columns without names are the known labels in order, then new ones.

        `classes` are the two of a vector, of which a small batch may show only one.
        """
        _fit([self], X, y, labels=labels, arguments=arguments, is_batch=True, classes=classes)
        return self


class WeightedContinualClassifier(WeightedClassifier, ContinualClassifier):
    """A continual classifier whose `fit` and `fit_task` take `sample_weight`."""

    def fit_task(
        self,
        X: ArrayLike,
        y: ArrayLike,
        labels: Sequence[str] | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        feature_kinds: str | Sequence[str] | None = None,
        groups: ArrayLike | None = None,
        other_rows: str | None = None,
    ) -> Self:
        """Learn one more task, as `ContinualClassifier.fit_task` does, with `fit`'s weights."""
        facts: dict[str, Any] = {"feature_kinds": feature_kinds, "groups": groups}
        facts |= {"other_rows": other_rows, "sample_weight": sample_weight}
        self.fit_together([self], X, y, labels=labels, afresh=False, **facts)
        return self


def _fit(
    models: Sequence[MultiLabelClassifier],
    X: ArrayLike,
    Y: ArrayLike,
    *,
    labels: Sequence[str] | None,
    arguments: Mapping[str, Any],
    afresh: bool = False,
    is_batch: bool = False,
    classes: ArrayLike | None = None,
) -> None:
    """Shallow copies learn, and replace the models' attributes only once all has gone well."""
    drafts = [copy(model) for model in models]
    for draft in drafts:
        if afresh or not hasattr(draft, "n_tasks_"):
            draft._forget()
        task = draft._open_task(X, Y, labels, arguments, is_batch=is_batch, classes=classes)
    drafts[0]._warn_of_outliers(task)
    type(drafts[0])._learn_together(drafts, task)
    for model, draft in zip(models, drafts, strict=True):
        draft.n_tasks_ += 1
        model.__dict__ = draft.__dict__


def _name_labels(
    labels: Sequence[str] | None, count: int, known: list[str], *, again: bool
) -> list[str]:
    if labels is None:
        if again and count < len(known):
            raise InputError(
                f"Y has {count} column(s) without names, but the model knows {len(known)} labels. "
                "Name the columns in labels=, or give all of them, with NaN for an unknown cell."
            )
        taken = set(known)
        fresh = (f"label{number}" for number in range(len(known), 2 * len(known) + count))
        return [*(known if again else ()), *(name for name in fresh if name not in taken)][:count]
    names = [labels] if isinstance(labels, str) else [str(name) for name in labels]
    if len(names) != count or len(set(names)) != count:
        raise InputError(f"Y has {count} column(s), so it needs {count} distinct name(s): {names}.")
    return names
