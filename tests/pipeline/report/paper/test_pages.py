"""The repository's own studies find their places, and no one else's do."""

import re
from pathlib import Path

import pytest
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Figure, Table, walk


@pytest.fixture(scope="module")
def extended(invent, tables):
    """The repository's own studies, so that a name changed in params.yaml alone fails here."""

    def wrong(each):
        wins = each.arguments.get("loss") == "fmm" and each.arguments["batch_size"] == 16
        return (
            0.02
            if each.method == "plus" or wins
            else 0.4
            if each.varied.get("loss") == "fmm"
            else 0.2
        )

    studies = ["default", "choices", "label_order", "outputs", "future_work"]
    studies += ["plus_ablation", "plus_task_ablation", "recipe_ablation", "benchmark_incremental"]
    studies += ["statistics_tasks", "statistics_ablation"]
    report = outline(invent(wrong, run=studies, seeds=[0], test_rows=40))
    return report, tables(report)


def test_every_claim_and_section_finds_its_runs(extended):
    _, found = extended
    assert "not tested" not in found["ledger"].kinds(1)
    wanted = "two_by_two continual_choices outputs plus plus_file plus_shuffled_forgetting ablation"
    wanted += " repaired_loss repaired_loss_sea distillation online_loss all_labels_cost margins"
    assert all(found[name].rows for name in wanted.split())
    assert "virus and human are not independent" in found["plus"].details


def test_the_docs_ask_only_for_what_an_extended_run_gives(extended, blocks):
    report, found = extended
    given = {f"tables/{name}.md" for name in found}
    given |= {f"figures/{name}.png" for name in blocks(report, Figure)}
    root = Path(__file__).parents[4]
    pages = {root / "README.md", *root.glob("docs/*.md")} - {root / "docs/sequences.md"}
    text = "".join(page.read_text("utf-8") for page in pages)
    asked = set(re.findall(r"<!-- report: (\w+/\S+) -->", text))
    assert {"tables/ledger.md", "figures/overview.png"} <= asked
    assert asked <= given


def test_the_one_choice_that_makes_fmm_win_is_found(extended):
    report, found = extended
    winners = [
        row.cells[0].text for row in found["choices"].rows if row.cells[4].text == "reproduced"
    ]
    assert winners == ["batch_size=16"]
    assert any("under 1 of 13 settings" in finding.lead for finding in report.findings)


def test_digits_are_kept_apart(extended):
    report, _ = extended
    for page in report.pages:
        tables = [block for block in walk(page.sections) if isinstance(block, Table)]
        names = {runs.dataset for table in tables for row in table.rows for runs in row.runs}
        if page.path != "provenance.html":
            assert names == {"digits"} if "digits" in page.path else "digits" not in names


def test_the_front_page_has_five_plain_sentences_a_figure_and_the_papers_items(extended):
    report, _ = extended
    summary, items, terms, *_ = report.front.sections
    assert len(summary.findings) == 5
    for finding in summary.findings:
        assert finding.lead.count(". ") == 0
        assert not re.search(r"\b(svc|plus|every_label)\b", finding.lead)
    assert [figure.name for figure in summary.blocks] == ["overview"]
    titles = [f"Table {n}" for n in ("I", "II", "III", "IV")] + [f"Figure {n}" for n in "1234"]
    assert [link.title for link in items.blocks[0]] == titles
    assert {"DOSA", "macro F1", "all-positive baseline"} <= {term.title for term in terms.blocks[0]}
    first, second, *_ = report.others[0].sections
    assert (first.title, second.title) == ("The paper's tables and figures", "The paper's claims")


def test_a_method_has_one_name_everywhere(extended):
    names = {
        cell.text
        for table in extended[1].values()
        for row in table.rows
        for heading, cell in zip(table.columns, row.cells, strict=True)
        if heading in ("method", "against")
    }
    assert {"DOSA+", "all-positive baseline", "SEA (loss=fmm)"} <= names
    assert not [name for name in names if re.match(r"(plus|dosa|sea|every_label)\b", name)]


def test_every_caption_is_short(extended):
    assert max(len(f"{table.lead} {table.caption}") for table in extended[1].values()) < 160


def test_the_ablation_and_the_cost_of_a_params_file_that_names_no_method(invent, tables, cell):
    recipe = {"estimator": "dosa.DOSAClassifier.recommended"}
    methods = {"dosa": {"estimator": "dosa.DOSAClassifier"}, "recommended": recipe}
    changes = {"recommended": {"one_at_a_time": {"n_steps": [9]}}, "dosa": {}}
    studies = {
        "all_labels": {"datasets": ["flags"], "compare": {"dosa": {}}},
        "recipe_ablation": {"datasets": ["flags"], "compare": changes},
    }
    params = {"studies": studies, "methods": methods, "groups": {}, "baselines": []}

    def wrong(each):
        return 0.3 if each.varied or each.method == "dosa" else 0.02

    found = tables(invent(wrong, run=list(studies), **params))
    assert [row.cells[0].text for row in found["recipe_ablation"].rows] == [
        "recommended (n_steps=9)",
        "dosa",
    ]
    loss = cell(found["recipe_ablation"], ("mean difference", "macro F1"), "dosa", "recommended")
    assert loss.numbers["high"] < 0
    assert [row.cells[0].text for row in found["all_labels_cost"].rows] == ["dosa"]


@pytest.mark.parametrize("name", ["mll", "cmll", "outputs", "choices", "all_labels"])
def test_a_users_study_is_like_any_other_whatever_its_name(own, blocks, name):
    report = outline(own(["a", "b", "c"], studies={name: {}}))
    plain = outline(own(["a", "b", "c"]))
    assert [page.path for page in report.pages] == [
        page.path.replace("mine", name) for page in plain.pages
    ]
    assert [each.lead for each in report.findings] == [plain.findings[0].lead.replace("mine", name)]
    for kind in (Table, Figure):
        assert list(blocks(report, kind)) == [x.replace("mine", name) for x in blocks(plain, kind)]
