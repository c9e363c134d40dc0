"""Parquet, read by PyArrow."""

import json
import re
from typing import Any

import numpy as np
import polars as pl

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.cells import TextCells
from dosa.datasets.readers.columns import FindRoles, Names, Roles
from dosa.datasets.readers.source import Source
from dosa.datasets.readers.table import BLOCK_CELLS, LIST_SEPARATOR, RawTable, quoted


def read_parquet(source: Source, options: ReadOptions, find_roles: FindRoles) -> RawTable:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        leaves = range(pq.read_metadata(source.file).num_columns)
        file = pq.ParquetFile(source.file, read_dictionary=leaves, page_checksum_verification=True)
        return _read(source, file, options, find_roles)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{source.path} is damaged or is not Parquet ({reason}).") from None


def _read(source: Source, file: Any, options: ReadOptions, find_roles: FindRoles) -> RawTable:
    path, facts, names = source.path, file.metadata, file.schema_arrow.names
    while names and re.fullmatch(r"__index_level_\d+__", names[-1]):  # pandas appends its index
        names.pop()
    limits.check_shape(path, facts.num_rows, len(names))
    groups = [facts.row_group(group) for group in range(facts.num_row_groups)]
    n_values = sum(g.column(leaf).num_values for g in groups for leaf in range(g.num_columns))
    limits.check(path, n_values, limits.CELLS, "cells (rows × columns)")
    size = sum(group.total_byte_size for group in groups)
    limits.check(path, size, limits.BYTES, "bytes, decompressed")
    table = RawTable(path, names, np.empty((facts.num_rows, len(names))))
    pandas_index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    table.index_columns = frozenset(at for at, name in enumerate(names) if name in pandas_index)
    roles = find_roles(Names.of(table), "names")
    for index, name in enumerate(names):
        if index in roles.unread:
            table.cells[:, index] = np.nan
            continue
        column = file.reader.read_column(index)
        column.validate(full=True)
        limits.check(path, sum(map(_text_bytes, column.chunks)), limits.BYTES, "bytes of text")
        if len(column) != len(table):
            raise ValueError(f"the column {quoted(name)} has {len(column)} rows")
        if index in roles.verbatim and str(column.type).endswith("int64"):
            column = column.cast("string")  # a long identifier would not survive as a float
        if (texts := _texts(table, name, column, is_text=index in roles.text)) is None:
            table.cells[:, index] = column.cast("float64", safe=False).to_numpy()
            continue
        role = Roles(
            text=frozenset([0] * (index in roles.text)),
            verbatim=frozenset([0] * (index in roles.verbatim)),
        )
        reader = TextCells(
            Names(path, [name]), role, options.decimal, trusts_points=True, unit="row"
        )
        for start in range(0, len(texts), BLOCK_CELLS):
            block = texts[start : start + BLOCK_CELLS]
            reader.add(block, range(start + 1, start + 1 + len(block)))
        cells, categories, notes = reader.finish()
        table.cells[:, index] = cells[:, 0]
        if categories:
            table.categories[index] = categories[0]
        table.notes += notes
    table.refuse_infinity()
    return table


def _text_bytes(chunk: Any) -> int:
    """What the text takes once written out, since Parquet holds a repeated string only once."""
    import pyarrow.compute as pc

    chunk = getattr(chunk, "values", chunk)  # of a list
    if not hasattr(chunk, "dictionary") or not re.search("string|binary", str(chunk.type)):
        return 0
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0


def _texts(table: RawTable, name: str, column: Any, *, is_text: bool) -> pl.Series | None:
    """The column as text, or None if it is numeric. A list becomes one cell of tags."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind, is_a = column.type, pa.types
    if is_a.is_integer(kind) or is_a.is_floating(kind) or is_a.is_decimal(kind) or kind == "bool":
        return None
    try:
        if is_a.is_list(kind) or is_a.is_large_list(kind):
            joined = pc.binary_join(column.cast(pa.list_(pa.string())), LIST_SEPARATOR)
            return (pl.Series(joined) + LIST_SEPARATOR).fill_null("")
        return pl.Series(column.cast(pa.large_string())).fill_null("")
    except pa.ArrowException:
        if is_text:  # records of tags, which are parsed as they would be in JSON
            cells = column.to_pylist()
            return pl.Series(["" if c is None else json.dumps(c, default=str) for c in cells])
        raise InputError(
            f"{table.source}: the column {quoted(name)} holds {kind}, which is neither numbers "
            "nor text. Name it in --ignore."
        ) from None
