"""A table as LaTeX. Names from users stay text."""

import re
from functools import lru_cache

from pylatexenc import latexencode

from dosa_pipeline.report.render.document import Cell, Table

_LATEX_START = r"""% Needs booktabs and graphicx. \input this file, or compile it on its own.
\ifdefined\table\else\documentclass{article}\usepackage{booktabs,graphicx}\usepackage[margin=2cm]{geometry}
\begin{document}\def\dosaend{\end{document}}\fi
\begin{table}[htbp]
\centering\small"""
_LATEX_END = r"""\end{table}
\csname dosaend\endcsname
"""
_WRAPPED = {"prose", "list", "checksums"}
# Cyrillic, phonetic signs and a few Latin letters need a package or another font encoding.
_NEEDS_PACKAGE = re.compile(r"\\(k|dh|dj|th|ng|guil\w+|quote\w+base|nument|nobreakdash)\b", re.I)
_PLAIN_BLOCKS = [(0, 0x17F), (0x391, 0x3C9), (0x2010, 0x2026), (0x2190, 0x2193), (0x2212, 0x2212)]
_SIGNS = {
    code: command
    for code, command in latexencode.get_builtin_uni2latex_dict().items()
    if any(low <= code <= high for low, high in _PLAIN_BLOCKS)
    and not _NEEDS_PACKAGE.search(command)
}
_SIGNS |= {ord(sign): f"{{{sign}}}" for sign in "[]*`"}  # no optional argument, no ligature
_SIGNS |= {ord("|"): r"\textbar", 0x7F: ""}
_ENCODER = latexencode.UnicodeToLatexEncoder(
    conversion_rules=[latexencode.UnicodeToLatexConversionRule(latexencode.RULE_DICT, _SIGNS)],
    unknown_char_policy=lambda sign: f"{{[}}U+{ord(sign):04X}{{]}}",
    unknown_char_warning=False,
)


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
        return (
            text + marks + (rf" {{\scriptsize {_latex(cell.inline_aside)}}}" if cell.aside else "")
        )

    def alignment(column: int) -> str:
        if table.kinds(column) & _WRAPPED:
            return "p{5cm}"
        return "r" if table.is_flush_right(column) else "l"

    head, rules, start = [], [], 1
    for name, span in table.groups:
        head.append(rf"\multicolumn{{{span}}}{{c}}{{{_latex(name)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + span - 1}}}" if name else "")
        start += span
    body, has_blocks = [], table.has_blocks
    for index, cells in enumerate(table.printed_rows):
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


@lru_cache(maxsize=4096)  # names and numbers repeat, and the encoder is slow
def _latex(text: str) -> str:
    written = _ENCODER.unicode_to_latex(" ".join(text.split()))
    return written.replace(r"F\_iw", r"$F_\mathrm{iw}$")
