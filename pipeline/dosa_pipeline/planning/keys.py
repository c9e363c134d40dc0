"""A fit's key: a hash of its data, its arguments, its seed, and the code and files that it uses."""

import ast
import hashlib
import json
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dosa._utils.old_names import present_path
from dosa_pipeline.planning import syntax

PACKAGES = ("dosa", "dosa_pipeline")
FILE = "file:"  # marks a source that is a file or folder, not a module
# These decide what an estimator is shown and asked. What they import does not, so they count alone.
_RUNNERS = (
    "dosa._utils.foreign",
    "dosa_pipeline.execution.fitting",
    "dosa_pipeline.planning.specs",
)
_WRITTEN_BY_STAGES = ("data/splits", "store", "results", "reports", "dvc.lock", "mlflow.db")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


class Sources:
    """Finds and hashes what fits depend on, reading each file once.

    A source is a module of ours, a user's top-level module or whole package, or a file. A user's
    package counts whole because the workers get it whole.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._tree, self._location = cache(_parse), cache(location)
        self._module_file = cache(self._find_module_file)
        self._named_by = cache(self._find_named_by)
        self._used_by = cache(self._find_used_by)
        self.hash = cache(self._compute_hash)

    def of(self, mentions: Iterable[str]) -> dict[str, str]:
        """The hash of each source that these import paths and other texts lead to."""
        found: set[str] = set()
        waiting = [source for text in mentions for source in self._named_by(text)]
        while waiting:
            if (source := waiting.pop()) not in found:
                found.add(source)
                waiting += self._used_by(source)
        return {source: self.hash(source) for source in sorted(found)}

    def of_fit(self, mentions: Iterable[str]) -> dict[str, str]:
        """Those, and the pipeline's own code around a fit."""
        return self.of(mentions) | {runner: self.hash(runner) for runner in _RUNNERS}

    def exists(self, source: str) -> bool:
        return (place := self._place(source)) is not None and place.exists()

    def _compute_hash(self, source: str) -> str:
        if (place := self._place(source)) is None:
            raise ModuleNotFoundError(f"There is no {source} to hash.")
        hashes = {file.relative_to(place).as_posix(): self._content(file) for file in _files(place)}
        return digest(hashes)

    def _content(self, file: Path) -> Any:
        if file.suffix == ".py" and (tree := self._tree(file)):
            return syntax.canonical(tree)
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    def _place(self, source: str) -> Path | None:
        if source.startswith(FILE):
            return self._root / source.removeprefix(FILE)
        return self._module_file(source) if is_ours(source) else self._location(source)

    def _find_module_file(self, module: str) -> Path | None:
        top, *inner = module.split(".")
        if (place := self._location(top)) is None:
            return None
        if place.is_file():
            return None if inner else place
        place = place.joinpath(*inner)
        files = (place / "__init__.py", place.with_name(f"{place.name}.py"))
        return next((file for file in files if file.is_file()), None)

    def _find_named_by(self, text: str) -> list[str]:
        if self._is_input(text):
            return [FILE + Path(text).as_posix()]
        return self._modules_along(text)

    def _is_input(self, text: str) -> bool:
        """A plain word may be the name of a folder by chance, so a folder needs its slash."""
        path = self._root / text
        is_folder = "/" in text and not Path(text).is_absolute() and os.path.isdir(path)  # noqa: PTH112
        if not (is_folder or os.path.isfile(path)):  # noqa: PTH113 - these take any text
            return False
        written = (self._root.resolve() / name for name in _WRITTEN_BY_STAGES)
        return not any(each.is_relative_to(path.resolve()) for each in written)

    def _modules_along(self, path: str) -> list[str]:
        parts = present_path(path.replace(":", ".")).split(".")
        if not all(part.isidentifier() or part == "*" for part in parts):
            return []
        prefixes = [".".join(parts[:end]) for end in range(1, len(parts) + 1)]
        modules = [module for module in prefixes if self._module_file(module)]
        if not modules or not is_ours(path):
            return parts[:1] if modules else []
        package, rest = modules[-1], parts[modules[-1].count(".") + 1 :]
        for export in self._lazy_exports(package) if rest else ():
            if rest[0] in ("*", export.rpartition(".")[2]):
                modules += self._modules_along(".".join([export, *rest[1:]]))
        return [module for module in modules if module != "dosa"]  # it holds just the version

    def _lazy_exports(self, package: str) -> list[str]:
        file = self._module_file(package)
        if file and (stub := file.with_suffix(".pyi")).is_file():
            return syntax.imported_paths(self._tree(stub) or ast.Module([], []), package)
        return []

    def _find_used_by(self, source: str) -> list[str]:
        place = self._place(source)
        if place is None or source.startswith(FILE):
            return []
        used = []
        for file in _files(place):
            if file.suffix != ".py" or not (tree := self._tree(file)):
                continue
            if is_ours(source):
                package = source if file.stem == "__init__" else source.rpartition(".")[0]
            else:
                package = ".".join(file.relative_to(place.parent).parts[:-1])
                used += [found for text in syntax.texts(tree) for found in self._named_by(text)]
                if syntax.imports_by_computed_name(tree):
                    siblings = (each.stem for each in self._root.glob("*.py"))
                    used += [found for name in siblings for found in self._modules_along(name)]
            for path in syntax.imported_paths(tree, package):
                used += self._modules_along(path)
        return used


def is_ours(import_path: str) -> bool:
    return _top(import_path) in PACKAGES


def is_users(import_path: str) -> bool:
    """Whether the path names a user's code, as opposed to ours or an installed library's."""
    return not is_ours(import_path) and location(_top(import_path)) is not None


def location(top: str) -> Path | None:
    """The file or folder of a top-level module, unless a third party installed it."""
    if not top.isidentifier() or top in sys.stdlib_module_names or top == "__main__":
        return None
    if (spec := find_spec(top)) is None:
        return None
    place = Path(next(iter(spec.submodule_search_locations or []), spec.origin or ""))
    foreign = "site-packages" in place.parts or any(map(place.is_relative_to, _installed()))
    return place if top in PACKAGES or (place.is_absolute() and not foreign) else None


@cache
def _installed() -> list[str]:
    return [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]


def _top(import_path: str) -> str:
    return import_path.replace(":", ".").partition(".")[0]


def _files(place: Path) -> list[Path]:
    """The file itself, or those of a folder that the workers get."""
    if not place.is_dir():
        return [place]
    return [
        file
        for file in sorted(place.rglob("*"))
        if file.is_file()
        and not any(
            part[0] == "." or part == "__pycache__" for part in file.relative_to(place).parts
        )
    ]


def _parse(file: Path) -> ast.Module | None:
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return None  # importing it will show its author the mistake
