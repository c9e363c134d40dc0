"""Label cells in a spelling of their own, and labels in a second file."""

import io

import numpy as np
import pytest
from scipy import sparse

from dosa import InputError
from dosa.datasets import read
from dosa.datasets.options import input_files

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "values", "expected"),
    [
        ("1 0 -1.0", "yes=1,no=0,unknown=-1", [1, 0, NAN]),
        ("+1 -1 0", "yes=1, no=-1, unknown=0", [1, 0, NAN]),
        ("1 -1 0", "unknown=0", [1, 0, NAN]),
        ("1 0 -1", {"yes": [1, -1], "no": 0}, [1, 0, 1]),
        ("x  X", "yes=x,no=", [1, 0, 1]),
        ("x  ?", "yes=x,no=,unknown=?", [1, 0, NAN]),
        ("1 0 u", "unknown=u", [1, 0, NAN]),
        ("2 1 1", "yes=2,no=1", [1, 0, 0]),
    ],
)
def test_label_values(read_text, cells, values, expected):
    rows = "".join(f"{row},{cell}\n" for row, cell in enumerate(cells.split(" ")))
    data = read_text("x,sky\n" + rows, labels="last:1", label_values=values)
    np.testing.assert_array_equal(data.Y_train[:, 0], expected)


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ("yes=2,no=1", "line 3: .*holds '0', which --label-values does not mention"),
        ("yes=1,no=1.0", "two meanings"),
        ("maybe=1", "as in yes=1"),
        ("yes", "as in yes=1"),
    ],
)
def test_label_values_that_do_not_fit(read_text, values, reason):
    with pytest.raises(InputError, match=reason):
        read_text("x,sky\n1,1\n2,0\n", labels="sky", label_values=values)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ("sea,sky\n1,0\n1,1\n0,0\n", {}),
        ("ID;sea;sky\nc;0;0\nz;1;1\na;1;0\nb;1;1\n", {}),
        ("sea,id,sky,who\n0,c,0,x\n1,b,1,y\n1,a,0,z\n", {"labels": "sea,sky"}),
        ("id,sea,sky\nc,0,0\nb,1,1\na,1,0\n", {"labels": "last:2"}),
        ('tags\nsea\nsea, sky\n""\n', {"tags": "tags", "ignore": "id"}),
        ("id,tags\nb,sea|sky\nc,\na,sea\n", {"tags": "tags"}),
        (
            '{"id": "c", "t": []}\n{"id": "a", "t": ["sea"]}\n{"id": "b", "t": ["sea", "sky"]}',
            {"tags": "t"},
        ),
    ],
)
def test_a_labels_file(write, labels, options):
    path, second = write("id,x\na,1\nb,2\nc,3\n"), write(labels, "labels")
    data = read(path, labels_file=second, test_size=0, **options)
    assert (data.feature_names, data.label_names) == (["x"], ["sea", "sky"])
    assert data.Y_train.tolist() == [[1, 0], [1, 1], [0, 0]]
    assert input_files(path, labels_file=second, **options) == [path, second]


def test_long_identifiers_keep_their_last_digit(write):
    first, second = 2**60, 2**60 + 1
    labels = write(f",id,sky\n0,{second},1\n1,{first},0\n", "y.csv")
    data = read(write(f",id,x\n0,{first},5\n1,{second},6\n"), labels_file=labels, test_size=0)
    assert (data.label_names, data.Y_train.tolist()) == (["sky"], [[0], [1]])


def test_labels_that_both_files_hold_are_no_features(write):
    labels = write("sky,sea\n1,0\n0,0\n1,1\n", "y.csv")
    data = read(write("x,sky\n5,1\n6,0\n7,1\n"), labels_file=labels, test_size=0)
    assert (data.feature_names, data.label_names) == (["x"], ["sky", "sea"])


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        ("sky\n1\n", "has 2 rows, but .*y.csv has 1"),
        ("id,sky\na,1\nc,0\n", "line 3: .*no row whose 'id' is 'b'"),
        ("id,sky\na,1\nb,0\na,0\n", "y.csv, line 4: 'a' comes again"),
        ("key,sky\na,1\nb,0\n", "y.csv, line 2: the label 'key' holds 'a'"),
    ],
)
def test_a_labels_file_that_does_not_match(write, labels, reason):
    with pytest.raises(InputError, match=reason):
        read(write("id,x\na,1\nb,2\n"), labels_file=write(labels, "y.csv"), test_size=0)


def test_the_labels_of_a_test_file(write):
    train, test = write("id,x\na,1\nb,2\n"), write("id,x\nc,3\n", "test.csv")
    joined = write("id,sea,sky\nc,0,1\nb,1,1\na,0,0\n", "all.csv")
    assert read(train, test=test, labels_file=joined).Y_test.tolist() == [[0, 1]]
    options = {"test": test, "labels_file": write("sea,sky\n0,0\n1,1\n", "y.csv")}
    with pytest.raises(InputError, match="--test-labels-file"):
        read(train, **options)
    data = read(train, test_labels_file=write("sky,sea\n1,0\n", "test-y.csv"), **options)
    assert data.Y_test.tolist() == [[0, 1]]


def test_a_sparse_matrix_with_its_labels_in_an_array(write):
    sparse.save_npz(X := io.BytesIO(), sparse.csr_array([[0, 2.0], [3, 0], [0, 0]]))
    np.save(Y := io.BytesIO(), [[1, 0], [1, 1], [0, 0]])
    data = read(write(X.getvalue(), "X.npz"), labels_file=write(Y.getvalue(), "Y.npy"), test_size=0)
    assert data.X_train.toarray().tolist() == [[0, 2], [3, 0], [0, 0]]
    assert (data.label_names, data.Y_train[1].tolist()) == (["label1", "label2"], [1, 1])
