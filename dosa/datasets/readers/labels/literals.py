"""A cell that a program printed: a list, tuple, set or dict of Python, JSON, NumPy or R.

The text is parsed into a syntax tree, and never run.
"""

import ast
import json
import re
import warnings
from typing import Any

from dosa.datasets.readers.table import LIST_SEPARATOR

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_SPACED_STRINGS = re.compile(rf"\[\s*+(?:(?:{_STRING})\s*+)++\]")  # Python would join them
_SPACED_NUMBERS = re.compile(r"\[\s*+(?:(?:-?[\d.]++|True|False|nan)\s*+)++\]")
_CALLS = ("c", "list", "array", "set", "frozenset", "tuple", "dict_keys", "tensor", "character")
_LITERAL = re.compile(rf"([\[({{]|({'|'.join(_CALLS)}|np\.\w+)\().*[\])}}]", re.DOTALL)
_NAMES = {"true": True, "false": False, "true_": True, "false_": False}
_NOTHING = ("na", "nan", "null", "none")


def parse_literal(cell: str) -> list[Any] | dict[Any, Any] | None:
    """The list or dict that the cell spells, or None for any other text.

    >>> parse_literal("c('a', 'b')"), parse_literal("['a' 'b']"), parse_literal("[a, b]")
    (['a', 'b'], ['a', 'b'], None)
    """
    if LIST_SEPARATOR in cell:
        return cell.split(LIST_SEPARATOR)[:-1]
    if re.fullmatch(r"(<[^<>]++>)++", cell):  # as Stack Exchange exports them
        return cell[1:-1].split("><")
    if _SPACED_NUMBERS.fullmatch(cell):
        cell = f"[{','.join(cell[1:-1].split())}]"
    if not _LITERAL.fullmatch(cell):
        return None
    if _SPACED_STRINGS.fullmatch(cell) and len(strings := re.findall(_STRING, cell)) > 1:
        cell = f"[{','.join(strings)}]"
    for parse in (json.loads, _parse_python):
        try:
            value = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, list | dict) else [value]
    return None


def _parse_python(cell: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
        return _value(ast.parse(cell, mode="eval").body)


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(bytes(value)):
            return value.decode()
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Name(name) | ast.Attribute(ast.Name("np"), name):
            if name.lower() in (*_NAMES, *_NOTHING):
                return _NAMES.get(name.lower())
        case ast.Call(ast.Name("character"), [ast.Constant(0)]):
            return []
        case ast.Call(ast.Name("c" | "list"), [], [_, *_] as named):
            return {item.arg: _value(item.value) for item in named}
        case ast.Call(ast.Attribute(ast.Name("np")), [item]):
            return _value(item)
        case ast.Call(ast.Name(name), items, named) if name in _CALLS:
            if all(item.arg == "dtype" for item in named):
                values = [_value(item) for item in items]
                return values[0] if len(values) == 1 and isinstance(values[0], list) else values
    raise ValueError("this is not a literal")
