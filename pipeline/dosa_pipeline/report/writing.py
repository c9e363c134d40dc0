"""A report as files: its pages, tables/, figures/, and its findings as Markdown."""

from pathlib import Path

from tqdm import tqdm

from dosa._utils.files import atomic_write
from dosa_pipeline.report.front import N_SENTENCES
from dosa_pipeline.report.outline import Report, outline
from dosa_pipeline.report.render.document import Figure, Table, walk
from dosa_pipeline.report.render.html import to_html
from dosa_pipeline.report.render.latex import to_latex
from dosa_pipeline.report.render.markdown import (
    findings_to_markdown,
    leads_to_markdown,
    page_to_markdown,
    to_markdown,
)
from dosa_pipeline.report.render.pictures import render_figures
from dosa_pipeline.report.render.spreadsheet import to_csv
from dosa_pipeline.storage.results import Results

TABLE_FORMATS = {"md": to_markdown, "tex": to_latex, "csv": to_csv}
OWN_FILES = ("paper.html", "beyond.html", "studies/*.html", "tables/*.*", "figures/*.*")


def write_report(results: Results, folder: Path) -> Report:
    """What an earlier report left in `folder` is removed, so that nothing goes stale."""
    report = outline(results)
    blocks = [block for page in report.pages for block in walk(page.sections)]
    files = {
        "findings.md": findings_to_markdown([*report.front.warnings, *report.findings]).encode(),
        "headlines.md": leads_to_markdown(report.findings[:N_SENTENCES]).encode(),
        "leaderboard.md": page_to_markdown(report.leaderboards).encode(),
    }
    for table in (block for block in blocks if isinstance(block, Table)):
        for suffix, write in TABLE_FORMATS.items():
            files[f"tables/{table.name}.{suffix}"] = write(table).encode()
    figures = [block for block in blocks if isinstance(block, Figure)]
    drawn = tqdm(render_figures(figures), "figures", len(figures), leave=False, disable=None)
    for figure, formats in zip(figures, drawn, strict=True):
        for suffix, content in formats.items():
            files[f"figures/{figure.name}.{suffix}"] = content
    for page in report.pages:
        files[page.path] = to_html(page, report.menu, files).encode()

    for name, content in files.items():
        with atomic_write(folder / name) as file:
            file.write(content)
    for path in [path for pattern in OWN_FILES for path in folder.glob(pattern)]:
        if path.relative_to(folder).as_posix() not in files:
            path.unlink()
    return report
