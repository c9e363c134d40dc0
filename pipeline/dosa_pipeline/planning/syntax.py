"""Reading Python source: a form of it that only code changes, and the names that it mentions."""

import ast
from collections.abc import Iterator
from importlib.util import resolve_name
from typing import Any

_IMPORTERS = ("import_module", "__import__", "resolve_name")


def canonical(node: Any) -> Any:
    """A syntax tree as nested lists, without docstrings, and the same on every Python.

    Empty fields are left out, since newer Pythons add some.

    >>> canonical(ast.parse("x = 'a'  # note")) == canonical(ast.parse('"Doc."\\nx = ("a")'))
    True
    """
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # some Pythons leave empty pieces in an f-string
        return ["f", *(canonical(part) for part in node.values if getattr(part, "value", 0) != "")]
    if isinstance(node, ast.AST):
        fields = ((name, canonical(value)) for name, value in ast.iter_fields(node))
        return [type(node).__name__, *(field for field in fields if field[1] not in (None, []))]
    if isinstance(node, list):
        return [canonical(item) for item in node if not _does_nothing(item)]
    return node


def imported_paths(tree: ast.AST, package: str) -> list[str]:
    """The dotted paths that a module of `package` imports, or reaches through an imported name."""
    nodes = list(_running_nodes(tree))
    paths, bound = [], {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                paths.append(alias.name)
                bound[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                paths.append(f"{base}.{alias.name}")
                bound[alias.asname or alias.name] = paths[-1]
    for node in nodes:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes, node = [node.attr, *attributes], node.value
        if attributes and isinstance(node, ast.Name) and node.id in bound:
            paths.append(".".join([bound[node.id], *attributes]))
    return list(dict.fromkeys(paths))


def texts(tree: ast.AST) -> list[str]:
    """The strings in the code, any of which may name a module or a file."""
    constants = (node.value for node in _running_nodes(tree) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def imports_by_computed_name(tree: ast.AST) -> bool:
    return any(
        ast.unparse(node.func).rpartition(".")[2] in _IMPORTERS
        and not all(isinstance(name, ast.Constant) for name in node.args[:1])
        for node in _running_nodes(tree)
        if isinstance(node, ast.Call)
    )


def _does_nothing(node: Any) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass)


def _running_nodes(tree: ast.AST) -> Iterator[ast.AST]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            waiting += node.orelse
        elif not _does_nothing(node):
            waiting += ast.iter_child_nodes(node)
