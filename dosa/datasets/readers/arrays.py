"""Files of named arrays, as MATLAB and NumPy save them: which are the features and labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.sequences import pool_steps
from dosa._utils.errors import InputError, suggest
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.table import RawTable, listed

_FEATURES = ("data", "x", "features")
_LABELS = ("target", "targets", "y", "labels")
_SPLITS = (("train_{}", "test_{}"), ("{}_train", "{}_test"), ("{}",), ("train_{}",), ("test_{}",))


@dataclass(frozen=True)
class Variables:
    """A file's variables, listed before any is loaded.

    Attributes
    ----------
    shapes : that of each numeric array of two or three axes, and None for any other variable
    load : gives the arrays of these names
    rows_first : whether a row is an example wherever that fits, as is NumPy's custom
    """

    path: Path
    shapes: dict[str, tuple[int, ...] | None]
    load: Callable[[list[str]], dict[str, Any]]
    rows_first: bool = False


def read_arrays(
    variables: Variables, options: ReadOptions, *, needs_labels: bool = True
) -> RawTable:
    """--labels and --group name variables. Without `needs_labels`, features alone will do."""
    path, pairs = variables.path, _find_variables(variables, options.labels, needs_labels)
    wanted = [name for pair in pairs for name in pair]
    for name in wanted:
        if variables.shapes[name] is None:
            raise InputError(
                f"{path}: the variable {name!r} is not a numeric matrix or 3-D array. Save plain "
                "numbers, with a row for each example. Sequences of unequal lengths go in a table "
                "with a row for each step, and --sequence."
            )
    loaded = variables.load(wanted)
    for name in wanted:
        if loaded[name].dtype.kind not in "biuf":
            raise InputError(f"{path}: the variable {name!r} does not hold real numbers.")
    parts = [[loaded[name] for name in pair] for pair in pairs]
    if len(parts[0]) > 1:
        parts = [_orient(variables, *part) for part in parts]
    if len({tuple((array.ndim, array.shape[-1]) for array in part) for part in parts}) > 1:
        raise InputError(f"{path}: the training and test variables differ in their columns.")
    features, *targets = zip(*parts, strict=True)
    table = _table(path, "feature", features)
    table.targets = _table(path, "label", targets[0]) if targets else None
    table.train_rows = features[0].shape[0] if len(parts) > 1 else None
    if options.group is not None:
        table.groups = _read_groups(variables, str(options.group), table.n_examples)
    return table


def _read_groups(variables: Variables, stated: str, n_examples: int) -> np.ndarray | None:
    """None if there is no such variable. A column may have the name."""
    spelled = {name.lower(): name for name in variables.shapes}
    for split in _SPLITS:
        if all(names := [spelled.get(part.format(stated.lower()), "") for part in split]):
            is_plain = variables.rows_first or all(map(variables.shapes.get, names))
            loaded = variables.load(names) if is_plain else {}  # MATLAB's cells are never loaded
            groups = np.concatenate([np.ravel(loaded.get(name, [])) for name in names])
            if len(groups) != n_examples or groups.dtype.kind not in "biufUS":
                raise InputError(
                    f"{variables.path}: --group needs a number or a string for each of the "
                    f"{n_examples:,} rows, which {listed(names)} does not hold."
                )
            return groups.astype(str)
    return None


def _find_variables(variables: Variables, labels: object, needs_labels: bool) -> list[list[str]]:
    """Features and labels: one pair, or one for training and one for testing."""
    path, shapes = variables.path, variables.shapes
    spelled = {name.lower(): name for name in shapes}
    matrices = [name for name, shape in shapes.items() if shape]

    def find(*choices: Sequence[str]) -> list[list[str]]:
        for split, words in product(_SPLITS, product(*choices)):
            wanted = [[part.format(word) for word in words] for part in split]
            if len(set(words)) == len(words) and all(n in spelled for w in wanted for n in w):
                return [[spelled[name] for name in part] for part in wanted]
        return []

    if found := find(_FEATURES, _LABELS if labels is None else [str(labels).lower()]):
        return found
    if labels is not None:
        if (name := spelled.get(str(labels).lower())) is None:
            raise InputError(
                f"{path} has no variable {labels!r}, which --labels names. "
                f"{suggest(labels, shapes)}"
            )
        sizes = set(shapes[name] or ()) - {1}
        others = [other for other in matrices if other != name]
        fitting = [other for other in others if sizes.intersection(shapes[other] or ())] or others
        if len(fitting) != 1:
            raise InputError(
                f"{path}: cannot tell the features among {listed(others) or 'no other matrix'}. "
                "Save them under the name data or X."
            )
        return [[fitting[0], name]]
    if not needs_labels and (found := find(_FEATURES) or [matrices] * (len(matrices) == 1)):
        return found
    raise InputError(
        f"{path} needs the variables data and target, or train_data, train_target, test_data "
        f"and test_target. It has {listed(list(shapes), 10) or 'none'}. Name the one that holds "
        "the labels with --labels, or give a --labels-file."
    )


def _orient(variables: Variables, X: Any, Y: Any) -> list[Any]:
    """Turn both so that a row is an example. If both ways fit, the longer side holds the rows."""
    path = variables.path
    if 3 in (X.ndim, Y.ndim):
        Y = Y.T if Y.ndim == 2 and Y.shape[0] != X.shape[0] == Y.shape[1] else Y
        if X.ndim != 3 or X.shape[: Y.ndim - 1] != Y.shape[:-1]:
            raise InputError(
                f"{path} has features of shape {X.shape} and targets of shape {Y.shape}. Sequences "
                "must be (rows, steps, channels), with targets (rows, labels) or "
                "(rows, steps, labels)."
            )
        return [X, Y]
    if variables.rows_first and X.shape[0] == Y.shape[0]:
        return [X, Y]
    if X.shape[0] not in Y.shape or (X.shape[1] in Y.shape and X.shape[1] > X.shape[0]):
        X = X.T
    if X.shape[0] not in Y.shape:
        raise InputError(
            f"{path}: features of shape {X.T.shape} and targets of shape {Y.shape} "
            "share no number of rows."
        )
    if Y.shape[0] == Y.shape[1] > 1:
        raise InputError(
            f"{path}: the targets are square, so rows cannot be told from labels. "
            "Save the data in another format."
        )
    return [X, Y if Y.shape[0] == X.shape[0] else Y.T]


def _table(path: Path, kind: str, parts: tuple[Any, ...]) -> RawTable:
    lengths = None
    if parts[0].ndim == 3:
        lengths = np.concatenate([np.full(len(part), part.shape[1]) for part in parts])
        parts = tuple(map(pool_steps, parts))
    is_sparse, width = any(map(sparse.issparse, parts)), parts[0].shape[1]
    limits.check_shape(path, sum(part.shape[0] for part in parts), width, dense=not is_sparse)
    if is_sparse:
        cells = sparse.vstack([sparse.csr_matrix(part, dtype=float) for part in parts], "csr")
    else:
        cells = np.ascontiguousarray(np.concatenate(parts), np.result_type(np.float16, *parts))
    names = [f"{kind}{number}" for number in range(1, width + 1)]
    table = RawTable(path, names, cells, naming="positions", lengths=lengths)
    table.refuse_infinity()
    return table
