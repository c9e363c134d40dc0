"""A column that lists each row's labels, however it was written."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.labels.literals import parse_literal
from dosa.datasets.readers.labels.separators import joined_tags, split_cells
from dosa.datasets.readers.labels.structures import (
    Tags,
    is_mark,
    is_wrapped_list,
    tags_in,
    typed_marks,
)
from dosa.datasets.readers.labels.values import SCORE, is_label_cell, read_label_cells
from dosa.datasets.readers.spelling import MISSING, fold
from dosa.datasets.readers.table import RawTable, listed, quoted


def read_tags(
    table: RawTable, columns: list[int], options: ReadOptions
) -> tuple[list[str], np.ndarray]:
    """The labels' names, sorted, and Y of shape (rows, labels). The columns' tags add up."""
    cells = [cell for column in columns for cell in table.texts(column)]
    return _TagCells(table, [table.names[column] for column in columns], options, cells).read()


@dataclass(frozen=True)
class _TagCells:
    """`cells` are those of one column after the other."""

    table: RawTable
    columns: list[str]
    options: ReadOptions
    cells: list[str]

    def read(self) -> tuple[list[str], np.ndarray]:
        tags_of = self._parse()
        if (vectors := self._vectors(tags_of)) is not None:
            if len(self.columns) > 1:
                raise InputError("--tags takes one column if its cells are vectors such as [0, 1].")
            names = [f"label{number}" for number in range(1, len(vectors[0]) + 1)]
            marks = [mark for vector in vectors for mark in vector]
            rows = np.repeat(np.arange(len(vectors)), len(names))
            return names, self._decode(marks, rows).reshape(len(vectors), -1)
        pairs = [
            (place % len(self.table), name, tags[tag] if isinstance(tags, dict) else None)
            for place, tags in enumerate(map(tags_of.__getitem__, self.cells))
            for tag in tags
            if (name := " ".join(tag.split()))
        ]
        place_of, names = self._names(Counter(name for _, name, _ in pairs))
        limits.check_shape(self.table.source, len(self.table), len(names))
        rows = np.array([row for row, _, _ in pairs], int)
        places = np.array([place_of[name] for _, name, _ in pairs], int)
        is_marked = np.array([mark is not None for _, _, mark in pairs], bool)
        values = np.ones(0, np.int8)
        if marks := [mark for _, _, mark in pairs if mark is not None]:
            is_complete = len(marks) == len(names) * len(set(rows[is_marked]))
            values = self._decode(self._without_scores(marks, is_complete), rows[is_marked])
        Y = np.zeros((len(self.table), len(names)), values.dtype)
        Y[rows[is_marked], places[is_marked]] = values
        Y[rows[~is_marked], places[~is_marked]] = 1
        return names, Y

    def _refusal(self, cell: str, reason: str) -> InputError:
        return self.table.error(self.cells.index(cell) % len(self.table), reason)

    def _parse(self) -> dict[str, Tags]:
        """The tags of each distinct cell."""
        distinct = dict.fromkeys(self.cells)
        missing = ("",) if self.table.missing_mark else MISSING
        literals = {cell: parse_literal(cell) for cell in distinct if cell.lower() not in missing}
        tags_of = {c: self._tags(c, value) for c, value in literals.items() if value is not None}
        # Beside lists, R, Label Studio and others give a single tag bare.
        known = {tag for tags in tags_of.values() for tag in tags}
        is_from_r = any(cell.startswith(("c(", "character(")) for cell in tags_of)
        plain = [cell for cell in literals if cell not in tags_of]
        are_bare = is_from_r or any(map(is_wrapped_list, literals.values()))
        tags_of |= {c: [c] for c in plain if c in known or (are_bare and c[:2] != "c(")}
        if is_from_r:
            spans = filter(None, (re.fullmatch(r"(\d{1,4}):(\d{1,4})", cell) for cell in plain))
            tags_of |= {s[0]: list(map(str, range(int(s[1]), int(s[2]) + 1))) for s in spans}
        if tags_of and "None" not in known:
            tags_of["None"] = []
        plain = [cell for cell in plain if cell not in tags_of]
        typed = split_cells(plain, self.options.tag_separators, self._refusal)
        tags_of |= typed_marks(typed) or typed
        # A word such as NA is a missing cell, unless other cells show it to be a tag.
        known = {tag.lower() for tags in tags_of.values() for tag in tags if tag}
        if "NA" in distinct.keys() - literals and "na" not in known:
            self.table.notes.append('A lone NA counts as no tag. If it is one, write it as ["NA"].')
        return {cell: [cell] * (cell.lower() in known) for cell in distinct} | tags_of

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
        lists = {c: tags for c, tags in tags_of.items() if c.lower() not in (*MISSING, "none")}
        if all(re.fullmatch("[01]{2,}", cell) for cell in lists) and len(set(map(len, lists))) == 1:
            lists = {cell: list(cell) for cell in lists}
        if any(isinstance(tags, dict) for tags in lists.values()):
            return None
        items = {tag for tags in lists.values() for tag in tags}
        stated = {text for _, text in self.options.label_spellings()}
        n_repeating = sum(len(set(tags)) < len(tags) > 2 for tags in lists.values())
        are_cells = all(map(is_label_cell, items - stated))
        are_cells |= self.options.label_cut is not None and all(map(is_mark, items))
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
        if not scores or self.options.label_values or self.options.label_cut is not None:
            return marks
        name = listed(self.columns)
        if is_complete and (len(scores) > 1 or distinct - scores != {"0"}):
            raise InputError(
                f"{self.table.source}: the column {name} scores every tag in every row, so which "
                "ones apply is unclear. Give your threshold, as in --label-cut 0.5."
            )
        self.table.notes.append(f"In {name}, every tag with a score above 0 counts as a label.")
        return ["1" if mark in scores else mark for mark in marks]

    def _decode(self, marks: list[str], rows: np.ndarray) -> np.ndarray:
        """Marks mean what they would in a label column, so they are read as one."""
        code_of = {mark: code for code, mark in enumerate(dict.fromkeys(marks))}
        codes = np.array([code_of[mark] for mark in marks], float)[:, None]
        places = replace(self.table, cells=np.empty((len(self.table), 0))).take(rows)
        cells = replace(places, names=self.columns[:1], cells=codes, categories={0: list(code_of)})
        return read_label_cells(cells, [0], self.options, self.table.notes)[:, 0]

    def _names(self, spellings: Counter[str]) -> tuple[dict[str, int], list[str]]:
        """The label of each spelling, and each label's commonest spelling."""
        table = self.table
        is_numeric = all(map(SCORE.fullmatch, spellings)) and "." in "".join(spellings)
        if is_numeric and not self.options.tag_separators and table.tag_column is None:
            raise InputError(
                f"{table.source}: the column {listed(self.columns)} holds numbers, not tags. "
                "Numeric targets are not supported. For codes such as 401.9, state the "
                "--tag-separator; for scores, the --label-cut."
            )
        # As codes, 250, 250.0 and 250.00 differ.
        key_of = {tag: tag if SCORE.fullmatch(tag) else fold(tag) for tag in spellings}
        commonest = {key_of[tag]: tag for tag, _ in reversed(spellings.most_common())}
        alike = Counter(map(fold, commonest))
        for remark, tags in {
            "Tags were merged with another spelling": [
                tag for tag in spellings if commonest[key_of[tag]] != tag
            ],
            "Kept apart, although equal as numbers": [k for k in commonest if alike[fold(k)] > 1],
            "Kept whole, although each joins other tags": joined_tags(spellings),
        }.items():
            table.notes += [f"{remark}: {listed(tags)}."] if tags else []
        place_of = {key: place for place, key in enumerate(sorted(commonest))}
        return {tag: place_of[key_of[tag]] for tag in spellings}, [commonest[k] for k in place_of]
