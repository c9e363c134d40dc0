"""Any study gets its comparisons from roles and arguments alone."""

import re
from pathlib import Path

import numpy as np
import pytest
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Figure, Table, walk
from dosa_pipeline.report.stats.runs import Studies

SETS = [f"set{number}" for number in range(7)]
RIDGE = "sklearn.linear_model.RidgeClassifier"
METHODS = {
    "good": {"estimator": RIDGE},
    "poor": {"estimator": "sklearn.tree.DecisionTreeClassifier"},
    "blind": {"estimator": "sklearn.dummy.DummyClassifier"},
    "all": {"estimator": "dosa.baselines.EveryLabel", "role": "trivial"},
    "oracle": {"estimator": RIDGE, "role": "contrast"},
    "joint": {"estimator": RIDGE, "role": "reference", "sees": "all_tasks"},
}
WRONG = {"good": 0.1, "poor": 0.3, "blind": np.eye(6, dtype=bool)[0], "oracle": 0, "joint": 0}


@pytest.fixture(scope="module")
def own(invent):
    def own(datasets, fails=lambda each, seed: False, **study):
        study = {
            "datasets": datasets,
            "compare": {name: {} for name in WRONG if name != "joint"},
        } | study
        return invent(
            lambda each: WRONG.get(each.method),
            datasets={name: {"path": "rows.csv", "tasks": 3} for name in datasets},
            fails=fails,
            methods=METHODS,
            baselines=["all", "joint"],
            studies={"mine": study},
            run=["mine"],
            groups={},
        )

    return own


@pytest.fixture(scope="module")
def seven(own):
    return own(SETS, metrics={"errors": "sklearn.metrics.zero_one_loss"})


def test_scores_are_marked_and_contrasts_are_not_ranked(seven, tables, cell):
    found = tables(seven)
    scores = found["study_mine_scores"]
    values = seven.scores.filter(metric="macro_f1", dataset="set0", method="good")["value"]
    good = cell(scores, "set0", "good")
    assert good.numbers == pytest.approx({"": values.mean(), "sd": values.std(), "seeds": 2})
    assert good.bold and not good.marks
    assert cell(scores, "set0", "blind").marks == "†‡"
    metrics, group = found["study_mine_metrics"], "from the predicted labels"
    assert cell(metrics, (group, "macro F1"), "blind").marks == "†"
    assert cell(metrics, (group, "Hamming loss ↓"), "blind").marks == ""
    assert cell(metrics, (group, "Hamming loss ↓"), "good").bold
    assert cell(scores, "set0", "oracle").text == "1.000"
    assert not cell(scores, "set0", "oracle").bold
    assert "oracle" not in {c.text for row in found["study_mine_tests"].rows for c in row.cells}
    assert {row.cells[1].text for row in found["constant_ours"].rows} == {"blind"}
    assert not {"ledger", "table1"} & found.keys()


def test_wilcoxon_is_corrected_within_its_table(seven, tables, cell):
    tests, across = tables(seven)["study_mine_tests"], "macro F1 across data sets"
    assert cell(tests, (across, "wins / ties / losses"), "good", "poor").text == "7 / 0 / 0"
    assert cell(tests, (across, "Wilcoxon p"), "good", "poor").numbers[""] == 2 / 128
    assert cell(tests, (across, "Holm p"), "good", "poor").numbers[""] == 3 * 2 / 128


def test_a_users_metric_gets_a_table_tests_and_a_plot(seven, cell):
    blocks = list(walk(outline(Studies(seven)).sections))
    tables = {block.title: block for block in blocks if isinstance(block, Table)}
    errors = seven.scores.filter(metric="errors", dataset="set3", method="poor")["value"]
    assert cell(tables["errors"], "set3", "poor").numbers[""] == pytest.approx(errors.mean())
    tests = tables["The leader against the rest, in errors"]
    assert cell(tests, ("mean difference", "errors"), "good", "poor").numbers["high"] < 0
    titles = {block.title for block in blocks if isinstance(block, Figure)}
    assert {"Mean errors", "Critical differences"} <= titles


def test_a_method_that_failed_everywhere_does_not_drop_out_unsaid(own):
    results = own(SETS[:3], lambda each, seed: each.method == "good", protocol="continual")
    blocks = walk(outline(Studies(results)).sections)
    notes = {b.name: " ".join(b.notes) for b in blocks if isinstance(b, Table | Figure)}
    for part in ("scores", "means", "tests", "pairs", "ranks", "forgetting", "first_task"):
        assert "good on set0 has 0 of 2 seeds" in notes[f"study_mine_file_{part}"]


def test_one_data_set_is_too_few_for_tests_but_has_intervals(own, tables, cell):
    results = own(SETS[:1])
    tests = tables(results)["study_mine_tests"]
    assert "too few for a Wilcoxon test" in tests.caption
    assert cell(tests, ("mean difference", "macro F1"), "good", "poor").numbers["low"] > 0
    assert "good has the highest macro F1" in outline(Studies(results)).findings[0][0]


def test_a_continual_study_gets_forgetting_and_the_gap_to_joint_training(own, tables, cell):
    results = own(SETS[:2], protocol="continual")
    found = tables(results)
    summary = found["study_mine_file_forgetting"]
    final = results.scores.filter(metric="macro_f1", method="good")["value"].mean()
    assert cell(summary, ("gap to joint training", "macro F1"), "good").numbers[
        ""
    ] == pytest.approx(1 - final)
    assert not cell(summary, ("gap to joint training", "macro F1"), "poor").numbers
    assert cell(summary, "forgetting", "good").numbers[""] == 0
    assert cell(summary, "kB a task adds", "good").numbers[""] == 2
    gain = cell(
        found["study_mine_file_contrasts"], ("mean difference", "macro F1"), "oracle", "good"
    )
    assert gain.numbers[""] == pytest.approx(1 - final)
    tasks = found["study_mine_file_tasks"]
    assert not cell(tasks, ("after task", "1"), "set0, good", "2").numbers
    assert cell(tasks, ("after task", "3"), "set0, oracle", "2").numbers[""] == 1


@pytest.fixture(scope="module")
def extended(invent):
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
    studies += ["plus_ablation", "plus_task_ablation"]
    report = outline(Studies(invent(wrong, run=studies, seeds=[0], test_rows=40)))
    return report, {
        block.name: block for block in walk(report.sections) if isinstance(block, Table)
    }


def test_every_claim_and_section_finds_its_runs(extended):
    _, found = extended
    assert "not tested" not in found["ledger"].kinds(1)
    wanted = "two_by_two continual_choices outputs plus plus_file plus_shuffled_forgetting ablation"
    wanted += " repaired_loss repaired_loss_sea distillation online_loss all_labels_cost margins"
    assert all(found[name].rows for name in wanted.split())
    assert all(row.cells[-1].numbers for row in found["plus_aims"].rows)
    assert "Of the paper's data sets 6 share one source" in found["plus"].caption


def test_the_docs_ask_only_for_what_an_extended_run_gives(extended):
    report, found = extended
    given = {f"tables/{name}.md" for name in found}
    given |= {f"figures/{b.name}.png" for b in walk(report.sections) if isinstance(b, Figure)}
    page = (Path(__file__).parents[3] / "docs" / "results.md").read_text("utf-8")
    asked = set(re.findall(r"<!-- report: (\w+/\S+) -->", page))
    assert "tables/ledger.md" in asked
    assert asked <= given


def test_the_one_choice_that_makes_fmm_win_is_found(extended):
    report, found = extended
    winners = [
        row.cells[0].text for row in found["choices"].rows if row.cells[4].text == "reproduced"
    ]
    assert winners == ["batch_size=16"]
    assert any("fmm beats mm under 1 of" in lead for lead, _ in report.findings)


def test_digits_are_kept_apart(extended):
    report, _ = extended
    for section in report.sections:
        tables = [block for block in walk([section]) if isinstance(block, Table)]
        names = {runs.dataset for table in tables for row in table.rows for runs in row.runs}
        if section.title == "The built-in digits":
            assert names == {"digits"}
        elif "ignore their input" not in section.title:
            assert "digits" not in names
