"""Choosing the reader for a file: by the user's word, else its content, else its name."""

import re
import zipfile
from itertools import islice
from pathlib import Path

from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.arff import read_arff
from dosa.datasets.readers.columns import FindRoles, stated_roles
from dosa.datasets.readers.delimited import read_delimited
from dosa.datasets.readers.fasttext import LABEL_PREFIX, read_fasttext
from dosa.datasets.readers.libsvm import read_libsvm
from dosa.datasets.readers.matlab import read_matlab
from dosa.datasets.readers.npz import read_npz
from dosa.datasets.readers.parquet import read_parquet
from dosa.datasets.readers.records import read_json
from dosa.datasets.readers.source import Source, open_source, refusing_damage, zipped_format
from dosa.datasets.readers.table import RawTable
from dosa.datasets.readers.workbook import read_workbook

_FOREIGN = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip, bzip2, xz or zip",
    b"\x1f\x8b": "compressed twice. Unpack it once",
    b"\x89HDF": "plain HDF5. Save the arrays with numpy.savez, or the table as Parquet",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the data with `git lfs pull`",
    b"<!DOCTYPE html": "a web page. Download the data file itself",
    b"<?xml": "XML. Give the data file, and a Mulan XML file as --labels",
} | dict.fromkeys(
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
    "a Python pickle, which can run code and is never loaded. If you trust it, convert it "
    "yourself, as in pandas.read_pickle(path).to_parquet(new_path), or with to_csv",
)
_SIGNATURES = {b"PAR1\x15": "parquet", b"\xd0\xcf\x11\xe0": "excel", b"\x93NUMPY": "npz"}
_SUFFIXES = {".parquet": "parquet", ".mat": "mat"} | dict.fromkeys(
    (".json", ".jsonl", ".ndjson"), "json"
)
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"(?:[^"\\]|\\.)*"\s*:')
_ARFF_LINE = re.compile(r"\s*@(relation|attribute)\s", re.IGNORECASE)
_SIZE_LINE = re.compile(r"\s*\d+\s+\d+\s+\d+\s*")
_SPARSE_LINE = re.compile(r"[-+\d.,\s]*?(?<!\S)\d+:[-+\d.eE]+(\s+\d+:[-+\d.eE]+)*+\s*(#.*)?\s*")


def read_table(
    path: Path,
    options: ReadOptions,
    find_roles: FindRoles | None = None,
    *,
    needs_labels: bool = True,
) -> RawTable:
    """Read a file of any format. `find_roles` replaces what `options` say of single columns.

    Without `needs_labels`, a file of arrays may hold features alone.
    """
    find_roles = find_roles or (lambda names, _: stated_roles(names, options))
    with open_source(path, options.encoding) as source:
        kind = options.format or _evident_format(source)
        if kind not in ("parquet", "mat", "npz", "excel"):
            source.check_text(limits_lines=kind != "json")
        match kind := kind or _text_format(source, options):
            case "mat" | "npz":
                read = read_matlab if kind == "mat" else read_npz
                table = read(source, options, needs_labels=needs_labels)
            case "arff":
                table = read_arff(source)
            case "libsvm" | "xc":
                table = read_libsvm(source, has_size_line=kind == "xc")
            case "fasttext":
                table = read_fasttext(source)
            case _:
                readers = {"parquet": read_parquet, "excel": read_workbook, "json": read_json}
                table = readers.get(kind, read_delimited)(source, options, find_roles)
    table.notes[:0] = source.notes
    table.image_folder = Path(options.image_folder) if options.image_folder else None
    return table


def _evident_format(source: Source) -> str | None:
    head = source.head()
    if not head:
        raise InputError(f"{source.path} is empty.")
    for start, what in _FOREIGN.items():
        if head.startswith(start):
            raise InputError(f"{source.path} is {what}.")
    if head[257:263] in (b"ustar\0", b"ustar "):
        raise InputError(f"{source.path} is a tar archive. Unpack it, and give the data file.")
    if head.startswith(b"PK\x03\x04"):
        with refusing_damage(source.path, "a zip archive"), zipfile.ZipFile(source.file) as archive:
            if kind := zipped_format(archive):
                return kind
        raise InputError(f"{source.path} is an archive within an archive. Unpack it.")
    if head.startswith(b"MATLAB") and head[126:128] in (b"IM", b"MI"):
        return "mat"
    if _JSON_START.match(head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")):
        return "json"
    signed = (kind for start, kind in _SIGNATURES.items() if head.startswith(start))
    return next(signed, _SUFFIXES.get(source.suffix))


def _text_format(source: Source, options: ReadOptions) -> str:
    filled = (line for line in source.lines() if line.strip() and line.lstrip()[0] not in "%#")
    lines = [line[:10_000].rsplit(" ", len(line) > 10_000)[0] for line in islice(filled, 20)]
    suffix = source.suffix
    if suffix == ".arff" or any(_ARFF_LINE.match(line) for line in lines):
        return "arff"
    if suffix in (".svm", ".libsvm", ".svmlight"):
        return "xc" if lines and _SIZE_LINE.fullmatch(lines[0]) else "libsvm"
    is_table = suffix == ".csv" or options.header is False or options.labels or options.separator
    if not is_table and lines and any(word.startswith(LABEL_PREFIX) for word in lines[0].split()):
        return "fasttext"
    paired = [line for line in lines if ":" in line]
    if suffix != ".csv" and paired and all(_SPARSE_LINE.fullmatch(line) for line in paired):
        if _SIZE_LINE.fullmatch(lines[0]):
            return "xc"
        if not re.search(r"[a-df-z]", lines[0].partition("#")[0], re.IGNORECASE):
            return "libsvm"
    return "csv"
