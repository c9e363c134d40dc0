"""Gather the site's pages in build/pages: this folder, the README, the reference and linked code.

Links are written for the repository, so that the Markdown reads on its own. Those that lead out of
docs/ are turned here to pages of the site.
"""

import posixpath
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from dosa_pipeline.cli import commands

ROOT = Path(__file__).parents[1]
SUBMODULES = ["continual", "baselines", "datasets", "losses", "metrics"]
MODULES = ["dosa", *(f"dosa.{name}" for name in SUBMODULES)]
LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[^)#\s]+")
LANGUAGES = {".py": "python", ".yaml": "yaml", ".toml": "toml", ".json": "json"}


def gather(pages: Path) -> None:
    shutil.rmtree(pages, ignore_errors=True)
    shutil.copytree(ROOT / "docs", pages, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    written = {f"reference/{name}.md": _module(name) for name in MODULES}
    written["reference/commands.md"] = _commands()
    for source in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        written |= _with_linked_code(source.relative_to(ROOT).as_posix())
    for name, text in written.items():
        (pages / name).parent.mkdir(parents=True, exist_ok=True)
        (pages / name).write_text(text, "utf-8")


def _on_site(path: str) -> str:
    if path == "README.md":
        return "index.md"
    if path.startswith("docs/") and not path.endswith(".py"):
        return path.removeprefix("docs/")
    return f"source/{path.removeprefix('.')}.md"


def _with_linked_code(source: str) -> dict[str, str]:
    """The page, and a listing of each file that it links to outside the manual."""
    page, listings = _on_site(source), {}

    def relinked(link: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
        if not (ROOT / path).is_file():
            sys.exit(f"{source} links to {link[0]}, which is no file.")
        if (target := _on_site(path)).startswith("source/"):
            listings[target] = _listing(path)
        return posixpath.relpath(target, posixpath.dirname(page) or ".")

    return {page: LINK.sub(relinked, (ROOT / source).read_text("utf-8"))} | listings


def _listing(path: str) -> str:
    language, text = LANGUAGES.get(Path(path).suffix, "text"), (ROOT / path).read_text("utf-8")
    return f"---\nsearch: {{exclude: true}}\n---\n# `{path}`\n\n````{language}\n{text}````\n"


def _module(name: str) -> str:
    module = import_module(name)
    exported = [f"{name}.{each}" for each in module.__all__]
    entries = [f"::: {each}" for each in exported if each not in MODULES]
    return "\n\n".join([f"# {name}", module.__doc__ or "", *entries])


def _commands() -> str:
    parts = ["# The dosa command"]
    for name in (each.name for each in iter_modules(commands.__path__) if each.name[0] != "_"):
        usage = [sys.executable, "-m", "dosa_pipeline", name, "--help"]
        parts += [f"## dosa {name}", f"```text\n{subprocess.check_output(usage, text=True)}```"]
    return "\n\n".join(parts)


if __name__ == "__main__":
    gather(ROOT / "build" / "pages")
