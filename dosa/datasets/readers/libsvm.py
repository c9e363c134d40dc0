"""Multi-label LIBSVM, and extreme-classification text, which is the same below a size line."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.readers.source import Source
from dosa.datasets.readers.table import BLOCK_CELLS, Pile, RawTable, SparsePile, line_error

Line = tuple[int, str]


def read_libsvm(source: Source, *, has_size_line: bool) -> RawTable:
    """Columns are named after their index as written, so files agree whatever they start from."""
    path = source.path
    lines = ((number, line.partition("#")[0]) for number, line in enumerate(source.lines(), 1))
    sizes = _read_sizes(path, lines) if has_size_line else None
    features, labels, row_lines = SparsePile(), SparsePile(), Pile(np.int32)
    for block in _blocks(lines):
        X, Y = _parse(path, block, sizes)
        features.add(X)
        labels.add(Y)
        row_lines.add(np.array([number for number, _ in block]))
    if sizes and sizes[0] != len(row_lines.array):
        raise InputError(
            f"{path} promises {sizes[0]} rows in its first line but holds {len(row_lines.array)}."
        )
    n_features, n_labels = sizes[1:] if sizes else (None, None)
    table = _table(path, "feature", features, n_features, row_lines.array)
    table.targets = _table(path, "label", labels, n_labels, row_lines.array)
    return table


def _read_sizes(path: Path, lines: Iterator[Line]) -> list[int]:
    number, line = next(((number, line) for number, line in lines if line.strip()), (1, ""))
    if not re.fullmatch(r"\s*(\d{1,18}\s+){2}\d{1,18}\s*", line):
        raise line_error(path, number, "expected the numbers of rows, features and labels.")
    n_rows, n_features, n_labels = map(int, line.split())
    limits.check_shape(path, n_rows, n_features, dense=False)
    limits.check_shape(path, n_rows, n_labels)
    return [n_rows, n_features, n_labels]


def _blocks(lines: Iterator[Line]) -> Iterator[list[Line]]:
    block, size = [], 0
    for number, line in lines:
        if line.strip():
            block.append((number, line))
            size += len(line)
        if size > 8 * BLOCK_CELLS:
            yield block
            block, size = [], 0
    if block:
        yield block


def _parse(path: Path, block: list[Line], sizes: list[int] | None) -> tuple[Any, Any]:
    """scikit-learn does not say where it fails, so a block that fails is tried in halves."""
    try:
        return _load([line for _, line in block], sizes)
    except (ValueError, OverflowError) as error:
        if len(block) == 1:
            reason = f"expected labels and features as in '0,3 1:0.5 7:1' ({str(error)[:200]})."
            raise line_error(path, block[0][0], reason) from None
        _parse(path, block[: len(block) // 2], sizes)
        _parse(path, block[len(block) // 2 :], sizes)
        raise


def _load(lines: list[str], sizes: list[int] | None) -> tuple[Any, Any]:
    from sklearn.datasets import load_svmlight_file  # slow to import

    text = re.sub(r",[ \t]+(?=\d+[,\s])", ",", "\n".join(lines))
    if "_" in text or "qid" in text:  # scikit-learn would pass over both
        raise ValueError("there is more than numbers")
    X, tags = load_svmlight_file(BytesIO(text.encode("ascii")), multilabel=True, zero_based=True)
    indices = np.fromiter(chain.from_iterable(tags), float)
    _, n_features, n_labels = sizes or (0, limits.COLUMNS, limits.COLUMNS)
    if not np.isfinite(indices).all() or (indices < 0).any() or (indices % 1).any():
        raise ValueError("a label is a whole number from 0, not a numeric or ±1 target")
    if indices.max(initial=-1) >= n_labels or X.indices.max(initial=-1) >= n_features:
        raise ValueError(f"the limits are {n_features:,} features and {n_labels:,} labels, from 0")
    if np.isinf(X.data).any():
        raise ValueError("a value is infinite")
    ends = np.cumsum([0, *map(len, tags)])
    Y = sparse.csr_matrix((np.ones(len(indices)), indices.astype(int), ends), (len(tags), n_labels))
    Y.sum_duplicates()
    return X, Y.sign()


def _table(
    path: Path, kind: str, pile: SparsePile, width: int | None, lines: np.ndarray
) -> RawTable:
    indices, start = pile.columns.array, 0
    if width is None:
        start = int(indices.min(initial=1))
        indices -= start
        width = int(indices.max(initial=-1)) + 1
    names = [f"{kind}{index}" for index in range(start, start + width)]
    return RawTable(path, names, pile.matrix(width), lines=lines, naming="indices")
