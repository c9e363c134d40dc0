"""Check the settings, get and verify the data files, and list them in data/sources.json."""

import hashlib
import sys
from inspect import signature
from pathlib import Path
from typing import Any

import dosa
from dosa._utils.errors import InputError
from dosa.datasets.catalogue import Entry, catalogue
from dosa.datasets.download import UnavailableError, fetch
from dosa_pipeline.config import DataSource, read_settings, refusal
from dosa_pipeline.planning.combinations import combinations
from dosa_pipeline.planning.keys import Sources, digest
from dosa_pipeline.planning.methods import import_callable
from dosa_pipeline.planning.specs import texts_in
from dosa_pipeline.storage.formats import to_json, write_json
from dosa_pipeline.storage.workspace import workspace

_OF_THE_SPLIT = ("test_size", "seed", "tasks")


def run(root: Path) -> None:
    settings, sources = read_settings(root), Sources(root)
    datasets = {}
    for name in sorted({each.dataset for each in combinations(settings)}):
        own = settings.datasets.get(name, DataSource())
        options = to_json(own.model_dump(exclude_none=True))
        if not (own.path or own.loader):
            datasets[name] = _named_set(root, catalogue()[name], strict=settings.strict)
            datasets[name] |= {"tasks": options["tasks"]} if own.tasks else {}
            continue
        try:
            checksums = _of_loader(own, sources) if own.loader else _of_files(root, own)
        except InputError as error:
            raise refusal(f"datasets.{name}", str(error)) from None
        facts = {"kind": "user", "credit": "", "checksums": checksums, "missing": False}
        datasets[name] = facts | {"file": options}
    # DVC cannot see an installed package, so this makes it split again when that code changes.
    code = digest(sources.of(["dosa_pipeline.stages.split"]), [*map(repr, catalogue().values())])
    content = {"dosa": dosa.__version__, "code": code, "datasets": datasets}
    write_json(root / "data" / "sources.json", content)
    at_hand = sum(not facts["missing"] for facts in datasets.values())
    print(f"{at_hand} of {len(datasets)} data set(s) at hand.")


def _named_set(root: Path, entry: Entry, *, strict: bool) -> dict[str, Any]:
    missing = False
    try:
        fetch(entry.files, workspace(root) / "data" / "raw")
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


def _of_loader(own: DataSource, sources: Sources) -> dict[str, str]:
    """The function's code, and the files that it or its arguments name."""
    loader = signature(import_callable(str(own.loader)))
    try:
        loader.bind(**own.args or {})
    except TypeError as error:
        raise InputError(f"'args' does not suit {own.loader}{loader}: {error}.") from None
    return sources.of([str(own.loader), *texts_in(own.args)])


def _of_files(root: Path, own: DataSource) -> dict[str, str]:
    from dosa.datasets.options import input_files

    options = own.model_dump(exclude_none=True, exclude={"path", "test_path", *_OF_THE_SPLIT})
    files = (str(own.path), own.test_path)
    checksums = {path.as_posix(): _checksum(root, path) for path in input_files(*files, **options)}
    if own.images is not None:
        from dosa.datasets.reading import picture_files

        pictures = [_checksum(root, path) for path in picture_files(*files, **options)]
        checksums[f"{len(pictures)} pictures"] = digest(pictures)
    return checksums


def _checksum(root: Path, path: Path) -> str:
    if not (root / path).is_file():
        raise InputError(f"there is no file {path}, counting from {root}.")
    with (root / path).open("rb") as content:
        return f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
