"""A page as one HTML file, with its style, pictures and downloads inside."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dosa_pipeline.report.render.document import Link, Page, slug

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"slug": slug, "kind": lambda block: type(block).__name__}


def to_html(page: Page, menu: Sequence[Link], files: dict[str, bytes]) -> str:
    """`files` holds the tables and figures by their paths in the report."""

    def embedded(name: str, media_type: str) -> str:
        return f"data:{media_type};base64,{b64encode(files[name]).decode()}"

    root = "../" * page.path.count("/")
    template = _TEMPLATES.get_template("page.html")
    return template.render(page=page, menu=menu, root=root, embedded=embedded)
