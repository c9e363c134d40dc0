"""Choosing the reader for a file: by the user's word, else its content, else its name."""

import re
from itertools import islice
from pathlib import Path

from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.arff import read_arff
from dosa.datasets.readers.columns import FindRoles, stated_roles
from dosa.datasets.readers.delimited import read_delimited
from dosa.datasets.readers.libsvm import read_libsvm
from dosa.datasets.readers.matlab import read_matlab
from dosa.datasets.readers.parquet import read_parquet
from dosa.datasets.readers.source import Source, open_source
from dosa.datasets.readers.table import Table

_FOREIGN = {
    b"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip or bzip2",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with `git lfs pull`",
    b"<!DOCTYPE html": "a web page. Download the data file itself",
    b"<?xml": "XML. Give the data file, and a Mulan XML file as --labels",
}
_ARFF_LINE = re.compile(r"\s*@(relation|attribute)\s", re.IGNORECASE)
_SIZE_LINE = re.compile(r"\s*\d+\s+\d+\s+\d+\s*")
_SPARSE_LINE = re.compile(r"[-+\d.,\s]*?(?<!\S)\d+:[-+\d.eE]+(\s+\d+:[-+\d.eE]+)*+\s*(#.*)?\s*")


def read_table(path: Path, options: ReadOptions, find_roles: FindRoles | None = None) -> Table:
    """Read a file of any format. `find_roles` replaces what `options` say of single columns."""
    find_roles = find_roles or (lambda names, _: stated_roles(names, options))
    with open_source(path, options.encoding) as source:
        kind = options.format or _binary_format(source)
        if kind == "parquet":
            return read_parquet(source, options, find_roles)
        if kind == "mat":
            return read_matlab(source)
        source.check_text()
        kind = kind or _text_format(source)
        if kind == "arff":
            table = read_arff(source)
        elif kind in ("libsvm", "xc"):
            table = read_libsvm(source, has_size_line=kind == "xc")
        else:
            table = read_delimited(source, options, find_roles)
        table.notes[:0] = source.notes
        return table


def _suffix(path: Path) -> str:
    return Path(re.sub(r"\.(gz|bz2)$", "", path.name.lower())).suffix


def _binary_format(source: Source) -> str | None:
    head = source.head()
    if not head:
        raise InputError(f"{source.path} is empty.")
    for start, what in _FOREIGN.items():
        if head.startswith(start):
            raise InputError(f"{source.path} is {what}.")
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    if head.startswith(b"MATLAB") and head[126:128] in (b"IM", b"MI"):
        return "mat"
    return {".parquet": "parquet", ".mat": "mat"}.get(_suffix(source.path))


def _text_format(source: Source) -> str:
    filled = (line for line in source.lines() if line.strip() and line.lstrip()[0] not in "%#")
    lines = [line[:10_000].rsplit(" ", len(line) > 10_000)[0] for line in islice(filled, 20)]
    suffix = _suffix(source.path)
    if suffix == ".arff" or any(_ARFF_LINE.match(line) for line in lines):
        return "arff"
    if suffix in (".svm", ".libsvm", ".svmlight"):
        return "xc" if lines and _SIZE_LINE.fullmatch(lines[0]) else "libsvm"
    paired = [line for line in lines if ":" in line]
    if suffix != ".csv" and paired and all(_SPARSE_LINE.fullmatch(line) for line in paired):
        if _SIZE_LINE.fullmatch(lines[0]):
            return "xc"
        if not re.search(r"[a-df-z]", lines[0].partition("#")[0], re.IGNORECASE):
            return "libsvm"
    return "csv"
