"""A table as Markdown, CSV and LaTeX. Names from users stay text in each."""

import csv
import io
import re
import unicodedata
from itertools import groupby

from dosa_pipeline.report.render.document import Cell, Finding, Table


def groups(table: Table) -> list[tuple[str, int]]:
    """The upper row of headings with the columns that each spans; empty if there is none."""
    spans = [(name, len(list(run))) for name, run in groupby(group for group, _ in table.headings)]
    return spans if any(name for name, _ in spans) else []


def flush_right(table: Table, column: int, *, inline: bool = True) -> bool:
    """Numbers are, unless some have an aside on their line, which would push them out of step."""
    ragged = inline and any(row.cells[column].aside for row in table.rows)
    return table.kinds(column) <= {"number", "absent"} and not ragged


def printed_rows(table: Table) -> list[list[Cell]]:
    return [
        [Cell(""), *row.cells[1:]] if table.continues(index) else row.cells
        for index, row in enumerate(table.rows)
    ]


def _flat_headings(table: Table) -> list[str]:
    return [f"{group}: {name}" if group else name for group, name in table.headings]


def to_markdown(table: Table) -> str:
    def line(texts: list[str]) -> str:
        return f"| {' | '.join(texts)} |"

    def written(cell: Cell) -> str:
        text = f"**{_markdown(cell.text)}**" if cell.bold else _markdown(cell.text)
        return f"{text}{_markdown(cell.marks)} {_markdown(_aside(cell))}".strip()

    rule = ["--:" if flush_right(table, index) else "---" for index in range(len(table.columns))]
    lines = [line([_markdown(name) for name in _flat_headings(table)]), line(rule)]
    lines += [line([written(cell) for cell in cells]) for cells in printed_rows(table)]
    caption = f"**{_markdown(table.lead)}** {_markdown(table.caption)}"
    return "\n\n".join([caption, "\n".join(lines), *map(_markdown, table.notes)]) + "\n"


def findings_to_markdown(findings: list[Finding]) -> str:
    lines = (f"- **{_markdown(lead)}** {_markdown(text)}".rstrip() for lead, text in findings)
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    # An underscore between letters, and a bracket that starts no link, are text already.
    special = r"[\\`*|<>&$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(:])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _aside(cell: Cell) -> str:
    return f"({cell.aside})" if cell.aside[:1].isalnum() else cell.aside


def to_csv(table: Table) -> str:
    """A column for each number, so that none has to be parsed out of a text."""
    columns: list[tuple[str, list[object]]] = []
    for index, heading in enumerate(_flat_headings(table)):
        cells = [row.cells[index] for row in table.rows]
        keys = list(dict.fromkeys(key for cell in cells for key in cell.numbers))
        for key in sorted(keys, key=bool):
            values = [round(cell.numbers[key], 10) if key in cell.numbers else "" for cell in cells]
            columns.append((f"{heading} {key}".strip(), list(values)))
        if keys:
            notes = [cell.marks if cell.numbers else cell.text.strip("–") for cell in cells]
        else:
            columns.append((heading, [cell.text for cell in cells]))
            notes = [cell.aside for cell in cells]
        if any(notes):
            columns.append((f"{heading} note", list(notes)))
    if any(row.run_ids for row in table.rows):
        columns.append(("MLflow runs", [" ".join(row.run_ids) for row in table.rows]))
    file = io.StringIO()
    lines = zip(*([heading, *values] for heading, values in columns), strict=True)
    csv.writer(file, lineterminator="\n").writerows(map(_inert, line) for line in lines)
    return file.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula; an apostrophe stops that."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


_LATEX_START = r"""% Needs booktabs and graphicx. \input this file, or compile it on its own.
\ifdefined\table\else\documentclass{article}\usepackage{booktabs,graphicx}\usepackage[margin=2cm]{geometry}
\begin{document}\def\dosaend{\end{document}}\fi
\begin{table}[htbp]
\centering\small"""
_LATEX_END = r"""\end{table}
\csname dosaend\endcsname
"""
_WRAPPED = {"prose", "list", "checksums"}
_LATEX_SIGNS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*`"},  # no optional argument, no ligature
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
    "–": "--",
    "±": r"$\pm$",
    "×": r"$\times$",
    "↓": r"$\downarrow$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
}
# Grave, acute, circumflex, tilde, macron, breve, dot, umlaut, ring, double acute, caron, cedilla
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvc", strict=True))


def to_latex(table: Table) -> str:
    # In a cell that is ragged right, two backslashes no longer end the row.
    wraps = any(cell.kind in _WRAPPED for row in table.rows for cell in row.cells)

    def line(texts: list[str]) -> str:
        return " & ".join(texts) + (r" \tabularnewline" if wraps else r" \\")

    def written(cell: Cell) -> str:
        text = rf"\textbf{{{_latex(cell.text)}}}" if cell.bold else _latex(cell.text)
        text = text.replace("; ", r"\newline ") if cell.kind == "list" else text
        text = r"\raggedright " * (cell.kind in _WRAPPED) + text
        marks = rf"\textsuperscript{{{_latex(cell.marks)}}}" if cell.marks else ""
        return text + marks + (rf" {{\scriptsize {_latex(_aside(cell))}}}" if cell.aside else "")

    def alignment(column: int) -> str:
        if table.kinds(column) & _WRAPPED:
            return "p{5cm}"
        return "r" if flush_right(table, column) else "l"

    head, rules, start = [], [], 1
    for name, span in groups(table):
        head.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex(name)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}" if name else "")
        start += span
    body, has_blocks = [], table.has_blocks
    for index, cells in enumerate(printed_rows(table)):
        if (has_blocks or wraps) and index and not table.continues(index):
            body.append(r"\addlinespace")
        body.append(line([written(cell) for cell in cells]))
    title = [] if table.title.startswith("Table ") else [table.lead]  # LaTeX numbers its own
    caption = _latex(" ".join([*title, table.caption, *table.notes]))
    lines = [
        _LATEX_START,
        rf"\caption{{{caption}}}\label{{tab:{table.name}}}",
        r"\medskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(map(alignment, range(len(table.columns))))}}}",
        r"\toprule",
        *([line(head), "".join(rules)] if head else []),
        line([_latex(name) for _, name in table.headings]),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        _LATEX_END,
    ]
    return "\n".join(lines)


def _latex(text: str) -> str:
    signs = map(_latex_sign, unicodedata.normalize("NFC", " ".join(text.split())))
    return "".join(signs).replace(r"F\_iw", r"$F_\mathrm{iw}$")


def _latex_sign(sign: str) -> str:
    if sign in _LATEX_SIGNS or " " <= sign <= "~":
        return _LATEX_SIGNS.get(sign, sign)
    parts = unicodedata.normalize("NFD", sign)
    if parts[0].isascii() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return sign if sign in "ßæÆøØœŒłŁ" else f"{{[}}U+{ord(sign):04X}{{]}}"  # pdflatex lacks it
