"""The examples and the Python in the README and docs run, and the site lists every page."""

import re
import runpy
from pathlib import Path

import pytest

from dosa import InputError

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]  # the tutorials have their own tests
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def name_of(path):
    return path.name


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=name_of)
def test_an_example_is_short_and_learns(example, capsys):
    assert len(example.read_text().splitlines()) < 60
    runpy.run_path(str(example), run_name="__main__")
    scores = re.findall(r"macro F1 ([\d.]+)", capsys.readouterr().out)
    assert min(map(float, scores)) > 0.6  # saying yes to all scores 0.5


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=name_of)
def test_a_pages_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text())))
    try:
        assert runpy.run_path(str(script), run_name="__main__")
    except InputError as error:
        if re.search("Cannot load the image model|need an extra", str(error)):
            pytest.skip(str(error))
        raise


def test_every_page_is_in_the_sites_navigation():
    listed = re.findall(r"[\w./-]+\.md", (ROOT / "mkdocs.yml").read_text())
    pages = [page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert sorted(page for page in listed if not page.startswith("reference/")) == sorted(
        ["index.md", *pages]
    )
