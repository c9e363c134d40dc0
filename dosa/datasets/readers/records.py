"""JSON, JSON Lines, and columns in memory: rows that are mappings from names to values."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.cells import TextCells
from dosa.datasets.readers.columns import FindRoles, Names, comma_separated
from dosa.datasets.readers.source import Source
from dosa.datasets.readers.spelling import as_text
from dosa.datasets.readers.table import BLOCK_CELLS, RawTable, line_error

Records = Callable[[], Iterable[tuple[int, Any]]]  # each with its line or row, and repeatable


def read_json(source: Source, options: ReadOptions, find_roles: FindRoles) -> RawTable:
    path = source.path
    if _is_json_lines(source):
        return _table(path, lambda: _lines(source), "line", options, find_roles)
    rows = _rows_of(path, _parse(path, "".join(source.lines()), 1))
    return _table(path, lambda: enumerate(rows, 1), "row", options, find_roles)


def read_columns(columns: Any, options: ReadOptions, find_roles: FindRoles) -> RawTable:
    """A data frame or a dict of lists. Its pictures are looked for in the working folder."""
    name, keys = Path("the table"), getattr(columns, "columns", columns)
    try:
        lists = {str(key): columns[key] for key in keys}
    except (TypeError, LookupError):
        lists = {}
    if not lists or any(isinstance(v, str) or not hasattr(v, "__len__") for v in lists.values()):
        raise InputError("Give a path, a data frame, or a dict with a list for each column.")
    rows = _zip_columns(name, lists)
    table = _table(name, lambda: enumerate(rows, 1), "row", options, find_roles)
    table.image_folder = Path(options.image_folder or "")
    return table


def _is_json_lines(source: Source) -> bool:
    """Whether the first line is a whole object: one of several, or the only row."""
    lines = list(islice(filter(str.strip, source.lines()), 2))
    try:
        first = json.loads(lines[0])
    except (ValueError, IndexError, RecursionError):
        return False
    is_named_so = source.suffix in (".jsonl", ".ndjson")
    return len(lines) > 1 or (isinstance(first, dict) and is_named_so)


def _lines(source: Source) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(source.lines(), 1):
        if line.strip():
            yield number, _parse(source.path, line.rstrip(), number)


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        line, reason = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
        raise line_error(path, line, f"this is not valid JSON ({reason}). Mend it.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f"an object has the key {max(record, key=keys.count)!r} twice")
    return record


def _rows_of(path: Path, document: Any) -> list[Any]:
    """The records of a list, or of an object in any of the shapes that pandas writes."""
    match document:
        case list():
            return document
        case {"columns": list(names), "data": list(rows)}:
            if all(isinstance(row, list) and len(row) == len(names) for row in rows):
                return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        case dict() if document:
            values = list(document.values())
            lists = [value for value in values if isinstance(value, list)]
            tables = [rows for rows in lists if rows and all(isinstance(r, dict) for r in rows)]
            if len(lists) == len(values) > max(len(tables), 1):
                return _zip_columns(path, document)
            if len(tables) == 1:
                return tables[0]
            if all(isinstance(value, dict) for value in values):
                if all(map(str.isdecimal, index := dict.fromkeys(k for v in values for k in v))):
                    return [{name: v.get(key) for name, v in document.items()} for key in index]
                if all(map(str.isdecimal, document)):
                    return values
    raise InputError(
        f"{path} holds no single table. Save a list with an object for each row, or JSON Lines."
    )


def _zip_columns(path: Path, columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise InputError(f"{path} has columns of {min(lengths)} and of {max(lengths)} rows.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _table(
    path: Path, records: Records, unit: str, options: ReadOptions, find_roles: FindRoles
) -> RawTable:
    """The first pass finds the columns, since any record may leave some out."""
    whole = _kept_whole(options)
    seen: dict[str, None] = {}
    for count, (number, record) in enumerate(records(), 1):
        if not isinstance(record, dict):
            raise InputError(f'{path}, {unit} {number}: expected an object such as {{"a": 1}}.')
        seen |= dict.fromkeys(_flatten(record, whole))
        limits.check_shape(path, count, len(seen))
    if not seen:
        raise InputError(f"{path} has no rows of data.")
    names = Names(path, list(seen))
    for column in names.select(options.tags, "--tags"):
        if "." in (name := names.names[column]) and not whole.mentions(name):
            raise InputError(f"{path} has nested values, so give --tags a name, not a position.")
        if (outer := name.rpartition(".")[0]) in seen and any(
            _flatten(record, whole).get(outer) for _, record in records()
        ):
            raise InputError(
                f"{path}: some rows have their tags in {outer!r} itself, and not in {name!r}. "
                f"Give --tags {outer}."
            )
    roles, decimal = find_roles(names, "names"), options.decimal or "."
    reader = TextCells(names, roles, options.decimal, trusts_points=True, unit=unit)
    remaining = iter(records())
    while block := list(islice(remaining, max(1, BLOCK_CELLS // len(seen)))):
        rows = (_flatten(record, whole) for _, record in block)
        texts = [as_text(row.get(name), decimal) for row in rows for name in seen]
        reader.add(pl.Series(texts, dtype=pl.String), [number for number, _ in block])
    cells, categories, notes = reader.finish()
    return RawTable(path, list(seen), cells, categories, reader.lines.array, notes=notes, unit=unit)


def _kept_whole(options: ReadOptions) -> Names:
    stated = (options.tags, options.ignore, options.text, options.categorical)
    lists = [[each] if isinstance(each, str | int) else each or [] for each in stated]
    items = [str(item) for each in lists for item in each]
    return Names(Path(), [name for item in items for name in (item, *comma_separated(item))])


def _flatten(record: dict[str, Any], whole: Names, prefix: str = "") -> dict[str, Any]:
    """An object or a list of numbers gives several columns: size.height, or vector.1."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + key
        if isinstance(value, dict | list) and value and not whole.mentions(name):
            if isinstance(value, list) and all(isinstance(v, int | float | None) for v in value):
                value = {str(place): number for place, number in enumerate(value, 1)}
            if isinstance(value, dict) and name.count(".") < limits.DEPTH:
                flat |= _flatten(value, whole, f"{name}.")
                continue
        flat[name] = value
    return flat
