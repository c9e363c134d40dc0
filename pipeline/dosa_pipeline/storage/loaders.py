"""A user's function as a data set."""

from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa.datasets.dataset import Dataset
from dosa.datasets.splitting import stratified_split

_FORMS = "(X, Y), (X_train, Y_train, X_test, Y_test) or a dosa.datasets.Dataset"


def load(loader: str, args: dict[str, Any], test_size: float, seed: int) -> Dataset:
    """Call the function and check its arrays. Rows may have any shape; frames give names."""
    given = import_object(loader)(**args)
    if isinstance(given, Dataset):
        parts = given.X_train, given.Y_train, given.X_test, given.Y_test
        label_names, feature_names, notes = given.label_names, given.feature_names, given.notes
    elif isinstance(given, tuple | list) and len(given) in (2, 4):
        parts = tuple(given)
        label_names, feature_names, notes = _names(given[1]), _names(given[0]), []
    else:
        raise InputError(f"{loader} must return {_FORMS}, not {type(given).__name__}.")
    pairs = [_checked(loader, X, Y) for X, Y in zip(parts[::2], parts[1::2], strict=True)]
    if len(pairs) == 1:
        X, Y = pairs[0]
        pairs = [(X[rows], Y[rows]) for rows in stratified_split(Y, test_size, seed=seed)]
    elif any(_names(parts[at]) != _names(parts[at + 2]) for at in (0, 1)):
        raise InputError(f"{loader} gives the test rows other columns, or another order of them.")
    (X, Y), (X_test, Y_test) = pairs
    if (X.shape[1:], Y.shape[1]) != (X_test.shape[1:], Y_test.shape[1]):
        raise InputError(
            f"{loader} gives training rows of shape {X.shape[1:]} with {Y.shape[1]} label(s), but "
            f"test rows of shape {X_test.shape[1:]} with {Y_test.shape[1]}."
        )
    label_names = label_names or [f"label{at}" for at in range(Y.shape[1])]
    if len(label_names) != Y.shape[1] or len(set(label_names)) < len(label_names):
        raise InputError(
            f"{loader} gives {Y.shape[1]} label(s) and {len(set(label_names))} different name(s). "
            "Give each label a name of its own."
        )
    feature_names = feature_names or [f"x{at}" for at in range(X.shape[1] * (X.ndim == 2))]
    return Dataset(X, Y, X_test, Y_test, label_names, feature_names, notes=notes)


def _names(table: Any) -> list[str]:
    return [str(name) for name in getattr(table, "columns", [])]


def _checked(loader: str, X: Any, Y: Any) -> tuple[Any, np.ndarray]:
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
    return X, Y if unknown.any() else Y.astype(np.int8)
