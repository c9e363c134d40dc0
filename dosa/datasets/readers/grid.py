"""Finding the table in rows of text: titles above it, its header, and remarks below it."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

import polars as pl

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.cells import TextCells
from dosa.datasets.readers.columns import FindRoles, Names
from dosa.datasets.readers.spelling import fold
from dosa.datasets.readers.table import BLOCK_CELLS, Naming, RawTable, line_error, listed, quoted

SAMPLE_ROWS = 200
NUMBER = re.compile(r"\s*[-+]?[.,]?\d([\d.,]*\d)?([eE][-+]?\d+)?\s*")
_COMMENT_STARTS = ("#", "```")
_SUMMARIES = ("total", "totals", "grand total", "sum", "summe", "gesamt", "mean", "average")

GridRow = tuple[int, list[str]]  # the line on which it starts, and its fields


@dataclass(frozen=True)
class TextGrid:
    """The rows of a CSV file or of a sheet that hold anything. `sample` has the first few."""

    path: Path
    sample: list[list[str]]
    rows: Iterator[GridRow]
    n_lines: int


def read_grid(
    grid: TextGrid, options: ReadOptions, find_roles: FindRoles, *, trusts_points: bool
) -> RawTable:
    path, rows, width = grid.path, grid.rows, _find_width(grid.sample)
    limits.check_shape(path, grid.n_lines, width)
    n_titles = _count_titles(path, grid.sample, width, has_header=options.header is not False)
    if options.header is not False:
        n_titles += _count_group_names(path, grid.sample[n_titles:], find_roles)
    titles = [" ".join(fields).strip() for _, fields in islice(rows, n_titles)]
    notes = [f"Skipped above the table: {listed(titles)}."] if titles else []
    naming: Naming = "positions" if options.header is False else "names"
    if options.header is False:
        names = [f"column{number}" for number in range(1, width + 1)]
    else:
        line, header = next(rows, (1, [""]))
        if len(header) == width - 1 and _has_row_names(grid.sample[n_titles + 1 :]):
            header = ["", *header]
            notes.append("The header is one name short, so the first column names the rows.")
        names = _read_header(path, (line, header), width, is_stated=options.header is True)
    columns = Names(path, names)
    roles = find_roles(columns, naming)
    reader = TextCells(columns, roles, options.decimal, trusts_points=trusts_points, unit="line")
    for lines, fields in _blocks(path, rows, width):
        reader.add(pl.Series(fields, dtype=pl.String), lines)
    cells, categories, doubts = reader.finish()
    return RawTable(
        path, names, cells, categories, reader.lines.array, naming, notes=notes + doubts
    )


def _has_row_names(rows: list[list[str]]) -> bool:
    """As R writes them: all different, and no measurements."""
    names = [row[0].strip() for row in rows]
    is_measure = all(map(NUMBER.fullmatch, names)) and not all(map(str.isdecimal, names))
    return len(set(names)) == len(names) and not is_measure


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width] * min(width, 3), width), default=1)


def _find_width(rows: list[list[str]]) -> int:
    """The usual width, without the empty columns that trailing separators make."""
    width = usual_width(rows)
    while width > 1 and not any(row[width - 1].strip() for row in rows if len(row) >= width):
        width -= 1
    return width


def _count_titles(path: Path, rows: list[list[str]], width: int, *, has_header: bool) -> int:
    """The rows above the table. A title or a row of group names fills few of the columns."""
    for count, (fields, following) in enumerate(pairwise([*rows, []])):
        filled = [field for field in fields if field.strip()]
        if len(fields) != width and fields[0].startswith(_COMMENT_STARTS):
            continue
        if not has_header:
            is_title = filled == fields[:1] and width > 2 and not NUMBER.fullmatch(fields[0])
        elif len(fields) != width == len(following) and not any(map(_looks_like_data, following)):
            # R's header, one name short, above words alone
            has_data = any(map(_looks_like_data, chain.from_iterable(rows[count:])))
            is_title = has_data or not 2 <= len(fields) == width - 1
        else:
            is_title = 2 * len(filled) <= width and (width > 2 or bool(fields[0].strip()))
        if not is_title:
            return count
    raise InputError(f"{path} holds no table: no line fills most of {width} column(s).")


def _count_group_names(path: Path, rows: list[list[str]], find_roles: FindRoles) -> int:
    """The rows with gaps or repeats above the one that has the columns that the user names."""
    for count, fields in enumerate(rows[:3]):
        names = [field.strip() for field in fields]
        with suppress(InputError):
            find_roles(Names(path, names), "names")
            return count
        if all(names) and len(set(names)) == len(names):
            break
    return 0


def _looks_like_data(field: str) -> bool:
    return bool(NUMBER.fullmatch(field)) or fold(field) in ("yes", "true")


def _read_header(path: Path, row: GridRow, width: int, *, is_stated: bool) -> list[str]:
    names = [name.strip() for name in _fit_width(path, row, width)]
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
    values = list(filter(_looks_like_data, names))
    counts_up = len(values) > 2 and all(
        this.isdecimal() and len(this) < 10 and following == str(int(this) + 1)
        for this, following in pairwise(values)
    )
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if values and not counts_up and not is_stated:
        reason = (
            f"{quoted(values[0])} looks like data, not like a column's name. "
            "Give --no-header, or --header if this line does hold the names."
        )
        raise line_error(path, row[0], reason)
    if repeated:
        reason = f"two columns are named {quoted(repeated[0])}. Rename one, or give --no-header."
        raise line_error(path, row[0], reason)
    return [name or f"unnamed{number}" for number, name in enumerate(names, start=1)]


def _fit_width(path: Path, row: GridRow, width: int) -> list[str]:
    line, fields = row
    if len(fields) < width or any(map(str.strip, fields[width:])):
        reason = (
            f"the row that starts with {quoted(fields[0])} has {len(fields)} field(s), but the "
            f"table has {width} columns. Mend or delete it, put quotes round cells that hold the "
            "separator, state the --separator, or give --no-quoting if quotes are just text."
        )
        raise line_error(path, line, reason)
    return fields[:width]


def _blocks(
    path: Path, rows: Iterator[GridRow], width: int
) -> Iterator[tuple[list[int], list[str]]]:
    lines: list[int] = []
    cells: list[str] = []
    for line, fields in rows:
        if len(fields) != width:
            if len(fields) == 1 and fields[0].startswith(_COMMENT_STARTS):
                continue
            fields = _fit_width(path, (line, fields), width)
        if len(cells) >= BLOCK_CELLS:
            yield lines, cells
            lines, cells = [], []
        lines.append(line)
        cells += fields
    if lines:
        _refuse_footer(path, lines, cells, width)
        yield lines, cells


def _refuse_footer(path: Path, lines: list[int], cells: list[str], width: int) -> None:
    *earlier, last = cells[::width]
    if len(earlier) < 2 or last in earlier or NUMBER.fullmatch(last):
        return
    stands_apart = lines[-1] - lines[-2] > lines[1] - lines[0]
    is_remark = stands_apart and width > 2 and not any(map(str.strip, cells[1 - width :]))
    if is_remark or fold(last).rstrip(":") in _SUMMARIES:
        reason = f"{quoted(last)} looks like a total or a remark below the table. Delete the row."
        raise line_error(path, lines[-1], reason)
