"""The command that copies a report into the docs."""

import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"
refresh = runpy.run_path(str(DOCS / "refresh_results.py"))["refresh"]
PAGE = "Above.\n<!-- report: tables/ledger.md -->\nold\n<!-- end -->\nBetween.\n"
PAGE += "<!-- report: figures/claims.png -->\n<!-- end -->\n"


@pytest.fixture
def root(tmp_path):
    files = {
        "docs/results.md": PAGE,
        "docs/leaderboard.md": "<!-- report: leaderboard.md -->\n<!-- end -->\n",
        "reports/leaderboard.md": "## Mine\n",
        "docs/images/results/stale.png": "",
        "README.md": "<!-- report: headlines -->\n<!-- end -->\n" + PAGE,
        "reports/headlines.md": "- One holds.\n",
        "reports/tables/ledger.md": "| a \\1 b |\n",
        "reports/figures/claims.png": "picture",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_marked_blocks_are_replaced(root):
    refresh(root, root)
    refresh(root, root)
    expected = PAGE.replace("old\n", "| a \\1 b |\n\n")
    expected = expected.replace("png -->\n", "png -->\n![claims](images/results/claims.png)\n\n")
    assert (root / "docs/results.md").read_text() == expected
    assert (root / "docs/leaderboard.md").read_text().splitlines()[1] == "## Mine"
    assert (root / "README.md").read_text().splitlines()[1] == "- One holds."
    assert "![claims](docs/images/results/claims.png)" in (root / "README.md").read_text()
    assert [path.read_text() for path in (root / "docs/images/results").iterdir()] == ["picture"]


@pytest.mark.parametrize("fault", ["partial", "not extended"])
def test_a_run_that_lacks_something_changes_nothing(root, fault):
    if fault == "partial":
        (root / "reports/tables/unfinished.md").touch()
    else:
        (root / "reports/figures/claims.png").unlink()
    with pytest.raises(SystemExit, match="DOSA_RUN=extended,benchmark"):
        refresh(root, root)
    assert (root / "docs/results.md").read_text() == PAGE


def test_the_page_of_sequences_and_the_others_have_a_run_each(root):
    (root / "docs/sequences.md").write_text(PAGE)
    refresh(root, root, sequences=True)
    assert (root / "docs/results.md").read_text() == PAGE
    assert (root / "docs/images/results/stale.png").exists()
    published = (root / "docs/sequences.md").read_text()
    assert "(images/sequences/claims.png)" in published
    (root / "reports/tables/ledger.md").write_text("of another run")
    refresh(root, root)
    assert (root / "docs/sequences.md").read_text() == published
    assert (root / "docs/images/sequences/claims.png").exists()
