"""Copy the findings, leaderboards, tables and figures of a full run into the docs.

    DOSA_RUN=extended,benchmark dvc repro
    python docs/refresh_results.py [STUDY_FOLDER]

In README.md and under docs/, the text between `<!-- report: NAME -->` and `<!-- end -->` is
replaced. NAME is a file of reports/, `headlines` (five findings) or `provenance`.

docs/sequences.md has a run of its own:

    make sequences
    python docs/refresh_results.py --sequences [STUDY_FOLDER]
"""

import argparse
import json
import os
import re
import sys
from pathlib import Path

BLOCK = re.compile(r"<!-- report: (\S+) -->\n.*?<!-- end -->", re.DOTALL)
REPOSITORY = Path(__file__).parents[1]


def refresh(study: Path, repository: Path = REPOSITORY, *, sequences: bool = False) -> None:
    """Nothing is written unless the run is whole and has all that the pages ask for."""
    docs, reports = repository / "docs", study / "reports"
    run, images = "`DOSA_RUN=extended,benchmark dvc repro`", docs / "images" / "results"
    pages = {repository / "README.md", *docs.glob("**/*.md")} - {docs / "sequences.md"}
    if sequences:
        run, images = "`make sequences`", docs / "images" / "sequences"
        pages = {docs / "sequences.md"}
    if (reports / "tables" / "unfinished.md").exists():
        sys.exit(f"Some fits of that run did not finish. Run {run} again.")
    files: dict[Path, bytes] = {}

    def content(name: str, page: Path) -> str:
        if name == "provenance":
            return _provenance(json.loads((study / "results" / "provenance.json").read_bytes()))
        if name == "headlines":
            return content("headlines.md", page)
        source = reports / name
        if source.suffix != ".png":
            return source.read_text("utf-8")
        files[images / source.name] = source.read_bytes()
        path = Path(os.path.relpath(images / source.name, page.parent)).as_posix()
        return f"![{source.stem}]({path})\n"

    try:
        for page in sorted(pages):
            parts = BLOCK.split(page.read_text("utf-8"))
            for at in range(1, len(parts), 2):
                name = parts[at]
                parts[at] = f"<!-- report: {name} -->\n{content(name, page)}\n<!-- end -->"
            files |= {page: "".join(parts).encode()} if parts[1:] else {}
    except FileNotFoundError as error:
        sys.exit(f"There is no {error.filename}. Run {run} first.")
    images.mkdir(parents=True, exist_ok=True)
    for stale in set(images.glob("*.png")) - files.keys():
        stale.unlink()
    for path, written in files.items():
        path.write_bytes(written)


def _provenance(facts: dict) -> str:
    commit = f" at commit {facts['commit']}" if facts["commit"] else ""
    hardware = facts["hardware"]
    return f"The fits ran{commit} on {hardware['cpu']} (device: {hardware['device']}).\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", nargs="?", type=Path, default=REPOSITORY, help="holds reports/")
    parser.add_argument("--sequences", action="store_true", help="refresh docs/sequences.md alone")
    refresh(**vars(parser.parse_args()))
