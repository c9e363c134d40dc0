"""What scoring and MLflow cost, in CPU seconds, on a copy of a study folder that is trained.

    python benchmarks/collect.py [FOLDER] [--python OTHER/.venv/bin/python]

Logging is work that a sweep does on the side. The collect stage then has only the second row left.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def collect(python: str, root: Path) -> float:
    (root / ".dosa" / "collected").unlink(missing_ok=True)  # or it would find nothing to do
    command = [python, "-P", "-m", "dosa_pipeline", "stage", "collect"]
    before = os.times()
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    parser.add_argument("--python", default=sys.executable, help="that of another version of DOSA")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        root = Path(scratch)
        for name in ("data/splits", "store"):
            shutil.copytree(options.folder / name, root / name)
        for name in ("data/plan.json", "params.yaml"):
            shutil.copy(options.folder / name, root / name)
        print("| runs in MLflow | fits | CPU seconds | for 100 fits |\n" + "|---" * 4 + "|")
        for state in ("none", "all"):
            seconds = collect(options.python, root)
            n_fits = json.loads((root / "results" / "metrics.json").read_text())["fits"]["finished"]
            print(f"| {state} | {n_fits} | {seconds:.1f} | {100 * seconds / n_fits:.2f} |")


if __name__ == "__main__":
    main()
