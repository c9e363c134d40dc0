"""What a file holds, before anything is encoded or filled in."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa.datasets.readers.spelling import spell

BLOCK_CELLS = 2**17  # large files are worked through in blocks of about this size
LIST_SEPARATOR = "\ue000"  # a private character, after each item of a list in one cell

Naming = Literal["names", "positions", "indices"]


@dataclass
class RawTable:
    """Named columns of numbers and of categories.

    Attributes
    ----------
    cells : array or CSR matrix, (rows, columns)
        A number, the position of a category, or NaN for a missing cell. The type is the
        narrowest float that loses nothing, so widen it before any arithmetic.
    categories : the values of each column that is not numeric
    lines, unit : where each row starts in the file, and whether that counts lines or rows
    naming : "names" come from the file, "positions" are counted, and "indices" are those of a
        sparse format in which a column that is never mentioned is all zeros
    label_columns : the columns that the file itself calls labels
    tag_column : the column that the file itself calls a list of labels
    text_columns : those that it calls free text
    index_columns : those that it calls the index of its rows
    targets : the labels, in a format that keeps them apart
    lengths : the steps of each sequence, if the rows are steps. An example is then a sequence
    groups : the group of each example, if no column holds it
    train_rows : how many leading examples train, in a file that has its own split
    missing_mark : how the file writes a missing cell
    image_folder : where the pictures are that a column names, if not beside the file
    """

    source: Path
    names: list[str]
    cells: Any
    categories: dict[int, list[str]] = field(default_factory=dict)
    lines: np.ndarray | None = None
    naming: Naming = "names"
    label_columns: list[int] | None = None
    tag_column: int | None = None
    text_columns: list[int] = field(default_factory=list)
    index_columns: frozenset[int] = frozenset()
    targets: "RawTable | None" = None
    lengths: np.ndarray | None = None
    groups: np.ndarray | None = None
    train_rows: int | None = None
    notes: list[str] = field(default_factory=list)
    missing_mark: str = ""
    image_folder: Path | None = None
    unit: str = "line"

    def __post_init__(self) -> None:
        if not len(self):
            raise InputError(f"{self.source} has no rows of data.")
        if len(set(self.names)) < len(self.names):
            name = Counter(self.names).most_common(1)[0][0]
            raise InputError(f"{self.source} has two columns named {quoted(name)}. Rename one.")

    def __len__(self) -> int:
        return self.cells.shape[0]

    @property
    def n_examples(self) -> int:
        return len(self if self.lengths is None else self.lengths)

    def take(self, rows: np.ndarray) -> Self:
        """These rows, which keep their places in messages."""
        lines, unit = (rows + 1, "row") if self.lines is None else (self.lines[rows], self.unit)
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, cells=self.cells[rows], lines=lines, unit=unit, groups=groups)

    def is_numeric(self, column: int) -> bool:
        """Whether the cells are their own meaning, as also with the categories 0 and 1."""
        return self.categories.get(column, ["0", "1"]) == ["0", "1"]

    def columns(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        """These columns in turn, dense and float64."""
        if not sparse.issparse(self.cells):
            yield from (self.cells[:, index].astype(float) for index in indices)
        elif len(indices):
            chosen = self.cells[:, list(indices)].tocsc()
            for start, stop in zip(chosen.indptr, chosen.indptr[1:], strict=False):
                column = np.zeros(len(self))
                column[chosen.indices[start:stop]] = chosen.data[start:stop]
                yield column

    def distinct(self, index: int, column: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Any column as categories: the position of each cell's value, and the values."""
        if index in self.categories:
            return column, self.categories[index]
        values, codes = np.unique(column, return_inverse=True)
        return np.where(np.isnan(column), np.nan, codes), [spell(value) for value in values]

    def texts(self, index: int, rows: np.ndarray | slice = slice(None)) -> list[str]:
        """The cells of any column as text, with "" for a missing one."""
        codes, values = self.distinct(index, next(self.columns([index]))[rows])
        spelled = np.array([*values, ""], object)
        return spelled[np.nan_to_num(codes, nan=-1).astype(np.intp)].tolist()

    def keys(self, index: int) -> np.ndarray:
        """The cells of a column that says which rows belong together. None may be empty."""
        keys = np.array(self.texts(index))
        for row in np.flatnonzero(keys == "")[:1]:
            reason = f"the column {quoted(self.names[index])} is empty. Fill it in for every row."
            raise self.error(row, reason)
        return keys

    def blocks(self, rows: np.ndarray) -> Iterator[tuple[slice, Any]]:
        """These rows in blocks, each with its place in `rows`."""
        size = max(1, 4 * BLOCK_CELLS * len(self) // max(1, self.cells.size))
        for start in range(0, len(rows), size):
            place = slice(start, start + size)
            yield place, self.cells[rows[place]]

    def totals(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each column, the sum of the cells that these rows have, and how many they lack."""
        width = len(self.names)
        sums, n_missing = np.zeros(width), np.zeros(width, int)
        with np.errstate(all="ignore"):
            for _, block in self.blocks(rows):
                if sparse.issparse(block):
                    sums += np.bincount(block.indices, np.nan_to_num(block.data), width)
                    n_missing += np.bincount(block.indices[np.isnan(block.data)], minlength=width)
                else:
                    sums += np.nansum(block, axis=0, dtype=float)
                    n_missing += np.isnan(block).sum(axis=0)
        return sums, n_missing

    def refuse_infinity(self) -> None:
        for place, block in self.blocks(np.arange(len(self))):
            if np.isinf(block.data if sparse.issparse(block) else block).any():
                rows, columns = (abs(block) == np.inf).nonzero()
                name = quoted(self.names[columns[0]])
                raise self.error(place.start + rows[0], f"the column {name} holds infinity.")

    def shown(self, column: int, cell: float) -> str:
        """A cell as a message quotes it."""
        values = self.categories.get(column)
        return f"{cell:g}" if values is None else quoted(values[int(cell)])

    def place(self, row: int) -> str:
        if self.lines is not None:
            return f"{self.unit} {self.lines[row]}"
        if self.lengths is None:
            return f"row {row + 1}"
        return f"sequence {np.searchsorted(self.lengths.cumsum(), row, side='right') + 1}"

    def error(self, row: int, reason: str) -> InputError:
        return InputError(f"{self.source}, {self.place(row)}: {reason}")


def line_error(source: Path, line: int, reason: str) -> InputError:
    return InputError(f"{source}, line {line}: {reason}")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(quoted(name) for name in names[:most]) + rest


def recode(codes: np.ndarray, meanings: Sequence[float] | np.ndarray) -> np.ndarray:
    """Replace each category's position by its meaning. A missing cell stays NaN."""
    return np.append(meanings, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


class Pile:
    """An array that grows in place, so that reading never holds two copies of a file.

    It starts with the type given and widens when a block would not fit without loss.
    """

    def __init__(self, dtype: type) -> None:
        self.array: np.ndarray = np.empty(0, dtype)

    def add(self, block: np.ndarray) -> None:
        block, start = block.ravel(), len(self.array)
        with np.errstate(over="ignore"):
            while self.array.dtype in (np.float16, np.float32) and not np.array_equal(
                block.astype(self.array.dtype), block, equal_nan=True
            ):
                self.array = self.array.astype(f"f{2 * self.array.itemsize}")
        self.array.resize(start + len(block), refcheck=False)
        self.array[start:] = block


class SparsePile:
    """A CSR matrix that grows by blocks of rows."""

    def __init__(self) -> None:
        self.values, self.columns, self.ends = Pile(np.float32), Pile(np.int32), Pile(np.int32)
        self.ends.add(np.zeros(1))

    def add(self, block: Any) -> None:
        block.eliminate_zeros()
        self.ends.add(block.indptr[1:] + len(self.values.array))
        self.values.add(block.data)
        self.columns.add(block.indices)

    def matrix(self, width: int) -> sparse.csr_matrix:
        parts = (self.values.array, self.columns.array, self.ends.array)
        return sparse.csr_matrix(parts, shape=(len(self.ends.array) - 1, width))
