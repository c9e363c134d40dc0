"""CSV and TSV as spreadsheets and people write them. The csv module splits the rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.columns import FindRoles, Names
from dosa.datasets.readers.grid import (
    NUMBER,
    SAMPLE_ROWS,
    GridRow,
    TextGrid,
    read_grid,
    usual_width,
)
from dosa.datasets.readers.source import Source
from dosa.datasets.readers.table import RawTable, line_error

_SAMPLE_CHARACTERS = 2**20
_R_STRING = r'"(?:\\"|[^"])*+"'
_NO_SEPARATOR = "\x1f"  # a control character, for a file of one column
_STAND_IN = "\x1e"  # for a separator of several characters, which the csv module does not take


def read_delimited(source: Source, options: ReadOptions, find_roles: FindRoles) -> RawTable:
    path, sample, quoting = source.path, _sample(source), options.quoting
    separator = options.field_separator or (
        _NO_SEPARATOR
        if _is_one_text(path, sample, options, find_roles)
        else _find_separator(path, sample, quoting)
    )
    lines: Iterable[str] = source.lines()
    if is_from_r := _starts_like_r(sample):  # R escapes a quote where CSV doubles it
        sample = [line.replace('\\"', '""') for line in sample]
        lines = (line.replace('\\"', '""') for line in lines)
    rows = _split(path, lines, separator, quoting, strict=True)
    earlier_limit = csv.field_size_limit(limits.LINE_BYTES)  # a cell may hold a whole document
    try:
        grid = TextGrid(
            path, _split_leniently(path, sample, separator, quoting), rows, source.n_lines
        )
        return read_grid(grid, options, find_roles, trusts_points=separator == "," or is_from_r)
    finally:
        csv.field_size_limit(earlier_limit)


def _sample(source: Source) -> list[str]:
    sample, size = [], 0
    for line in islice(filter(str.strip, source.lines()), SAMPLE_ROWS):
        sample.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS and len(sample) > 2:
            break
    return sample


def _split(
    path: Path, lines: Iterable[str], separator: str, quoting: bool | None, *, strict: bool
) -> Iterator[GridRow]:
    """The rows that hold anything, without Excel's ``sep=`` line."""
    mark, quote = separator, None if quoting is False else '"'
    if len(separator) > 1:
        mark, lines = _STAND_IN, (line.replace(separator, _STAND_IN) for line in lines)
    if separator != " " and quote:
        after_quote = re.compile(rf'("(?:[^"]++|"")*+") *(?={re.escape(mark)}|$)')
        lines = (after_quote.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(
        lines, delimiter=mark, quotechar=quote, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for fields in reader:
            if strict and quoting is None and reader.line_num > line:
                _refuse_swallowed_rows(path, line, fields, mark)
            if mark != separator:
                fields = [field.replace(mark, separator) for field in fields]
            is_row = any(map(str.strip, fields)) or (separator == _NO_SEPARATOR and fields == [""])
            if is_row and not (line == 1 and fields[0][:4] == "sep="):
                yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            reason = (
                f"a quote is out of place or never closed, or a cell is too long ({error}). "
                "If the file's quotes are just text, give --no-quoting."
            )
            raise line_error(path, line, reason) from None


def _refuse_swallowed_rows(path: Path, line: int, fields: list[str], separator: str) -> None:
    """Lines within one pair of quotes may each be a whole row. With commas that is often chance."""
    lines = list(filter(str.strip, separator.join(fields).split("\n")))
    widths = {text.count(separator) + 1 for text in lines}
    if separator not in ",; " and len(lines) > 1 and widths == {len(fields)} != {1}:
        reason = (
            f"a quotation runs over {len(lines)} lines that each look like a row. "
            "Give --no-quoting if they are rows, or --quoting if they are one."
        )
        raise line_error(path, line, reason)


def _split_leniently(
    path: Path, sample: list[str], separator: str, quoting: bool | None
) -> list[list[str]]:
    return [fields for _, fields in _split(path, sample, separator, quoting, strict=False)]


def _is_one_text(
    path: Path, sample: list[str], options: ReadOptions, find_roles: FindRoles
) -> bool:
    """Whether the first line names the one column that is wanted, whose commas are then text."""
    name = "".join(sample[:1]).strip().strip('"')
    if options.header is False or ((options.labels or options.tags) and not options.labels_file):
        return False  # labels make a second column
    try:
        roles = find_roles(Names(path, [name]), "names")
    except InputError:
        return False
    return bool(roles.text) and not re.search(r'[,;|\t"]', name)


def _starts_like_r(sample: list[str]) -> bool:
    return bool(sample and re.fullmatch(rf"({_R_STRING} )+{_R_STRING}\s*", sample[0]))


def _find_separator(path: Path, sample: list[str], quoting: bool | None) -> str:
    """The one that gives most rows the same width and, between equals, most numbers."""
    if sample and (stated := re.match(r"sep=([^\n\"])", sample[0])):
        return stated[1]
    if _starts_like_r(sample):
        return " "
    merits: dict[str, tuple[int, float]] = {}
    for separator in "\t;|, ":
        rows = _split_leniently(path, sample, separator, quoting)
        width = usual_width(rows)
        if width > 1 and not (separator == " " and merits):
            even = [row for row in rows if len(row) == width]
            fields = list(islice(chain.from_iterable(even), 10_000))
            numbers = sum(bool(NUMBER.fullmatch(field)) for field in fields)
            merits[separator] = (len(even), numbers / len(fields))
    return max(merits, key=merits.__getitem__, default=",")
