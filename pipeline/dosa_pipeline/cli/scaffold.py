"""A new study folder, made from the repository's own params.yaml and dvc.yaml."""

import io
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

import dosa.datasets
from dosa._utils.errors import InputError
from dosa.datasets.catalogue import catalogue
from dosa.datasets.options import labels_xml
from dosa.datasets.splitting import cut_tasks

_IGNORE_FILES = (".gitignore", ".dvcignore", ".dvc/.gitignore")


def template(name: str) -> str:
    """A file of the repository's root: from the wheel's copy, or from the checkout itself."""
    package = Path(__file__).parents[1]
    folder = package / "templates" if (package / "templates").is_dir() else package.parents[1]
    return (folder / name).read_text(encoding="utf-8")


def write_study(folder: Path, params: str) -> None:
    for name in ("params.yaml", "dvc.yaml"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists already. Name a folder that has no study.")
    (folder / ".dvc").mkdir(parents=True, exist_ok=True)
    for name in _IGNORE_FILES:
        _add_lines(folder / name, template(name))
    if not (folder / ".dvc" / "config").exists():
        (folder / ".dvc" / "config").write_text(template(".dvc/config"))
    _set_up_git(folder)
    # An installed study has no source files to depend on.
    stages = re.sub(r"(?m)^ +- (dosa|pipeline)/.*\n", "", template("dvc.yaml"))
    (folder / "dvc.yaml").write_text(stages, encoding="utf-8")
    (folder / "params.yaml").write_text(params, encoding="utf-8")


def _add_lines(path: Path, text: str) -> None:
    present = path.read_bytes().splitlines() if path.exists() else []
    new = [line for line in text.encode().splitlines() if line not in present]
    path.write_bytes(b"\n".join([*present, *new, b""]))


def _set_up_git(folder: Path) -> None:
    """DVC needs a repository that does not ignore the folder, or to be told that there is none."""
    if not shutil.which("git"):
        _add_lines(folder / ".dvc" / "config.local", "[core]\n    no_scm = true")
        return
    tracked = 1  # check-ignore's status in a repository that does not ignore the file
    check = subprocess.run(["git", "check-ignore", "dvc.yaml"], cwd=folder, capture_output=True)
    if check.returncode != tracked:
        subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)


def data_entry(
    folder: Path, path: Path, test: Path | None, tasks: int | None, options: dict[str, Any]
) -> dict[str, Any]:
    """The file's entry under `datasets`. The file is read now, so that a fault shows now."""
    if options.get("missing_labels") == "unknown":
        raise InputError("A study scores every cell, so it takes --missing-labels no or refuse.")
    dataset = dosa.datasets.read(path, test=test, **options)
    if tasks is not None:
        cut_tasks(dataset, rows=tasks, labels=tasks)
    (n_train, n_labels), n_test = dataset.Y_train.shape, len(dataset.Y_test)
    print(f"{path.name}: {n_train} training rows, {n_test} test rows, {n_labels} labels.")
    xml = labels_xml(path, options["labels"]) if "labels" in options else None
    files = {
        key: str(file) if file.is_absolute() else os.path.relpath(file, folder.resolve())
        for key, file in {"path": path, "test_path": test, "labels": xml}.items()
        if file
    }
    return files | options | files | ({"tasks": tasks} if tasks else {})


def params_for(entry: dict[str, Any]) -> str:
    """The repository's params.yaml, with its comparisons turned to one data set."""
    text = template("params.yaml")
    given = YAML(typ="safe").load(text)
    name = re.sub(r"[^\w-]+", "_", Path(entry["path"]).name.partition(".")[0]) or "data"
    name = f"my_{name}" if name in catalogue() else name
    models = {"comparison": "all_labels"} | (
        {"continual": "forgetting"} if "tasks" in entry else {}
    )
    studies = {
        title: _without(given["studies"][model], "labels") | {"datasets": [name]}
        for title, model in models.items()
    }
    used = {*given["baselines"], *(m for study in studies.values() for m in study["compare"])}
    methods = {
        m: _without(each, "per_dataset") for m, each in given["methods"].items() if m in used
    }
    # A paragraph of params.yaml is a comment and the top-level keys that it speaks of.
    paragraphs = re.split(r"\n\n(?=\S)", text)
    for key, value in {"datasets": {name: entry}, "methods": methods, "studies": studies}.items():
        for index, paragraph in enumerate(paragraphs):
            if start := re.search(rf"(?m)^{key}:", paragraph):
                paragraphs[index] = paragraph[: start.start()] + _yaml({key: value})
    return "\n\n".join(each for each in paragraphs if not re.search(r"(?m)^(run|strict):", each))


def _without(mapping: dict[str, Any], key: str) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name != key}


def _yaml(content: dict[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.width, writer.sort_base_mapping_type_on_output = 1000, False  # type: ignore[assignment]
    writer.dump(content, text)
    return text.getvalue().rstrip()
