"""The tags within one parsed cell: a list of names, of pairs or of records, or a dict."""

import re
from typing import Any

from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.labels.values import SCORE, is_label_cell
from dosa.datasets.readers.spelling import as_text

_NAME_KEYS = ("name", "label", "tag", "title", "term", "category", "class", "text", "id")
_MARK_KEYS = ("value", "present", "score", "confidence", "probability", "prob", "weight")
_IDENTIFIER = re.compile(r"(\w+:)?\d+|/.+")  # 18, GO:0005 or /m/02l7c8
_MARKED = re.compile(r"(.*?\S)\s*[:=]\s*(-?\d+(?:\.\d+)?|true|false|yes|no)", re.IGNORECASE)

Tags = list[str] | dict[str, str]  # of one cell: names, or each name with a mark such as 0 or 1


def tags_in(literal: list[Any] | dict[Any, Any], options: ReadOptions) -> Tags | None:
    """None if it has no known structure.

    >>> tags_in([{"id": 7, "name": "jazz"}], ReadOptions()), tags_in({"pop": 0.0}, ReadOptions())
    (['jazz'], {'pop': '0'})
    """
    listing = _entries(literal, options) if isinstance(literal, dict) else literal
    if None in (items := [_item(item) for item in listing]):
        return None
    pairs = list(filter(None, items))
    if any(mark is not None for _, mark in pairs):
        return {name: "1" if mark is None else mark for name, mark in pairs}
    names = [name for name, _ in pairs]
    for separator in options.tag_separators:
        if separator not in ", ":  # within quotes these belong to the name
            names = [part for name in names for part in name.split(separator)]
    return names


def typed_marks(typed: dict[str, list[str]]) -> dict[str, Tags]:
    """Cells such as ``a:1, b:0`` or ``a=0.9|b=0.4``, if all are so. But topic:7 is a name."""
    found = {cell: [_MARKED.fullmatch(t) for t in tags if t] for cell, tags in typed.items()}
    if not all(map(all, found.values())):
        return {}
    marked = {cell: {m[1]: m[2] for m in matches if m} for cell, matches in found.items()}
    marks = {mark for tags in marked.values() for mark in tags.values()}
    is_clear = all(map(is_label_cell, marks)) or "." in "".join(marks)
    is_clear |= all(cell.startswith("{") for cell in typed)
    return dict(marked) if is_clear and max(map(len, marked.values()), default=0) > 1 else {}


def is_wrapped_list(literal: Any) -> bool:
    """Such as Label Studio's ``{"choices": ["a", "b"]}``."""
    return isinstance(literal, dict) and [type(value) for value in literal.values()] == [list]


def is_mark(text: str) -> bool:
    return is_label_cell(text) or bool(SCORE.fullmatch(text))


def _entries(literal: dict[Any, Any], options: ReadOptions) -> list[Any]:
    """A dict is tags with their marks, unless it is one list, one record or named identifiers."""
    if is_wrapped_list(literal):
        return next(iter(literal.values()))
    marks = {as_text(key): mark for key, mark in literal.items()}
    has_words = any(isinstance(mark, str) and not is_mark(mark) for mark in marks.values())
    if has_words and not options.label_values:
        if marks.keys() & {"name", "label", "tag"}:
            return [marks]
        if all(map(_IDENTIFIER.fullmatch, marks)):
            return list(marks.values())
    return [[name, mark] for name, mark in marks.items()]


def _item(item: Any) -> tuple[str, str | None] | None:
    """A tag's name and its mark, from a name, a pair or a record. None if it is none of them."""
    if isinstance(item, dict):
        fields = {str(key).lower(): value for key, value in item.items()}
        texts = [key for key, value in fields.items() if isinstance(value, str) and key != "id"]
        names = [
            key for key in (*_NAME_KEYS[:-1], *texts * (len(texts) == 1), "id") if key in fields
        ]
        marks = [key for key in _MARK_KEYS if key in fields and key not in names][:1]
        switches = [key for key, value in fields.items() if isinstance(value, bool)]
        if not names or (switches and not marks):
            return None
        item = [fields[names[0]], fields[marks[0]]] if marks else fields[names[0]]
    match item:
        case [str() | int() as name, str() | int() | float() | None as mark]:
            return _name(name), as_text(mark)
        case list() | dict():
            return None
    is_nested = isinstance(item, str) and re.match(r"""[\[({]['"].*[\])}]$""", item)
    return None if is_nested else (_name(item), None)


def _name(value: Any) -> str:
    return "" if value != value else as_text(value)  # NaN
