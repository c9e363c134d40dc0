"""Finding the columns that a user names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

from dosa._utils.errors import InputError, suggest
from dosa.datasets.options import KEY_OPTIONS, Columns, ReadOptions, labels_xml
from dosa.datasets.readers.spelling import fold
from dosa.datasets.readers.table import Naming, RawTable, quoted


@dataclass(frozen=True)
class Names:
    """A file's column names. The exact spelling wins; another serves if only one column has it."""

    source: Path
    names: Sequence[str]
    index_columns: frozenset[int] = frozenset()

    @classmethod
    def of(cls, table: RawTable) -> Self:
        return cls(table.source, table.names, table.index_columns)

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        indices = defaultdict(list)
        for index, name in enumerate(self.names):
            indices[_loosely(name)].append(index)
        return indices

    def get(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        alike = self._loose.get(_loosely(name), [])
        return alike[0] if len(alike) == 1 else None

    def mentions(self, name: str) -> bool:
        return _loosely(name) in self._loose

    def match(self, wanted: Sequence[str]) -> list[int | None]:
        """`get` for each name, without letting one column stand in for two names."""
        found = [self.get(name) for name in wanted]
        claims = Counter(found)
        return [
            index if claims[index] == 1 or name in self._exact else None
            for name, index in zip(wanted, found, strict=True)
        ]

    def select(self, stated: Columns | None, option: str) -> list[int]:
        """Columns by name, by position from 1, or by a range such as 11-17; in the file's order."""
        items = [stated] if isinstance(stated, str | int) else stated or []
        return sorted({index for item in items for index in self._find(item, option)})

    def one(self, stated: str | int | None, option: str) -> int | None:
        """`select`, for an option that takes a single column."""
        columns = self.select(stated, option)
        if stated is not None and len(columns) != 1:
            raise InputError(f"{option} takes one column.")
        return columns[0] if columns else None

    def _find(self, item: str | int, option: str) -> Sequence[int]:
        if isinstance(item, str) and (index := self.get(item)) is not None:
            return [index]
        if isinstance(item, str) and (parts := comma_separated(item)) != [item]:
            return self.select(parts, option)
        if span := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", str(item)):
            first, last = int(span[1]), int(span[2] or span[1])
            if 1 <= first <= last <= len(self.names):
                return range(first - 1, last)
            raise InputError(f"{option} {item}: {self.source} has columns 1 to {len(self.names)}.")
        raise self.absent(str(item), f"which {option} names")

    def absent(self, name: str, why_needed: str) -> InputError:
        hint = suggest(name, (" ".join(known.split())[:60] for known in self.names[:10_000]))
        return InputError(f"{self.source} has no column {quoted(name)}, {why_needed}. {hint}")


@dataclass(frozen=True)
class Roles:
    """How columns are to be read, known before the rows are.

    Attributes
    ----------
    unread : passed over
    text : never taken for numbers
    verbatim : nor are words such as NA taken for a missing cell
    """

    unread: frozenset[int] = frozenset()
    text: frozenset[int] = frozenset()
    verbatim: frozenset[int] = frozenset()


FindRoles = Callable[[Names, Naming], Roles]


def stated_roles(names: Names, options: ReadOptions) -> Roles:
    keys, tags = key_columns(names, options), names.select(options.tags, "--tags")
    unread = frozenset(names.select(options.ignore, "--ignore")) - keys
    is_in_xml = labels_xml(names.source, options.labels)
    labels = [] if is_in_xml else stated_labels(names, options, set_aside(names, options))
    verbatim = identifiers(names, options).union(tags, labels if options.label_values else ())
    return Roles(unread, _text_columns(names, options), verbatim)


def set_aside(names: Names, options: ReadOptions) -> frozenset[int]:
    """The columns that are neither features nor labels."""
    index = names.index_columns - _text_columns(names, options)
    return index.union(key_columns(names, options), names.select(options.ignore, "--ignore"))


def key_columns(names: Names, options: ReadOptions) -> frozenset[int]:
    found = (names.one(getattr(options, option), f"--{option}") for option in KEY_OPTIONS)
    return frozenset(column for column in found if column is not None)


def identifiers(names: Names, options: ReadOptions) -> frozenset[int]:
    """The key columns that are kept as text, since a long number would lose its last digits."""
    return key_columns(names, options).difference(names.select(options.time, "--time"))


def _text_columns(names: Names, options: ReadOptions) -> frozenset[int]:
    return frozenset(
        column
        for option in ("categorical", "tags", "text", "images")
        for column in names.select(getattr(options, option), f"--{option}")
    )


def with_labels(options: ReadOptions, names: Names, wanted: Sequence[str]) -> ReadOptions:
    """Options whose labels are those of the `wanted` that the file has as columns, if any."""
    present = [names.names[column] for column in names.match(wanted) if column is not None]
    return replace(options, labels=present) if present and options.tags is None else options


def stated_labels(names: Names, options: ReadOptions, ignored: Collection[int]) -> list[int]:
    """The columns that --labels names, or counts from either end."""
    stated = options.labels
    if end := re.fullmatch(r"\s*(first|last)\s*:\s*(\d{1,9})\s*", str(stated), re.IGNORECASE):
        kept, count = [c for c in range(len(names.names)) if c not in ignored], int(end[2])
        if not 0 < count < len(kept) + (options.labels_file is not None):
            raise InputError(
                f"--labels {stated}: {names.source} has {len(kept)} column(s), and at least one "
                "must be a label and one a feature."
            )
        return kept[:count] if end[1].lower() == "first" else kept[-count:]
    return names.select(str(stated) if isinstance(stated, PathLike) else stated, "--labels")


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _loosely(name: str) -> str:
    return fold(name.replace("_", " "))
