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
    studies += ["plus_ablation", "plus_task_ablation", "recipe_ablation"]
    report = outline(invent(wrong, run=studies, seeds=[0], test_rows=40))
    return report, tables(report)


def test_every_claim_and_section_finds_its_runs(extended):
    _, found = extended
    assert "not tested" not in found["ledger"].kinds(1)
    wanted = "two_by_two continual_choices outputs plus plus_file plus_shuffled_forgetting ablation"
    wanted += " repaired_loss repaired_loss_sea distillation online_loss all_labels_cost margins"
    assert all(found[name].rows for name in wanted.split())
    assert all(row.cells[-1].numbers for row in found["plus_aims"].rows)
    assert "virus and human are not independent" in found["plus"].caption


def test_the_docs_ask_only_for_what_an_extended_run_gives(extended, blocks):
    report, found = extended
    given = {f"tables/{name}.md" for name in found}
    given |= {f"figures/{name}.png" for name in blocks(report, Figure)}
    page = (Path(__file__).parents[4] / "docs" / "results.md").read_text("utf-8")
    asked = set(re.findall(r"<!-- report: (\w+/\S+) -->", page))
    assert "tables/ledger.md" in asked
    assert asked <= given


def test_the_one_choice_that_makes_fmm_win_is_found(extended):
    report, found = extended
    winners = [
        row.cells[0].text for row in found["choices"].rows if row.cells[4].text == "reproduced"
    ]
    assert winners == ["batch_size=16"]
    assert any(lead.startswith("Under 1 of") for lead, _ in report.front.findings)


def test_an_ablations_points_count_as_one_rival(extended):
    rivals = [row.cells[1].text for row in extended[1]["plus"].rows]
    assert 1 <= sum(name.startswith("recommended") for name in rivals) <= 2


def test_digits_are_kept_apart(extended):
    report, _ = extended
    for page in report.pages:
        tables = [block for block in walk(page.sections) if isinstance(block, Table)]
        names = {runs.dataset for table in tables for row in table.rows for runs in row.runs}
        if page.path != "provenance.html":
            assert names == {"digits"} if "digits" in page.path else "digits" not in names


def test_findings_are_in_plain_words(extended):
    report, _ = extended
    assert len(report.front.findings) > 6
    for finding in report.front.findings:
        assert not re.search(r"[_=]|\b(f?mm|svc|plus)\b", " ".join(finding))


def test_the_rivals_of_dosa_plus_are_all_that_ran(invent):
    """The hardest is a user's method, in another study."""
    study = {"protocol": "continual", "datasets": ["flags"], "labels": "paper"}
    studies = {
        "forgetting": study | {"compare": {"plus": {}}, "baselines": ["logistic", "svc"]},
        "mine": study | {"compare": {"tree": {}}, "baselines": []},
    }
    methods = {
        "plus": {"estimator": "dosa.DOSAPlusClassifier"},
        "logistic": {"estimator": "dosa.baselines.TunedLogistic", "role": "baseline"},
        "svc": {"estimator": "dosa.baselines.TunedSVC", "role": "baseline"},
        "tree": {"estimator": "sklearn.tree.DecisionTreeClassifier"},
    }
    wrong = {"plus": 0.2, "logistic": 0.45, "svc": 0.2, "tree": 0}
    params = {"studies": studies, "methods": methods, "groups": {}, "baselines": []}
    results = invent(lambda each: wrong[each.method], run=list(studies), **params)
    (finding,) = outline(results).front.findings
    assert finding.lead.endswith(
        "DOSA+ is behind tree; not told apart from the support vector classifier; ahead of "
        "logistic regression."
    )


def test_the_recipes_ablation_and_cost(invent, tables, cell):
    recipe = {"estimator": "dosa.DOSAClassifier.recommended"}
    methods = {"dosa": {"estimator": "dosa.DOSAClassifier"}, "ours": recipe}
    changes = {"ours": {"one_at_a_time": {"n_steps": [9]}}, "dosa": {}}
    studies = {
        "all_labels": {"datasets": ["flags"], "compare": {"dosa": {}}},
        "recipe_ablation": {"datasets": ["flags"], "compare": changes},
    }
    params = {"studies": studies, "methods": methods, "groups": {}, "baselines": []}

    def wrong(each):
        return 0.3 if each.varied or each.method == "dosa" else 0.02

    found = tables(invent(wrong, run=list(studies), **params))
    assert [row.cells[0].text for row in found["recipe_ablation"].rows] == ["n_steps=9", "dosa"]
    loss = cell(found["recipe_ablation"], ("mean difference", "macro F1"), "dosa", "our recipe")
    assert loss.numbers["high"] < 0
    assert [row.cells[0].text for row in found["all_labels_cost"].rows] == ["dosa", "ours"]


@pytest.mark.parametrize("name", ["mll", "cmll", "outputs", "choices", "all_labels"])
def test_a_users_study_is_like_any_other_whatever_its_name(own, blocks, name):
    report = outline(own(["a", "b", "c"], studies={name: {}}))
    plain = outline(own(["a", "b", "c"]))
    assert [page.path for page in report.pages] == [
        page.path.replace("mine", name) for page in plain.pages
    ]
    assert report.front.findings == plain.front.findings
    for kind in (Table, Figure):
        assert list(blocks(report, kind)) == [x.replace("mine", name) for x in blocks(plain, kind)]
