"""A fit's key: a hash of its data, its arguments, its seed and the code that it runs."""

import ast
import hashlib
import json
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import dosa

PACKAGES = ("dosa", "dosa_pipeline")
# These decide what an estimator is shown. What they import does not, so they count alone.
_RUNNERS = ("dosa_pipeline.planning.recipes", "dosa_pipeline.execution.fitting")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def sources(import_paths: Iterable[str]) -> dict[str, str]:
    """The hash of each module, ours or a user's, that these paths lead to through imports."""
    found: set[str] = set()
    waiting = [module for path in import_paths for module in _modules_along(path)]
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting += _imports(module)
    return {module: source_hash(module) for module in sorted(found.union(_RUNNERS))}


@cache
def source_hash(module: str) -> str:
    path = _source(module)
    text = path.read_bytes().replace(b"\r\n", b"\n") if path else b""
    return hashlib.sha256(text).hexdigest()[:24]


def is_users(import_path: str) -> bool:
    """Whether the path names a user's code, as opposed to ours or an installed library's."""
    top = _parts(import_path)[0]
    return top not in PACKAGES and location(top) is not None


@cache
def location(top: str) -> Path | None:
    """The file or folder of a top-level module, unless a third party installed it."""
    if not top.isidentifier() or top in sys.stdlib_module_names or top == "__main__":
        return None
    if (spec := find_spec(top)) is None:
        return None
    place = Path(next(iter(spec.submodule_search_locations or []), spec.origin or ""))
    installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    foreign = "site-packages" in place.parts or any(map(place.is_relative_to, installed))
    return place if top in PACKAGES or (place.is_absolute() and not foreign) else None


def _parts(import_path: str) -> list[str]:
    return import_path.replace(":", ".").split(".")


@cache
def _source(module: str) -> Path | None:
    top, *inner = module.split(".")
    if (place := location(top)) is None:
        return None
    if place.is_file():
        return None if inner else place
    place = place.joinpath(*inner)
    files = (place / "__init__.py", place.with_name(f"{place.name}.py"))
    return next((file for file in files if file.is_file()), None)


def _modules_along(import_path: str) -> list[str]:
    parts = _parts(import_path)
    if parts[:2] == ["dosa", "baselines"] and parts[2:3] and parts[2] in dosa.baselines.__all__:
        parts = _parts(getattr(dosa.baselines, parts[2]).__module__)
    if not all(part.isidentifier() for part in parts):
        return []
    if parts[0] == "dosa" and len(parts) > 1 and parts[1] in dosa.__all__:
        found = getattr(dosa, parts[1])
        parts = parts if isinstance(found, type(dosa)) else _parts(found.__module__)
    prefixes = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
    # dosa/__init__.py holds only the version and the table of names that load on first use.
    return [module for module in prefixes if module != "dosa" and _source(module)]


@cache
def _imports(module: str) -> list[str]:
    path = _source(module)
    assert path is not None
    try:
        nodes = list(_running_nodes(ast.parse(path.read_bytes())))
    except SyntaxError:
        return []  # importing it will show its author the mistake
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    paths, aliases = [], {"dosa"}
    for node in nodes:
        if isinstance(node, ast.Import):
            paths += [alias.name for alias in node.names]
            aliases |= {alias.asname or "dosa" for alias in node.names if alias.name == "dosa"}
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            paths += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in aliases:
            paths.append(f"dosa.{node.attr}")
    return [found for each in paths for found in _modules_along(each)]


def _running_nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if for_types else ast.iter_child_nodes(node):  # type: ignore[attr-defined]
        yield from _running_nodes(child)
