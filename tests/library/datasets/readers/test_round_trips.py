"""Whatever is written in a format, by a library where there is one, is read back exactly."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from dataclasses import dataclass

import h5py
import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from dosa.datasets import read
from dosa.datasets.readers import arff, grid, libsvm, parquet, records, table

NUMBERS = st.sampled_from([0.0, 1.0]) | st.integers(-9999, 9999) | st.floats(-1e30, 1e30)
NAME_ENDS = st.text(" ,;'\"%{}\\é中x", max_size=4)


@dataclass
class Example:
    X: np.ndarray
    Y: np.ndarray
    names: list

    @property
    def label_names(self):
        return self.names[self.X.shape[1] :]

    @property
    def rows(self):
        return [x + y for x, y in zip(self.X.tolist(), self.Y.tolist(), strict=True)]


@st.composite
def examples(draw):
    n_rows, n_features, n_labels = (draw(st.integers(*span)) for span in ((4, 9), (1, 3), (2, 3)))
    X = draw(arrays(float, (n_rows, n_features), elements=NUMBERS))
    Y = draw(arrays(np.int8, (n_rows, n_labels), elements=st.integers(0, 1)))
    X[0], Y[0] = 0.5, 1  # the formats without a header know only the columns that occur
    names = [f"c{draw(NAME_ENDS)}{column}" for column in range(n_features + n_labels)]
    return Example(X, Y, names)


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


def plain_csv(example):
    return as_csv([example.names, *example.rows]), {"labels": example.label_names}


def european_csv(example):
    rows = [[str(cell).replace(".", ",") for cell in row] for row in example.rows]
    return as_csv([example.names, *rows], delimiter=";"), {"labels": example.label_names}


def headerless_tsv(example):
    rows = [[*map(bool, y), *x] for x, y in zip(example.X.tolist(), example.Y, strict=True)]
    return as_csv(rows, delimiter="\t"), {"labels": f"first:{example.Y.shape[1]}", "header": False}


def tag_lists(example):
    return [[f"tag {label}" for label in np.flatnonzero(y)] for y in example.Y]


def tagged_csv(example):
    header = [*example.names[: example.X.shape[1]], "tags"]
    rows = [[*x, "|".join(t)] for x, t in zip(example.X.tolist(), tag_lists(example), strict=True)]
    return as_csv([header, *rows]), {"tags": "tags"}


def as_arff(example, lines):
    escaped = [name.replace("\\", "\\\\").replace("'", "\\'") for name in example.names]
    kinds = ["numeric"] * example.X.shape[1] + ["{0,1}"] * example.Y.shape[1]
    header = [f"@attribute '{name}' {kind}" for name, kind in zip(escaped, kinds, strict=True)]
    text = "\n".join([f"@relation 'r: -C -{example.Y.shape[1]}'", *header, "@data", *lines])
    return text.encode(), {}


def dense_arff(example):
    return as_arff(example, [",".join(map(str, row)) for row in example.rows])


def sparse_arff(example):
    items = [[f"{index} {cell}" for index, cell in enumerate(row) if cell] for row in example.rows]
    return as_arff(example, ["{" + ",".join(row) + "}" for row in items])


def plain_parquet(example):
    frame = pl.DataFrame(example.rows, schema=example.names, orient="row")
    frame.cast(dict.fromkeys(example.label_names, pl.Boolean)).write_parquet(file := io.BytesIO())
    return file.getvalue(), {"labels": example.label_names}


def tagged_parquet(example):
    tags = pl.Series("tags", tag_lists(example))
    pl.DataFrame(example.X, orient="row").with_columns(tags).write_parquet(file := io.BytesIO())
    return file.getvalue(), {"tags": "tags"}


def plain_mat(example):
    savemat(file := io.BytesIO(), {"data": example.X, "target": 2 * example.Y.T - 1})
    return file.getvalue(), {}


def sparse_mat(example):
    variables = {
        "data": sparse.csc_matrix(example.X.T),
        "target": sparse.csc_matrix(example.Y * 1.0),
    }
    savemat(file := io.BytesIO(), variables, do_compression=True)
    return file.getvalue(), {}


def sparse_mat_4(example):
    variables = {"data": sparse.csc_matrix(example.X), "class": example.Y * 1.0}
    savemat(file := io.BytesIO(), variables, format="4")
    return file.getvalue(), {"format": "mat", "labels": "class"}


def as_mat_7_3(example, write_features):
    with h5py.File(file := io.BytesIO(), "w", userblock_size=512) as variables:
        write_features(variables)
        variables["target"] = example.Y.T.astype(np.uint8)
        variables["target"].attrs["MATLAB_class"] = np.bytes_("logical")
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + file.getvalue()[128:], {}


def plain_mat_7_3(example):
    return as_mat_7_3(example, lambda file: file.create_dataset("data", data=example.X.T))


def sparse_mat_7_3(example):
    def write_features(file):
        X, group = sparse.csc_matrix(example.X), file.create_group("data")
        group.attrs["MATLAB_sparse"] = np.uint64(X.shape[0])
        group.update(data=X.data, ir=X.indices.astype(np.uint64), jc=X.indptr.astype(np.uint64))

    return as_mat_7_3(example, write_features)


def plain_npz(example):
    names = {
        "feature_names": example.names[: example.X.shape[1]],
        "label_names": example.label_names,
    }
    np.savez_compressed(file := io.BytesIO(), X=example.X, Y=example.Y == 1, **names)
    return file.getvalue(), {}


def plain_workbook(example):
    example.X = np.vectorize(lambda cell: float(f"{cell:.16g}"))(example.X)  # as it is written
    book = openpyxl.Workbook()
    for row in (example.names, *example.rows):
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue(), {"labels": example.label_names}


def json_lines(example):
    lines = [json.dumps(dict(zip(example.names, row, strict=True))) for row in example.rows]
    return "\n".join(lines).encode(), {"labels": example.label_names}


def plain_json(example):
    lines, options = json_lines(example)
    return b"[\n" + lines.replace(b"\n", b",\n") + b"]", options


def r_table(example):
    header = " ".join('"' + name.replace('"', '\\"') + '"' for name in example.names)
    rows = [f'"row {n}" ' + " ".join(map(str, row)) for n, row in enumerate(example.rows)]
    return "\n".join([header, *rows]).encode(), {"labels": example.label_names}


def weighted_arff(example):
    ends = [",", ",{2}", ", {0.5} % why"] * 3
    rows = zip(example.rows, ends, strict=False)
    return as_arff(example, [",".join(map(str, row)) + end for row, end in rows])


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/", "")
        archive.writestr("folder/data", content)
        archive.writestr("__MACOSX/folder/._data", "")
    return file.getvalue()


def xz(content):
    return lzma.compress(content, preset=0)


def plain_libsvm(example, zero_based=False):
    example.X = np.vectorize(lambda cell: float(f"{cell:.16g}"))(example.X)  # as it is written
    example.X[~example.X.any(axis=1), 0] = 1  # a row with nothing in it would be an empty line
    file = io.BytesIO()
    dump_svmlight_file(example.X, example.Y, file, multilabel=True, zero_based=zero_based)
    return file.getvalue(), {}


def extreme_classification(example):
    sizes = b"%d %d %d\n" % (*example.X.shape, example.Y.shape[1])
    return sizes + plain_libsvm(example, zero_based=True)[0], {}


NAMED = [plain_csv, european_csv, dense_arff, sparse_arff, plain_parquet]
NAMED += [plain_npz, plain_workbook, json_lines, plain_json, r_table, weighted_arff]
SPARSE = [
    sparse_mat_4,
    sparse_mat_7_3,
    sparse_arff,
    sparse_mat,
    plain_libsvm,
    extreme_classification,
]
OTHERS = [headerless_tsv, tagged_csv, tagged_parquet, plain_mat, plain_mat_7_3]


@pytest.mark.parametrize("writer", dict.fromkeys(NAMED + SPARSE + OTHERS))
@settings(max_examples=12)
@given(examples(), st.sampled_from([bytes, gzip.compress, bz2.compress, xz, zipped]), st.booleans())
def test_round_trip(tmp_path_factory, writer, example, compress, small_blocks):
    content, options = writer(example)
    path = tmp_path_factory.getbasetemp() / "a name that tells nothing"
    path.write_bytes(compress(content))
    with pytest.MonkeyPatch.context() as patch:
        for module in (table, arff, grid, libsvm, parquet, records) * small_blocks:
            patch.setattr(module, "BLOCK_CELLS", 3)
        data = read(path, test_size=0, **options)
    assert sparse.issparse(data.X_train) == (writer in SPARSE)
    X = data.X_train.toarray() if writer in SPARSE else data.X_train
    np.testing.assert_array_equal(X, example.X)
    np.testing.assert_array_equal(data.Y_train, example.Y)
    if writer in NAMED:
        assert data.feature_names + data.label_names == example.names
