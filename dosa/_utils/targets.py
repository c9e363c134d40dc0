"""The one check of targets, which fitting, scoring and the metrics share."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError, suggest

_YES = ("1", "yes", "y", "true", "t", "ja", "wahr", "oui", "vrai", "sí", "verdadero")
_NO = ("0", "no", "n", "false", "f", "nein", "falsch", "non", "faux", "falso")
TRUTH_OF_WORD = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
_NUMERIC = "biuf"


@dataclass(frozen=True)
class Targets:
    """Checked label cells.

    Attributes
    ----------
    positive : bool ndarray of shape (rows, labels)
        False where a cell is negative or unknown.
    known : bool ndarray of shape (rows, labels), or None if every cell is known
    classes : ndarray of shape (2,), or None unless the cells were a vector
        Its negative and its positive class.
    """

    positive: np.ndarray
    known: np.ndarray | None = None
    classes: np.ndarray | None = None


def read_targets(Y: Any, name: str = "Y", classes: Any = None) -> Targets:
    """Read 0 and 1, ±1, booleans or words for them; NaN, None and pandas' NA are unknown cells.

    A vector is one label, and may hold any two classes: those of `classes`, with the positive one
    last, or else its own, of which the larger is positive.

    >>> read_targets([["TRUE", None], ["no", "1"]]).positive.tolist()
    [[True, False], [False, True]]
    """
    cells = as_array(Y, name)
    unknown = _unknown(cells)
    known = ~unknown if unknown is not None and unknown.any() else None
    shown = cells if known is None else cells[known]
    if cells.ndim == 1:
        classes = _two_classes(shown, name) if classes is None else np.asarray(classes)
        says_yes = _is_last_class(shown, classes, name)
    else:
        classes, says_yes = None, _is_yes(shown, name)
    if known is None:
        return Targets(says_yes.reshape(len(cells), -1), None, classes)
    positive = np.zeros(cells.shape, bool)
    positive[known] = says_yes
    return Targets(positive.reshape(len(cells), -1), known.reshape(len(cells), -1), classes)


def as_array(cells: Any, name: str) -> np.ndarray:
    """A dense vector or matrix that is not empty."""
    try:
        array = cells.toarray() if sparse.issparse(cells) else np.asarray(cells)
    except ValueError:
        raise InputError(
            f"The rows of {name} differ in length. Give each row a cell for each label; "
            "scikit-learn's MultiLabelBinarizer makes those from lists of tags."
        ) from None
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"{name} must be a (rows, labels) matrix, not of shape {array.shape}.")
    return array


def column_names(Y: Any) -> list[str] | None:
    """The names of a frame's columns or of a series, if they are text."""
    names: list[Any] = list(getattr(Y, "columns", [getattr(Y, "name", None) or None]))
    return names if names and all(isinstance(name, str) for name in names) else None


def match_columns(names: list[str] | None, among: Sequence[str] | None) -> list[int] | slice:
    """Where the true labels `names` lie among the predicted ones. Without names, order decides."""
    if names is None or among is None or names == list(among):
        return slice(None)
    place = {name: column for column, name in enumerate(among)}
    if place.keys().isdisjoint(names):
        if len(among) > 1 and among[0] != "label0":
            warnings.warn(
                f"The true labels ({names[0]!r}, ...) and the predicted ones ({among[0]!r}, ...) "
                "share no name, so they are matched by position.",
                stacklevel=4,
            )
        return slice(None)
    if len(place) < len(among) or len(set(names)) < len(names):
        raise InputError("Two labels have the same name, so they cannot be matched. Rename one.")
    for name in names:
        if name not in place:
            raise InputError(f"The label {name!r} has no prediction. {suggest(name, among)}")
    return [place[name] for name in names]


def _unknown(cells: np.ndarray) -> np.ndarray | None:
    if cells.dtype.kind == "f":
        return np.isnan(cells)
    if cells.dtype.kind == "O":
        return np.vectorize(_is_missing)(cells)
    return None


def _is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(np.isnan(cell))
    return cell is None or type(cell).__name__ == "NAType"  # pandas need not be installed


def _number(cell: Any) -> float:
    """The number that a cell stands for; NaN if there is none."""
    if isinstance(cell, str):
        cell = TRUTH_OF_WORD.get(cell.strip().lower(), cell)
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _is_yes(cells: np.ndarray, name: str) -> np.ndarray:
    if cells.dtype == bool or cells.size == 0:
        return cells.astype(bool, copy=False)
    numbers = cells if cells.dtype.kind in _NUMERIC else np.vectorize(_number)(cells)
    yes = numbers == 1
    n_others = yes.size - np.count_nonzero(yes)
    if any(np.count_nonzero(numbers == no) == n_others for no in (0, -1)):
        return yes
    stray = cells[~np.isin(numbers, (-1, 0, 1))]
    if len(stray):
        raise InputError(
            f"{name} must hold 0 and 1, with a column for each label, but it holds "
            f"{stray[:1].tolist()[0]!r}. Multi-class and continuous targets are not supported; "
            "scores need a threshold first."
        )
    raise InputError(
        f"{name} holds -1, 0 and 1, so either -1 or 0 could mean no. "
        "Write 0 for no, and NaN for an unknown cell."
    )


def _two_classes(cells: np.ndarray, name: str) -> np.ndarray:
    try:
        classes = np.unique(cells)
    except TypeError:
        classes = np.array([None])
    is_class = (isinstance(c, str) or _number(c).is_integer() for c in classes.tolist())
    if not all(is_class):
        raise InputError(
            f"Unknown label type in {name}: a vector must hold two classes, not continuous values, "
            "lists or a mix of kinds. Pass a matrix with a 0/1 column for each label."
        )
    numbers = [_number(value) for value in classes.tolist()]
    if numbers in ([0], [1], [-1]):
        if isinstance(classes[0], str):
            said = classes[0]
            return np.array(["false", said] if numbers == [1] else [said, "true"])
        return np.array([min(numbers[0], 0), 1]).astype(cells.dtype)
    if len(classes) != 2:
        raise InputError(
            f"Only binary classification is supported for a one-dimensional {name}, but it has "
            f"{len(classes)} class(es). Pass a matrix with a 0/1 column for each label."
        )
    return classes[::-1] if numbers in ([1, 0], [1, -1]) else classes


def _is_last_class(cells: np.ndarray, classes: np.ndarray, name: str) -> np.ndarray:
    if is_yes_or_no(classes):  # any way of writing them will do
        return _is_yes(cells, name)
    yes = cells == classes[1]
    stray = cells[~yes & (cells != classes[0])]
    if len(stray):
        raise InputError(
            f"{name} holds {stray[:1].tolist()[0]!r}, but this label's classes are "
            f"{classes.tolist()}. Use those, or a one-column matrix of 0 and 1."
        )
    return yes


def is_yes_or_no(classes: Any) -> bool:
    """Whether two classes are a way of writing no and yes, unlike ham and spam, or 1 and 2."""
    return [_number(value) for value in classes] in ([0, 1], [-1, 1])
