"""A user's function as a data set."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.features import checked_kinds
from dosa._numerics.sequences import (
    as_rows,
    check_same_steps,
    has_steps,
    lengths,
    map_steps,
    pool_steps,
)
from dosa._utils.errors import InputError, suggest
from dosa._utils.imports import import_object
from dosa.datasets.dataset import Dataset, group_doubts, groups_of
from dosa.datasets.splitting import stratified_split
from dosa_pipeline.storage.splits import count_features

_FORMS = "(X, Y), (X_train, Y_train, X_test, Y_test), a dict with X and Y, or a Dataset"
_KEYS = ("X", "Y", "groups", "feature_kinds", "feature_names", "label_names")


def load(loader: str, args: dict[str, Any], test_size: float, seed: int) -> Dataset:
    """Call the function and check its arrays. Rows may have any shape; frames give names.

    Sequences may differ in length, and may have labels at each step.
    """
    given = _as_dataset(loader, import_object(loader)(**args))
    X, Y, groups = _checked(loader, given.X_train, given.Y_train, given.groups_train)
    if given.X_test is None:
        (X, Y, groups), (X_test, Y_test, groups_test) = (
            (X[rows], Y[rows], groups_of(groups, rows))
            for rows in stratified_split(Y, test_size, seed=seed, groups=groups)
        )
    else:
        X_test, Y_test, groups_test = _checked(
            loader, given.X_test, given.Y_test, given.groups_test
        )
        if (_names(given.X_train), _names(given.Y_train)) != (
            _names(given.X_test),
            _names(given.Y_test),
        ):
            raise InputError(
                f"{loader} gives the test rows other columns, or another order of them."
            )
    if _layout(X, Y) != _layout(X_test, Y_test):
        raise InputError(
            f"{loader} gives training rows {_layout(X, Y)}, but test rows "
            f"{_layout(X_test, Y_test)}."
        )
    n_features, n_labels = count_features(X), count_features(Y)
    label_names = given.label_names or [f"label{at}" for at in range(n_labels)]
    if len(label_names) != n_labels or len(set(label_names)) < len(label_names):
        raise InputError(
            f"{loader} gives {n_labels} label(s) and {len(set(label_names))} different name(s). "
            "Give each label a name of its own."
        )
    kinds = given.feature_kinds
    dataset = Dataset(
        *(X, Y, X_test, Y_test),
        label_names=label_names,
        feature_names=given.feature_names or [f"x{at}" for at in range(n_features * (X.ndim <= 3))],
        preprocessor=given.preprocessor,
        feature_kinds=None if kinds is None else checked_kinds(kinds, n_features).tolist(),
        groups_train=groups,
        groups_test=groups_test,
    )
    return replace(
        dataset, notes=list(dict.fromkeys(given.notes + group_doubts(groups, groups_test)))
    )


def _as_dataset(loader: str, given: Any) -> Dataset:
    """What the function returned, unchecked. It has no test rows if the study is to choose them."""
    match given:
        case Dataset():
            return given
        case [X, Y, X_test, Y_test]:
            return Dataset(X, Y, X_test, Y_test, _names(Y), _names(X))
        case [X, Y]:
            return _as_dataset(loader, {"X": X, "Y": Y})
        case {"X": X, "Y": Y}:
            for key in given.keys() - _KEYS:
                raise InputError(f"{loader} returns the unknown key {key!r}. {suggest(key, _KEYS)}")
            return Dataset(
                *(X, Y, None, np.empty(0)),
                label_names=list(map(str, given.get("label_names", _names(Y)))),
                feature_names=list(map(str, given.get("feature_names", _names(X)))),
                feature_kinds=given.get("feature_kinds"),
                groups_train=given.get("groups"),
            )
    raise InputError(f"{loader} must return {_FORMS}, not {type(given).__name__}.")


def _names(table: Any) -> list[str]:
    return [str(name) for name in getattr(table, "columns", [])]


def _layout(X: Any, Y: np.ndarray) -> str:
    shape = f"(steps, {count_features(X)})" if has_steps(X) else X.shape[1:]
    return f"of shape {shape} with {count_features(Y)} label(s){' at each step' * has_steps(Y)}"


def _numbers(cells: Any, name: str, dtype: Any = None) -> np.ndarray:
    """An array, which holds arrays if these are sequences of unequal lengths."""
    if has_steps(cells) and not (isinstance(cells, np.ndarray) and cells.ndim == 3):
        steps, sizes = _numbers(pool_steps(cells, name), name, dtype), lengths(cells)
        if np.ptp(sizes):
            return as_rows(np.split(steps, sizes.cumsum()[:-1]))
        return steps.reshape(len(sizes), sizes[0], steps.shape[1])
    array = np.asarray(cells, dtype)
    return array if array.dtype.kind in "biuf" else array.astype(float)


def _checked(loader: str, X: Any, Y: Any, groups: Any) -> tuple[Any, np.ndarray, Any]:
    try:
        X = sparse.csr_matrix(X) if sparse.issparse(X) else _numbers(X, "X")
        Y = _numbers(Y.toarray() if sparse.issparse(Y) else Y, "Y", np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{loader} must return arrays of numbers: {str(error).rstrip('.')}."
        ) from None
    cells = pool_steps(Y)
    is_paired = has_steps(X) or (X.ndim > 1 and not has_steps(Y))
    if not is_paired or cells.ndim != 2 or X.shape[0] != len(Y) or not cells.size:
        raise InputError(
            f"{loader} gives X of shape {X.shape} and Y of shape {Y.shape}. It must return "
            f"{_FORMS}, where X is (rows, ...) and Y is (rows, labels). Sequences are "
            "(rows, steps, channels) or a list of (steps, channels), and Y may be laid out alike."
        )
    if has_steps(Y):
        check_same_steps(X, Y, (f"the X of {loader}", "its Y"))
    unknown = np.isnan(cells)
    if (stray := cells[~unknown & (cells != 0) & (cells != 1)]).size:
        raise InputError(
            f"{loader} gives a label cell of {stray[0]:g}. Use 0, 1, or NaN if unknown."
        )
    if groups is not None and (groups := np.asarray(groups).astype(str)).shape != (len(Y),):
        raise InputError(f"{loader} gives {len(Y)} rows, but groups of shape {groups.shape}.")
    return X, Y if unknown.any() else map_steps(lambda cells: cells.astype(np.int8), Y), groups
