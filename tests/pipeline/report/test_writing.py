"""The files of a report, read by the programs that users read them with."""

import csv
import os
import pickle
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from urllib.parse import unquote

import pytest
from dosa_pipeline.report.writing import write_report
from playwright.sync_api import sync_playwright

DATASET = "my_set 50% R&D <b>"
LABELS = [
    "=1+1",
    "<img src=x onerror=alert(1)>",
    "a_b & 5% $x^2$ #1",
    r"[\end{table}~|",
    "çé 鳥",
    "@x",
]
RENDER = """
import pathlib, pickle, sys, types
from dosa_pipeline.report.writing import write_report
results = types.SimpleNamespace(**pickle.load(sys.stdin.buffer))
results.split = lambda *place: results.splits[place]
results.fit = results.stored.get
write_report(results, pathlib.Path(sys.argv[1]))
"""
CHROMIUM = shutil.which("chromium")
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@pytest.fixture(scope="module")
def results(invent):
    paper = {"datasets": ["flags", "birds", "human", "eukaryote"], "labels": "paper"}
    studies = {
        "mll": paper | {"compare": {"dosa": {"loss": ["mm", "fmm"], "n_layers": [2, 3]}}},
        "cmll": paper | {"protocol": "continual", "compare": {"sea": {"loss": ["mm", "fmm"]}}},
        "../<I>mine": {
            "datasets": ["flags"],
            "protocol": "class_incremental",
            "tasks": 3,
            "compare": {"sea": {}},
        },
        "../<i>mine": {"datasets": [DATASET], "compare": {"cifdm": {}}, "description": "<script>"},
    }
    return invent(
        labels=LABELS,
        fails=lambda each, seed: each.dataset == "birds" and seed == 1,
        datasets={DATASET: {"path": "rows.csv"}},
        studies=studies,
        run=list(studies),
        groups={},
        baselines=["every_label"],
    )


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    write_report(results, folder)
    return folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_papers_files_are_there(folder):
    files = contents(folder)
    for number in range(1, 5):
        assert files[f"figures/figure{number}.pdf"].startswith(b"%PDF")
        assert files[f"figures/figure{number}.png"].startswith(b"\x89PNG")
        for suffix in ("md", "tex", "csv"):
            assert b"flags" in files[f"tables/table{number}.{suffix}"]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_figures_say_what_they_lack(folder):
    def text(name):
        command = ["pdftotext", folder / "figures" / f"{name}.pdf", "-"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert "has 1 of 2 seeds" in text("figure2")
    assert "human, in place of eukaryote (missing)" in text("figure3")
    assert "Missing: eukaryote" in text("figure4")


def test_the_same_results_give_the_same_bytes_and_nothing_stale(results, folder, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "study_gone_scores.csv").write_text("old")
    (tmp_path / "beyond.html").write_text("old")
    # In another process, where sets of strings come in another order.
    subprocess.run(
        [sys.executable, "-c", RENDER, tmp_path],
        input=pickle.dumps(vars(results)),
        env=os.environ | {"PYTHONHASHSEED": "random"},
        check=True,
    )
    again, first = contents(tmp_path), contents(folder)
    assert again.keys() == first.keys()
    assert [name for name in first if again[name] != first[name]] == []


def pdflatex(source, folder):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", source]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


def compile_together(tables):
    """In two columns, where nothing may stick out of its column or off the page."""
    sources = list(tables.glob("*.tex"))
    assert not any("resizebox" in path.read_text() for path in sources)
    inputs = "".join(rf"\input{{{path.name}}}\clearpage " for path in sources)
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}"
    (tables / "paper.tex").write_text(preamble + inputs + r"\section{End}\end{document}")
    pdflatex("paper.tex", tables)
    written = (tables / "paper.aux").read_text()
    assert "tab:table4" in written
    assert "End" in written  # no table ended the document
    log = (tables / "paper.log").read_text(errors="replace")
    assert re.findall(r"(?:Overfull|Float too large).*", log) == []


@needs_latex
def test_every_table_compiles_in_a_paper(folder, tmp_path):
    compile_together(shutil.copytree(folder / "tables", tmp_path / "tables"))


@needs_latex
def test_a_table_compiles_alone_with_its_names_escaped(folder, tmp_path):
    source = folder / "tables" / "study_i_mine_labels.tex"
    pdflatex(source, tmp_path)
    assert (tmp_path / f"{source.stem}.pdf").is_file()
    assert r"my{\_}set 50{\%} R{\&}D {\ensuremath{<}}b" in source.read_text()


def test_a_spreadsheet_gets_numbers_and_no_formulas(results, folder):
    with (folder / "tables" / "study_i_mine_labels.csv").open(encoding="utf-8") as file:
        rows = {row["label"]: row for row in csv.DictReader(file)}
    assert rows.keys() == {"'=1+1", "'@x", *LABELS[1:5]}
    values = results.scores.filter(metric="label_f1", method="cifdm", label="=1+1")["value"]
    assert float(rows["'=1+1"]["F1: CIFDM"]) == pytest.approx(values.mean())
    assert float(rows["'=1+1"]["F1: CIFDM sd"]) == pytest.approx(values.std())


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
def test_every_page_in_a_browser(results, folder):
    requests, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        page.set_default_timeout(300_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto((folder / "index.html").as_uri())
        assert page.locator("#summary li").count() == 5
        assert page.locator("table").count() == 0
        page.get_by_role("link", name="Table III").click()
        assert page.locator(":target figcaption strong").inner_text() == "Table III."
        page.go_back()

        links = page.eval_on_selector_all("nav a, .links a", "all => all.map(a => a.href)")
        pages = {link.partition("#")[0] for link in links}
        assert pages == {path.as_uri() for path in folder.rglob("*.html")}
        text = ""
        page.set_viewport_size({"width": 360, "height": 800})
        for address in sorted(pages):
            page.goto(address)
            text += page.locator("main").text_content()
            assert "This report is partial" in page.locator(".warnings").inner_text()
            assert page.locator("script, i, img[src=x]").count() == 0
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            files = page.eval_on_selector_all(
                "a:not([download])", "all => all.map(a => a.pathname)"
            )
            assert all(Path(unquote(file)).is_file() for file in files)
        assert all(name in text for name in [DATASET, "../<i>mine", "<script>", *LABELS])

        page.goto((folder / "paper.html").as_uri())
        table = page.locator("#table-table3")
        own = results.fits.filter(study="mll", dataset="flags", variant="loss=mm, n_layers=2")
        filter_text = "attributes.run_id IN ('{}','{}')".format(*own["run_id"])
        assert table.locator("code").first.text_content() == filter_text
        assert {url.partition("#")[0] for url in requests if not url.startswith("data:")} == pages
        for link, suffix in (("LaTeX", "tex"), ("CSV", "csv")):
            with page.expect_download() as download:
                table.get_by_role("link", name=link).click()
            expected = (folder / "tables" / f"table3.{suffix}").read_bytes()
            assert download.value.path().read_bytes() == expected
        browser.close()
    assert errors == []


def test_a_machine_with_no_data_still_gets_the_papers_files_and_a_finding(invent, tmp_path):
    absent = (
        "flags foodtruck yeast emotions birds gpositive gnegative plant human eukaryote virus scene"
    )
    report = write_report(
        invent(missing=absent.split(), seeds=[0], run=["paper", "digits"]), tmp_path
    )
    assert (tmp_path / "figures" / "figure4.png").is_file()
    assert "| flags | mm | missing |" in (tmp_path / "tables" / "table3.md").read_text("utf-8")
    assert report.findings[0].lead == "No claim of the paper could be tested."
    assert report.findings[1].lead.count(" on digits") == 1


@pytest.mark.slow
@needs_latex
def test_an_extended_run_with_holes_of_every_kind_still_renders(invent, tmp_path):
    """Single seeds fail, and so do whole combinations, one data set and one method."""

    def fails(each, seed):
        luck = zlib.crc32(f"{each.describe()} {seed}".encode()) % 4
        return luck == 0 or each.dataset == "flags" or each.method == "svc"

    report = write_report(invent(run=["extended"], fails=fails, test_rows=30), tmp_path)
    assert report.front.warnings[0].lead == "This report is partial."
    for name in ("ledger", "choices", "plus", "study_all_labels_scores", "continual_choices"):
        assert "Incomplete: " in (tmp_path / "tables" / f"{name}.md").read_text("utf-8")
    compile_together(tmp_path / "tables")
