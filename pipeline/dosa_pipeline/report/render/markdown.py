"""Tables and findings as Markdown. Names from users stay text."""

import re
from collections.abc import Iterable

from dosa_pipeline.report.render.document import Cell, Finding, Page, Section, Table, walk


def to_markdown(table: Table) -> str:
    def line(texts: list[str]) -> str:
        return f"| {' | '.join(texts)} |"

    def written(cell: Cell) -> str:
        text = f"**{_markdown(cell.text)}**" if cell.bold else _markdown(cell.text)
        return f"{text}{_markdown(cell.marks)} {_markdown(cell.inline_aside)}".strip()

    rule = ["--:" if table.is_flush_right(index) else "---" for index in range(len(table.columns))]
    lines = [line([_markdown(name) for name in table.flat_headings]), line(rule)]
    lines += [line([written(cell) for cell in cells]) for cells in table.printed_rows]
    caption = f"**{_markdown(table.lead)}** {_markdown(f'{table.caption} {table.details}')}"
    return "\n\n".join([caption, "\n".join(lines), *map(_markdown, table.notes)]) + "\n"


def findings_to_markdown(findings: Iterable[Finding]) -> str:
    lines = (f"- **{_markdown(lead)}** {_markdown(text)}".rstrip() for lead, text, _ in findings)
    return "\n".join(lines) + "\n"


def leads_to_markdown(findings: Iterable[Finding]) -> str:
    return "".join(f"- {_markdown(finding.lead)}\n" for finding in findings)


def page_to_markdown(page: Page) -> str:
    """Its headings, findings, paragraphs and tables."""
    parts = [f"{_markdown(page.lead)}\n"] if page.lead else []
    for block in walk(page.sections):
        if isinstance(block, Section):
            parts.append(f"## {_markdown(block.title)}\n")
            parts += [findings_to_markdown(block.findings)] if block.findings else []
        elif isinstance(block, Table):
            parts.append(to_markdown(block))
        elif isinstance(block, str):
            parts.append(f"{_markdown(block)}\n")
    return "\n".join(parts)


def _markdown(text: str) -> str:
    # An underscore between letters, and a bracket that starts no link, are text already.
    special = r"^#|[\\`*|<>&$~]|(?<![^\W_])_|_(?![^\W_])|\](?=[(:])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))
