"""The same four notes in each layout that people keep them in."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from dosa import InputError

TEXTS = ["late and a wrong bill", "wrong bill", "box is crushed", "box is late"]
TAGS = [["billing", "delay"], ["billing"], ["damage"], ["damage", "delay"]]
Y = [[1, 0, 1], [1, 0, 0], [0, 1, 0], [0, 1, 1]]
NOTES = list(zip(TEXTS, TAGS, strict=True))
PLAIN = {"tags": "tags", "text": "text"}


def lines(header, rows):
    return "\n".join([*filter(None, [header]), *rows, ""])


def joined(mark, rename=str):
    return lines("text,tags", (f"{text},{mark.join(map(rename, tags))}" for text, tags in NOTES))


def tabs(texts):
    rows = zip(texts, TAGS, strict=True)
    return lines("text\ttags", (f"{text}\t{','.join(tags)}" for text, tags in rows))


def label_studio():
    rows = [{"text": x, "tags": {"choices": tags} if tags[1:] else tags[0]} for x, tags in NOTES]
    return json.dumps(rows)


PAIRS = [(f"n{n}", text, tag) for n, (text, tags) in enumerate(NOTES) for tag in tags]
LONG = lines("note,text,tags", map(",".join, sorted(PAIRS, key=lambda pair: pair[0] > "n0")))
SPREAD = lines("text,a,b", (",".join([text, *tags, ""][:3]) for text, tags in NOTES))
FASTTEXT = [" ".join([*(f"__label__{tag}" for tag in tags), text]) for text, tags in NOTES]
SHARES = [",".join([x, *(str(0.2 + y / 2) for y in row)]) for x, row in zip(TEXTS, Y, strict=True)]
OPEN_QUOTE = tabs([f'"{TEXTS[0]}', TEXTS[1], f'{TEXTS[2]}"', TEXTS[3]])

READ = {
    "fastText": (lines("", FASTTEXT), {}),
    "two colons": (joined("|").replace(",", "::"), PLAIN | {"separator": "::"}),
    "a row for each label": (LONG, PLAIN | {"item": "note"}),
    "tags in two columns": (SPREAD, {"tags": "a,b", "text": "text"}),
    "Label Studio": (label_studio(), PLAIN),
    "group names": ("Details,\n" + joined("|"), PLAIN),
    "repeated group names": ("Note,Note\n" + joined("|"), PLAIN),
    "shares of votes": (
        lines("text,billing,damage,delay", SHARES),
        {"labels": "last:3", "text": "text", "label_cut": 0.7},
    ),
}
REMEDIED = {
    "a quotation over three rows": (OPEN_QUOTE, "line 2: .*--no-quoting", {"quoting": False}),
    "a text that starts with a quotation": (
        tabs(['"late" and a wrong bill', *TEXTS[1:]]),
        "line 2: .*--no-quoting",
        {"quoting": False},
    ),
    "Arabic comma": (joined("،"), "by '،'.*--tag-separator", {"tag_separator": "،"}),
    "full-width bar": (joined("｜"), "by '｜'.*--tag-separator", {"tag_separator": "｜"}),
    "two marks": (
        joined("،").replace("،", "|", 1),
        "--tag-separator, once for each",
        {"tag_separator": ["|", "،"]},
    ),
}


def assert_as_the_clean_file(data, clean):
    assert (data.label_names, data.Y_train.tolist()) == (["billing", "damage", "delay"], Y)
    assert data.feature_names == clean.feature_names
    assert (data.X_train != clean.X_train).nnz == 0


@pytest.fixture
def clean(read_text):
    return read_text(joined("|"), "clean.csv", **PLAIN)


@pytest.mark.parametrize("layout", READ)
def test_a_layout_is_read(read_text, clean, layout):
    content, options = READ[layout]
    assert_as_the_clean_file(read_text(content, "notes.txt", **options), clean)


@pytest.mark.parametrize("layout", REMEDIED)
def test_a_refusals_remedy_works(read_text, clean, layout):
    content, reason, remedy = REMEDIED[layout]
    with pytest.raises(InputError, match=reason):
        read_text(content, **PLAIN)
    assert_as_the_clean_file(read_text(content, **PLAIN, **remedy), clean)


def test_quotes_may_be_meant(read_text):
    assert len(read_text(OPEN_QUOTE, **PLAIN, quoting=True).Y_train) == 2
    assert len(read_text(tabs(['"one\nnote"', *TEXTS[1:]]), **PLAIN).Y_train) == 4


def test_a_fasttext_model_takes_plain_lines(read_text, write):
    data = read_text(lines("", FASTTEXT), "notes.train")
    assert (
        data.preprocessor.transform(write(lines("", TEXTS), "new.txt")) != data.X_train
    ).nnz == 0


def test_a_fasttext_label_behind_a_quote_is_not_lost(read_text):
    with pytest.raises(InputError, match="line 2: __label__ is within a word"):
        read_text(lines(FASTTEXT[0], [f'"{FASTTEXT[1]}"']), "notes.train")


def test_a_row_for_each_label_is_noticed_and_must_agree(read_text):
    assert any("--item" in note for note in read_text(LONG, **PLAIN).notes)
    with pytest.raises(InputError, match=r"line 2: .*differ in the column 'text'.*--ignore"):
        read_text(LONG.replace("late and", "early and", 1), **PLAIN, item="note")


def test_a_labels_file_may_have_a_row_for_each_label(read_text, write, clean):
    items = lines("note,text", (f"n{n},{text}" for n, text in enumerate(TEXTS)))
    pairs = write(lines("note,tags", (f"{n},{tag}" for n, _, tag in PAIRS[::-1])), "pairs.csv")
    assert_as_the_clean_file(read_text(items, **PLAIN, labels_file=pairs), clean)
    with pytest.raises(InputError, match=r"line 6: .*--missing-labels no"):
        read_text(items + "n9,fine\n", **PLAIN, labels_file=pairs)
    data = read_text(items + "n9,fine\n", **PLAIN, labels_file=pairs, missing_labels="no")
    assert data.Y_train.tolist() == [*Y, [0, 0, 0]]


def test_the_nested_key_of_label_studio_is_refused(read_text):
    with pytest.raises(InputError, match=r"Give --tags tags\."):
        read_text(label_studio(), tags="tags.choices", text="text")


def test_a_tag_may_be_named_like_a_missing_cell(read_text):
    data = read_text(joined("|", lambda tag: tag.replace("billing", "NA")), **PLAIN)
    assert data.Y_train[:, data.label_names.index("NA")].tolist() == [1, 1, 0, 0]
    lone = "x,tags\n1,EU\n2,NA\n3,NA\n"
    assert any('["NA"]' in note for note in read_text(lone, tags="tags").notes)
    data = read_text(lone.replace("NA", '"[""NA""]"', 1), tags="tags")
    assert data.Y_train.tolist() == [[1, 0], [0, 1], [0, 1]]


def test_dotted_codes_keep_their_zeros(read_text):
    codes = {"billing": "250.0", "damage": "250.00", "delay": "401.9"}
    with pytest.raises(InputError, match="--tag-separator"):
        read_text(joined(";", codes.get), **PLAIN)
    data = read_text(joined(";", codes.get), **PLAIN, tag_separator=";")
    assert (data.label_names, data.Y_train.tolist()) == (list(codes.values()), Y)


@pytest.mark.parametrize("cell", ["[0.7, 0.1]", "{'a': 0.7, 'b': 0.1}"])
def test_scores_in_one_cell_are_cut_too(read_text, cell):
    content = f'x,tags\n1,"{cell}"\n2,"{cell.replace("0.1", "0.9")}"\n'
    with pytest.raises(InputError, match="--label-cut"):
        read_text(content, tags="tags")
    assert read_text(content, tags="tags", label_cut=0.7).Y_train.tolist() == [[1, 0], [1, 1]]


def test_a_share_in_single_precision_reaches_its_cut(read_text):
    np.savez(file := io.BytesIO(), X=np.ones((3, 2)), Y=np.float32([[0.7], [0.69], [np.nan]]))
    data = read_text(file.getvalue(), label_cut=0.7, missing_labels="unknown")
    np.testing.assert_array_equal(data.Y_train, [[1], [0], [np.nan]])


def test_a_named_pandas_index_is_neither_feature_nor_label(read_text, write):
    index = pd.Index([1, 0, 1, 0], name="batch")
    content = pd.DataFrame({"mass": [1.5, 2, 3, 4], "sings": [1, 1, 0, 0]}, index).to_parquet()
    for labels in "last:1", "sings":
        data = read_text(content, labels=labels)
        assert (data.feature_names, data.label_names) == (["mass"], ["sings"])
    assert read_text(content, labels="sings", group="batch").groups_train.tolist() == [*"1010"]
    assert "batch=1" in read_text(content, labels="sings", categorical="batch").feature_names


def test_a_pickle_is_named_and_not_loaded(read_text):
    with pytest.raises(InputError, match=r"is a Python pickle.*never loaded.*to_parquet"):
        read_text(pickle.dumps(pd.DataFrame({"x": [1]})), **PLAIN)
