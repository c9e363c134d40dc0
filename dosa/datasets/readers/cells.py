"""Cells of text as numbers and categories, however the numbers are spelled."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dosa._utils.errors import InputError
from dosa.datasets.readers import spelling
from dosa.datasets.readers.columns import Names, Roles
from dosa.datasets.readers.table import Pile, quoted

_GROUPING = {".": "[,'’ \u00a0\u202f\u2009]", ",": "[.'’ \u00a0\u202f\u2009]"}
_NUMBER = {
    mark: rf"^[-+−]?([1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[0-9]*)([{mark}][0-9]*)?([eE][-+]?\d+)?$"
    for mark, group in _GROUPING.items()
}
_EITHER_WAY = r"^[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
# With a currency, a unit, a percent sign, an accountant's minus or the other decimal mark.
_ALMOST_A_NUMBER = (
    r"^([-+−(<>~']*\p{Sc}?|[A-Z]{3} ) ?-?(\d+(,\d\d)*([.,' ]\d{3})*)?[.,]?\d+([eE][-+]?\d+)?"
    r"\s?(%|\p{Sc}|[\p{L}°/²³]{1,5})?[-)]?$"
)
_ORDINAL = r"(?i)^\d+(st|nd|rd|th)$"


class TextCells:
    """Takes blocks of rows. A column is numeric if all its present cells are numbers.

    Unless it is stated, the decimal mark is settled by the first block that shows one.
    `trusts_points` says that 1.234 is no thousand, as where commas separate the fields.
    """

    def __init__(
        self, names: Names, roles: Roles, decimal: str | None, *, trusts_points: bool, unit: str
    ) -> None:
        self.names, self.width, self.unit = names, len(names.names), unit
        self.mark, self.mark_is_stated, self.trusts_points = decimal, bool(decimal), trusts_points
        self.is_read = ~np.isin(np.arange(self.width), list(roles.unread))
        self.is_text = np.isin(np.arange(self.width), list(roles.text | roles.verbatim))
        self.is_verbatim = np.isin(np.arange(self.width), list(roles.verbatim))
        self.cells, self.is_word, self.lines = Pile(np.float16), Pile(bool), Pile(np.int32)
        self.words = pl.Series(dtype=pl.String)  # a word's cell holds its position here
        self.grouped: dict[int, tuple[int, str]] = {}  # column -> its first cell such as 1,234

    def add(self, texts: pl.Series, lines: Sequence[int]) -> None:
        self.lines.add(np.array(lines))
        texts = texts.str.strip_chars()
        is_read = np.tile(self.is_read, len(lines))
        may_be_number = is_read & ~np.tile(self.is_text, len(lines))
        self.mark = self.mark or self._find_mark(texts, may_be_number)
        cells = self._numbers(texts, may_be_number)
        if (infinite := np.flatnonzero(np.isinf(cells))).size:
            cell = int(infinite[0])
            raise self._error(self._in_file(cell), texts[cell], "is not a finite number.")
        is_word = is_read & np.isnan(cells)
        is_verbatim = np.tile(self.is_verbatim, len(lines))
        for chosen, missing in (
            (is_word & ~is_verbatim, spelling.MISSING),
            (is_word & is_verbatim, ("",)),
        ):
            if chosen.any():
                cells[chosen] = self._add_words(texts.filter(chosen), missing)
        self.cells.add(cells)
        self.is_word.add(is_word & ~np.isnan(cells))

    def finish(self) -> tuple[np.ndarray, dict[int, list[str]], list[str]]:
        """The cells, the values of each column that is not numeric, and notes."""
        cells = self.cells.array.reshape(-1, self.width)
        is_word = self.is_word.array.reshape(-1, self.width)
        self.words = self.words.rechunk()
        categories = {}
        for column in np.flatnonzero(is_word.any(axis=0)).tolist():
            codes, categories[column] = self._categories(column, cells, is_word[:, column])
            if len(categories[column]) > 2 ** np.finfo(cells.dtype).nmant:
                cells = cells.astype(f"f{2 * cells.itemsize}")
            cells[:, column] = codes
        notes = []
        for column, (cell, text) in self.grouped.items():
            if not self.mark_is_stated and (cells[:, column] % 1 > 0).any():
                raise self._ambiguous(cell, text)
            name = quoted(self.names.names[column])
            notes.append(f"In the column {name}, {quoted(text)} was read as thousands.")
        return cells, categories, notes

    def _add_words(self, texts: pl.Series, missing: Sequence[str]) -> np.ndarray:
        distinct, start = texts.unique(), len(self.words)
        distinct = distinct.filter(~distinct.str.to_lowercase().is_in(missing))
        self.words.append(distinct)
        codes = texts.cast(pl.Enum(distinct), strict=False).to_physical().cast(pl.Float64)
        return codes.to_numpy() + start

    def _find_mark(self, texts: pl.Series, may_be_number: np.ndarray) -> str | None:
        marked = np.flatnonzero(may_be_number & texts.str.contains("[.,]").to_numpy())
        texts = texts.gather(marked)
        point, comma = (texts.str.contains(_NUMBER[mark]) & (texts != mark) for mark in ".,")
        point, comma = point & (texts != ","), comma & (texts != ".")
        if self.trusts_points and (point & texts.str.contains(".", literal=True)).any():
            return "."
        for_point, for_comma = (point & ~comma).sum(), (comma & ~point).sum()
        if for_point or for_comma:
            return "." if for_point >= for_comma else ","
        for index in texts.str.contains(_EITHER_WAY).arg_true():
            raise self._ambiguous(self._in_file(marked[index]), texts[index])
        return None

    def _numbers(self, texts: pl.Series, may_be_number: np.ndarray) -> np.ndarray:
        """The value of each cell that is a number, and NaN for the others."""
        mark, plain = self.mark or ".", texts
        if mark == ",":
            may_be_plain = may_be_number & ~texts.str.contains(".", literal=True).to_numpy()
            plain = texts.str.replace(",", ".", literal=True)
        cells = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
        cells[~(may_be_plain if mark == "," else may_be_number)] = np.nan
        rest = np.flatnonzero(may_be_number & np.isnan(cells))
        rest = rest[texts.gather(rest).str.contains(_NUMBER[mark]).to_numpy()]
        spelled = texts.gather(rest)
        bare = spelled.str.replace_all(_GROUPING[mark], "").str.replace_many([",", "−"], [".", "-"])
        cells[rest] = bare.cast(pl.Float64, strict=False).to_numpy()
        grouped = rest[spelled.str.contains(_EITHER_WAY).to_numpy() & (abs(cells[rest]) >= 1000)]
        for cell in grouped[np.unique(grouped % self.width, return_index=True)[1]].tolist():
            self.grouped.setdefault(cell % self.width, (self._in_file(cell), texts[cell]))
        return cells

    def _categories(
        self, column: int, cells: np.ndarray, is_word: np.ndarray
    ) -> tuple[np.ndarray, list[str]]:
        codes = cells[:, column].astype(float)
        is_number = ~is_word & ~np.isnan(codes)
        positions, word_of_row = np.unique(codes[is_word].astype(int), return_inverse=True)
        numbers, number_of_row = np.unique(codes[is_number], return_inverse=True)
        texts = self.words.gather(positions)
        if not self.is_text[column]:
            self._refuse_mixture(column, texts, word_of_row, is_word, numbers, is_number.sum())
        values = texts.unique().sort()
        codes[is_word] = values.search_sorted(texts).to_numpy()[word_of_row]
        codes[is_number] = len(values) + number_of_row
        return codes, values.to_list() + [spelling.spell(number) for number in numbers]

    def _refuse_mixture(
        self,
        column: int,
        texts: pl.Series,
        word_of_row: np.ndarray,
        is_word: np.ndarray,
        numbers: np.ndarray,
        n_numbers: int,
    ) -> None:
        """A column that is mostly numbers has a fault; as categories it would be misread."""
        almost = texts.str.contains(_ALMOST_A_NUMBER) & ~texts.str.contains(_ORDINAL)
        n_almost = almost.to_numpy()[word_of_row].sum()
        is_measure = len(numbers) > max(texts.n_unique(), 0 if (numbers % 1).any() else 10)
        if 2 * (n_numbers + n_almost) < n_numbers + len(word_of_row) and not is_measure:
            return
        if np.isin(numbers, (0, 1)).all() and not np.isnan(spelling.truths(texts.unique())).any():
            return
        row, text = int(is_word.argmax()), texts[int(word_of_row[0])]
        remedy = f"Write a bare number with the decimal mark {self.mark or '.'!r}, or nothing"
        if row == 0 and len(word_of_row) == 1:
            remedy += "; delete the row if it holds units or names"
        raise self._error(
            row * self.width + column,
            text,
            f"is not a plain number, but the column seems to hold numbers. {remedy}; "
            "or name the column in --categorical or --ignore.",
        )

    def _in_file(self, cell: int) -> int:
        """The position of a cell of the block that is being added."""
        return len(self.cells.array) + cell

    def _ambiguous(self, cell: int, text: str) -> InputError:
        reason = (
            "may have decimals or thousands. State the decimal mark: --decimal . or --decimal ,"
        )
        return self._error(cell, text, reason)

    def _error(self, cell: int, text: str, reason: str) -> InputError:
        row, column = divmod(cell, self.width)
        return InputError(
            f"{self.names.source}, {self.unit} {self.lines.array[row]}: {quoted(text)} in the "
            f"column {quoted(self.names.names[column])} {reason}"
        )
