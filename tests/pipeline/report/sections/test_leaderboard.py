"""Who is ranked with whom, on what, and the table of class-incremental papers."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Figure
from dosa_pipeline.report.render.latex import to_latex
from sklearn.metrics import average_precision_score

from dosa import InputError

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

    results = own(SETS, wrong, compare={"poor": {}, "good": {}}, seeds=[0, 1, 2], board={})
    board = tables(results)["leaderboard_plain"]
    assert [row.cells[0].text for row in board.rows] == ["good", "poor", "all"]
    good, poor = (cell(board, MEAN, name).numbers for name in ("good", "poor"))
    assert good["low"] < good[""] == pytest.approx(mean(results, method="good"))
    gap = cell(board, ("macro F1", "Δ"), "poor").numbers[""]
    assert gap == pytest.approx(poor[""] - good[""])
    ranks = [cell(board, ("rank", "mean"), name).numbers[""] for name in ("good", "poor", "all")]
    assert ranks == [1.25, 1.75, 3]
    assert cell(board, ("rank", "first on"), "poor").text == "1"
    assert cell(board, ("time to", "train"), "good").text == "250 ms"  # of 30, .25 and .25 s
    assert cell(board, ("time to", "predict"), "good").text == "2 ms"
    assert cell(board, ("", "size"), "good").text == "11 kB"


def test_a_leaderboard_pools_the_studies_that_it_names_and_no_mean_mixes_sets(own, tables, cell):
    both = {"good": {}, "poor": {}}
    studies = {
        "small": {"datasets": SETS[:2], "compare": both | {"blind": {}}},
        "large": {"datasets": SETS[2:], "compare": both},
        "unnamed": {"compare": {"unseeded": {}}},
    }
    named = {"studies": ["small", "large"], "title": "Mine", "metrics": ["hamming_loss", "x"]}
    results = own(SETS, studies=studies, board=named)
    report = outline(results)
    board = tables(report)["leaderboard_plain"]
    assert [row.cells[0].text for row in board.rows] == ["good", "poor", "all"]
    expected = np.mean([mean(results, method="poor", study=name) for name in ("small", "large")])
    assert cell(board, MEAN, "poor").numbers[""] == pytest.approx(expected)
    loss = cell(board, "Hamming loss ↓", "good")
    assert loss.bold and loss.numbers[""] == pytest.approx(
        mean(results, "hamming_loss", method="good")
    )
    (section,) = report.leaderboards.sections
    assert section.title == "Mine"
    assert "No run has a score called x " in board.details
    assert section.blocks[0].endswith("not run on all of the data sets: blind.")


def test_each_order_of_rows_gets_a_leaderboard(own, tables):
    found = tables(own(SETS[:1], protocol="continual", order=["file", "shuffled"], board={}))
    for order in ("file", "shuffled"):
        names = [row.cells[0].text for row in found[f"leaderboard_plain_{order}"].rows]
        assert names == ["good", "poor", "all", "blind", "joint"]


def test_without_a_named_leaderboard_the_report_says_how_to_name_one(own):
    report = outline(own(SETS[:1]))
    assert not report.leaderboards.sections
    assert "leaderboards: {NAME: {studies:" in report.leaderboards.lead
    assert report.findings[0].lead.startswith("mine: good has the highest macro F1")


def test_studies_with_nothing_in_common_give_a_note(own):
    studies = {
        name: {"datasets": [dataset], "compare": {name: {}}, "baselines": []}
        for name, dataset in {"good": "a", "poor": "b"}.items()
    }
    (section,) = outline(own(SETS[:2], studies=studies, board={})).leaderboards.sections
    assert [text.rpartition(": ")[2] for text in section.blocks] == ["good and poor."]


def test_two_searches_of_one_method_are_both_ranked(own, tables, cell):
    studies = {
        name: {"tune": {"folds": 2}, "compare": {"good": {"alpha": alpha}}}
        for name, alpha in {"low": 1, "high": 2}.items()
    }
    results = own(
        SETS[:1], lambda each: each.arguments.get("alpha", 0) / 10, studies=studies, board={}
    )
    tuned = pl.when(method="good").then(pl.lit("tuned")).otherwise("variant").alias("variant")
    winners = {name: getattr(results, name).with_columns(tuned) for name in ("scores", "fits")}
    board = tables(replace(results, **winners))["leaderboard_plain"]
    for name, study in {"good (tuned)": "low", "good (tuned) in high": "high"}.items():
        expected = mean(results, method="good", study=study)
        assert cell(board, MEAN, name).numbers[""] == pytest.approx(expected)


def test_a_users_headline_must_mean_the_same_in_all_studies_of_a_leaderboard(own):
    def study(method, metric):
        return {"compare": {method: {}}, "metrics": {"mine": f"dosa.metrics.{metric}"}}

    studies = {"first": study("good", "micro_f1"), "other": study("unseeded", "hamming_loss")}
    with pytest.raises(InputError, match="one and the same function"):
        own(SETS[:1], studies=studies, headline="mine", board={})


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
        board={},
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
    assert "significantly worse than good (0 wins, 3 losses)" in report.findings[0].lead
    assert not report.front.warnings and "unfinished" not in found
    assert cell(found["over_limit"], "cause", "mine", "d").text == "over the limit of 60 seconds"


def test_the_class_incremental_table_and_curve(own, tables, blocks, cell):
    study = {"protocol": "class_incremental", "tasks": 3, "label_orders": 2, "board": {}}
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
    assert "good has the highest mAP" in report.findings[0].lead
    assert "leaderboard_plain_curve" in blocks(report, Figure)

    wide = tables(report)["study_mine_labels_shuffled_results"]
    headings = ("avg. mAP", "last mAP", "CF1", "OF1", "forg. ↓")
    assert wide.columns == ["method", *((name, each) for name in "ab" for each in headings)]
    on_b = mean(results, "seen_mean_average_precision", ["b"], method="poor")
    assert cell(wide, ("b", "avg. mAP"), "poor").numbers == {"": pytest.approx(on_b)}
    alone = tables(report)["study_mine_labels_shuffled_incremental_b"]
    assert cell(alone, ("mAP", "average"), "poor").numbers[""] == pytest.approx(on_b)


def test_forgetting_is_in_the_headline_metric_and_on_fixed_rows(own, tables, cell):
    study = {"protocol": "class_incremental", "headline": "mean_average_precision", "seeds": [0]}
    results = own(SETS[:1], compare={"good": {}, "poor": {}}, **study)
    fit = results.stored[results.fits.filter(method="poor")["fit_key"].item()]
    fit.scores[-1][:, :2] = np.random.default_rng(0).random((60, 2))  # the first task is lost
    truth = results.split("mine", "a", "file").Y_test
    rows = truth.any(axis=1)
    before, after = (
        average_precision_score(truth[rows, :2], fit.scores[n][rows, :2]) for n in (0, 2)
    )
    table, heading = tables(results)["study_mine_file_results"], ("a", "forg. ↓")
    assert cell(table, heading, "poor").numbers[""] == pytest.approx((before - after) / 2)
    assert cell(table, heading, "good").numbers[""] == 0
    assert not cell(table, heading, "joint").numbers
    assert "forgetting in mAP" in table.caption


def test_a_class_incremental_study_states_the_tasks_and_the_rows_that_are_scored(own, tables, cell):
    results = own(SETS[:1], protocol="class_incremental", compare={"good": {}})
    found = tables(results)
    assert "The tasks have 2, 2 and 2 labels." in found["study_mine_file_incremental"].details
    n_scored = results.split("mine", "a", "file").Y_test.any(axis=1).sum()
    assert cell(found["study_mine_file_data"], ("rows", "test"), "a").numbers[""] == n_scored < 60
