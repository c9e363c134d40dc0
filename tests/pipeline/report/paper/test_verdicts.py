"""Made-up predictions whose verdicts are known beforehand."""

import numpy as np
import pytest
from dosa_pipeline.report.outline import outline

TWO_SETS = ["flags", "yeast", "eukaryote"]


def mll(datasets=TWO_SETS, **grid):
    compare = {"dosa": grid or {"loss": ["mm", "fmm"]}}
    study = {"datasets": datasets, "labels": "paper", "compare": compare}
    return {"studies": {"mll": study}, "run": ["mll"], "groups": {}, "baselines": ["every_label"]}


def by_loss(**wrong):
    return lambda each: wrong.get(each.arguments.get("loss"), 0.2)


@pytest.mark.parametrize(
    ("fmm", "mm", "rows", "expected"),
    [
        (0.05, 0.3, 60, "reproduced"),
        (0.3, 0.05, 60, "not reproduced"),
        (0.2, 0.2, 60, "undecided"),
        (0.0, 0.0, 60, "not reproduced"),  # a tie rules out any gain that would matter
        (0.18, 0.2, 20, "undecided"),  # the same small gain, on few test rows and on many
        (0.18, 0.2, 5000, "reproduced"),
    ],
)
def test_each_verdict(invent, tables, cell, fmm, mm, rows, expected):
    verdicts = tables(invent(by_loss(fmm=fmm, mm=mm), test_rows=rows, **mll()))["ledger"]
    assert cell(verdicts, "verdict", "fmm beats mm").text == expected


def test_ours_is_the_mean_of_the_scores_on_the_claims_sets(invent, tables, cell):
    """The paper prints no F1 for emotions, so a rout there must not count."""

    def wrong(each):
        is_fmm = each.arguments.get("loss") == "fmm"
        return 0.9 if is_fmm and each.dataset == "emotions" else 0.1 if is_fmm else 0.3

    results = invent(wrong, **mll([*TWO_SETS, "emotions"]))
    scores = results.scores.filter(metric="macro_f1")
    fmm, mm = (
        np.mean(
            [scores.filter(dataset=name, variant=variant)["value"].mean() for name in TWO_SETS[:2]]
        )
        for variant in ("loss=fmm", "loss=mm")
    )
    verdicts = tables(results)["ledger"]
    assert cell(verdicts, "ours", "fmm beats mm").numbers[""] == pytest.approx(fmm - mm)
    per_set = cell(verdicts, "ours, by data set", "fmm beats mm").text
    assert "emotions" not in per_set
    assert "eukaryote missing" in per_set
    assert "plant not run" in per_set
    assert cell(verdicts, "the paper's evidence", "fmm beats mm").text.endswith("on 6 of 7 sets.")
    assert cell(verdicts, "verdict", "Stopping the gradient helps").text == "not tested"


def test_a_claim_counts_once_whatever_its_readings(invent, tables):
    params = mll()
    printed = params["studies"]["mll"] | {"compare": {"dosa": {"loss": ["mm_exp"]}}}
    params["studies"]["printed_loss"] = printed
    wrong = by_loss(mm=0.05, fmm=0.2, mm_exp=0.45)
    report = outline(invent(wrong, test_rows=200, **params | {"run": ["mll", "printed_loss"]}))
    assert len(tables(report)["ledger"].rows) == 8
    tally, central, *_ = report.findings
    assert tally.lead == (
        "Under our reading, 1 of the paper's 8 claims is reproduced; 3 are not reproduced and 4 "
        "are not tested."
    )
    assert central.lead.endswith(
        "is not reproduced if the plain loss follows the text (it wins on 0 of 2 data sets), but "
        "reproduced if that loss follows the printed equation (it wins on 2 of 2 data sets)."
    )


def test_equal_scores_are_not_bold(invent, tables, cell):
    table = tables(invent(lambda each: np.zeros(6, bool), **mll()))["table4"]
    for loss in ("mm", "fmm"):
        found = cell(table, ("rarest label's F1", "ours"), "flags", loss)
        assert (found.text, found.bold) == (".000", False)


@pytest.mark.parametrize(("best", "expected"), [(3, "reproduced"), (1, "not reproduced")])
def test_three_layers_must_beat_the_best_other_depth(invent, tables, cell, best, expected):
    wrong = {1: 0.2, 2: 0.45, 3: 0.2, 4: 0.45} | {best: 0.02}
    study = mll(["birds"], loss=["fmm"], n_layers=[1, 2, 3, 4])
    verdicts = tables(invent(lambda each: wrong.get(each.varied.get("n_layers")), **study))[
        "ledger"
    ]
    assert cell(verdicts, "verdict", "3 hidden layers are best on birds").text == expected


@pytest.mark.parametrize(
    ("margins", "gap", "correlation", "expected"),
    [
        ([1, 2, 3, 4, 5, -6], 3 / 3.5, 1, "reproduced"),  # the size counts, not the sign
        ([6, 5, 4, 3, 2, 1], -3 / 3.5, -1, "not reproduced"),
        ([2, 1, 3, 4, 5, 6], 3 / 3.5, 1 - 6 * 2 / (6 * 35), "reproduced"),
        ([100, 101, 102, 103, 104, 105], 3 / 102.5, 1, "not reproduced"),  # in order, but flat
    ],
)
def test_margins_against_rarity(invent, tables, cell, margins, gap, correlation, expected):
    found = tables(invent(margins=np.array(margins, float), **mll(["flags", "human", "eukaryote"])))
    verdicts, claim = found["ledger"], "Rarer labels learn larger margins"
    assert cell(verdicts, "ours", claim).numbers[""] == pytest.approx(gap, abs=0.002)
    assert cell(verdicts, "verdict", claim).text == expected
    assert "human" in cell(verdicts, "ours, by data set", claim).text
    ranks = cell(found["margins"], ("fmm", "correlation with rarity"), "flags").numbers
    assert ranks[""] == pytest.approx(correlation)


@pytest.mark.parametrize(("gain", "expected"), [(0.1, "higher"), (-0.1, "lower")])
def test_two_outputs_meet_one_under_the_same_loss(invent, tables, cell, gain, expected):
    """Whatever the margin loss does, which is at its worst here, or at its best."""
    params, losses = mll(), ["bce", "focal", "bce_weighted"]
    grids = [{"loss": ["fmm"]}, {"loss": losses, "dual_output": [True, False]}]
    params["studies"]["outputs"] = params["studies"]["mll"] | {"compare": {"dosa": grids}}

    def wrong(each):
        if each.arguments.get("loss") in losses:
            return 0.25 - gain * each.arguments["dual_output"]
        return 0.25 + 2.4 * gain

    found = tables(invent(wrong, test_rows=200, **params | {"run": ["mll", "outputs"]}))
    compared = [(row.cells[0].text, row.cells[1].text) for row in found["outputs"].rows]
    name = "DOSA (loss={}, dual_output={})".format
    assert compared[:3] == [(name(x, True), name(x, False)) for x in losses]
    assert ("DOSA (loss=fmm)", name("focal", False)) in compared
    assert {row.cells[-1].text for row in found["outputs"].rows[:3]} == {
        f"significantly {expected}"
    }


@pytest.mark.parametrize("shuffled", [0.05, 0.4])
def test_a_verdict_that_turns_on_the_order_of_rows_says_so(invent, tables, cell, shuffled):
    def wrong(each):
        return 0.2 if each.method == "cifdm" else 0.05 if each.order == "file" else shuffled

    study = {"protocol": "continual", "datasets": ["flags"], "labels": "paper"}
    study |= {"order": ["file", "shuffled"], "compare": {"sea": {"loss": ["fmm"]}, "cifdm": {}}}
    report = outline(invent(wrong, **mll() | {"studies": {"cmll": study}, "run": ["cmll"]}))
    verdict = cell(tables(report)["ledger"], "verdict", "SEA with fmm beats CIFDM")
    turns = shuffled > 0.2
    assert verdict.text == "reproduced"
    assert verdict.aside == "but not reproduced with shuffled rows" * turns
    assert ("Another reading of the paper changes 1" in report.findings[0].text) == turns


def test_the_papers_tables_take_each_sets_own_depth(invent, tables, cell):
    study = mll(loss=["mm", "fmm"], n_layers=[1, 2, 3])
    found = tables(invent(lambda each: 0.3 * (each.varied.get("n_layers") != 2), **study))
    table, ours, printed = found["table3"], ("macro F1", "ours"), ("macro F1", "paper")
    assert cell(table, ours, "flags", "fmm").numbers == {"": 1, "seeds": 2}
    assert cell(table, ours, "yeast", "fmm").numbers[""] < 0.8
    assert cell(table, printed, "flags", "fmm").text == ".5164"
    assert cell(table, ours, "eukaryote", "fmm").text == "missing"
    assert cell(table, printed, "eukaryote", "fmm").text == ".0767"
    assert cell(found["table1"], ("DOSA", "hidden layers"), "flags").text == "2"
    assert cell(found["table1"], ("per task", "rows"), "eukaryote").text == "435, 530, 438, 7 × 465"


def test_a_failed_seed_is_named_wherever_it_is_averaged(invent, tables, cell):
    def fails(each, seed):
        return (each.dataset, each.varied.get("loss"), seed) == ("flags", "fmm", 1)

    found = tables(invent(fails=fails, **mll()))
    note = "Incomplete: DOSA (loss=fmm) on flags has 1 of 2 seeds."
    for name in ("ledger", "table3", "table4", "study_mll_scores", "study_mll_pairs", "margins"):
        assert note in found[name].notes
    assert "*" in cell(found["table3"], ("macro F1", "ours"), "flags", "fmm").marks
    assert "*" not in cell(found["table3"], ("macro F1", "ours"), "flags", "mm").marks
    assert cell(found["ledger"], "ours", "fmm beats mm").marks == "*"
    assert cell(found["unfinished"], "cause", "mll", "flags").text == "it diverged"
