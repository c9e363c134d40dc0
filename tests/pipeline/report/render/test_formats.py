"""Names from users stay text in each format of a table."""

import csv
import io
import shutil
import subprocess

import pytest
from dosa_pipeline.report.render.document import SEEDS_ONLY, Cell, Row, Table
from dosa_pipeline.report.render.latex import to_latex
from dosa_pipeline.report.render.markdown import to_markdown
from dosa_pipeline.report.render.spreadsheet import to_csv


def test_names_in_headings_stay_text_too():
    table = Table("t", "Title", "Caption.", ["=A1", "a|b"], [Row(["\t+1", "[x](y) <b>\n*_z_*"])])
    assert next(csv.reader(io.StringIO(to_csv(table)))) == ["'=A1", "a|b"]
    assert to_csv(table).splitlines()[1].startswith("'+1")
    assert to_markdown(table).splitlines()[2::2] == [
        r"| =A1 | a\|b |",
        r"| +1 | [x\](y) \<b\> \*\_z\_\* |",
    ]


def test_a_note_never_becomes_a_markdown_heading():
    table = Table("t", "Title", "Caption.", ["a"], [Row([Cell("1", marks=SEEDS_ONLY)])])
    assert to_markdown(table).splitlines()[-1].startswith(r"\# The interval")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_any_character_compiles_with_no_further_package(tmp_path):
    codes = [*range(0x500), *range(0x2000, 0x2300), 0x9CE5]
    rows = [Row(["".join(map(chr, codes[at : at + 32]))]) for at in range(0, len(codes), 32)]
    source = to_latex(Table("t", "Title", "Zoë's α ≠ Ж.", ["name"], rows))
    assert r"Zo{\"e}'s {\ensuremath{\alpha}} {[}U+2260{]} {[}U+0416{]}." in source
    (tmp_path / "t.tex").write_text(source, "ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, [line for line in done.stdout.splitlines() if line[:1] in "!l"]


def test_a_table_takes_one_column_if_it_fits_and_is_cut_up_if_the_page_is_too_small():
    def latex(n_rows, n_columns):
        numbers = [Cell(".123", kind="number")] * n_columns
        rows = [Row([f"row{row}.", *numbers]) for row in range(n_rows)]
        return to_latex(Table("t", "Title", "Short.", ["name", *"x" * n_columns], rows, "Long."))

    assert r"\begin{table}" in latex(3, 5)
    assert r"\caption{Title. Short.}" in latex(3, 5)
    assert r"\begin{table*}" in latex(3, 15)
    large = latex(100, 30)
    assert large.count(".123") == 3000
    assert large.count("row99.") == 2
    assert large.count(r"\caption") == 1 < large.count(r"\begin{table*}")
