"""NumPy's .npz and .npy, and SciPy's sparse .npz. Pickles in them are never loaded."""

from typing import Any

import numpy as np
from scipy import sparse

from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.arrays import Variables, read_arrays
from dosa.datasets.readers.source import Source, open_zip, refusing_damage
from dosa.datasets.readers.table import RawTable


def read_npz(source: Source, options: ReadOptions, *, needs_labels: bool = True) -> RawTable:
    with refusing_damage(source.path, "a NumPy file"):
        arrays = _load(source)
    matrices = {
        name: array[:, None] if array.ndim == 1 else array
        for name, array in arrays.items()
        if array is not None and array.ndim in (1, 2, 3) and array.dtype.kind in "biufc"
    }
    shapes = {name: matrices[name].shape if name in matrices else None for name in arrays}
    variables = Variables(source.path, shapes, lambda _: arrays | matrices, rows_first=True)
    table = read_arrays(variables, options, needs_labels=needs_labels)
    for part, key in (table, "feature_names"), (table.targets, "label_names"):
        names = arrays.get(key)
        if part and names is not None and names.dtype.kind == "U":
            if len(set(names.flat)) == names.size == len(part.names):
                part.names = names.ravel().tolist()
            else:
                table.notes.append(f"{key} was passed over: it does not name each column once.")
    return table


def _load(source: Source) -> dict[str, Any]:
    """Each array, or None for one of Python objects."""
    if source.head(2) != b"PK":
        source.file.seek(0)
        return {"data": _read_array(source.file)}
    with open_zip(source.path, source.file) as archive:
        if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
            source.file.seek(0)
            matrix = sparse.load_npz(source.file)
            if matrix.format in ("csr", "csc", "bsr"):
                matrix.check_format(full_check=True)
            return {"data": matrix}
        return {n.removesuffix(".npy"): _read_array(archive.open(n)) for n in archive.namelist()}


def _read_array(file: Any) -> np.ndarray | None:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        if "allow_pickle" in str(error):
            return None
        raise
