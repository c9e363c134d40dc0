"""What a label cell means: yes, no or unknown."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.spelling import MISSING, fold, spell, truths
from dosa.datasets.readers.table import RawTable, quoted, recode

SCORE = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_YES, _NO, _MINUS_ONE, _UNKNOWN, _MISSING, _STRAY = range(6)
_MEANINGS = {"yes": _YES, "no": _NO, "unknown": _UNKNOWN}


def read_label_cells(
    table: RawTable, columns: Sequence[int], options: ReadOptions, notes: list[str]
) -> np.ndarray:
    """Y of shape (rows, columns): int8, or float32 with NaN if a cell may be unknown."""
    limits.check_shape(table.source, len(table), len(columns))
    spelling = _Spelling.of(options)
    is_float = options.missing_labels == "unknown" or _UNKNOWN in spelling.stated.values()
    Y = np.zeros((len(table), len(columns)), np.float32 if is_float else np.int8, order="F")
    value_of = np.array([1, 0, 0, np.nan, np.nan if options.missing_labels == "unknown" else 0])
    first_of: dict[int, tuple[int, str]] = {}  # where 0 and -1 first stand
    n_missing = 0
    for place, (column, cells) in enumerate(zip(columns, table.columns(columns), strict=True)):
        name, meanings = quoted(table.names[column]), spelling.meanings(table, column, cells)
        counts = np.bincount(meanings, minlength=_STRAY + 1)
        if counts[_STRAY]:
            row = int((meanings == _STRAY).argmax())
            reason = f"the label {name} holds {table.shown(column, cells[row])}"
            raise table.error(row, reason + spelling.remedy)
        if counts[_MISSING] and options.missing_labels == "refuse":
            raise table.error(
                int((meanings == _MISSING).argmax()),
                f"the label {name} is missing. Fill it in, or say what such a cell means with "
                "--missing-labels no or --missing-labels unknown.",
            )
        for meaning in (_NO, _MINUS_ONE):
            if counts[meaning] and meaning not in first_of:
                first_of[meaning] = int((meanings == meaning).argmax()), name
        n_missing += counts[_MISSING]
        Y[:, place] = value_of[meanings]
    if len(first_of) == 2:
        row, name = first_of[_MINUS_ONE]
        raise table.error(
            row,
            f"the label {name} holds -1, but other label cells hold 0. Say what each means, "
            "as in --label-values yes=1,no=0,unknown=-1.",
        )
    if n_missing:
        notes.append(f"{n_missing} missing label cell(s) count as {options.missing_labels!r}.")
    return Y


def is_label_cell(text: str) -> bool:
    """Whether this is one of the usual ways to write yes, no or a missing cell."""
    return _Spelling({}).meaning(text) != _STRAY


@dataclass(frozen=True)
class _Spelling:
    """The ways that the user states. Yes or no keeps its usual ways unless it is stated."""

    stated: dict[str, int]
    cut: float | None = None

    @classmethod
    def of(cls, options: ReadOptions) -> "_Spelling":
        stated: dict[str, int] = {}
        for meaning, text in options.label_spellings():
            if stated.setdefault(_plain(text), _MEANINGS[meaning]) != _MEANINGS[meaning]:
                raise InputError(f"--label-values gives {text!r} two meanings. Keep one.")
        return cls(stated, options.label_cut)

    @property
    def remedy(self) -> str:
        if self.stated:
            return ", which --label-values does not mention. Add it there."
        return (
            ". A label is 0/1, -1/+1, yes/no or true/false, or as --label-values says. Shares of "
            "votes need a --label-cut; multi-class and numeric targets are not supported."
        )

    def meanings(self, table: RawTable, column: int, cells: np.ndarray) -> np.ndarray:
        if self.cut is not None and not self.stated and column not in table.categories:
            found = np.where(np.isnan(cells), np.nan, self._by_cut(cells))  # all may differ
        else:
            codes, texts = _distinct(table, column, cells)
            found = recode(codes, [self.meaning(text) for text in texts])
        return np.nan_to_num(found, nan=self.meaning(table.missing_mark)).astype(int)

    def _by_cut(self, scores: Any) -> Any:
        """In single precision, since a 0.7 that was stored so is below the double 0.7."""
        return np.where(np.float32(scores) >= np.float32(self.cut), _YES, _NO)

    def meaning(self, text: str) -> int:
        if (text := _plain(text)) in self.stated:
            return self.stated[text]
        if text in MISSING:
            return self.stated.get("", _MISSING)
        if self.cut is not None and SCORE.fullmatch(text):
            return int(self._by_cut(text))
        usual = {1: _YES, 0: _NO}.get(truths([text])[0], _MINUS_ONE if text == "-1" else _STRAY)
        is_replaced = (_NO if usual == _MINUS_ONE else usual) in self.stated.values()
        return _STRAY if is_replaced else usual


def _plain(text: str) -> str:
    try:
        return spell(float(fold(text)))
    except ValueError:
        return fold(text)


def _distinct(table: RawTable, column: int, cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Most label columns hold only 0 and 1, which needs no sorting."""
    if column not in table.categories and ((cells == 0) | (cells == 1)).all():
        return cells, ["0", "1"]
    return table.distinct(column, cells)
