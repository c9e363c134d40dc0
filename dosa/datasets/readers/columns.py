"""Finding the columns that a user names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dosa._utils.errors import InputError, suggest
from dosa.datasets.options import Columns, ReadOptions
from dosa.datasets.readers.table import Naming, quoted
from dosa.datasets.readers.words import fold


@dataclass(frozen=True)
class Names:
    """A file's column names. The exact spelling wins; another serves if only one column has it."""

    source: Path
    names: Sequence[str]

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
        if isinstance(stated, str) and self.get(stated) is None:
            stated = [part.strip() for part in stated.split(",") if part.strip()]
        items = [stated] if isinstance(stated, str | int) else stated or []
        return sorted({index for item in items for index in self._find(item, option)})

    def _find(self, item: str | int, option: str) -> Sequence[int]:
        if isinstance(item, str) and (index := self.get(item)) is not None:
            return [index]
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
    """The columns whose text must not be taken for numbers, known before the rows are read."""

    unread: frozenset[int] = frozenset()
    text: frozenset[int] = frozenset()


FindRoles = Callable[[Names, Naming], Roles]


def stated_roles(names: Names, options: ReadOptions) -> Roles:
    text = names.select(options.categorical, "--categorical") + names.select(options.tags, "--tags")
    return Roles(frozenset(names.select(options.ignore, "--ignore")), frozenset(text))


def _loosely(name: str) -> str:
    return fold(name.replace("_", " "))
