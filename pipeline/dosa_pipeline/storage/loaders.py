"""A user's function as a data set."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.features import checked_kinds
from dosa._utils.errors import InputError, suggest
from dosa._utils.imports import import_object
from dosa.datasets.dataset import Dataset, group_doubts, groups_of
from dosa.datasets.splitting import stratified_split

_FORMS = "(X, Y), (X_train, Y_train, X_test, Y_test), a dict with X and Y, or a Dataset"
_KEYS = ("X", "Y", "groups", "feature_kinds", "feature_names", "label_names")


def load(loader: str, args: dict[str, Any], test_size: float, seed: int) -> Dataset:
    """Call the function and check its arrays. Rows may have any shape; frames give names."""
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
    if (X.shape[1:], Y.shape[1]) != (X_test.shape[1:], Y_test.shape[1]):
        raise InputError(
            f"{loader} gives training rows of shape {X.shape[1:]} with {Y.shape[1]} label(s), but "
            f"test rows of shape {X_test.shape[1:]} with {Y_test.shape[1]}."
        )
    label_names = given.label_names or [f"label{at}" for at in range(Y.shape[1])]
    if len(label_names) != Y.shape[1] or len(set(label_names)) < len(label_names):
        raise InputError(
            f"{loader} gives {Y.shape[1]} label(s) and {len(set(label_names))} different name(s). "
            "Give each label a name of its own."
        )
    kinds = given.feature_kinds
    dataset = Dataset(
        *(X, Y, X_test, Y_test),
        label_names=label_names,
        feature_names=given.feature_names or [f"x{at}" for at in range(X.shape[1] * (X.ndim == 2))],
        preprocessor=given.preprocessor,
        feature_kinds=None if kinds is None else checked_kinds(kinds, prod(X.shape[1:])).tolist(),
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


def _checked(loader: str, X: Any, Y: Any, groups: Any) -> tuple[Any, np.ndarray, Any]:
    try:
        X = sparse.csr_matrix(X) if sparse.issparse(X) else np.asarray(X)
        X = X.astype(float) if X.dtype.kind not in "biuf" else X
        Y = np.asarray(Y.toarray() if sparse.issparse(Y) else Y, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{loader} must return arrays of numbers: {error}.") from None
    if X.ndim < 2 or Y.ndim != 2 or X.shape[0] != len(Y) or not Y.size:
        raise InputError(
            f"{loader} gives X of shape {X.shape} and Y of shape {Y.shape}. It must return "
            f"{_FORMS}, where X is (rows, ...) and Y is (rows, labels)."
        )
    unknown = np.isnan(Y)
    if (stray := Y[~unknown & (Y != 0) & (Y != 1)]).size:
        raise InputError(
            f"{loader} gives a label cell of {stray[0]:g}. Use 0, 1, or NaN if unknown."
        )
    if groups is not None and (groups := np.asarray(groups).astype(str)).shape != (len(Y),):
        raise InputError(f"{loader} gives {len(Y)} rows, but groups of shape {groups.shape}.")
    return X, Y if unknown.any() else Y.astype(np.int8), groups
