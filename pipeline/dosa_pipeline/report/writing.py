"""A report as files: tables/, figures/, findings.md and the self-contained index.html."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from tqdm import tqdm

from dosa._utils.files import atomic_write
from dosa_pipeline.report.outline import Report, outline
from dosa_pipeline.report.render import export
from dosa_pipeline.report.render.document import Figure, Table, slug, walk
from dosa_pipeline.report.render.pictures import render_figure
from dosa_pipeline.report.stats.runs import Studies
from dosa_pipeline.storage.results import Results

TABLE_FORMATS = {"md": export.to_markdown, "tex": export.to_latex, "csv": export.to_csv}


def write_report(results: Results, folder: Path) -> Report:
    """Tables and figures of an earlier report in `folder` are removed, so that none goes stale."""
    report = outline(Studies(results))
    blocks = list(walk(report.sections))
    files = {"findings.md": export.findings_to_markdown(report.warnings + report.findings).encode()}
    for table in (block for block in blocks if isinstance(block, Table)):
        for suffix, write in TABLE_FORMATS.items():
            files[f"tables/{table.name}.{suffix}"] = write(table).encode()
    figures = [block for block in blocks if isinstance(block, Figure)]
    for figure in tqdm(figures, "figures", leave=False, disable=None):
        for suffix, content in render_figure(figure).items():
            files[f"figures/{figure.name}.{suffix}"] = content
    files["index.html"] = _page(report, files).encode()

    for name, content in files.items():
        with atomic_write(folder / name) as file:
            file.write(content)
    for path in [*folder.glob("tables/*.*"), *folder.glob("figures/*.*")]:
        if path.relative_to(folder).as_posix() not in files:
            path.unlink()
    return report


def _page(report: Report, files: dict[str, bytes]) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "render" / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"slug": slug, "kind": lambda block: type(block).__name__}

    def embedded(name: str, media_type: str) -> str:
        return f"data:{media_type};base64,{b64encode(files[name]).decode()}"

    return templates.get_template("page.html").render(
        report=report, export=export, embedded=embedded
    )
