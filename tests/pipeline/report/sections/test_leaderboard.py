"""Who is ranked with whom, on what, and the table of class-incremental papers."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Figure
from dosa_pipeline.report.render.latex import to_latex

SETS = ["a", "b", "c", "d"]
MEAN = ("macro F1", "mean")


def mean(results, metric="macro_f1", datasets=SETS, **place):
    scores = results.scores.filter(pl.col("dataset").is_in(datasets), metric=metric, **place)
    return scores.group_by("dataset").agg(pl.mean("value"))["value"].mean()


def test_scores_ranks_times_and_sizes(own, tables, cell):
    def wrong(each):
        return (
            0.02
            if (each.method, each.dataset) == ("poor", "d")
            else {"good": 0.1}.get(each.method, 0.2)
        )

    results = own(SETS, wrong, compare={"poor": {}, "good": {}}, seeds=[0, 1, 2])
    board = tables(results)["leaderboard_plain"]
    assert [row.cells[0].text for row in board.rows] == ["good", "poor", "all"]
    good, poor = (cell(board, MEAN, name).numbers for name in ("good", "poor"))
    assert good["low"] < good[""] == pytest.approx(mean(results, method="good"))
    gap = cell(board, ("macro F1", "less the first"), "poor").numbers[""]
    assert gap == pytest.approx(poor[""] - good[""])
    ranks = [cell(board, ("rank", "mean"), name).numbers[""] for name in ("good", "poor", "all")]
    assert ranks == [1.25, 1.75, 3]
    assert cell(board, ("rank", "first on"), "poor").text == "1"
    assert cell(board, ("time to", "train"), "good").text == "250 ms"  # of 30, .25 and .25 s
    assert cell(board, ("time to", "predict"), "good").text == "2 ms"
    assert cell(board, ("", "size"), "good").text == "11 kB"


def test_studies_under_equal_conditions_are_pooled_and_no_mean_mixes_data_sets(own, tables, cell):
    both = {"good": {}, "poor": {}}
    studies = {
        "small": {"datasets": SETS[:2], "compare": both | {"blind": {}}},
        "large": {"datasets": SETS[2:], "compare": both},
        "late": {"compare": {"unseeded": {}}},
        "tasks": {"datasets": SETS[:1], "protocol": "continual", "order": ["file", "shuffled"]},
    }
    results = own(SETS, studies=studies)
    found = tables(results)
    board = found["leaderboard_plain"]
    assert [row.cells[0].text for row in board.rows] == ["good", "unseeded", "poor", "all"]
    expected = np.mean([mean(results, method="poor", study=name) for name in ("small", "large")])
    assert cell(board, MEAN, "poor").numbers[""] == pytest.approx(expected)
    for order in ("file", "shuffled"):
        names = [row.cells[0].text for row in found[f"leaderboard_continual_{order}"].rows]
        assert names == ["good", "poor", "all", "blind", "joint"]


def test_two_searches_of_one_method_are_both_ranked(own, tables, cell):
    studies = {
        name: {"tune": {"folds": 2}, "compare": {"good": {"alpha": alpha}}}
        for name, alpha in {"low": 1, "high": 2}.items()
    }
    results = own(SETS[:1], lambda each: each.arguments.get("alpha", 0) / 10, studies=studies)
    tuned = pl.when(method="good").then(pl.lit("tuned")).otherwise("variant").alias("variant")
    winners = {name: getattr(results, name).with_columns(tuned) for name in ("scores", "fits")}
    board = tables(replace(results, **winners))["leaderboard_plain"]
    for name, study in {"good (tuned)": "low", "good (tuned in high)": "high"}.items():
        expected = mean(results, method="good", study=study)
        assert cell(board, MEAN, name).numbers[""] == pytest.approx(expected)


def test_a_users_headline_pools_only_studies_that_mean_the_same_by_it(own, tables):
    def study(method, metric):
        return {"compare": {method: {}}, "metrics": {"mine": f"dosa.metrics.{metric}"}}

    studies = {
        "first": study("good", "micro_f1"),
        "same": study("poor", "micro_f1"),
        "other": study("unseeded", "hamming_loss"),
    }
    board = tables(own(SETS[:1], studies=studies, headline="mine", seeds=[0]))["leaderboard_plain"]
    assert {row.cells[0].text for row in board.rows} == {"good", "poor", "all"}


def test_nobody_is_first_where_only_a_reference_finished(own, tables, cell):
    options = {"fails": lambda each, seed: each.dataset == "b" and each.method != "joint"}
    results = own(SETS[:2], protocol="continual", compare={"good": {}}, options=options)
    board = tables(results)["study_mine_file_leaderboard"]
    assert [cell(board, ("rank", "first on"), name).text for name in ("good", "all")] == ["1", "0"]


def test_a_method_over_the_limit_is_marked_and_means_stay_comparable(own, tables, cell):
    def fails(each, seed):
        return (each.method, each.dataset) == ("good", "d") and "over the limit of 60 seconds"

    results = own(
        SETS,
        lambda each: {"good": 0.02}.get(each.method, 0.2),
        compare={"good": {}, "poor": {}},
        options={"fails": fails},
    )
    report = outline(results)
    found = tables(report)
    board = found["leaderboard_plain"]
    assert (cell(board, MEAN, "good").text, cell(board, MEAN, "good").aside) == (
        "over the limit",
        "on 1 of 4",
    )
    for name in ("good", "poor"):
        common = cell(board, ("macro F1", "on 3 of the sets"), name).numbers[""]
        assert common == pytest.approx(mean(results, datasets=SETS[:3], method=name))
    assert cell(board, ("rank", "mean"), "good").numbers[""] == (1 + 1 + 1 + 3) / 4
    assert cell(board, ("time to", "train"), "good").marks == "§"
    assert "Over the limit: good on d." in board.notes
    assert "behind good (on 3 of the data sets)" in report.front.findings[0].lead
    assert not report.front.warnings and "unfinished" not in found
    assert cell(found["over_limit"], "cause", "mine", "d").text == "over the limit of 60 seconds"


def test_the_class_incremental_table_and_curve(own, tables, blocks, cell):
    study = {"protocol": "class_incremental", "tasks": 3, "label_orders": 2}
    results = own(
        SETS[:2], headline="mean_average_precision", compare={"good": {}, "poor": {}}, **study
    )
    report = outline(results)
    table = tables(report)["study_mine_labels_shuffled_incremental"]
    assert [row.cells[0].text for row in table.rows] == ["all", "poor", "good", "joint"]
    for heading, metric in {
        ("mAP", "last"): "mean_average_precision",
        ("mAP", "average"): "seen_mean_average_precision",
        ("last", "CF1"): "macro_f1",
        ("last", "OF1"): "micro_f1",
    }.items():
        found = cell(table, heading, "poor")
        assert found.numbers[""] == pytest.approx(mean(results, metric, method="poor"))
        assert found.numbers["low"] < found.numbers[""] < found.numbers["high"]
        assert not found.marks
    assert cell(table, ("mAP", "last"), "joint").text == "1.000"
    assert not cell(table, ("mAP", "average"), "joint").numbers
    assert cell(table, "memory", "good").numbers[""] == 11_000
    assert r"\multicolumn{2}{c}{mAP}" in to_latex(table)
    assert "Class by class, good has the highest mAP" in report.front.findings[0].lead
    assert "leaderboard_class_incremental_curve" in blocks(report, Figure)


def test_class_by_class_states_the_tasks_and_the_rows_that_are_scored(own, tables, cell):
    results = own(SETS[:1], protocol="class_incremental", compare={"good": {}})
    found = tables(results)
    assert "The tasks have 2, 2 and 2 labels." in found["study_mine_file_incremental"].caption
    n_scored = results.split("mine", "a", "file").Y_test.any(axis=1).sum()
    assert cell(found["study_mine_file_data"], ("rows", "test"), "a").numbers[""] == n_scored < 60
