"""A new study folder, made from the repository's own params.yaml and dvc.yaml."""

import io
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

import dosa.datasets
from dosa._numerics.sequences import has_steps
from dosa._utils.errors import InputError
from dosa.datasets.catalogue import catalogue
from dosa.datasets.options import PATH_OPTIONS, input_files, labels_xml, model_files
from dosa.datasets.reading import picture_files
from dosa.datasets.splitting import cut_tasks

_IGNORE_FILES = (".gitignore", ".dvcignore", ".dvc/.gitignore")
_DVC_FILES = (".dvc/config", ".dvc/dosa", ".dvc/plots/by_method.json", ".dvc/plots/by_task.json")
# Git tracks the lock from the start, so that commits and queued experiments take it along.
_EMPTY_LOCK = {"dvc.lock": "schema: '2.0'\nstages: {}\n"}
_INPUTS = "inputs"
# The plain and the continual study that are turned to a user's file.
_FOR_TABLES, _FOR_SEQUENCES = ("all_labels", "forgetting"), ("aras", "aras_continual")


def template(name: str) -> str:
    """A file of the repository's root: from the wheel's copy, or from the checkout itself."""
    package = Path(__file__).parents[1]
    folder = package / "templates" if (package / "templates").is_dir() else package.parents[1]
    return (folder / name).read_text(encoding="utf-8")


def write_study(folder: Path, params: str, inputs: Mapping[str, Path] | None = None) -> None:
    """Write a study folder, under Git and DVC.

    Parameters
    ----------
    folder : Path
        It may exist, but must hold no study.
    params : str
        The text of params.yaml.
    inputs : mapping, optional
        The user's data files, by the path in the folder to which each is copied.
    """
    copies = {
        folder / name: source
        for name, source in (inputs or {}).items()
        if (folder / name).resolve() != source.resolve()
    }
    for path in (folder / "params.yaml", folder / "dvc.yaml", *copies):
        if path.exists():
            raise InputError(f"{path} exists already. Name a folder that has no study.")
    for path, source in copies.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, path)
    (folder / ".dvc" / "plots").mkdir(parents=True, exist_ok=True)
    for name in _IGNORE_FILES:
        _add_lines(folder / name, template(name))
    for name, text in ({name: template(name) for name in _DVC_FILES} | _EMPTY_LOCK).items():
        if not (folder / name).exists():
            (folder / name).write_text(text, encoding="utf-8", newline="\n")
    is_new_repository = _set_up_git(folder)
    # An installed study has no source files to depend on.
    stages = re.sub(r"(?m)^ +- (dosa|pipeline)/.*\n", "", template("dvc.yaml"))
    written = [*_IGNORE_FILES, *_DVC_FILES, *_EMPTY_LOCK, "dvc.yaml", "params.yaml"]
    if inputs:
        stages = stages.replace("    deps:\n", f"    deps:\n      - {_INPUTS}\n", 2)  # fetch, split
        written += _track_inputs(folder)
    (folder / "dvc.yaml").write_text(stages, encoding="utf-8")
    (folder / "params.yaml").write_text(params, encoding="utf-8")
    if is_new_repository:
        _commit(folder, written)


def _add_lines(path: Path, text: str) -> None:
    present = path.read_bytes().splitlines() if path.exists() else []
    new = [line for line in text.encode().splitlines() if line not in present]
    path.write_bytes(b"\n".join([*present, *new, b""]))


def _run(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def _set_up_git(folder: Path) -> bool:
    """DVC needs a repository that does not ignore the folder, or to be told that there is none.

    Returns whether the repository is a new one.
    """
    if not shutil.which("git"):
        _add_lines(folder / ".dvc" / "config.local", "[core]\n    no_scm = true")
        return False
    tracked = 1  # check-ignore's status in a repository that does not ignore the file
    if _run(folder, "git", "check-ignore", "dvc.yaml").returncode == tracked:
        print("The folder is in a Git repository. Commit it before `dvc exp run` or `dvc push`.")
        return False
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return True


def _track_inputs(folder: Path) -> list[str]:
    """Let `dvc push` share the data files. Returns the files that Git must keep for that."""
    added = _run(folder, sys.executable, "-P", "-m", "dvc", "add", _INPUTS)
    if added.returncode:
        print(f"warning: `dvc add {_INPUTS}` failed. {added.stderr.strip()}", file=sys.stderr)
        return []
    return [f"{_INPUTS}.dvc"]


def _commit(folder: Path, names: list[str]) -> None:
    """`dvc exp run` needs a commit to start from."""
    is_known = not _run(folder, "git", "var", "GIT_COMMITTER_IDENT").returncode
    stand_in = [] if is_known else ["-c", "user.name=dosa init", "-c", "user.email="]
    _run(folder, "git", "add", "--force", *names)
    committed = _run(folder, "git", *stand_in, "commit", "--message", "Start the study")
    if committed.returncode:
        cause = committed.stderr.strip()
        print(
            f"warning: `dvc exp run` needs a first commit, which failed. {cause}", file=sys.stderr
        )


def study_of(
    path: Path, test: Path | None, tasks: int | None, options: dict[str, Any]
) -> tuple[str, dict[str, Path]]:
    """Read the user's file now, so that a fault shows now.

    Returns the text of params.yaml, and every file that it needs by its path in the study folder.
    """
    dataset = dosa.datasets.read(path, test=test, **options)
    if tasks is not None:
        cut_tasks(dataset, rows=tasks, labels=tasks)
    n_train, n_test, n_labels = len(dataset.Y_train), len(dataset.Y_test), len(dataset.label_names)
    unit = "sequences" if (has_sequences := has_steps(dataset.X_train)) else "rows"
    print(f"{path.name}: {n_train} training {unit}, {n_test} test {unit}, {n_labels} labels.")
    xml = labels_xml(Path(options.get("labels_file", path)), options.get("labels"))
    named = {"path": path, "test_path": test, "labels": "labels" in options and xml}
    named |= {name: options.get(name) for name in PATH_OPTIONS}
    if model_files(options.get("image_model")):
        named["image_model"] = options["image_model"]
    files = [*input_files(path, test, **options), *picture_files(path, test, **options)]
    paths = {name: _absolute(given) for name, given in named.items() if given}
    files = [*map(_absolute, files)]
    # The files keep their places among each other, since a table names its pictures by path.
    base = os.path.commonpath([*(file.parent for file in files), *paths.values()])

    def inside(file: Path) -> str:
        return Path(_INPUTS, file.relative_to(base)).as_posix()

    places = {name: inside(file) for name, file in paths.items()}
    entry = places | options | places | ({"tasks": tasks} if tasks else {})
    params = _params_for(entry, _FOR_SEQUENCES if has_sequences else _FOR_TABLES)
    return params, {inside(file): file for file in files}


def _absolute(path: str | Path) -> Path:
    """Without "..", but with a link's own name."""
    return Path(os.path.normpath(Path(path).absolute()))


def _params_for(entry: dict[str, Any], models: tuple[str, str]) -> str:
    """The repository's params.yaml, with its comparisons turned to one data set."""
    text = template("params.yaml")
    given = YAML(typ="safe").load(text)
    name = re.sub(r"[^\w-]+", "_", Path(entry["path"]).name.partition(".")[0]) or "data"
    name = f"my_{name}" if name in catalogue() else name
    plain, continual = (given["studies"][model] for model in models)
    own = {"datasets": [name]}
    studies = {f"{name}_comparison": {"description": "All labels at once."} | own | _turned(plain)}
    if "tasks" in entry:
        studies[f"{name}_continual"] = {"description": "Task by task."} | own | _turned(continual)
    baselines = plain.get("baselines", given["baselines"])
    used = {*baselines, *(m for study in studies.values() for m in study["compare"])}
    methods = {
        method: {key: value for key, value in each.items() if key != "per_dataset"}
        for method, each in given["methods"].items()
        if method in used
    }
    # A paragraph of params.yaml is a comment and the top-level keys that it speaks of.
    paragraphs = re.split(r"\n\n(?=\S)", text)
    turned = {"methods": methods, "baselines": baselines, "studies": studies}
    for key, value in ({"datasets": {name: entry}} | turned).items():
        for index, paragraph in enumerate(paragraphs):
            if start := re.search(rf"(?m)^{key}:", paragraph):
                paragraphs[index] = paragraph[: start.start()] + _yaml({key: value})
    return "\n\n".join(each for each in paragraphs if not re.search(r"(?m)^(run|strict):", each))


def _turned(study: dict[str, Any]) -> dict[str, Any]:
    """What holds for any data set."""
    return {key: study[key] for key in ("protocol", "order", "compare") if key in study}


def _yaml(content: dict[str, Any]) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.width, writer.sort_base_mapping_type_on_output = 1000, False  # type: ignore[assignment]
    writer.representer.ignore_aliases = lambda _: True
    writer.dump(content, text)
    return text.getvalue().rstrip()
