"""The ledger: each claim with the paper's evidence, ours, and a verdict."""

from collections import defaultdict
from functools import partial
from statistics import mean
from textwrap import fill

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper.claims import Check, Claim, claims
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING, listed, number, with_interval
from dosa_pipeline.report.render.document import Block, Cell, Figure, Finding, Row, Section, Table
from dosa_pipeline.report.stats.bootstrap import DRAWS
from dosa_pipeline.report.stats.runs import Studies
from dosa_pipeline.report.stats.significance import SMALLEST_CORRELATION, SMALLEST_GAIN

RULE = (
    "Ours is the mean paired difference over the claim's data sets, with a 95% interval from "
    f"{DRAWS:,} bootstrap draws of test rows and seeds. A claim is reproduced if the interval lies "
    f"above 0; else not reproduced if it lies below {number(SMALLEST_GAIN, 2)} "
    f"({number(SMALLEST_CORRELATION, 1)} for a correlation); else undecided."
)
READING = (
    "The paper published no code, so each verdict holds under our reading of it, and for these "
    "data sets. Margins owe nothing to test rows, so their interval covers the seeds alone."
)


def section(studies: Studies) -> Section:
    ledger = claims(studies)
    blocks: list[Block] = [_ledger(studies, ledger)]
    if tested := [claim for claim in ledger if claim.check.found.per_set]:
        caption = (
            "Each claim's quantity on each data set, and the mean that gives the verdict, with 95% "
            "intervals. Right of the line agrees with the claim."
        )
        runs = [runs for claim in tested for runs in claim.check.found.runs]
        blocks += [
            Figure("claims", "The claims, by data set", caption, partial(_draw, tested), runs)
        ]
        blocks += [_further(tested)]
    return Section("Ledger of claims", blocks, [_tally(ledger)])


def _verdict(check: Check) -> Cell:
    return cells.verdict_cell(check.found, check.smallest)


def _per_set(check: Check) -> list[str]:
    return [f"{name} {with_interval(each)}" for name, each in check.found.per_set.items()]


def _ledger(studies: Studies, ledger: list[Claim]) -> Table:
    rows = []
    for claim in ledger:
        check = claim.check
        lacking = [
            f"{name} {'missing' if name in studies.missing else 'not run'}"
            for name in check.datasets
            if name not in check.found.per_set
        ]
        per_set = Cell("; ".join(_per_set(check) + lacking), kind="list")
        if not studies.orders(claim.study):
            per_set = Cell(f"The study {claim.study} was not run.", kind="absent")
        row = [
            Cell(claim.text, check.quantity, bold=True, kind="prose"),
            _verdict(check),
            Cell(claim.evidence, kind="prose"),
            cells.difference_cell(check.found),
            per_set,
        ]
        rows.append(Row(row, check.found.runs))
    columns = ["claim", "verdict", "the paper's evidence", "ours", "ours, by data set"]
    return Table("ledger", "Ledger", f"{RULE} {READING}", columns, rows)


def _further(ledger: list[Claim]) -> Table:
    rows = [
        Row(
            [
                Cell(claim.text, kind="prose"),
                Cell(check.quantity, kind="prose"),
                _verdict(check),
                cells.difference_cell(check.found),
                Cell("; ".join(_per_set(check)), kind="list") if check.found.per_set else NOTHING,
            ],
            check.found.runs,
        )
        for claim in ledger
        for check in claim.further
        if check.found.per_set
    ]
    caption = "The same rule on other metrics, data sets and rivals. These do not set the verdicts."
    columns = ["claim", "quantity", "by the same rule", "mean", "by data set"]
    return Table("ledger_further", "Other readings of the claims", caption, columns, rows, True)


def _tally(ledger: list[Claim]) -> Finding:
    by_verdict = defaultdict(list)
    for claim in ledger:
        by_verdict[_verdict(claim.check).text].append(claim.text)
    untested = len(by_verdict.pop("not tested", []))
    if not by_verdict:
        return Finding("No claim of the paper could be tested.", "Its runs are not there.")
    held = by_verdict["reproduced"]
    lead = (
        f"Of the paper's claims we tested {len(ledger) - untested}: {len(held)} reproduced, "
        f"{len(by_verdict['not reproduced'])} not reproduced, {len(by_verdict['undecided'])} "
        "undecided."
    )
    text = f"Reproduced: {listed(f'“{claim}”' for claim in held)}. " if held else ""
    text += f"{untested} more could not be tested in this run. " if untested else ""
    text += "The verdicts hold under our reading of a paper that published no code."
    return Finding(lead, text)


def _draw(ledger: list[Claim], canvas: Canvas) -> None:
    lines = [1 + len(claim.check.found.per_set) for claim in ledger]
    heights = [max(lines[start : start + 3]) for start in range(0, len(lines), 3)]
    grid = plots.panels(canvas, len(ledger), 3, 0.65 + 0.14 * mean(heights), height_ratios=heights)
    for axes, claim in zip(grid, ledger, strict=True):
        plots.by_data_set(axes, claim.check.found)
        axes.set_title(f"{fill(claim.text, 32)}:\n{_verdict(claim.check).text}", size=7.5)
