"""A finding says no more than the data do, and centres on the method under test."""

import re

import pytest
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Figure, Table

SETS = [f"set{number}" for number in range(11)]
RESULT = ("macro F1 across data sets", "result")


@pytest.mark.parametrize("n_sets", [3, 11])
@pytest.mark.parametrize("under_test", [None, "good"])
def test_one_huge_win_and_many_small_losses_are_not_called_better(
    own, tables, cell, n_sets, under_test
):
    def wrong(each):
        if each.dataset == "set0":
            return 0.01 if each.method == "good" else 0.95
        return 0.22 if each.method == "good" else 0.2

    study = {"compare": {"good": {}, "poor": {}}, "baselines": [], "under_test": under_test}
    board, options = {"under_test": under_test}, {"test_rows": 2000}
    report = outline(own(SETS[:n_sets], wrong, board=board, options=options, **study))
    tests = tables(report)["leaderboard_plain_tests"]
    assert cell(tests, ("mean difference", "macro F1"), "good", "poor").numbers["low"] > 0
    assert "higher" not in cell(tests, RESULT, "good", "poor").text
    findings = [finding for page in report.pages for finding in page.findings]
    assert sum(f"poor (1 win, {n_sets - 1} losses)" in each.lead for each in findings) == 3
    assert not any(re.search("better|ahead|beats", " ".join(each)) for each in findings)


@pytest.mark.parametrize(("n_sets", "where"), [(1, "on this set "), (4, "on these sets "), (7, "")])
def test_a_win_everywhere_is_called_better_and_few_sets_are_owned_up_to(own, n_sets, where):
    (finding,) = outline(own(SETS[:n_sets])).findings
    wins = f" ({n_sets} wins against each)" * (n_sets > 1)
    assert finding.lead.endswith(f"; {where}it is significantly better than all 3 rivals{wins}.")


def test_a_methods_own_variants_are_no_rivals(own, tables):
    compare = {"good": {"alpha": [1, 2, 3]}, "poor": {}}
    report = outline(own(SETS[:1], lambda each: each.varied.get("alpha", 4) / 20, compare=compare))
    found = tables(report)
    assert [row.cells[1].text for row in found["study_mine_tests"].rows] == ["poor", "all"]
    assert len(found["study_mine_variants"].rows) == 2
    assert report.findings[0].lead.endswith("it is significantly better than poor and all.")


def test_the_method_under_test_is_the_centre_although_another_leads(own, tables, cell):
    report = outline(own(SETS[:7], under_test="poor", compare={"good": {}, "poor": {}}))
    lead = report.findings[0].lead
    assert lead.startswith("mine: poor scores .")
    assert "is significantly worse than good (0 wins, 7 losses)" in lead
    found = tables(report)
    assert {row.cells[0].text for row in found["study_mine_tests"].rows} == {"poor"}
    assert cell(found["study_mine_leaderboard"], ("macro F1", "Δ"), "good").numbers["low"] > 0


def test_an_ablation_is_measured_against_the_full_method_and_not_the_best(own, blocks, cell):
    def wrong(each):
        return {None: 0.2, 2: 0.02, 3: 0.4}[each.varied.get("alpha")]

    compare = {"good": {"one_at_a_time": {"alpha": [2, 3]}}}
    report = outline(own(SETS[:2], wrong, under_test="good", compare=compare))
    table = blocks(report, Table)["study_mine_ablation"]
    assert cell(table, RESULT, "good (alpha=2)", "good").text == "significantly higher"
    assert cell(table, RESULT, "good (alpha=3)", "good").text == "significantly lower"
    assert "study_mine_ablation" in blocks(report, Figure)
    assert report.findings[0].lead.endswith(
        "better than good (alpha=3) (2 wins, 0 losses), and is significantly worse than "
        "good (alpha=2) (0 wins, 2 losses)."
    )


def test_a_large_sweep_shows_its_top_and_counts_as_one_rival(own, tables):
    compare = {"good": {"alpha": list(range(60))}, "poor": {}}
    found = tables(own(SETS[:1], under_test="poor", compare=compare, seeds=[0]))
    assert len(found["study_mine_scores"].rows) == 62
    assert len(found["study_mine_leaderboard"].rows) == 42
    best = found["study_mine_leaderboard"].rows[0].cells[0].text
    assert [row.cells[1].text for row in found["study_mine_tests"].rows] == [best, "all"]
