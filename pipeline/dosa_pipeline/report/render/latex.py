"""A table as LaTeX that fits a two-column page in 8 pt type. Names from users stay text.

A table that is too wide for the page gets narrower cells or, failing that, is cut into bands of
columns, one below the other. One that is too long goes on in further floats.
"""

import re
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from pylatexenc import latexencode

from dosa_pipeline.report.render.document import Cell, Table

# In points, as in the article class, whose columns are among the narrowest and whose font is wide.
COLUMN_WIDTH, PAGE_WIDTH, PADDING = 229, 469, 6
PAGE_LINES, LINE_LETTERS, NARROW_LETTERS = 44, 36, 28
_START = r"""% Needs booktabs. \input this file, or compile it on its own.
\ifdefined\table\else\documentclass[twocolumn]{article}\usepackage{booktabs}
\begin{document}\def\dosaend{\end{document}}\fi"""
_END = "\\csname dosaend\\endcsname\n"
# Cyrillic, phonetic signs and a few Latin letters need a package or another font encoding.
_NEEDS_PACKAGE = re.compile(r"\\(k|dh|dj|th|ng|guil\w+|quote\w+base|nument|nobreakdash)\b", re.I)
_PLAIN_BLOCKS = [(0, 0x17F), (0x391, 0x3C9), (0x2010, 0x2026), (0x2190, 0x2193), (0x2212, 0x2212)]
_SIGNS = {
    code: f"{{{command}}}"
    for code, command in latexencode.get_builtin_uni2latex_dict().items()
    if any(low <= code <= high for low, high in _PLAIN_BLOCKS)
    and not _NEEDS_PACKAGE.search(command)
}
_SIGNS |= {ord(sign): f"{{{sign}}}" for sign in "[]*`"}  # no optional argument, no ligature
_SIGNS |= {ord("|"): r"{\textbar}", 0x7F: ""}
# As mathematics, since many installations have these text signs only as bitmaps.
_MATHS = {"†": "dagger", "‡": "ddagger", "¶": "P", "§": "S", "×": "times", "↓": "downarrow"}
_SIGNS |= {ord(sign): rf"{{$\{name}$}}" for sign, name in _MATHS.items()}


class _Box(NamedTuple):
    """A cell or a heading as it is set."""

    source: str
    width: float
    n_lines: int


class _Layout:
    """The boxes of a table whose cells hold so many letters on a line."""

    def __init__(self, table: Table, n_letters: int) -> None:
        self.table, self.n_letters = table, n_letters
        self.body = [[_box(cell, n_letters) for cell in cells] for cells in table.printed_rows]
        self.head, self.widths = [], []
        for column, (_, name) in enumerate(table.headings):
            widest = max((row[column].width for row in self.body), default=0)
            self.head.append(_heading(name, widest))
            self.widths.append(max(widest, self.head[-1].width) + PADDING)
        self.bands = _bands(table, self.widths)


def to_latex(table: Table) -> str:
    layout = _Layout(table, LINE_LETTERS)
    if layout.bands[1:] and not (narrow := _Layout(table, NARROW_LETTERS)).bands[1:]:
        layout = narrow
    bands = layout.bands
    is_narrow = len(bands) == 1 and _width_of(table, bands[0], layout.widths) <= COLUMN_WIDTH
    floats: list[list[str]] = []
    room = 0
    for band in bands:
        for tabular, n_lines in _tabulars(layout, band):
            if n_lines > room:
                floats.append([])
                room = PAGE_LINES
            floats[-1].append(tabular)
            room -= n_lines

    title = "" if table.title.startswith("Table ") else table.lead  # LaTeX numbers its own
    caption = rf"\caption{{{_latex(f'{title} {table.caption}')}}}\label{{tab:{table.name}}}"
    notes = rf"{{\scriptsize {_latex(' '.join(table.notes))}\par}}"
    kind, lines = "table" if is_narrow else "table*", [_START, f"% {_latex(table.details)}"]
    for tabulars in floats:
        lines += [rf"\begin{{{kind}}}[tp]", r"\centering", caption]
        lines += [r"\medskip\footnotesize\setlength{\tabcolsep}{3pt}", *tabulars]
        lines += [notes] * bool(table.notes) + [rf"\end{{{kind}}}"]
        caption = rf"Table~\ref{{tab:{table.name}}}, continued.\par"
    return "\n".join([*lines, _END])


def _bands(table: Table, widths: list[float]) -> list[list[int]]:
    """The columns of each band. All repeat the names of the rows, and keep a group together."""
    n_names = 2 if len(widths) > 2 and table.kinds(1) <= {"", "prose"} else 1
    names = [column for column in range(n_names) if table.columns[column] != table.in_title]
    bands = [names]
    for group, columns in _spans(table, list(range(n_names, len(widths)))):
        is_whole = group and _width_of(table, names + columns, widths) <= PAGE_WIDTH
        for part in [columns] if is_whole else [[column] for column in columns]:
            if bands[-1] != names and _width_of(table, bands[-1] + part, widths) > PAGE_WIDTH:
                bands.append(names)
            bands[-1] = bands[-1] + part
    return bands


def _spans(table: Table, columns: list[int]) -> list[tuple[str, list[int]]]:
    groups = groupby(columns, lambda column: table.headings[column][0])
    return [(group, list(own)) for group, own in groups]


def _width_of(table: Table, columns: list[int], widths: list[float]) -> float:
    spans = ((group, sum(widths[each] for each in own)) for group, own in _spans(table, columns))
    return sum(max(width, _heading(group, width).width + PADDING) for group, width in spans)


def _tabulars(layout: _Layout, band: list[int]) -> Iterator[tuple[str, int]]:
    """The band in pieces that each fit a page, with the lines that they take."""
    table, head, widths = layout.table, layout.head, layout.widths
    alignment = "".join("r" if table.is_flush_right(column) else "l" for column in band)
    top, groups, rules, start = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule"], [], "", 1
    for group, own in _spans(table, band):
        heading = _heading(group, sum(widths[column] for column in own))
        groups.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{heading.source}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + len(own) - 1}}}" * bool(group)
        start += len(own)
    top += [" & ".join(groups) + r" \\", rules] if rules else []
    top += [" & ".join(head[column].source for column in band) + r" \\", r"\midrule"]
    n_top = 3 + max(head[column].n_lines for column in band)
    pieces: list[list[str]] = [[]]
    heights, has_blocks = [float(n_top)], table.has_blocks and 0 in band
    is_airy = any(row[column].n_lines > 1 for row in layout.body for column in band)
    for index, row in enumerate(layout.body):
        n_lines = max(row[column].n_lines for column in band)
        if pieces[-1] and heights[-1] + n_lines > PAGE_LINES:
            pieces.append([])
            heights.append(n_top)
        if not pieces[-1]:
            row = [_box(table.rows[index].cells[0], layout.n_letters), *row[1:]]
        elif is_airy or (has_blocks and not table.continues(index)):
            pieces[-1].append(r"\addlinespace")
            heights[-1] += 0.5
        pieces[-1].append(" & ".join(row[column].source for column in band) + r" \\")
        heights[-1] += n_lines
    for rows, height in zip(pieces, heights, strict=True):
        yield "\n".join([*top, *rows, r"\bottomrule", r"\end{tabular}\par\smallskip"]), int(height)


def _box(cell: Cell, n_letters: int) -> _Box:
    """A long text is wrapped, and then its aside goes below it, as in all narrow cells."""
    parts = cell.text.split("; ") if cell.kind in ("list", "checksums") else [cell.text]
    texts = [line for part in parts for line in _wrapped(part, n_letters)]
    lines = [rf"\textbf{{{_latex(text)}}}" if cell.bold else _latex(text) for text in texts]
    widths = [_width(text) * (1.17 if cell.bold else 1) for text in texts]
    lines[-1] += rf"\textsuperscript{{{_latex(cell.marks)}}}" * bool(cell.marks)
    widths[-1] += 4 * len(cell.marks)
    for aside in _wrapped(cell.inline_aside, n_letters) if cell.aside else ():
        if len(lines) > 1 or len(texts[0] + aside) > n_letters or n_letters < LINE_LETTERS:
            lines.append("")
            widths.append(0)
        lines[-1] += rf" {{\scriptsize {_latex(aside)}}}"
        widths[-1] += 3 + 0.94 * _width(aside)
    return _Box(_stacked(lines, "t", "l"), max(widths), len(lines))


@lru_cache(maxsize=1024)
def _heading(text: str, width: float) -> _Box:
    """Wrapped to about the width of what it heads, but between words."""
    longest_word = max(map(len, _spelt(text).split()), default=0)
    texts = _wrapped(text, min(max(longest_word, int(width / 4.5), 7), LINE_LETTERS))
    return _Box(_stacked([*map(_latex, texts)], "b", "c"), max(map(_width, texts)), len(texts))


def _wrapped(text: str, n_letters: int) -> list[str]:
    return [text] if len(text := _spelt(text)) <= n_letters else textwrap.wrap(text, n_letters)


def _stacked(lines: list[str], baseline: str, alignment: str) -> str:
    start = rf"\begin{{tabular}}[{baseline}]{{@{{}}{alignment}@{{}}}}"
    return start + r"\\".join(lines) + r"\end{tabular}" if lines[1:] else lines[0]


def _width(text: str) -> float:
    """In points, and rather too wide, for Computer Modern at 8 pt."""
    return sum(map(_letter_width, text))


@lru_cache
def _letter_width(letter: str) -> float:
    if letter in " .,:;'[]|!ijl":
        return 2.7
    if letter in "()-_frstI":
        return 3.5
    return 4.3 if letter in "0123456789acegoz/" else 4.8 if letter in "bdhknpquvxy" else 7


def _spelt(text: str) -> str:
    """On one line, with a code point for each character that LaTeX would need a package for."""
    line = " ".join(text.split())
    if line.isascii() and line.isprintable():
        return line
    return "".join(c if " " <= c <= "~" or ord(c) in _SIGNS else f"[U+{ord(c):04X}]" for c in line)


def _latex(text: str) -> str:
    return _spelt(text).translate(_SIGNS).replace(r"F{\_}iw", r"$F_\mathrm{iw}$")
