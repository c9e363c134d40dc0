import numpy as np
import pytest

from dosa._utils.errors import InputError
from dosa.datasets import read

TRAIN = """\
id,name,mass,home,ringed,blank,sky
11,ann,1,wood,yes,,1
15,bob,NA,wood,no,,0
12,cy,2,2,yes,,1
19,di,3,2,?,,0
13,ed,6,reef,yes,,1
"""


@pytest.fixture
def data(read_text):
    return read_text(TRAIN, labels="sky")


def test_what_each_column_becomes_is_reported(data):
    assert data.feature_names == ["mass", "ringed", "home=2", "home=wood"]
    expected = [[1, 1, 0, 1], [3, 0, 0, 1], [2, 1, 1, 0], [3, 0.75, 1, 0], [6, 1, 0, 0]]
    assert data.X_train.tolist() == expected
    told = ["'id', 'name'", "'blank'", "2 missing cell(s)", "'home=reef'"]
    assert [part in note for part, note in zip(told, data.notes, strict=True)] == [True] * 4


def test_a_test_file_is_matched_by_name_and_teaches_nothing(write):
    test = write("Sky,RINGED,Home,Mass\n1,maybe,sea,\n0,N,sea,1000\n0,1,2.0,1000\n", "test.csv")
    data = read(write(TRAIN), test=test, labels="last:1")
    assert data.X_test.tolist() == [[3, 0.75, 0, 0], [1000, 0, 0, 0], [1000, 1, 1, 0]]
    assert data.Y_test.tolist() == [[1], [0], [0]]
    assert "'ringed=maybe', 'home=sea'" in data.notes[-1]


def test_held_out_rows_teach_nothing(write):
    def split(mass, home):
        rows = "".join(f"{row},{mass(row)},{home(row)},{row % 2}\n" for row in range(20))
        return read(write("x,mass,home,sky\n" + rows), labels="sky")

    first = split(lambda row: row if row % 3 else "", lambda row: "ab"[row % 2])
    held_out = first.X_test[:, 0].tolist()
    second = split(
        lambda row: 999 if row in held_out else row if row % 3 else "",
        lambda row: "c" if row in held_out else "ab"[row % 2],
    )
    assert sorted(held_out + first.X_train[:, 0].tolist()) == list(range(20))
    assert second.preprocessor == first.preprocessor
    np.testing.assert_array_equal(second.X_train, first.X_train)


def test_rows_stay_whole_when_encoded_in_the_memory_of_the_table(write, monkeypatch):
    monkeypatch.setattr("dosa.datasets.readers.table.BLOCK_CELLS", 4)
    rows = "".join(f"{row % 2},{'ab'[row % 2]},{row + 0.1},{-row}\n" for row in range(40))
    data = read(write("sky,home,x,y\n" + rows), labels="sky")
    for X, Y in (data.X_train, data.Y_train), (data.X_test, data.Y_test):
        row = -X[:, 1]
        np.testing.assert_array_equal(X, np.column_stack([row + 0.1, -row, 1 - row % 2, row % 2]))
        np.testing.assert_array_equal(Y[:, 0], row % 2)


def test_new_rows_need_only_the_features(data, write):
    path = write("ringed;remark;home;mass\nno;1 kg;2;1,5\nyes;2;moor;2\n", "new.csv")
    with pytest.warns(UserWarning, match="'home=moor'"):
        assert data.preprocessor.transform(path).tolist() == [[1.5, 0, 1, 0], [2, 1, 0, 0]]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("mas,home,ringed\n1,wood,no\n", "no column 'mass'.*Did you mean 'mas'"),
        ("mass,home,ringed\nheavy,wood,no\n", "line 2: 'mass' was learned as a number.*'heavy'"),
    ],
)
def test_new_rows_that_do_not_fit(data, write, content, reason):
    with pytest.raises(InputError, match=reason):
        data.preprocessor.transform(write(content, "new.csv"))


def test_a_file_without_names_may_lack_the_labels_but_nothing_else(read_text, write):
    fitted = read_text("5,1,7,a\n6,0,8,b\n", header=False, labels=[2], ignore=[4]).preprocessor
    assert fitted.transform(write("1,?,2,c\n")).tolist() == [[1, 2]]
    assert fitted.transform(write("1,2,c\n")).tolist() == [[1, 2]]
    with pytest.raises(InputError, match="3 or 4 columns"):
        fitted.transform(write("1,2\n"))


def test_numbers_as_categories(read_text):
    data = read_text("zone,size,sky\n" + "1,3+,1\n20,2,0\n" * 2, labels="sky", categorical="1,2")
    assert data.feature_names == ["zone=1", "zone=20", "size=2", "size=3+"]
    assert data.X_train[:2].tolist() == [[1, 0, 0, 1], [0, 1, 1, 0]]


def test_letters_that_both_could_mean_no_stay_apart(read_text):
    data = read_text("smell,sky\n" + "f,1\nn,0\n" * 2, labels="sky")
    assert data.feature_names == ["smell=f", "smell=n"]


def test_a_row_counter_is_kept_with_a_warning_unless_it_is_unnamed(read_text):
    data = read_text(",year,sky\n" + "".join(f"{n},{1990 + n},1\n" for n in range(6)), labels="sky")
    assert data.feature_names == ["year"]
    assert "counting the rows; --ignore identifiers: 'year'" in data.notes[1]


@pytest.mark.parametrize(("meaning", "value"), [("no", 0), ("unknown", np.nan)])
def test_missing_labels(read_text, meaning, value):
    data = read_text("x,sky\n1,1\n2,\n", labels="sky", missing_labels=meaning)
    np.testing.assert_array_equal(data.Y_train, [[1], [value]])
