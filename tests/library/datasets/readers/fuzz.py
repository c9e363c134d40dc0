"""Mutate small files and read them; anything but a result or an InputError is a finding.

    python tests/library/datasets/readers/fuzz.py --seconds 600 [--seed 0] [FORMAT ...]

Each format gets the whole time. Findings are kept in a folder, and make the exit status 1.
"""

import argparse
import gzip
import io
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.io import savemat

from dosa._utils.errors import InputError
from dosa.datasets import read

ARFF_HEADER = """% made up
@relation 'toy: -C -2'
@attribute 'a b' numeric
@attribute kind {red,'dark\\'s, blue'}
@attribute note string
@attribute ok {YES,NO}
@attribute sky {0,1}
@attribute sea {0,1}
@data
"""
DENSE_ROWS = "1.5,red,'x, y',YES,1,0\n?,'dark\\'s, blue',z,NO,0,1 % why\n-2e3,?,z,NO,1,1\n"
SPARSE_ROWS = "{0 1.5,1 'dark\\'s, blue',4 1}\n{}\n{0 ?, 2 'x y', 3 NO, 5 1}\n"
XML = '<?xml version="1.0"?>\n<labels><label name="sky"><label name="sea"/></label></labels>'
TABLE = 'id,mass,kind,sky,sea\n1,1.5,red,1,no\n2,NA,"a, b",0,yes\n3,1200,red,1,yes\n4,2,red,0,no\n'
RECORDS = '{"x": 1.5, "v": [1, 2], "t": ["a", "b"], "s": "hi"}\n{"x": null, "t": {"a": 1}}\n'
TAG_CELLS = [
    ("('a', 'b')", "[np.str_('a')]", "c('a', 'c')", "['b' 'c']", "{'a': 1.0, 'b': 0}"),
    ("[{'id': 1, 'name': 'a'}]", "[('a', 0.5)]", "'a, b', c", "<a><b>"),
    ("[1, 0, 1]", "[0. 1. 1.]", "array([0, 0, 1])"),
]
LIBSVM = "0,2 1:0.5 3:1\n 2:1e-3\n1 1:-1 # why\n0 2:4\n"


def matlab(features, **options):
    savemat(file := io.BytesIO(), {"data": features, "target": np.eye(2, 4)}, **options)
    return b"MATLAB 5.0".ljust(116) + file.getvalue()[116:]  # without the date


# format -> samples, each a file name, its content and the options to read it with
SAMPLES = {
    "arff": [
        ("a.arff", ARFF_HEADER + DENSE_ROWS * 2, {}),
        ("a.arff", ARFF_HEADER + SPARSE_ROWS * 2, {}),
        ("a.arff", ARFF_HEADER + SPARSE_ROWS + DENSE_ROWS, {"categorical": "1"}),
        ("labels.xml", XML, {}),
    ],
    "csv": [
        ("a.csv", TABLE, {"labels": "last:2"}),
        ("a.csv", TABLE, {"labels": "sky,sea", "missing_labels": "unknown", "categorical": "2"}),
        ("a.txt", TABLE.partition("\n")[2].replace(",", "\t"), {"labels": "4-5", "header": False}),
        ("a.csv", "Title;;\n\nx;y;sky\n1,5;1.200;1\n2,25;800;0\n-3;1 300;1\n", {"labels": "3"}),
        ("a.csv", "x,tags\n1,\"a, b\"\n2,\n3,\"['b', 'c']\"\n4,c\n", {"tags": "tags"}),
    ],
    "json": [
        ("a.jsonl", RECORDS * 2, {"tags": "t", "text": "s"}),
        (
            "a.json",
            '{"x": [1, 2, 3], "y": [1, -1, 0]}',
            {"labels": "y", "label_values": "unknown=0"},
        ),
    ],
    "tags": [
        ("a.tsv", "x\ttags\n" + "".join(f"1\t{cell}\n" for cell in cells), {"tags": "tags"})
        for cells in TAG_CELLS
    ],
    "mat": [
        ("a.mat", matlab(features, do_compression=packed), {})
        for features in (np.eye(4, 3), sparse.csc_matrix(np.eye(4, 3)))
        for packed in (False, True)
    ],
    "libsvm": [("a.txt", LIBSVM, {"format": "libsvm"}), ("a.txt", "4 4 3\n" + LIBSVM, {})],
}
TOKENS = [
    *(bytes([byte]) for byte in b",;\t|\n\r '\"\\{}[]%?#:.-+e01\0\xff\xe9\x1a<>&"),
    *(text.encode() for text in ("\ufeff", "\u00a0", "−", "²", "٣", "é", "\u2028", "\x1c")),
    *b"@data @attribute @relation numeric sep= nan inf 1e999 1e308 -1 1,234 99999 qid:1".split(),
    b"9" * 25,
    b"9" * 5000,
    b"<!DOCTYPE a [<!ENTITY e 'x'>]>",
]


def mutate(content, draw):
    for _ in range(draw.choice([1, 1, 1, 2, 3, 8])):
        start = draw.randint(0, len(content))
        stop = start + draw.choice([0, 0, 1, 1, 2, 5, 30, 1000])
        other = draw.randint(0, len(content))
        copied = content[other : other + draw.randint(1, 40)]
        filling = draw.choice([b"", copied, draw.randbytes(1), *draw.choices(TOKENS, k=4)])
        if draw.random() < 0.3:  # keeps the offsets of a binary file
            stop = start + len(filling)
        content = content[:start] + filling + content[stop:]
    return content


def try_one(kind, draw, folder):
    """Read one mutant, left in `folder`: "read" or "refused", unless it raises a finding."""
    name, content, options = draw.choice(SAMPLES[kind])
    if isinstance(content, str):
        content = content.encode(draw.choice(["utf-8"] * 19 + ["utf-16"]))
    is_packed = draw.random() < 0.03
    path = folder / name
    path.write_bytes(mutate(gzip.compress(content, mtime=0) if is_packed else content, draw))
    if path.suffix == ".xml":
        options, path = {"labels": path}, folder / "a.arff"
        path.write_text(ARFF_HEADER + DENSE_ROWS)
    with warnings.catch_warnings(action="error"):
        try:
            data = read(path, test_size=draw.choice([0, 0.3]), **options)
        except InputError as error:
            assert "\n" not in str(error)
            return "refused"
    for X, Y in (data.X_train, data.Y_train), (data.X_test, data.Y_test):
        assert X.shape == (len(Y), len(data.feature_names))
        assert np.isfinite(X.data if sparse.issparse(X) else X).all()
        assert np.isin(np.nan_to_num(Y), (0, 1)).all()
    return "read"


def fuzz(kind, seconds, seed, folder):
    outcomes, places, end = Counter(), set(), time.monotonic() + seconds
    while time.monotonic() < end:
        case = f"{kind}-{seed}-{outcomes.total()}"
        (trial := folder / "trial").mkdir(exist_ok=True)
        try:
            outcomes[try_one(kind, random.Random(case), trial)] += 1
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in polars is no Exception
            outcomes["findings"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            if (place := tuple(frame.lineno for frame in frames)) not in places:
                places.add(place)
                print(trial.rename(folder / case), *traceback.format_exception(error)[-4:])
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(SAMPLES))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    folder, findings = Path(tempfile.mkdtemp(prefix="dosa-fuzz-")), 0
    for kind in arguments.formats or SAMPLES:
        outcomes = fuzz(kind, arguments.seconds, arguments.seed, folder)
        print(kind, dict(outcomes), flush=True)
        findings += outcomes["findings"]
    return int(findings > 0)


if __name__ == "__main__":
    sys.exit(main())
