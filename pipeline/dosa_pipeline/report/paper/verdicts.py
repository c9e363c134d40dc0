"""Each claim with the paper's evidence, ours, and a verdict."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from statistics import mean
from textwrap import fill

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper.claims import Check, Claim, claims
from dosa_pipeline.report.paper.lookup import PaperStudies
from dosa_pipeline.report.paper.names import in_words
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING, listed, number, with_interval
from dosa_pipeline.report.render.document import Block, Cell, Figure, Finding, Row, Section, Table
from dosa_pipeline.report.stats.bootstrap import DRAWS
from dosa_pipeline.report.stats.significance import SMALLEST_CORRELATION, SMALLEST_GAIN

FILE = "ledger"  # users' papers \input the table by this name
RULE = (
    "Ours is the mean paired difference over the claim's data sets, with a 95% interval from "
    f"{DRAWS:,} bootstrap draws of test rows and seeds. A claim is reproduced if the interval lies "
    f"above 0; else not reproduced if it lies below {number(SMALLEST_GAIN, 2)} "
    f"({number(SMALLEST_CORRELATION, 1)} for a correlation); else undecided."
)
READING = (
    "The paper published no code, so each verdict holds under our reading of it, and for these "
    "data sets. Margins owe nothing to test rows."
)


def section(studies: PaperStudies) -> Section:
    found = claims(studies)
    blocks: list[Block] = [_verdicts(studies, found)]
    if tested := [claim for claim in found if claim.check.found.per_set]:
        caption = (
            "Each claim's quantity on each data set, and the mean that gives the verdict, with 95% "
            "intervals. Right of the line agrees with the claim."
        )
        runs = [runs for claim in tested for runs in claim.check.found.runs]
        blocks += [
            Figure("claims", "The claims, by data set", caption, partial(_draw, tested), runs)
        ]
        blocks += [_further(tested)]
    return Section("The paper's claims", blocks, [_tally(found), *_flips(tested)])


def _verdict(check: Check) -> Cell:
    return cells.verdict_cell(check.found, check.smallest)


def _turning(claim: Claim) -> list[Check]:
    """The other choices of ours that give another verdict."""
    others = [check for check in claim.further if check.choice and check.found.per_set]
    own = _verdict(claim.check).text
    return [check for check in others if claim.check.found.per_set and _verdict(check).text != own]


def _otherwise(claim: Claim) -> str:
    """As in "not reproduced with shuffled rows"."""
    choices = defaultdict(list)
    for check in _turning(claim):
        choices[_verdict(check).text].append(check.choice)
    return "; ".join(f"{word} {listed(each, 2)}" for word, each in choices.items())


def _flips(tested: list[Claim]) -> list[Finding]:
    """For each claim that is reproduced under one choice of ours and not under another."""
    findings = []
    for claim in tested:
        checks = [claim.check, *_turning(claim)]
        held = [check for check in checks if _verdict(check).text == "reproduced"]
        if held and (failed := [check for check in checks if check not in held]):
            yes, no = held[0], failed[0]
            lead = (
                f"Whether {_said(claim)} turns on a choice of ours: it is reproduced "
                f"{listed((check.choice for check in held), 2)}, but not {no.choice}."
            )
            gaps = (f"{with_interval(check.found.mean)} {check.choice}" for check in (yes, no))
            text = f"The paired difference is {listed(gaps)}."
            findings.append(Finding(in_words(lead), in_words(text)))
    return findings


def _said(claim: Claim) -> str:
    """To stand inside a sentence."""
    return claim.text if claim.text[1].isupper() else claim.text[0].lower() + claim.text[1:]


def _per_set(check: Check) -> list[str]:
    return [f"{name} {with_interval(each)}" for name, each in check.found.per_set.items()]


def _verdicts(studies: PaperStudies, judged: list[Claim]) -> Table:
    rows = []
    for claim in judged:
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
            replace(_verdict(check), aside="but " + other if (other := _otherwise(claim)) else ""),
            Cell(claim.evidence, kind="prose"),
            cells.difference_cell(check.found),
            per_set,
        ]
        rows.append(Row(row, check.found.runs))
    columns = ["claim", "verdict", "the paper's evidence", "ours", "ours, by data set"]
    return Table(FILE, "Verdicts", f"{RULE} {READING}", columns, rows)


def _further(judged: list[Claim]) -> Table:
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
        for claim in judged
        for check in claim.further
        if check.found.per_set
    ]
    caption = "The same rule on other metrics, data sets and rivals. These do not set the verdicts."
    columns = ["claim", "quantity", "by the same rule", "mean", "by data set"]
    return Table(f"{FILE}_further", "Other readings of the claims", caption, columns, rows, True)


def _tally(judged: list[Claim]) -> Finding:
    by_verdict = defaultdict(list)
    for claim in judged:
        by_verdict[_verdict(claim.check).text].append(claim)
    untested = len(by_verdict.pop("not tested", []))
    if not by_verdict:
        return Finding("No claim of the paper could be tested.", "Its runs are not there.")
    held = by_verdict["reproduced"]
    lead = (
        f"Of the paper's claims we tested {len(judged) - untested}: {len(held)} reproduced, "
        f"{len(by_verdict['not reproduced'])} not reproduced, {len(by_verdict['undecided'])} "
        "undecided."
    )
    turning = [claim for claim in judged if _turning(claim)]
    if turning:
        lead += f" A choice of ours changes {len(turning)} of these verdicts."
    said = (
        f"{_said(claim)}{f' ({claim.check.choice})' * bool(claim.check.choice)}" for claim in held
    )
    text = f"Reproduced: {'; '.join(said)}. " if held else ""
    text += f"{untested} more could not be tested in this run. " if untested else ""
    text += "The verdicts hold under our reading of a paper that published no code."
    return Finding(lead, in_words(text))


def _draw(judged: list[Claim], canvas: Canvas) -> None:
    lines = [1 + len(claim.check.found.per_set) for claim in judged]
    heights = [max(lines[start : start + 3]) for start in range(0, len(lines), 3)]
    grid = plots.panels(canvas, len(judged), 3, 0.65 + 0.14 * mean(heights), height_ratios=heights)
    for axes, claim in zip(grid, judged, strict=True):
        plots.by_data_set(axes, claim.check.found)
        word = _verdict(claim.check).text + ", by our choice" * bool(_turning(claim))
        axes.set_title(f"{fill(claim.text, 32)}:\n{word}", size=7.5)
