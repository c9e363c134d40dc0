"""Any study gets its comparisons from roles and arguments alone."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Figure, Table
from dosa_pipeline.report.render.pictures import render_figures

SETS = [f"set{number}" for number in range(7)]


@pytest.fixture(scope="module")
def seven(own):
    return own(SETS)


def test_scores_are_marked_and_contrasts_are_not_ranked(seven, tables, cell):
    found = tables(seven)
    scores = found["study_mine_scores"]
    values = seven.scores.filter(metric="macro_f1", dataset="set0", method="good")["value"]
    good = cell(scores, "set0", "good")
    assert good.numbers == pytest.approx({"": values.mean(), "sd": values.std(), "seeds": 2})
    assert good.bold and not good.marks
    assert cell(scores, "set0", "blind").marks == "†‡°"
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


def test_a_users_metric_gets_a_table_a_plot_and_the_interval_of_a_built_in_one(own, blocks, cell):
    """A model without a seed, so that all of the interval comes from the test rows."""
    compare = {"unseeded": {}}
    results = own(SETS[:1], compare=compare, metrics={"again": "dosa.metrics.macro_f1"})
    report = outline(results)
    found = blocks(report, Table)
    again = results.scores.filter(metric="again", method="unseeded")["value"].mean()
    assert cell(found["study_mine_own1_scores"], "set0", "unseeded").numbers[""] == again
    users = cell(found["study_mine_own1_tests"], ("mean difference", "again"), "unseeded").numbers
    built_in = cell(found["study_mine_tests"], ("mean difference", "macro F1"), "unseeded").numbers
    assert built_in["high"] - built_in["low"] > 0.08
    assert users == pytest.approx(built_in, abs=0.002)
    assert blocks(report, Figure)["study_mine_own1_means"].caption.startswith("Mean again ")


def test_other_studies_do_not_change_the_interval_of_a_users_metric(own, tables, cell):
    def interval(**others):
        studies = {"mine": {"compare": {"unseeded": {}}}} | others
        results = own(SETS[:1], studies=studies, metrics={"again": "dosa.metrics.macro_f1"})
        found = tables(results)["study_mine_own1_tests"]
        return cell(found, ("mean difference", "again"), "unseeded").numbers

    assert interval() == interval(other={"compare": {"good": {}}})


def test_a_score_changed_in_mlflow_moves_its_rank_and_its_interval_together(own, tables, cell):
    results = own(SETS[:2], compare={"good": {}, "poor": {}})
    is_changed = (pl.col("method") == "poor") & (pl.col("metric") == "macro_f1")
    scores = results.scores.with_columns(value=pl.when(is_changed).then(0.9).otherwise("value"))
    found = tables(replace(results, scores=scores))
    board = found["study_mine_leaderboard"]
    assert board.rows[0].cells[0].text == "poor"
    poor, good = (cell(board, ("macro F1", "mean"), name).numbers for name in ("poor", "good"))
    assert poor["low"] < poor[""] == pytest.approx(0.9)
    gap = cell(found["study_mine_tests"], ("mean difference", "macro F1"), "poor", "good")
    assert gap.numbers[""] == pytest.approx(0.9 - good[""])


def test_intervals_resample_whole_groups(own, tables, cell):
    """One of four patients is predicted all wrong, which a draw of single rows would hide."""
    truth = own(SETS[:1], compare={"good": {}}).split("mine", "set0", None).Y_test == 1
    patients = np.arange(60) // 15

    def report(groups):
        predicted = truth ^ (patients == 0)[:, None]
        options = {"test_groups": groups}
        return outline(own(SETS[:1], lambda _: predicted, compare={"good": {}}, options=options))

    grouped = report(patients)
    by_row, by_group = (
        cell(tables(each)["study_mine_leaderboard"], ("macro F1", "mean"), "good").numbers
        for each in (report(None), grouped)
    )
    assert by_row["high"] < 0.85 and by_group["high"] == 1
    assert "whole groups of test rows: 4 in set0" in grouped.others[0].sections[0].blocks[1]


def test_a_method_without_ranking_scores_is_explained(own, tables, cell):
    results = own(SETS[:1], headline="mean_average_precision", compare={"good": {}, "poor": {}})
    is_poor, why = pl.col("method") == "poor", "Tree has only predict."
    scores = results.scores.filter(~is_poor | (pl.col("metric") != "mean_average_precision"))
    fits = results.fits.with_columns(no_ranking=pl.when(is_poor).then(pl.lit(why)))
    report = outline(replace(results, scores=scores, fits=fits))
    board = tables(report)["study_mine_leaderboard"]
    assert cell(board, ("mAP", "mean"), "poor").text == "no ranking score"
    assert (
        f"poor has no ranking score, such as mAP: {why}" in report.others[0].sections[0].blocks[1]
    )


def test_an_interval_that_lacks_the_test_rows_is_marked(own, tables, cell):
    results = own(SETS[:1], metrics={"again": "dosa.metrics.macro_f1"})
    lacks_a_seed = (pl.col("metric") == "again") & (pl.col("seed") == 1)
    results = replace(results, scores=results.scores.filter(~lacks_a_seed))
    tests = tables(results)["study_mine_own1_tests"]
    assert cell(tests, ("mean difference", "again"), "good", "poor").marks == "#"


def test_a_model_without_a_seed_shows_no_spread_and_says_why(own, tables, cell):
    scores = tables(own(SETS[:1], compare={"good": {}, "unseeded": {}}))["study_mine_scores"]
    assert cell(scores, "set0", "good").aside.startswith("± .0")
    assert (cell(scores, "set0", "unseeded").aside, cell(scores, "set0", "unseeded").marks) == (
        "",
        "°",
    )
    assert any("takes no seed" in note for note in scores.notes)


def test_the_headline_ranks_tests_and_plots(own, blocks, cell):
    """Saying every label has the better macro F1 here, and the worse subset accuracy."""
    said = {"compare": {"blind": {}}, "options": {"test_rows": 200}}
    assert ": all has the highest macro F1" in outline(own(SETS[:1], **said)).findings[0].lead
    report = outline(own(SETS[:1], headline="subset_accuracy", **said))
    assert ": blind has the highest subset accuracy" in report.findings[0].lead
    found = blocks(report, Table)
    assert cell(found["study_mine_scores"], "set0", "blind").bold
    assert (
        cell(found["study_mine_tests"], ("mean difference", "subset accuracy"), "blind").marks == ""
    )
    assert blocks(report, Figure)["study_mine_means"].caption.startswith("Mean subset accuracy ")


def test_a_grids_winner_is_said_to_be_picked_on_the_test_rows(own):
    results = own(SETS[:1], compare={"good": {"alpha": [1, 2, 3]}, "poor": {}})
    (finding,) = outline(results).findings
    assert "as the best of 3 variants picked on these test rows" in finding.lead


def test_repeated_rows_and_labels_without_positives_are_stated(own, tables, cell):
    report = outline(own(["set0", "hollow"], options={"repeated": 15}))
    caution = report.others[0].sections[0].blocks[1]
    assert "not held out" in caution and "25% in set0" in caution
    assert "In hollow, some labels have no positive test row. They count as 0" in caution
    facts = tables(report)["study_mine_data"]
    assert cell(facts, ("rows", "test, repeated"), "set0").numbers[""] == 15
    empty = [
        cell(facts, ("labels", "no positive to test"), name).text for name in ("set0", "hollow")
    ]
    assert empty == ["0", "1"]


def test_a_method_that_failed_everywhere_does_not_drop_out_unsaid(own, blocks):
    options = {"fails": lambda each, seed: each.method == "good"}
    report = outline(own(SETS[:3], options=options, protocol="continual"))
    found = blocks(report, Table) | blocks(report, Figure)
    for part in (
        "leaderboard",
        "scores",
        "means",
        "tests",
        "pairs",
        "ranks",
        "forgetting",
        "first_task",
    ):
        assert "good on set0 has 0 of 2 seeds" in " ".join(found[f"study_mine_file_{part}"].notes)
    assert "it diverged" in report.front.warnings[0].text


def test_one_data_set_is_too_few_for_tests_but_has_intervals(own, tables, cell):
    results = own(SETS[:1])
    tests = tables(results)["study_mine_tests"]
    assert "each set is tested alone" in tests.details
    assert cell(tests, ("mean difference", "macro F1"), "good", "poor").numbers["low"] > 0
    assert "good has the highest macro F1" in outline(results).findings[0].lead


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
    assert cell(summary, "forgetting", "good").marks == "¶"
    assert any("separate copy" in note and "cannot forget" in note for note in summary.notes)
    assert cell(summary, "kB a task adds", "good").numbers[""] == 2
    gain = cell(
        found["study_mine_file_contrasts"], ("mean difference", "macro F1"), "oracle", "good"
    )
    assert gain.numbers[""] == pytest.approx(1 - final)
    tasks = found["study_mine_file_tasks"]
    assert not cell(tasks, ("after task", "1"), "set0, good", "2").numbers
    assert cell(tasks, ("after task", "3"), "set0, oracle", "2").numbers[""] == 1


GRID = {"metric": "macro_f1", "folds": 3, "chosen": {"alpha": 2}, "score": 0.6}
GRID["candidates"] = [
    {"varied": {"alpha": 1}, "score": 0.5},
    {"varied": {"alpha": 2}, "score": 0.6},
]
SAMPLED = GRID | {"search": "optuna", "scheduler": "asha", "folds": None, "validation": 0.2}
SAMPLED["candidates"] = [
    *GRID["candidates"],
    {"varied": {"alpha": 0.123456}, "score": 0.9, "state": "stopped"},
    {"varied": {"alpha": -1}, "score": None, "state": "failed", "failure": "alpha < 0"},
]


@pytest.mark.parametrize(
    ("search", "words", "states"),
    [
        (GRID, "a grid search, by macro F1 in 3-fold", ["chosen", "complete"]),
        (SAMPLED, "Optuna, by macro F1 in 20% of", ["chosen", "complete", "stopped", "failed"]),
    ],
)
def test_a_search_shows_its_candidates_and_its_winner(own, blocks, cell, search, words, states):
    results = own(SETS[:1])
    tuning = pl.when(method="good").then(pl.lit(json.dumps(search))).alias("tuning")
    report = outline(replace(results, fits=results.fits.with_columns(tuning)))
    winners, candidates = (
        blocks(report, Table)[f"study_mine_{x}"] for x in ("tuning", "candidates")
    )
    assert words in winners.caption
    assert cell(winners, "chosen", "set0").text == "alpha=2"
    assert cell(winners, ("validation", "worst"), "set0").text == ".500"
    assert [row.cells[-1].text for row in candidates.rows] == states
    (files,) = render_figures([blocks(report, Figure)["study_mine_search"]])
    assert files["png"].startswith(b"\x89PNG")


def test_each_label_orders_winner_has_its_own_test_score(own, tables, cell):
    results = own(SETS[:1], protocol="class_incremental", tasks=3, label_orders=2)
    tuning = pl.when(method="good").then(pl.lit(json.dumps(GRID))).alias("tuning")
    found = tables(replace(results, fits=results.fits.with_columns(tuning)))
    for order in (0, 1):
        scores = results.scores.filter(metric="macro_f1", method="good", label_order=order)
        place = ("test", "chosen"), f"set0, label order {order}"
        test = cell(found["study_mine_labels_shuffled_tuning"], *place)
        assert (test.numbers[""], test.marks) == (pytest.approx(scores["value"].mean()), "")


@pytest.mark.parametrize(
    ("source", "edited", "warns"), [("mlflow", 0, False), ("mlflow", 2, True), ("store", 0, True)]
)
def test_the_report_says_where_its_scores_came_from(own, source, edited, warns):
    results = own(SETS[:1], compare={"good": {}})
    results.provenance.update(scores_source=source, scores_edited=edited, scores_note="From there.")
    report = outline(results)
    assert [warning.text for warning in report.front.warnings] == ["From there."] * warns
    assert ("", "Scores", "From there.") in report.pages[-1].sections[0].blocks[0]
