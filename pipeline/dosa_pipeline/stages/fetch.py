"""Check the settings, get and verify the data files, and list them in data/sources.json."""

import hashlib
import sys
from pathlib import Path
from typing import Any

import dosa
from dosa._utils.errors import InputError
from dosa.datasets.catalogue import Entry, catalogue
from dosa.datasets.download import UnavailableError, fetch
from dosa_pipeline.config import DataSource, read_settings, refusal
from dosa_pipeline.planning.combinations import combinations
from dosa_pipeline.storage.formats import write_json


def run(root: Path) -> None:
    settings = read_settings(root)
    wanted = sorted({each.dataset for each in combinations(settings)})
    entries = catalogue()
    datasets = {
        name: _users_file(root, name, settings.datasets[name])
        if name in settings.datasets
        else _named_set(root, entries[name], strict=settings.strict)
        for name in wanted
    }
    # The version is here so that an upgrade reruns the later stages of an installed study.
    write_json(root / "data" / "sources.json", {"dosa": dosa.__version__, "datasets": datasets})
    at_hand = sum(not facts["missing"] for facts in datasets.values())
    print(f"{at_hand} of {len(datasets)} data set(s) at hand.")


def _named_set(root: Path, entry: Entry, *, strict: bool) -> dict[str, Any]:
    missing = False
    try:
        fetch(entry.files, root / "data" / "raw")
    except UnavailableError as error:
        if strict:
            raise InputError(f"{entry.name} is missing, and 'strict' is set. {error}") from None
        print(f"warning: {entry.name} is missing; the rest goes on. {error}", file=sys.stderr)
        missing = True
    return {
        "kind": entry.kind,
        "credit": entry.credit,
        "checksums": entry.checksums,
        "missing": missing,
    }


def _users_file(root: Path, name: str, file: DataSource) -> dict[str, Any]:
    from dosa.datasets.options import input_files

    checksums = {}
    for path in map(Path, input_files(file.path, test=file.test_path, labels=file.labels)):
        if not (root / path).is_file():
            raise refusal(f"datasets.{name}", f"there is no file {path}, counting from {root}.")
        with (root / path).open("rb") as content:
            checksums[path.as_posix()] = (
                f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
            )
    options = file.model_dump(exclude_none=True)
    return {"kind": "user", "credit": "", "checksums": checksums, "missing": False, "file": options}
