"""CSV as people save it: the clean file's result, or a message that names the cause."""

import re
import unicodedata

import pytest

from dosa._utils.errors import InputError

CLEAN = """\
mass,body length,home,sings,swims
1200.5,-3,Café,1,0
0.25,4,marsh,0,1
7.75,1500,Café,1,1
2.5,6,marsh,0,0
"""
X = [[1200.5, -3, 1, 0], [0.25, 4, 0, 1], [7.75, 1500, 1, 0], [2.5, 6, 0, 1]]
Y = [[1, 0], [0, 1], [1, 1], [0, 0]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ROWS = CLEAN.partition("\n")[2]


def labels_as(yes, no):
    return re.sub(r"(?<=,)[01](?=[,\n])", lambda cell: (no, yes)[int(cell[0])], CLEAN)


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace("body length", "length").replace(",", "   "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"').replace("1500", '"1,500"'),
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("1500", "1.500"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200").replace("1500", "1 500"),
    "exponents and signs": CLEAN.replace("0.25", "+2.5E-1").replace("-3", "−3"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252") + b"\x1a",
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Birds of 2024\n\n" + CLEAN,
    "title with commas": "Birds, spring, 2024, final\n" + CLEAN,
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "padded title": "Birds;;;;\n;;;;\n" + EUROPEAN,
    "export details": "Exported,2024-01-01\nBy,lab\n" + CLEAN,
    "group names": "body,,,labels,\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "comments": "# made, at last, by script\n" + CLEAN.replace("\n0.25", "\n# checked\n0.25"),
    "numpy header": "# " + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": CLEAN.replace(ROWS, ROWS.replace("\n", ",\n")),
    "stray spaces": CLEAN.replace(",", " , "),
    "quotes and spaces": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "capitals": CLEAN.upper(),
    "one value in capitals": CLEAN.replace("marsh", "Marsh.", 1),
    "one separate accent": CLEAN.replace("é", unicodedata.normalize("NFD", "é"), 1),
    "yes and no": labels_as("Yes", "no"),
    "true and false": labels_as("TRUE", "False"),
    "signs": labels_as("+1", "-1"),
    "whole numbers with a point": labels_as("1.0", "0.0"),
    "mixed words and digits": labels_as("yes", "0"),
}

REFUSED = {
    "short row": (CLEAN.replace("4,marsh", "marsh"), "line 3: .*4 field"),
    "long row": (CLEAN.replace("1500", "1,500"), "line 4: .*6 field"),
    "open quote": (CLEAN.replace(",0,1", ',0,"1'), "line 3: a quote"),
    "word among numbers": (CLEAN.replace("7.75", "about 8"), "line 4: 'about 8' .*'mass'"),
    "mostly dashes": (
        "x,a,b\n" + "".join(f"{n},1,0\n" + "-,0,1\n" * 2 for n in range(11)),
        "line 3: '-'",
    ),
    "units": (re.sub(r"(\d\.\d+)", r"\1 kg", CLEAN), "line 2: '1200.5 kg'"),
    "percent": (re.sub(r"(\d\.\d+)", r"\1%", CLEAN), "line 2: '1200.5%'"),
    "currency": (re.sub(r"(\d+\.\d+)", r"$\1", CLEAN), r"line 2: '\$1200.5'"),
    "brackets": (CLEAN.replace("-3", "(3)"), r"line 2: '\(3\)'"),
    "spreadsheet error": (CLEAN.replace("7.75", "#DIV/0!"), "line 4: '#DIV/0!'"),
    "infinity": (CLEAN.replace("7.75", "inf"), "line 4: 'inf'.*not a finite"),
    "units row": (CLEAN.replace(ROWS, "g,cm,,,\n" + ROWS), "line 2: 'g'.*units"),
    "repeated header": (CLEAN + CLEAN, "line 6: 'mass'"),
    "total row": ("who,x,sings,swims\n" + "a,1,0,0\n" * 3 + "Total,3,0,0", "line 5: 'Total'"),
    "remark below": (CLEAN + "\nSource: lab,,,,\n", "line 7: 'Source: lab'.*remark"),
    "currency code": (re.sub(r"(\d+\.\d+)", r"EUR \1", CLEAN), "line 2: 'EUR 1200.5'"),
    "a name too few": (CLEAN.replace("mass,", ""), "line 1: .*4 field"),
    "two decimal marks": (EUROPEAN.replace("7,75", "7.75"), "line 4: '7.75'.*mark ','"),
    "a point typed for a comma": (EUROPEAN.replace("7,75", "7.750"), "line 4: .*--decimal"),
    "commas either way": ('x,sings,swims\n"1,200",1,0\n5,0,1\n', "line 2: '1,200'.*--decimal"),
    "points either way": ("x;sings;swims\n5;0;1\n1.200;1;0\n", "line 3: '1.200'.*--decimal"),
    "no header": (ROWS, "line 1: .*--no-header"),
    "repeated name": (CLEAN.replace("home", "mass"), "line 1: two columns are named 'mass'"),
    "header only": (CLEAN.replace(ROWS, ""), "no rows"),
    "empty": ("", "is empty"),
    "zero byte": (CLEAN.replace("marsh", "marsh\0"), "line 3: .*zero byte"),
    "two encodings": (CLEAN.encode() + b"1,2,Caf\xe9,0,1\n", "line 6: .*--encoding"),
    "multi-class": (CLEAN.replace("1,1\n", "1,2\n"), "line 4: .*'swims' holds 2.*multi-class"),
    "numeric target": (CLEAN.replace("1,1\n", "1,0.5\n"), "line 4: .*holds 0.5.*numeric"),
    "class names": (labels_as("cat", "dog"), "line 2: .*'sings' holds 'cat'"),
    "both 0 and -1": (CLEAN.replace("1,1\n", "1,-1\n"), "line 4: .*holds -1"),
    "empty label": (CLEAN.replace("1,1\n", "1,\n"), "line 4: .*--missing-labels"),
    "spreadsheet": (b"PK\x03\x04...", "damaged or is not a zip"),
}


@pytest.mark.parametrize("variant", SAME)
def test_same_as_the_clean_file(read_text, variant):
    data = read_text(SAME[variant], labels="sings,swims")
    assert (data.X_train.tolist(), data.Y_train.tolist()) == (X, Y)
    assert data.feature_names[::2] in (["mass", "home=café"], ["MASS", "HOME=café"])


@pytest.mark.parametrize("fault", REFUSED)
def test_refused_with_file_line_and_reason(read_text, fault):
    content, reason = REFUSED[fault]
    with pytest.raises(InputError, match=rf"data\.csv.*{reason}"):
        read_text(content, labels="last:2")


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.2), (",", 1200)])
def test_a_stated_decimal_mark_settles_the_doubt(read_text, decimal, value):
    data = read_text("x;sings\n1.200;1\n", labels="sings", decimal=decimal)
    assert data.X_train.tolist() == [[value]]


def test_a_decimal_comma_far_down_the_file(read_text):
    data = read_text("x;y;sings\n" + "1;2;1\n" * 50_000 + "1,5;2;0\n", labels="sings")
    assert data.X_train[-2:, 0].tolist() == [1, 1.5]


def test_lines_are_counted_through_cells_that_span_several(read_text):
    with pytest.raises(InputError, match="line 5: the label"):
        read_text('x,note,sings\n1,"a\nb\nc",1\n2,d,7\n', labels="sings")


def test_a_title_above_rows_without_a_header(read_text):
    data = read_text("Birds,,,,\n" + ROWS, labels="4-5", header=False)
    assert (data.X_train.tolist(), data.notes) == (X, ["Skipped above the table: 'Birds'."])


def test_a_table_of_r_with_words_alone(read_text):
    content = '"plot" "tags"\n"one" "a \\"b\\", c" "x|y"\n"two" "b" "y"\n'
    data = read_text(content, tags="tags", text="plot")
    assert (data.feature_names[0], data.Y_train.tolist()) == ("plot:b", [[1, 1], [0, 1]])


def test_a_cell_may_hold_a_long_document(read_text):
    assert (
        read_text(f"plot,sky\n{'word ' * 30_000},1\n", labels="sky", text="plot").X_train.nnz == 1
    )


def test_numbers_as_names(read_text):
    assert read_text("0,1,2\n5,6,1\n", labels="last:1").label_names == ["2"]
    assert read_text("1990,2020\n5,1\n", labels="2020", header=True).feature_names == ["1990"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["é", "Größe", "prix €", "año ±½", "“naïve”"])
def test_a_short_western_file_is_not_garbled(read_text, encoding, name):
    assert read_text(f"x,{name}\n1,1\n".encode(encoding), labels="2").label_names == [name]


def test_utf_16_with_hardly_a_zero_byte(read_text):
    name = "空と海の色" * 20
    assert read_text(f"x,{name}\n1,1\n".encode("utf-16"), labels="2").label_names == [name]


def test_an_accent_far_down_the_file(read_text, monkeypatch):
    monkeypatch.setattr("dosa.datasets.readers.source._CHUNK", 100)
    data = read_text(("x,tags\n" + "1,a|b\n" * 50 + "2,é\n").encode("cp1252"), tags="tags")
    assert data.label_names == ["a", "b", "é"]


def test_a_stated_encoding(read_text):
    data = read_text("x,Łódź\n1,1\n".encode("cp1250"), labels="last:1", encoding="cp1250")
    assert data.label_names == ["Łódź"]


@pytest.mark.parametrize(
    "cells",
    [("sky, Sea", "sea", ""), ("sky;sea", "sea;sea;", "NA"), ("['sky', 'sea']", "['sea']", "[]")],
)
def test_tags(read_text, cells):
    rows = "".join(f'{number},"{cell}"\n' for number, cell in enumerate(cells))
    data = read_text("x,tags\n" + rows, tags="Tags")
    assert [name.lower() for name in data.label_names] == ["sea", "sky"]
    assert data.Y_train.tolist() == [[1, 1], [1, 0], [0, 0]]


def test_numbered_tags_are_not_decimal_commas(read_text):
    data = read_text("x;tags\n1.5;1,2\n2;2\n", tags="tags")
    assert (data.label_names, data.Y_train.tolist()) == (["1", "2"], [[1, 1], [0, 1]])


@pytest.mark.parametrize(("cell", "separator"), [("a b", " "), ('"a;b,c"', ";")])
def test_a_tag_separator_in_doubt_is_asked_for(read_text, cell, separator):
    with pytest.raises(InputError, match=r"line 3: .*--tag-separator"):
        read_text(f"x,tags\n1,a\n2,{cell}\n", tags="tags")
    data = read_text(f"x,tags\n1,a\n2,{cell}\n", tags="tags", tag_separator=separator)
    assert data.Y_train.tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "does not say which of its columns are labels"),
        ({"labels": "sing"}, "no column 'sing'.*Did you mean 'sings'"),
        ({"labels": "last:5"}, "one a feature"),
        ({"labels": "4-9"}, "has columns 1 to 5"),
        ({"labels": "4-5", "ignore": "1-3"}, "0 feature"),
        ({"labels": "4", "tags": "5"}, "not both"),
        ({"tags": "mass"}, "holds numbers, not tags"),
        ({"label": "4"}, "Did you mean 'labels'"),
        ({"format": "cvs"}, "Did you mean 'csv'"),
        ({"encoding": "klingon"}, "not an encoding"),
        ({"separator": '"'}, "--separator cannot be"),
    ],
)
def test_bad_options(read_text, options, reason):
    with pytest.raises(InputError, match=reason):
        read_text(CLEAN, **options)
