"""MATLAB files up to version 7, read by SciPy."""

import math
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.readers.matlab_check import check_elements
from dosa.datasets.readers.source import Source
from dosa.datasets.readers.table import Table, listed

_NUMERIC_KINDS = r"double|single|u?int\d+|logical|sparse"
_PAIRS = (("data", "target"), ("data", "targets"), ("x", "y"), ("features", "labels"))
_SPLITS = (("train_{}", "test_{}"), ("{}_train", "{}_test"), ("{}",), ("train_{}",), ("test_{}",))


def read_matlab(source: Source) -> Table:
    path = source.path
    parts = [_orient(path, *pair) for pair in _load(source)]
    if len({(X.shape[1], Y.shape[1]) for X, Y in parts}) > 1:
        raise InputError(f"{path}: the training and test variables differ in their columns.")
    features, labels = zip(*parts, strict=True)
    table = _table(path, "feature", features)
    table.targets = _table(path, "label", labels)
    table.train_rows = features[0].shape[0] if len(parts) > 1 else None
    return table


def _load(source: Source) -> list[tuple[Any, Any]]:
    """Features and targets: one pair, or one for training and one for testing."""
    from scipy.io import loadmat, whosmat

    path = source.path
    if source.head().startswith(b"MATLAB 7.3"):
        raise InputError(f"{path} is in MATLAB's version 7.3. Save it with save(..., '-v7').")
    try:
        check_elements(source)
        with warnings.catch_warnings(action="error"):
            source.file.seek(0)
            listing = {name: (shape, kind) for name, shape, kind in whosmat(source.file)}
            pairs = _find_variables(path, list(listing))
            wanted = [name for pair in pairs for name in pair]
            for name in wanted:
                shape, kind = listing[name]
                if len(shape) != 2 or not re.fullmatch(_NUMERIC_KINDS, kind):
                    raise InputError(f"{path}: the variable {name!r} is not a numeric matrix.")
                size = max(shape) if kind in ("sparse", "logical") else math.prod(shape)
                limits.check(path, 8 * size, limits.BYTES, "bytes, decompressed")
            source.file.seek(0)
            variables = loadmat(source.file, variable_names=wanted)
        for name in wanted:
            if sparse.issparse(variables[name]):
                variables[name].check_format(full_check=True)
            if variables[name].dtype.kind not in "biuf":
                raise InputError(f"{path}: the variable {name!r} does not hold real numbers.")
    except InputError:
        raise
    except Exception as error:  # SciPy raises a dozen kinds on a damaged file
        raise InputError(
            f"{path} is damaged or is not a MATLAB file ({' '.join(str(error).split())})."
        ) from None
    return [(variables[features], variables[targets]) for features, targets in pairs]


def _find_variables(path: Path, names: list[str]) -> list[list[str]]:
    spelled = {name.lower(): name for name in names}
    for split in _SPLITS:
        for pair in _PAIRS:
            wanted = [[part.format(word) for word in pair] for part in split]
            if all(name in spelled for part in wanted for name in part):
                return [[spelled[name] for name in part] for part in wanted]
    raise InputError(
        f"{path} needs the variables data and target, or train_data, train_target, test_data "
        f"and test_target. It has {listed(names, 10) or 'none'}."
    )


def _orient(path: Path, X: Any, Y: Any) -> tuple[Any, Any]:
    """Turn both so that a row is an example. If both ways fit, the longer side holds the rows."""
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
    return X, Y if Y.shape[0] == X.shape[0] else Y.T


def _table(path: Path, kind: str, parts: tuple[Any, ...]) -> Table:
    is_sparse, width = any(map(sparse.issparse, parts)), parts[0].shape[1]
    limits.check_shape(path, sum(part.shape[0] for part in parts), width, dense=not is_sparse)
    if is_sparse:
        cells = sparse.vstack([sparse.csr_matrix(part, dtype=float) for part in parts], "csr")
    else:
        cells = np.ascontiguousarray(np.concatenate(parts), np.result_type(np.float16, *parts))
    names = [f"{kind}{number}" for number in range(1, width + 1)]
    table = Table(path, names, cells, naming="positions")
    table.refuse_infinity()
    return table
