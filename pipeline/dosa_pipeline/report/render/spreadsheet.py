"""A table as CSV. Names from users stay text."""

import csv
import io

from dosa_pipeline.report.render.document import Table


def to_csv(table: Table) -> str:
    """A column for each number, so that none has to be parsed out of a text."""
    columns: list[tuple[str, list[object]]] = []
    named = list(enumerate(table.flat_headings))
    named += [(index, table.formerly[name]) for index, name in named if name in table.formerly]
    for index, heading in named:
        cells = [row.cells[index] for row in table.rows]
        keys = list(dict.fromkeys(key for cell in cells for key in cell.numbers))
        for key in sorted(keys, key=bool):
            values = [round(cell.numbers[key], 10) if key in cell.numbers else "" for cell in cells]
            columns.append((f"{heading} {key}".strip(), list(values)))
        if keys:
            notes = [cell.marks if cell.numbers else cell.text.strip("–") for cell in cells]
        else:
            columns.append((heading, [cell.text for cell in cells]))
            notes = [f"{cell.marks} {cell.remark or cell.aside}".strip() for cell in cells]
        if any(notes):
            columns.append((f"{heading} note", list(notes)))
    if any(row.run_ids for row in table.rows):
        columns.append(("MLflow runs", [" ".join(row.run_ids) for row in table.rows]))
    file = io.StringIO()
    lines = zip(*([heading, *values] for heading, values in columns), strict=True)
    csv.writer(file, lineterminator="\n").writerows(map(_inert, line) for line in lines)
    return file.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula; an apostrophe stops that."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
