"""How time and memory of `dosa.datasets.read` grow with ten times the rows, in each format.

    python benchmarks/reader_growth.py [--rows 5000] [CASE ...]

Each file is read by a fresh process that has read a small one of its kind first, so imports count
in neither figure. The memory is what the process's peak gains. Needs openpyxl and Linux.
"""

import argparse
import json
import lzma
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import openpyxl
import polars as pl

from dosa import InputError
from dosa.datasets import read

NAMES = [f"x{number}" for number in range(12)] + ["jazz", "pop", "rock"]
LAST = {"labels": "last:3"}
READ = """
import json, re, sys, time
from dosa.datasets import read
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
for path, options in json.loads(sys.argv[1]):
    start, before = time.process_time(), peak()
    read(path, **options)
print(time.process_time() - start, peak() - before)
"""


def write(path: Path, n_rows: int) -> dict[str, Any]:
    """Write the case that the file's name stands for, and return its options."""
    draw = np.random.default_rng(0)
    X, Y = draw.normal(size=(n_rows, 12)).round(5), draw.integers(0, 2, (n_rows, 3))
    frame = pl.DataFrame(dict(zip(NAMES, [*X.T, *Y.T], strict=True)))
    match path.name:
        case "a.xlsx":
            book = openpyxl.Workbook(write_only=True)
            sheet = book.create_sheet()
            for row in (NAMES, *frame.rows()):
                sheet.append(row)
            book.save(path)
        case "a.json":
            frame.write_json(path)
        case "a.jsonl":
            frame.write_ndjson(path)
        case "a.npz":
            np.savez_compressed(path, X=X, Y=Y)
            return {}
        case "v7.3.mat":
            with h5py.File(path, "w", userblock_size=512) as file:
                file.update(data=X.T, target=Y.T)
            path.write_bytes(b"MATLAB 7.3".ljust(126) + b"IM" + path.read_bytes()[128:])
            return {}
        case "a.zip":
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("a.csv", frame.write_csv())
        case "a.csv.xz":
            path.write_bytes(lzma.compress(frame.write_csv().encode(), preset=0))
        case "r.txt":
            rows = frame.with_row_index().write_csv(separator=" ", include_header=False)
            path.write_text(" ".join(NAMES) + "\n" + rows)
        case "weights.arff":
            header = "".join(f"@attribute {name} numeric\n" for name in NAMES)
            rows = frame.write_csv(include_header=False, line_terminator=",{2}\n")
            path.write_text(f"@relation r\n{header}@data\n{rows}")
        case "two-files.csv":
            frame, labels = frame.with_row_index("id"), path.with_name("labels.csv")
            frame.drop(NAMES[-3:]).write_csv(path)
            frame.select("id", *NAMES[-3:]).reverse().write_csv(labels)
            return {"labels_file": str(labels)}
        case "tag-records.csv":
            rows = draw.integers(0, 100, (n_rows, 3)).tolist()
            tags = [repr([{"id": n, "name": f"tag {n}"} for n in row]) for row in rows]
            frame.with_columns(tags=pl.Series(tags)).write_csv(path)
            return {"tags": "tags"}
        case "text.csv":
            words = draw.zipf(1.2, (n_rows, 40)).tolist()
            frame.with_columns(text=pl.Series([" ".join(map(hex, w)) for w in words])).write_csv(
                path
            )
            return {"labels": NAMES[-3:], "text": "text"}
    return LAST


CASES = ["a.xlsx", "a.json", "a.jsonl", "a.npz", "v7.3.mat", "a.zip", "a.csv.xz", "r.txt"]
CASES += ["weights.arff", "two-files.csv", "tag-records.csv", "text.csv"]


def measure(folder: Path, name: str, n_rows: int) -> list[float]:
    reads = []
    for size in 50, n_rows:
        (path := folder / str(size) / name).parent.mkdir(exist_ok=True)
        reads.append((str(path), write(path, size)))
    printed = subprocess.check_output([sys.executable, "-c", READ, json.dumps(reads)], text=True)
    return [float(figure) for figure in printed.split()]


def time_refusals(folder: Path) -> None:
    """Archives of 1,025 MiB. A zip archive declares its size; xz shows it only when unpacked."""
    block = b"1,0\n" * 2**18
    (folder / "big.xz").write_bytes(lzma.compress(block, preset=0) * 1025)
    with (
        zipfile.ZipFile(folder / "big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("big.csv", "w") as member,
    ):
        for _ in range(1025):
            member.write(block)
    for name in "big.zip", "big.xz":
        start = time.process_time()
        try:
            read(folder / name)
        except InputError as error:
            print(f"{time.process_time() - start:.3f} CPU seconds: {error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=5000)
    arguments = parser.parse_args()
    print(
        "| file | CPU seconds | ten times the rows | MB | ten times the rows |\n" + "|---" * 5 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.cases or CASES:
            small, large = (measure(Path(folder), name, k * arguments.rows) for k in (1, 10))
            print(f"| {name} | {small[0]:.2f} | {large[0]:.2f} | {small[1]:.0f} | {large[1]:.0f} |")
        if not arguments.cases:
            time_refusals(Path(folder))


if __name__ == "__main__":
    main()
