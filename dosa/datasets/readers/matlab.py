"""MATLAB files: up to version 7 read by SciPy, and version 7.3, which is HDF5, by h5py."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.arrays import Variables, read_arrays
from dosa.datasets.readers.matlab_check import check_elements
from dosa.datasets.readers.source import Source, refusing_damage
from dosa.datasets.readers.table import RawTable

_NUMERIC_CLASS = re.compile(r"double|single|u?int\d+|logical|sparse")


def read_matlab(source: Source, options: ReadOptions, *, needs_labels: bool = True) -> RawTable:
    opened = _version_7_3 if source.head().startswith(b"MATLAB 7.3") else _version_7
    with refusing_damage(source.path, "a MATLAB file"), opened(source) as variables:
        return read_arrays(variables, options, needs_labels=needs_labels)


@contextmanager
def _version_7(source: Source) -> Iterator[Variables]:
    from scipy.io import loadmat, whosmat

    def load(names: list[str]) -> dict[str, Any]:
        for shape, kind in map(listing.__getitem__, names):
            _check_size(source, max(shape) if kind in ("sparse", "logical") else math.prod(shape))
        source.file.seek(0)
        loaded = loadmat(source.file, variable_names=names, spmatrix=False)
        return {name: _checked(loaded[name]) for name in names}

    check_elements(source)
    # SciPy only warns of some damage. Its notices of deprecation say nothing about the file.
    with warnings.catch_warnings(action="error", category=UserWarning):
        warnings.simplefilter("error", RuntimeWarning)
        source.file.seek(0)
        listing = {name: (shape, kind) for name, shape, kind in whosmat(source.file)}
        shapes = {name: _matrix_shape(*facts) for name, facts in listing.items()}
        yield Variables(source.path, shapes, load)


@contextmanager
def _version_7_3(source: Source) -> Iterator[Variables]:
    """HDF5 holds a dense matrix transposed, and a sparse one as the arrays of its columns."""
    import h5py

    def shape_of(node: Any) -> tuple[int, ...] | None:
        kind = np.bytes_(node.attrs.get("MATLAB_class", "double")).decode()
        if "MATLAB_sparse" in node.attrs:
            return int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        return _matrix_shape(getattr(node, "shape", ())[::-1], kind)

    def read(array: Any) -> np.ndarray:
        if array.external or array.is_virtual:
            raise ValueError("a variable lies in another file")
        _check_size(source, array.size)
        return array[()]

    def load_one(node: Any) -> Any:
        if "MATLAB_sparse" not in node.attrs:
            return read(node).T
        parts = (read(node[key]) if key in node else np.zeros(0) for key in ("data", "ir", "jc"))
        return _checked(sparse.csc_matrix(tuple(parts), shape_of(node)))

    with h5py.File(source.file, "r") as file:
        names = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
        shapes = {name: shape_of(file[name]) for name in names if not name.startswith("#")}
        yield Variables(source.path, shapes, lambda names: {n: load_one(file[n]) for n in names})


def _matrix_shape(shape: tuple[int, ...], kind: str) -> tuple[int, ...] | None:
    return shape if len(shape) in (2, 3) and _NUMERIC_CLASS.fullmatch(kind) else None


def _check_size(source: Source, n_numbers: int) -> None:
    limits.check(source.path, 8 * n_numbers, limits.BYTES, "bytes, decompressed")


def _checked(matrix: Any) -> Any:
    """Indices out of range would crash SciPy later. Version 4 gives COO, which checks its own."""
    if sparse.issparse(matrix) and matrix.format == "csc":
        matrix.check_format(full_check=True)
    return matrix
