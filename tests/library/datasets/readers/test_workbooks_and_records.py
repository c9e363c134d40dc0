"""What is particular to workbooks and to JSON."""

import io
import json

import openpyxl
import pandas as pd
import pytest

from dosa import InputError
from dosa.datasets import limits

ROWS = [["x", "home", "sky"], [1.234, "reef", True], [20, "reef", False]]
X, Y = [[1.234, 1], [20, 1]], [[1], [0]]


def workbook(edit=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(sheet)
    book.save(file := io.BytesIO())
    return file.getvalue()


WORKBOOKS = {
    "away from the corner": lambda: workbook(a=[[], [], *([None, None, *row] for row in ROWS)]),
    "a title": lambda: workbook(a=[["Birds"], [], *ROWS]),
    "a sheet of remarks": lambda: workbook(notes=[["Made in May"], ["by the lab"]], a=ROWS),
    "a hidden sheet": lambda: workbook(
        lambda sheet: setattr(sheet, "sheet_state", "hidden"), a=ROWS, old=ROWS[:2]
    ),
    "merged cells": lambda: workbook(
        lambda sheet: sheet.merge_cells("C3:C4"), a=[[], *([None, *row] for row in ROWS)]
    ),
}


@pytest.mark.parametrize("kind", WORKBOOKS)
def test_workbooks_as_people_keep_them(read_text, kind):
    data = read_text(WORKBOOKS[kind](), "a.xlsx", labels="last:1")
    assert (data.X_train.tolist(), data.Y_train.tolist()) == (X, Y)


def test_the_choice_of_a_sheet(read_text):
    content = workbook(May=ROWS[:2], June=ROWS)
    with pytest.raises(InputError, match=r"'May', 'June'\. Choose one with --sheet"):
        read_text(content, labels="sky")
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read_text(content, labels="sky", sheet="Jun")
    for sheet in "june", 3, "3":
        assert read_text(content, labels="sky", sheet=sheet).Y_train.tolist() == Y


def test_an_error_gives_the_row_of_the_sheet(read_text):
    with pytest.raises(InputError, match="line 6: the label 'sky' holds 7"):
        read_text(workbook(a=[[], [], ["x", "sky"], [1, 1], [], [2, 7]]), labels="sky")


def test_limits_hold_for_workbooks(read_text, monkeypatch):
    with pytest.raises(InputError, match=r"limit of .* in a sheet"):
        read_text(workbook(lambda sheet: sheet.cell(500_000, 9000, "stray"), a=ROWS))
    monkeypatch.setattr(limits, "BYTES", 10_000)
    with pytest.raises(InputError, match="limit of 10,000 bytes, decompressed"):
        read_text(workbook(a=ROWS))


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split"])
def test_json_as_pandas_writes_it(read_text, orient):
    content = pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_json(orient=orient)
    data = read_text(content, "a.json", labels="sky")
    assert (data.X_train.tolist(), data.Y_train.tolist()) == (X, Y)


def test_nested_records_that_leave_keys_out(read_text):
    records = [
        {"size": {"mass": 2}, "vector": [0.5, 1], "tags": {"sky": 1}, "meta": {"a": [1]}},
        {"tags": {"sea": 1}, "vector": [3, 4]},
    ]
    content = json.dumps({"version": 1, "rows": records}, indent=1)
    data = read_text(content, "a", tags="tags", ignore="meta")
    assert data.feature_names == ["size.mass", "vector.1", "vector.2"]
    assert data.X_train.tolist() == [[2, 0.5, 1], [2, 3, 4]]
    assert data.Y_train.tolist() == [[0, 1], [1, 0]]
    with pytest.raises(InputError, match="a name, not a position"):
        read_text(content, "a", tags=4)


def test_json_on_one_line_is_not_held_to_the_limit_on_lines(read_text, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 10)
    assert read_text('{"x": [1, 2], "sky": [1, 0]}', "a.json", labels="sky").Y_train.tolist() == Y


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ('{"x": 1, "sky": 1}\n\n{"x": 2, "sky"', "line 3: this is not valid JSON"),
        ('[\n{"x": 1, "sky": 1},\n]', "line [23]: this is not valid JSON"),
        ('{"x": 1, "sky": 1}\n{"x": 1, "x": 2}', "line 2: .*'x' twice"),
        ('{"x": 1, "sky": 1}\n[1, 1]', "line 2: expected an object"),
        ('{"x": 1, "sky": 1}\n{"x": 2}', "line 2: the label 'sky' is missing"),
        ('{"x": [1, 2], "sky": [1]}', "columns of 1 and of 2 rows"),
        ('{"train": [{"x": 1}], "test": [{"x": 2}]}', "no single table"),
        ("[" * 100_000, "not valid JSON"),
        ("[]", "no rows"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json(read_text, content, reason):
    with pytest.raises(InputError, match=rf"a\.json.*{reason}"):
        read_text(content, "a.json", labels="sky")
