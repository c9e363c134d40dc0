"""Weka's ARFF, dense and sparse.

Written here because SciPy's reader takes neither sparse rows nor strings, and liac-arff makes a
Python object of every cell. Lines are split in Python, and polars converts them by the block.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.readers.hierarchy import with_ancestors
from dosa.datasets.readers.source import Source
from dosa.datasets.readers.table import BLOCK_CELLS, Pile, RawTable, SparsePile, line_error, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]++)\s*(\S.*)", re.IGNORECASE)
# A quote opens a value only at its start, which in a sparse row follows the index.
_ITEM = re.compile(rf"""\s*+(?:(?:\d+\s+)?(?:{_QUOTED})[^,%'"]*+|(?!['"])[^,%]*+)""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ROW_END = re.compile(r",\s*(\{\s*[\d.eE+-]+\s*\})?\s*(%[^'\"]*)?$")  # a weight, or a bare comma
_MEKA_LABELS = re.compile(r"(?:^|[\s:])-[Cc]\s+(-?\d{1,9})(?![\d.])")

Lines = Iterator[tuple[int, str]]


@dataclass
class _Header:
    path: Path
    relation: str = ""
    names: list[str] = field(default_factory=list)
    codes: dict[int, dict[str, int]] = field(default_factory=dict)  # of each column's values
    open_columns: set[int] = field(default_factory=set)  # strings and dates take any value
    hierarchies: dict[int, list[str]] = field(default_factory=dict)  # as Clus declares them
    n_weights: int = 0  # of rows

    @cached_property
    def is_nominal(self) -> np.ndarray:
        return np.isin(np.arange(len(self.names)), list(self.codes))

    @cached_property
    def is_binary(self) -> np.ndarray:
        binary = [column for column, codes in self.codes.items() if codes == {"0": 0, "1": 1}]
        return np.isin(np.arange(len(self.names)), binary)


def read_arff(source: Source) -> RawTable:
    stripped = enumerate((line.strip() for line in source.lines()), start=1)
    lines = ((number, line) for number, line in stripped if line and line[0] != "%")
    header = _read_header(source, lines)
    width, first = len(header.names), next(lines, None)
    if first is None:
        raise InputError(f"{source.path} has no rows after @data.")
    is_sparse = first[1][0] == "{"
    limits.check_shape(source.path, source.n_lines - first[0], width, dense=not is_sparse)
    dense_cells, sparse_cells, row_lines = Pile(np.float16), SparsePile(), Pile(np.int32)
    for block in _blocks(header, chain([first], lines)):
        row_lines.add(np.array(block.lines))
        if is_sparse:
            sparse_cells.add(block.matrix())
        else:
            dense_cells.add(block.dense())
    categories = {column: list(codes) for column, codes in header.codes.items()}
    for column, declared in header.hierarchies.items():
        categories[column] = with_ancestors(categories[column], declared)
    weights = f"{header.n_weights} row(s) have a weight, which is not used: all rows count alike."
    return RawTable(
        source.path,
        header.names,
        sparse_cells.matrix(width) if is_sparse else dense_cells.array.reshape(-1, width),
        categories=categories,
        lines=row_lines.array,
        label_columns=_meka_labels(header.relation, width),
        tag_column=max(header.hierarchies, default=None),
        notes=[weights] if header.n_weights else [],
        missing_mark="?",
    )


def _read_header(source: Source, lines: Lines) -> _Header:
    header = _Header(source.path)
    for number, line in lines:
        keyword = line.split(maxsplit=1)[0].lower()
        if keyword == "@relation":
            header.relation = _unquote(line[len(keyword) :])
        elif attribute := _ATTRIBUTE.fullmatch(line):
            _declare(header, number, *attribute.groups())
        elif re.fullmatch(r"@data\s*(%.*)?", line, re.IGNORECASE) and header.names:
            return header
        elif header.names or keyword.startswith("@"):
            reason = f"expected '@attribute NAME TYPE' or then '@data', but found {quoted(line)}."
            raise line_error(source.path, number, reason)
    raise InputError(f"{source.path} has no @data line, so it is cut short or is not ARFF.")


def _declare(header: _Header, line: int, name: str, kind: str) -> None:
    column = len(header.names)
    limits.check_shape(header.path, 1, column + 1)
    header.names.append(_unquote(name))
    if kind.startswith("{"):
        values = [_unquote(item) for item in _split_braces(header.path, line, kind)]
        header.codes[column] = {value: code for code, value in enumerate(values)}
        if not values or len(header.codes[column]) < len(values):
            raise line_error(header.path, line, f"{name} must list each of its values once.")
    elif free := re.match(r"(?:string|date|hierarchical(.*))\b", kind, re.IGNORECASE):
        if free[1] is not None:
            header.hierarchies[column] = free[1].replace(",", " ").split()
        header.codes[column] = {"": 0}  # what a sparse row omits
        header.open_columns.add(column)
    elif not re.match(r"(numeric|real|integer)\b", kind, re.IGNORECASE):
        reason = f"the type {quoted(kind)} is not numeric, string, date or a {{list}} of values."
        raise line_error(header.path, line, reason)


def _meka_labels(relation: str, width: int) -> list[int] | None:
    """`-C n` names the first n columns, and `-C -n` the last n."""
    count = int(found[1]) if (found := _MEKA_LABELS.search(relation)) else 0
    if not 0 < abs(count) < width:
        return None
    return list(range(count) if count > 0 else range(width + count, width))


def _split(path: Path, line: int, text: str) -> list[str]:
    """The comma-separated items before any comment, still in their quotes."""
    if "'" not in text and '"' not in text:
        return text.partition("%")[0].split(",")
    items, position = [], 0
    while item := _ITEM.match(text, position):
        items.append(item[0])
        follower, position = text[item.end() : item.end() + 1], item.end() + 1
        if follower in ("", "%"):
            return items
        if follower != ",":
            break
    raise line_error(path, line, "a quote is not closed, or a comma is missing.")


def _split_braces(path: Path, line: int, text: str) -> list[str]:
    items = _split(path, line, text[1:])
    last = items.pop().rstrip()
    if not last.endswith("}") or last.lstrip().startswith("{"):
        raise line_error(path, line, "a list that opens with { must close with } and end the line.")
    return [*items, last[:-1]] if last[:-1].strip() else items


def _unquote(item: str) -> str:
    item = item.strip()
    if len(item) < 2 or item[0] not in "'\"" or item[-1] != item[0]:
        return item
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), item[1:-1])


@dataclass
class _Block:
    """Rows that are split into items, all of them dense or all sparse."""

    header: _Header
    is_sparse: bool
    lines: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=lambda: [0])
    items: list[str] = field(default_factory=list)

    def dense(self) -> np.ndarray:
        if self.is_sparse:
            return self.matrix().toarray()
        columns = np.tile(np.arange(len(self.header.names)), len(self.lines))
        cells = self._convert(columns, pl.Series(self.items, dtype=pl.String).str.strip_chars())
        return cells.reshape(len(self.lines), -1)

    def matrix(self) -> sparse.csr_matrix:
        if not self.is_sparse:
            return sparse.csr_matrix(self.dense())
        width = len(self.header.names)
        items = pl.Series(self.items, dtype=pl.String).str.strip_chars()
        parts = items.str.replace("\t", " ", literal=True).str.splitn(" ", 2).struct.unnest()
        columns = parts[:, 0].cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
        texts = parts[:, 1].str.strip_chars()
        bad = (columns < 0) | (columns >= width) | texts.is_null().to_numpy()
        self._refuse(bad, f"is not an index from 0 to {width - 1} followed by a value")
        cells = self._convert(columns, texts)
        matrix = sparse.csr_matrix((cells, columns, self.ends), shape=(len(self.lines), width))
        if not matrix.has_canonical_format:
            repeats = np.ones(len(columns), bool)
            rows = np.repeat(np.arange(len(self.lines)), np.diff(self.ends))
            repeats[np.unique(rows * width + columns, return_index=True)[1]] = False
            self._refuse(repeats, "repeats an index of its row")
            matrix = matrix.sorted_indices()
        return matrix

    def _convert(self, columns: np.ndarray, texts: pl.Series) -> np.ndarray:
        numbers = texts.str.strip_chars("'\"").cast(pl.Float64, strict=False)
        cells = numbers.to_numpy(writable=True)
        nominal, missing = self.header.is_nominal[columns], (texts == "?").to_numpy()
        bad = ~nominal & ~missing & (numbers.is_null().to_numpy() | np.isinf(cells))
        self._refuse(bad, "is not a finite number, as {} needs", columns)
        is_its_code = self.header.is_binary[columns] & ((cells == 0) | (cells == 1))
        if (nominal := nominal & ~missing & ~is_its_code).any():
            pairs = pl.DataFrame({"column": columns, "text": texts}).filter(nominal)
            distinct = pairs.unique(maintain_order=True)
            codes = distinct.with_columns(code=np.array([self._code(*p) for p in distinct.rows()]))
            cells[nominal] = pairs.join(codes, on=pairs.columns, maintain_order="left")["code"]
            self._refuse(nominal & (cells < 0), "is not among the values of {}", columns)
        return cells

    def _code(self, column: int, item: str) -> int:
        codes, value = self.header.codes[column], _unquote(item)
        if column in self.header.open_columns:
            return codes.setdefault(value, len(codes))
        if value in codes:
            return codes[value]
        alike = [code for known, code in codes.items() if known.casefold() == value.casefold()]
        return alike[0] if len(alike) == 1 else -1

    def _refuse(self, bad: np.ndarray, reason: str, columns: np.ndarray | None = None) -> None:
        if bad.any():
            item = int(bad.argmax())
            line = self.lines[np.searchsorted(self.ends, item, side="right") - 1]
            if columns is not None:
                reason = reason.format(f"the attribute {quoted(self.header.names[columns[item]])}")
            raise line_error(self.header.path, line, f"{quoted(self.items[item])} {reason}.")


def _blocks(header: _Header, lines: Lines) -> Iterator[_Block]:
    block, width = _Block(header, is_sparse=False), len(header.names)
    for number, line in lines:
        is_sparse = line[0] == "{"
        if is_sparse != block.is_sparse or len(block.items) + len(block.lines) > BLOCK_CELLS:
            if block.lines:
                yield block
            block = _Block(header, is_sparse)
        if end := _ROW_END.match(line, max(line.rfind(","), 0)):
            line, header.n_weights = line[: end.start()], header.n_weights + bool(end[1])
        items = (_split_braces if is_sparse else _split)(header.path, number, line)
        if not is_sparse and len(items) != width:
            reason = f"there are {len(items)} value(s) for {width} attributes."
            raise line_error(header.path, number, reason)
        block.items += items
        block.lines.append(number)
        block.ends.append(len(block.items))
    yield block
