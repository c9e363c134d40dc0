"""A column that lists each row's labels, however it was written."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.labels.literals import parse_literal
from dosa.datasets.readers.labels.separators import joined_tags, split_cells
from dosa.datasets.readers.labels.structures import SCORE, Tags, is_mark, tags_in, typed_marks
from dosa.datasets.readers.labels.values import is_label_cell, read_label_cells
from dosa.datasets.readers.spelling import fold
from dosa.datasets.readers.table import RawTable, listed, quoted


def read_tags(table: RawTable, column: int, options: ReadOptions) -> tuple[list[str], np.ndarray]:
    """The labels' names, sorted, and Y of shape (rows, labels)."""
    return _TagColumn(table, column, options, table.texts(column)).read()


@dataclass(frozen=True)
class _TagColumn:
    table: RawTable
    column: int
    options: ReadOptions
    cells: list[str]

    def read(self) -> tuple[list[str], np.ndarray]:
        tags_of = self._parse()
        if (vectors := self._vectors(tags_of)) is not None:
            names = [f"label{number}" for number in range(1, len(vectors[0]) + 1)]
            marks = [mark for vector in vectors for mark in vector]
            rows = np.repeat(np.arange(len(vectors)), len(names))
            return names, self._decode(marks, rows).reshape(len(vectors), -1)
        pairs = [
            (row, name, tags[tag] if isinstance(tags, dict) else None)
            for row, tags in enumerate(map(tags_of.__getitem__, self.cells))
            for tag in tags
            if (name := " ".join(tag.split()))
        ]
        place_of, names = self._names(Counter(name for _, name, _ in pairs))
        limits.check_shape(self.table.source, len(self.cells), len(names))
        rows = np.array([row for row, _, _ in pairs], int)
        places = np.array([place_of[name] for _, name, _ in pairs], int)
        is_marked = np.array([mark is not None for _, _, mark in pairs], bool)
        values = np.ones(0, np.int8)
        if marks := [mark for _, _, mark in pairs if mark is not None]:
            is_complete = len(marks) == len(names) * len(set(rows[is_marked]))
            values = self._decode(self._without_scores(marks, is_complete), rows[is_marked])
        Y = np.zeros((len(self.cells), len(names)), values.dtype)
        Y[rows[is_marked], places[is_marked]] = values
        Y[rows[~is_marked], places[~is_marked]] = 1
        return names, Y

    def _refusal(self, cell: str, reason: str) -> InputError:
        return self.table.error(self.cells.index(cell), reason)

    def _parse(self) -> dict[str, Tags]:
        """The tags of each distinct cell."""
        literals = {cell: parse_literal(cell) for cell in dict.fromkeys(self.cells) if cell}
        tags_of = {c: self._tags(c, value) for c, value in literals.items() if value is not None}
        # Beside lists, R and some writers of JSON give a single tag bare.
        known = {tag for tags in tags_of.values() for tag in tags}
        is_from_r = any(cell.startswith(("c(", "character(")) for cell in tags_of)
        plain = [cell for cell in literals if cell not in tags_of]
        tags_of |= {c: [c] for c in plain if c in known or (is_from_r and c[:2] != "c(")}
        if is_from_r:
            spans = filter(None, (re.fullmatch(r"(\d{1,4}):(\d{1,4})", cell) for cell in plain))
            tags_of |= {s[0]: list(map(str, range(int(s[1]), int(s[2]) + 1))) for s in spans}
        if tags_of and "None" not in known:
            tags_of["None"] = []
        plain = [cell for cell in plain if cell not in tags_of]
        typed = split_cells(plain, self.options.tag_separator, self._refusal)
        return {"": [], **tags_of, **(typed_marks(typed) or typed)}

    def _tags(self, cell: str, literal: Any) -> Tags:
        if (tags := tags_in(literal, self.options)) is None:
            raise self._refusal(
                cell,
                f"cannot tell the tags in {quoted(cell)}. Write a list of names such as "
                '["a", "b"], or records with a "name".',
            )
        return tags

    def _vectors(self, tags_of: dict[str, Tags]) -> list[list[str]] | None:
        """Each row's cells, if the column holds a 0 or 1 for every label, as in [0, 1] or 01."""
        lists = {cell: tags for cell, tags in tags_of.items() if cell not in ("", "None")}
        if all(re.fullmatch("[01]{2,}", cell) for cell in lists) and len(set(map(len, lists))) == 1:
            lists = {cell: list(cell) for cell in lists}
        if any(isinstance(tags, dict) for tags in lists.values()):
            return None
        items = {tag for tags in lists.values() for tag in tags}
        stated = {text for _, text in self.options.label_spellings()}
        n_repeating = sum(len(set(tags)) < len(tags) > 2 for tags in lists.values())
        are_cells = all(map(is_label_cell, items - stated))
        if not are_cells and not (2 * n_repeating > len(lists) and all(map(is_mark, items))):
            return None
        if len(lengths := Counter(map(len, lists.values()))) == 1 and min(lengths) > 1:
            return [list(lists.get(cell, [""] * min(lengths))) for cell in self.cells]
        if n_repeating and are_cells:  # a list of indices would not repeat one
            usual = lengths.most_common(1)[0][0]
            odd = next(cell for cell, tags in lists.items() if len(tags) != usual)
            reason = f"{quoted(odd)} does not have {usual} values, as other rows do. Mend it."
            raise self._refusal(odd, reason)
        return None

    def _without_scores(self, marks: list[str], is_complete: bool) -> list[str]:
        """A score that a row gives only to its own tags means yes."""
        distinct = set(marks)
        scores = {m for m in distinct if SCORE.fullmatch(m) and m[0] != "-"} - {"0", "1"}
        if not scores or self.options.label_values:
            return marks
        name = quoted(self.table.names[self.column])
        if is_complete and (len(scores) > 1 or distinct - scores != {"0"}):
            raise InputError(
                f"{self.table.source}: the column {name} scores every tag in every row, so which "
                "ones apply is unclear. Cut the scores at your threshold, and save 0 and 1."
            )
        self.table.notes.append(f"In {name}, every tag with a score above 0 counts as a label.")
        return ["1" if mark in scores else mark for mark in marks]

    def _decode(self, marks: list[str], rows: np.ndarray) -> np.ndarray:
        """Marks mean what they would in a label column, so they are read as one."""
        code_of = {mark: code for code, mark in enumerate(dict.fromkeys(marks))}
        codes = np.array([code_of[mark] for mark in marks], float)[:, None]
        table = self.table
        lines = rows + 1 if table.lines is None else table.lines[rows]
        cells = RawTable(table.source, [table.names[self.column]], codes, {0: list(code_of)}, lines)
        return read_label_cells(cells, [0], self.options, table.notes)[:, 0]

    def _names(self, spellings: Counter[str]) -> tuple[dict[str, int], list[str]]:
        """The label of each spelling, and each label's commonest spelling."""
        table = self.table
        if all(map(SCORE.fullmatch, spellings)) and "." in "".join(spellings):
            raise InputError(
                f"{table.source}: the column {quoted(table.names[self.column])} holds numbers, "
                "not tags. Numeric targets are not supported."
            )
        commonest = {fold(tag): tag for tag, _ in reversed(spellings.most_common())}
        if merged := [tag for tag in spellings if commonest[fold(tag)] != tag]:
            table.notes.append(f"Tags were merged with another spelling: {listed(merged)}.")
        if joined := joined_tags(spellings):
            table.notes.append(f"Kept whole, although each joins other tags: {listed(joined)}.")
        place_of = {key: place for place, key in enumerate(sorted(commonest))}
        return {tag: place_of[fold(tag)] for tag in spellings}, [commonest[k] for k in place_of]
