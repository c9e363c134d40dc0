"""Each way of writing a row's tags gives the same labels, or a refusal with a remedy."""

import csv
import io
import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dosa import InputError
from dosa.datasets import read
from dosa.datasets.readers.spelling import fold

NAMES = st.lists(
    st.text(" ,;|/'\"\\[](){}:%é中😀x", max_size=5).map(lambda end: " ".join(f"g{end}".split())),
    min_size=3,
    max_size=3,
    unique_by=fold,
)
ROWS = [[0, 1], [1], [], [0, 1, 2], [2]]
Y = [[int(label in row) for label in range(3)] for row in ROWS]


def r_vector(tags, _):
    inside = ", ".join(json.dumps(tag, ensure_ascii=False) for tag in tags)
    return {0: "character(0)", 1: "".join(tags)}.get(len(tags), f"c({inside})")


def in_quotes(tags):
    return [json.dumps(tag, ensure_ascii=False) for tag in tags]


WRITERS = {
    "list": lambda tags, _: repr(tags),
    "tuple": lambda tags, _: repr(tuple(tags)),
    "set": lambda tags, _: repr(set(tags)),
    "frozenset": lambda tags, _: repr(frozenset(tags)),
    "json": lambda tags, _: json.dumps(tags).replace("/", "\\/"),
    "numpy 2 list": lambda tags, _: repr(list(np.array(tags))),
    "numpy str": lambda tags, _: str(np.array(tags)),
    "numpy repr": lambda tags, _: repr(np.array(tags, object)),
    "dict of bits": lambda tags, names: repr({name: float(name in tags) for name in names}),
    "json of truths": lambda tags, names: json.dumps({name: name in tags for name in names}),
    "dict of signs": lambda tags, names: repr({n: np.int64(2 * (n in tags) - 1) for n in names}),
    "dict of scores": lambda tags, _: repr({tag: 0.5 + len(tag) for tag in tags}),
    "pairs": lambda tags, _: repr([(tag, 0.9) for tag in tags]),
    "records": lambda tags, names: repr([{"id": names.index(t), "name": t} for t in tags]),
    "marked records": lambda tags, names: json.dumps(
        [{"label": name, "value": name in tags} for name in names]
    ),
    "names by identifier": lambda tags, names: json.dumps(
        {f"/m/{names.index(t)}": t for t in tags}
    ),
    "r": r_vector,
    "postgresql": lambda tags, _: "{" + ",".join(in_quotes(tags)) + "}",
    "quoted": lambda tags, _: ", ".join(in_quotes(tags)),
}


def as_csv(cells):
    csv.writer(text := io.StringIO()).writerows([("x", "tags"), *enumerate(cells)])
    return text.getvalue()


@pytest.mark.parametrize("way", WRITERS)
@settings(max_examples=12)
@given(NAMES)
def test_round_trip(tmp_path_factory, way, names):
    path = tmp_path_factory.getbasetemp() / "tags.csv"
    path.write_bytes(as_csv(WRITERS[way]([names[i] for i in row], names) for row in ROWS).encode())
    data = read(path, tags="tags", test_size=0)
    assert sorted(data.label_names) == sorted(names)
    assert data.Y_train[:, list(map(data.label_names.index, names))].tolist() == Y


@pytest.mark.parametrize(
    "cells",
    [
        ["[1, 1, 0]", "[0, 1, 0]"],
        ["[1. 1. 0.]", "[0. 1. 0.]"],
        ["[ True  True False]", "[False  True False]"],
        ["(True, True, False)", "(False, True, False)"],
        ["array([1, 1, 0], dtype=int8)", "array([0, 1, 0], dtype=int8)"],
        ["tensor([1., 1., 0.])", "tensor([0., 1., 0.])"],
        ["1;1;-1", "-1;1;-1"],
        ["110", "010"],
    ],
    ids=str,
)
def test_vectors(read_text, cells):
    data = read_text(as_csv(cells), tags="tags")
    assert data.label_names == ["label1", "label2", "label3"]
    assert data.Y_train.tolist() == [[1, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["[0, 1]", "[1]"], ["0", "1"]),
        (["[3, 7]", "7"], ["3", "7"]),
        (["[a, b]", "[b]"], ["a", "b"]),
        (["(a, b)", "(b)"], ["a", "b"]),
        (['{"a, z",b}', "{b}"], ["a, z", "b"]),
        (["'a; z', b", "b"], ["a; z", "b"]),
        (["<a><c++>", "<c++>"], ["a", "c++"]),
        (["a\nb c", "b c"], ["a", "b c"]),
        (["{a: 1, b: 1}", "{a: 0, b: 1}"], ["a", "b"]),
        (["a=0.9|b=0.5", "b=0.7"], ["a", "b"]),
        (["c(a = 1, b = 1)", "c(a = 0, b = 1)"], ["a", "b"]),
        (["3:4", "c(4)"], ["3", "4"]),
        (["topic:1|topic:2", "topic:2"], ["topic:1", "topic:2"]),
        (["Children's|Drama (TV)", "Drama (TV)"], ["Children's", "Drama (TV)"]),
        (["AC/DC, sci-fi", "sci-fi"], ["AC/DC", "sci-fi"]),
    ],
    ids=str,
)
def test_other_spellings(read_text, cells, names):
    data = read_text(as_csv(cells), tags="tags")
    assert (data.label_names, data.Y_train.tolist()) == (names, [[1, 1], [0, 1]])


@pytest.mark.parametrize("mark", "/+&#:\t、-_")
def test_an_unusual_separator_is_asked_for(read_text, mark):
    content = as_csv(["pop", f"jazz{mark}pop"])
    with pytest.raises(InputError, match=r"line 3: .*--tag-separator"):
        read_text(content, tags="tags")
    assert read_text(content, tags="tags", tag_separator=mark).label_names == ["jazz", "pop"]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["['a']", "['a', 'b"], "line 3: .*brackets or quotes.*JSON list"),
        (["a", "List(a, b)"], "line 3: .*brackets or quotes"),
        (["a", "[<Tag: a>, <Tag: b>]"], "line 3: .*brackets or quotes"),
        (["[]", json.dumps(["['a', 'b']"])], "line 3: cannot tell the tags"),
        (["[]", "[{'name': 'a', 'chosen': False}]"], "line 3: cannot tell the tags"),
        (["{'a': 0.9, 'b': 0.1}", "{'a': 0.2, 'b': 0.6}"], "scores every tag.*threshold"),
        (["{'a': 1, 'b': 0}", "{'a': -1, 'b': 1}"], "line 3: .*--label-values"),
        (["{'a': 1, 'b': 0}", "{'a': None, 'b': 1}"], "line 3: .*--missing-labels"),
        (["[1, 0, 0]", "[0, 1, 0]", "[1, 1]"], "line 4: .*does not have 3 values"),
        (["{'a': 'seen', 'b': 'not'}", "{}"], "line 2: .*'seen'.*--label-values"),
        (["[2, 0, 0]", "[1, 1, 0]"], "line 2: .*holds '2'"),
        (["['a']", "['a', 'b', ...]"], "line 3: .*cut short"),
        (["[0.9, 0.1]", "[0.5, 0.5]"], "holds numbers, not tags"),
    ],
    ids=str,
)
def test_a_doubtful_cell_is_refused(read_text, cells, reason):
    with pytest.raises(InputError, match=reason):
        read_text(as_csv(cells), tags="tags")


def test_code_in_a_cell_is_not_run(read_text, tmp_path):
    with pytest.raises(InputError, match="brackets or quotes"):
        read_text(as_csv([f"[open({str(tmp_path / 'ran')!r}, 'w')]"]), tags="tags")
    assert not (tmp_path / "ran").exists()


def test_marks_follow_the_label_values(read_text):
    content = as_csv(["{'a': 1, 'b': -1}", "{'a': 0}"])
    data = read_text(content, tags="tags", label_values="unknown=-1")
    np.testing.assert_array_equal(data.Y_train, [[1, np.nan], [0, 0]])


def test_a_tag_made_of_other_tags_is_reported(read_text):
    data = read_text(as_csv(["jazz, pop", "jazz/pop"]), tags="tags")
    assert "joins other tags: 'jazz/pop'" in data.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        [[{"id": 1, "name": "a"}, {"id": 2, "name": "b"}], [{"id": 2, "name": "b"}]],
        [{"a": True, "b": True}, {"a": False, "b": True}],
        [[1, 1], [0, 1]],
    ],
    ids=["records", "struct", "vector"],
)
def test_nested_parquet(read_text, cells):
    pl.DataFrame({"x": [1, 2], "tags": cells}).write_parquet(file := io.BytesIO())
    assert read_text(file.getvalue(), tags="tags").Y_train.tolist() == [[1, 1], [0, 1]]
