"""What is particular to ARFF, LIBSVM, MATLAB and Parquet, and the limits on size."""

import bz2
import datetime
import gzip
import io
import lzma
import random
import runpy
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from scipy import sparse
from scipy.io import savemat

from dosa._utils.errors import InputError
from dosa.datasets import limits, read
from dosa.datasets.options import input_files

HEADER = """\
@RELATION 'toy: -C 1'
@attribute sky {0,1}
@Attribute\t"wing span" REAL % in metres
@attribute kind{red, 'dark\\'s, 5%'}
@attribute ringed {YES,NO}
@attribute sea {1,0}
@DATA
"""
ROWS = "1, 1.5, RED, NO, 0\n% a comment\n\n0,?,'dark\\'s, 5%',YES,1 % another\n"
SPARSE_ROWS = "{0 1, 1\t1.5, 4 0, 3 NO}\n{1 ?,2 'dark\\'s, 5%'}\n"


def mat(**variables):
    savemat(file := io.BytesIO(), variables)
    return file.getvalue()


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def zipped(*contents):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(zipfile.ZipInfo(f"{number}.csv"), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "rows", [ROWS * 2, SPARSE_ROWS * 2, ROWS + SPARSE_ROWS, SPARSE_ROWS + ROWS]
)
def test_arff_rows_of_either_kind(read_text, rows):
    """An omitted cell holds the first declared value, here YES for ringed and 1 for sea."""
    data = read_text(HEADER + rows, "a.arff", labels="sky,sea")
    if rows.startswith("{"):  # a feature for an omitted value would make the matrix dense
        assert data.feature_names == ["wing span", "kind=dark's, 5%", "ringed=no"]
        assert data.X_train.toarray().tolist() == [[1.5, 0, 1], [1.5, 1, 0]] * 2
    else:
        assert data.feature_names == ["wing span", "ringed", "kind=dark's, 5%", "kind=red"]
        assert data.X_train.tolist() == [[1.5, 0, 0, 1], [1.5, 1, 1, 0]] * 2
    assert len(data.notes) == 2  # the filled cells, and that each row has one label
    assert data.Y_train.tolist() == [[1, 0], [0, 1]] * 2


def test_the_user_wins_over_the_xml_which_wins_over_the_relation(write):
    path = write(HEADER + ROWS, "toy-train.arff")
    assert read(path, test_size=0).label_names == ["sky"]
    xml = write(
        '<labels xmlns="x"><label name="sea"><label name="ringed"/></label></labels>', "toy.xml"
    )
    assert read(path, test_size=0).label_names == ["ringed", "sea"]
    assert input_files(path) == [path, xml]
    assert read(path, test_size=0, labels="last:1").label_names == ["sea"]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.arff", HEADER + "1,2,red,NO\n", "line 8: there are 4 value"),
        ("a.arff", HEADER + ROWS + "1,x,red,NO,1", "line 12: 'x' is not a finite.*'wing span'"),
        ("a.arff", HEADER + "1,2,pink,NO,1\n", "line 8: 'pink' is not among.*'kind'"),
        ("a.arff", HEADER + "2,2,red,NO,1\n", "line 8: '2' is not among"),
        ("a.arff", HEADER + "1,2,'red,NO,1\n", "line 8: a quote"),
        ("a.arff", HEADER + "{}\n{5 1}\n", "line 9: '5 1' is not an index from 0 to 4"),
        ("a.arff", HEADER + "{}\n{1 1,1 2}\n", "line 9: '1 2' repeats"),
        ("a.arff", HEADER + "{0 1,1 2", "line 8: .*must close"),
        ("a.arff", HEADER + "{0 1}, {3 1}", "line 8: .*must close"),
        ("a.arff", HEADER.replace("REAL", "relational"), "line 3: the type"),
        ("a.arff", HEADER.replace("@DATA", ""), "no @data"),
        ("a.arff", HEADER, "no rows"),
        ("a.arff.gz", gzip.compress(HEADER.encode(), mtime=0)[:-9], "Get a new copy"),
        ("a.arff.bz2", bz2.compress(HEADER.encode())[:-9], "Get a new copy"),
        ("a.svm", "0 1:1\n\n1 2:x\n0 1:1\n", "line 3: expected labels"),
        ("a.svm", "0 1:1\n1 2:1 2:3\n", "line 2: .*unique"),
        ("a.svm", "1 1:1\n-1 2:1\n", "line 2: .*±1 target"),
        ("a.svm", "1 1:1\n2 2:1\n3 1:2\n", "multi-class"),
        ("a.svm", "0.25 1:1\n", "line 1: .*numeric"),
        ("a.txt", "3 2 2\n0 0:1\n1 1:1\n", "promises 3 rows.*holds 2"),
        ("a.txt", "2 2 2\n0 0:1\n1 2:1\n", "line 3: .*2 features"),
        ("a.mat", mat(data=np.ones((4, 2)), other=1), "needs the variables.*'other'"),
        ("a.mat", mat(data=np.ones((4, 2)), target=np.ones((3, 5))), "share no number of rows"),
        ("a.mat", mat(data=np.ones((2, 3)), target=np.eye(2)), "square"),
        ("a.mat", mat(data=np.ones((3, 2)), target=[0, 1, 2]), "row 3: .*multi-class"),
        ("a.mat", mat(data=[[1], [np.inf]], target=[0, 1]), "row 2: .*infinity"),
        ("a.mat", mat(data="text", target=[0, 1]), "not a numeric matrix"),
        ("a.mat", mat(data=np.ones((3, 2)), target=[0, 1, 1])[:-9], "damaged"),
        ("a.mat", mat(data=1.0, target=1.0).replace(b"data\x09", b"data\xee"), "wrong type"),
        ("a.mat", b"MATLAB 7.3 MAT-file", "damaged"),
        ("a.npz", npz(X=np.array([{}, {}]), Y=[0, 1]), "'X' is not a numeric matrix"),
        ("a.npz", npz(X=np.ones((2, 3, 3, 3)), Y=[0, 1]), "'X' is not a numeric matrix"),
        ("a.npz", npz(a=[1, 2], b=[0, 1]), "It has 'a', 'b'.*--labels"),
        ("a.npz", npz(X=[1, 2], Y=[0, 1])[:-9], "damaged"),
        ("a.zip", zipped("a", "b"), "holds '0.csv', '1.csv'.*Unpack"),
        ("a.zip", zipped(zipped("a")), "archive within an archive"),
        ("a.xz", lzma.compress(HEADER.encode(), preset=0)[:-9], "Get a new copy"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(600), "not a workbook"),
        ("a.parquet", parquet(x=[1], y=[1])[:-9], "damaged"),
        ("a.parquet", parquet(x=[{"a": 1}], y=[1]), "'x' holds struct.*--ignore"),
        ("a.parquet", parquet(x=["1", "2", "x"], y=[1, 0, 1]), "row 3: 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_broken_file_is_refused_with_its_name_and_place(read_text, name, content, reason):
    with pytest.raises(InputError, match=f"{name}.*{reason}"):
        read_text(content, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*absent\.csv: No such file"):
        read(tmp_path / "absent.csv")


def test_matlab_keeps_its_own_split(write):
    X, Y = np.arange(14.0).reshape(7, 2), np.array([[1, -1, 1, 1, -1, 1, 1], [-1] * 6 + [1]])
    content = mat(train_data=X[:4], train_target=Y[:, :4], test_data=X[4:], test_target=Y[:, 4:])
    data = read(write(content, "a.mat"))
    assert (data.X_train.tolist(), data.X_test.tolist()) == (X[:4].tolist(), X[4:].tolist())
    assert data.Y_test.tolist() == [[0, 0], [1, 0], [1, 1]]


def test_a_notice_of_deprecation_is_no_damage(read_text, monkeypatch):
    def loadmat(*arguments, real=scipy.io.loadmat, **options):
        warnings.warn("a default will change", DeprecationWarning, stacklevel=2)
        return real(*arguments, **options)

    monkeypatch.setattr(scipy.io, "loadmat", loadmat)
    with pytest.warns(DeprecationWarning, match="default"):
        data = read_text(mat(data=sparse.eye(3, 2), target=[0, 1, 1]), "a.mat")
    assert data.X_train.nnz == 2


@pytest.mark.parametrize("save", [mat, npz])
def test_variables_by_name_and_new_rows_without_labels(read_text, write, save):
    X, Y = np.arange(6).reshape(3, 2), np.eye(3, 2)
    data = read_text(save(rows=X, genres=Y, version=1.0), labels="genres")
    assert (data.X_train.tolist(), data.Y_train.tolist()) == (X.tolist(), Y.tolist())
    assert data.preprocessor.transform(write(save(rows=X[:1]))).tolist() == [[0, 1]]
    with pytest.raises(InputError, match="cannot tell the features among 'rows', 'more'"):
        read_text(save(rows=X, more=X, genres=Y), labels="genres")
    with pytest.raises(InputError, match="Did you mean 'genres'"):
        read_text(save(rows=X, genres=Y), labels="genre")


@pytest.mark.parametrize(
    ("declared", "cells", "names"),
    [
        ("a,a/b,c", ["a/b@c", "a"], ["a", "a/b", "c"]),
        ("root/a,root/c,a/b,c/b", ["b", "a"], ["a", "b", "c"]),
    ],
    ids=["tree", "graph"],
)
def test_a_hierarchical_class_implies_its_ancestors(read_text, declared, cells, names):
    header = f"@relation r\n@attribute x numeric\n@attribute class hierarchical {declared}\n@data\n"
    data = read_text(header + f"1,{cells[0]}\n2,{cells[1]}\n", "a.arff")
    assert (data.label_names, data.Y_train.tolist()) == (names, [[1, 1, 1], [1, 0, 0]])


def test_weights_of_sparse_rows_are_reported(read_text):
    data = read_text(HEADER + "{0 1,1 2,}, {3}\n{1 5},\n", "a.arff")
    assert data.X_train[:, 0].toarray().tolist() == [[2], [5]]
    assert "1 row(s) have a weight" in data.notes[0]


def test_libsvm_files_agree_on_their_columns_whichever_occur(write):
    train, test = write("0,2 0:5 3:1\n1 1:2\n", "a.svm"), write("1,3 1:7 9:1\n", "b.svm")
    data = read(train, test=test)
    assert (data.X_test.toarray().tolist(), data.Y_test.tolist()) == ([[0, 7, 0, 0]], [[0, 1, 0]])
    assert "'feature4'" in data.notes[0]
    assert "'label3'" in data.notes[1]


def test_parquet_types(read_text):
    content = parquet(
        count=[1, None, 3, 8],
        digits=["1.5", "2", "3", "4"],
        kind=pl.Series(["a", "a", None, "b"], dtype=pl.Categorical),
        day=[datetime.date(2024, 1, 2)] * 4,
        sky=["yes", "no", "no", "yes"],
    )
    data = read_text(content, "a.parquet", labels="sky")
    assert data.feature_names == ["count", "digits", "kind=a", "day=2024-01-02"]
    assert data.X_train.tolist() == [[1, 1.5, 1, 1], [4, 2, 1, 1], [3, 3, 0, 1], [8, 4, 0, 1]]


def test_the_index_that_pandas_appends_is_no_column(read_text):
    content = parquet(x=[1, 2], sky=[1, 0], __index_level_0__=[7, 3])
    assert read_text(content, "a.parquet", labels="last:1").label_names == ["sky"]


@pytest.mark.parametrize(
    ("xml", "reason"),
    [
        ('<!DOCTYPE a [<!ENTITY b "bb">]><labels><label name="&b;"/></labels>', "entities"),
        ('<label name="sky">' * 101, "limit of 100 nested"),
        ('<labels>\n<label name="sky"></labels>', "line 2: this is not well-formed"),
        ('<labels><label name="skye"/></labels>', "no column 'skye', which .*a.xml lists"),
        ("<labels/>", "names no label"),
    ],
)
def test_bad_xml(write, xml, reason):
    with pytest.raises(InputError, match=reason):
        read(write(HEADER + ROWS, "a.arff"), labels=write(xml, "a.xml"))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.txt", "1000000000 10 1000\n0 0:1\n", "cells"),
        ("a.txt", "1 99999999999 1\n0 0:1\n", "columns"),
        ("a.svm", "0 2000000000:1\n", "2,097,152 features"),
        ("a.svm", "2000000 1:1\n" * 300, "cells"),
        ("a.csv", "a," * 30_000 + "b" + "\n" * 30_000, "cells"),
        ("a.csv.gz", gzip.compress(b"a" * 2**20, mtime=0) * 18, "characters in a line"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_small_file_cannot_claim_much_memory(read_text, name, content, reason):
    with pytest.raises(InputError, match=f"limit.*{reason}"):
        read_text(content, name)


def test_parquet_cannot_claim_much_memory_by_repeating_a_string(read_text):
    texts = pa.DictionaryArray.from_arrays([0] * 3000, ["a" * 2**19, "b"])
    pq.write_table(
        pa.table([texts, [1] * 3000], ["x", "y"]), file := io.BytesIO(), store_schema=False
    )
    with pytest.raises(InputError, match=r"limit of .* bytes of text"):
        read_text(file.getvalue(), "a.parquet", labels="y")


@pytest.mark.parametrize(
    "compress",
    [bytes, gzip.compress, bz2.compress, lzma.compress, zipped, lambda b: npz(X=list(b))],
)
def test_the_limit_on_bytes_counts_them_decompressed(read_text, monkeypatch, compress):
    monkeypatch.setattr(limits, "BYTES", 10_000)
    with pytest.raises(InputError, match="limit of 10,000 bytes"):
        read_text(compress(b"1,1\n" * 3000))


@pytest.mark.parametrize("kind", ["arff", "csv", "json", "libsvm", "mat", "tags"])
def test_mutated_files_are_read_or_refused_cleanly(tmp_path, kind):
    try_one = runpy.run_path(str(Path(__file__).with_name("fuzz.py")))["try_one"]
    outcomes = {try_one(kind, random.Random(seed), tmp_path) for seed in range(80)}
    assert outcomes == {"read", "refused"}
