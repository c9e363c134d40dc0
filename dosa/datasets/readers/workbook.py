"""Excel and OpenDocument workbooks, read by calamine."""

import re
import zipfile
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from dosa._utils.errors import InputError, suggest
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.columns import FindRoles, Names
from dosa.datasets.readers.grid import SAMPLE_ROWS, GridRow, TextGrid, read_grid
from dosa.datasets.readers.source import Source, open_zip, refusing_damage
from dosa.datasets.readers.spelling import as_text
from dosa.datasets.readers.table import RawTable, listed

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def read_workbook(source: Source, options: ReadOptions, find_roles: FindRoles) -> RawTable:
    from python_calamine import CalamineWorkbook

    with refusing_damage(source.path, "a workbook"):
        if source.head(2) == b"PK":
            _check_sizes(source)
        source.file.seek(0)
        sheet = _choose_sheet(source, CalamineWorkbook.from_filelike(source.file), options.sheet)
    rows = _rows(sheet, options.decimal or ".")
    first = list(islice(rows, SAMPLE_ROWS))
    grid = TextGrid(source.path, [fields for _, fields in first], chain(first, rows), sheet.height)
    return read_grid(grid, options, find_roles, trusts_points=True)


def _check_sizes(source: Source) -> None:
    """calamine holds the whole rectangle of a sheet, however few of its cells are filled."""
    with open_zip(source.path, source.file) as archive:
        for member in archive.infolist():
            with archive.open(member) as content:
                if last := _LAST_CELL.search(content.read(4096)):
                    width = sum(26**i * (letter - 64) for i, letter in enumerate(last[1][::-1]))
                    what = "cells (rows × columns) in a sheet"
                    limits.check(source.path, width * int(last[2]), limits.SHEET_CELLS, what)
        if archive.testzip():  # also finds a member that is longer than it says
            raise zipfile.BadZipFile("a part fails its checksum")


def _choose_sheet(source: Source, workbook: Any, stated: str | int | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    names = workbook.sheet_names
    if stated is not None:
        index = Names(source.path, names).get(str(stated))
        if index is None and str(stated) in map(str, range(1, len(names) + 1)):
            index = int(stated) - 1
        if index is None:
            raise InputError(f"{source.path} has no sheet {stated!r}. {suggest(stated, names)}")
        names = [names[index]]
    else:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        names = [
            each.name for each in workbook.sheets_metadata if (each.typ, each.visible) == shown
        ]
    filled = [sheet for sheet in map(workbook.get_sheet_by_name, names) if sheet.start]
    if not filled:
        raise InputError(f"{source.path} has no data in {listed(names) or 'a visible sheet'}.")
    tables = [sheet for sheet in filled if min(sheet.width, sheet.height) > 1]
    if len(filled) > len(tables) == 1:  # the others hold a few lines of remarks
        source.notes.append(f"The sheet {tables[0].name!r} was read, as the only one with a table.")
        return tables[0]
    if len(filled) > 1:
        shown_names = listed([sheet.name for sheet in filled], 20)
        raise InputError(f"{source.path} has the sheets {shown_names}. Choose one with --sheet.")
    return filled[0]


def _rows(sheet: Any, decimal: str) -> Iterator[GridRow]:
    """A cell that is merged downwards holds its value in each of its rows."""
    (top, left), (bottom, _) = sheet.start, sheet.end
    continued: dict[int, list[int]] = {}
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        for row in range(first + 1, min(last, bottom) + 1):
            continued.setdefault(row, []).append(column - left)
    above: list[str] = []
    for row, cells in enumerate(islice(sheet.iter_rows(), top, None), top):
        fields = [as_text(cell, decimal) for cell in cells]
        for column in continued.get(row, ()):
            if 0 <= column < len(above):
                fields[column] = above[column]
        if any(map(str.strip, above := fields)):
            yield row + 1, fields
