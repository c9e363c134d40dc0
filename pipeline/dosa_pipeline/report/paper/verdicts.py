"""Each claim with the paper's evidence, ours, and a verdict."""

from collections import Counter, defaultdict
from functools import partial

from dosa_pipeline.report.paper.claims import Check, Claim, claims
from dosa_pipeline.report.paper.lookup import PaperStudies
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import counted, listed, with_interval
from dosa_pipeline.report.render.document import Block, Cell, Figure, Finding, Row, Section, Table
from dosa_pipeline.report.stats.arms import runs_of

FILE = "ledger"  # users' papers \input the table by this name
RULE = (
    "A claim is reproduced if our difference is significant in its favour: across its data sets "
    "or, with fewer than six, within most of them. It is not reproduced if the difference is "
    "significant the other way, or if the interval rules out a gain of .01 (.1 for the margins). "
    "Otherwise it is undecided. The paper published no code, so all rests on our reading of it."
)


def section(studies: PaperStudies) -> Section:
    every = claims(studies)
    blocks: list[Block] = [_verdicts(studies, every)]
    findings = [_tally(every)]
    if tested := [claim for claim in every if claim.check.found.per_set]:
        caption = "Each claim's quantity, with 95% intervals. Right of the line agrees with it."
        found = {f"{each.text}: {each.check.verdict}": each.check.found for each in tested}
        title, draw = "The claims by data set", partial(plots.by_data_set, found=found)
        blocks += [
            Figure("claims", title, caption, draw, runs_of(found.values())),
            _further(tested),
        ]
    if every[0] in tested:
        findings.append(_central(every[0]))
    return Section("The paper's claims", blocks, findings)


def _turning(claim: Claim) -> list[Check]:
    """The other choices of ours that give another verdict."""
    others = (check for check in claim.further if check.choice and check.found.per_set)
    return [each for each in others if claim.check.verdict not in ("not tested", each.verdict)]


def _otherwise(claim: Claim) -> str:
    """As in "but not reproduced with shuffled rows"."""
    choices = defaultdict(list)
    for check in _turning(claim):
        choices[check.verdict].append(check.choice)
    return "; ".join(f"but {word} {listed(each)}" for word, each in choices.items())


def _tally(every: list[Claim]) -> Finding:
    counts = Counter(claim.check.verdict for claim in every)
    if counts["not tested"] == len(every):
        return Finding("No claim of the paper could be tested.", "Its runs are not there.")
    held = counts["reproduced"]
    said = f"{held or 'none'} of the paper's {len(every)} claims {_are(held or 1)} reproduced"
    rest = [f"{n} {_are(n)} {verdict}" for verdict, n in counts.items() if verdict != "reproduced"]
    lead = f"Under our reading, {said}{f'; {listed(rest)}' if rest else ''}."
    text = "The verdicts come from the studies mll and cmll."
    if n_turning := sum(bool(_turning(claim)) for claim in every):
        text += f" Another reading of the paper changes {n_turning} of them."
    return Finding(lead, text)


def _are(count: int) -> str:
    return "is" if count == 1 else "are"


def _central(claim: Claim) -> Finding:
    checks = [claim.check, *_turning(claim)]
    said = ", but ".join(
        f"{each.verdict} {each.choice} (it wins on {(each.found.values > 0).sum()} of "
        f"{counted(len(each.found.per_set), 'data set')})"
        for each in checks
    )
    lead = f"The paper's central claim, that its focal loss beats a plain one, is {said}."
    gaps = listed(with_interval(each.found.mean) for each in checks)
    return Finding(lead, f"The mean Δ in macro F1 is {gaps}.")


def _per_set(check: Check) -> list[str]:
    return [f"{name} {with_interval(each)}" for name, each in check.found.per_set.items()]


def _quantity(check: Check) -> str:
    return f"{check.quantity}, {check.choice}" if check.choice else check.quantity


def _verdicts(studies: PaperStudies, every: list[Claim]) -> Table:
    rows = []
    for claim in every:
        check = claim.check
        lacking = [
            f"{name} {'missing' if name in studies.missing else 'not run'}"
            for name in check.datasets
            if name not in check.found.per_set
        ]
        row = [
            Cell(claim.text, _quantity(check) * bool(check.found.per_set), bold=True, kind="prose"),
            Cell(check.verdict, _otherwise(claim), kind=check.verdict),
            Cell(claim.evidence, kind="prose"),
            cells.difference_cell(check.found),
            Cell("; ".join(_per_set(check) + lacking), kind="list"),
        ]
        rows.append(Row(row, check.found.runs))
    columns = ["claim", "verdict", "the paper's evidence", "ours", "ours, by data set"]
    caption = "Each claim as a paired difference on its data sets, with 95% intervals."
    return Table(FILE, "Verdicts", caption, columns, rows, RULE)


def _further(tested: list[Claim]) -> Table:
    rows = [
        Row(
            [
                Cell(claim.text, kind="prose"),
                Cell(_quantity(check), kind="prose"),
                Cell(check.verdict, kind=check.verdict),
                cells.difference_cell(check.found),
                Cell("; ".join(_per_set(check)), kind="list"),
            ],
            check.found.runs,
        )
        for claim in tested
        for check in claim.further
        if check.found.per_set
    ]
    title = "Other readings of the claims"
    caption = "The same rule on other metrics, data sets and rivals. These do not set the verdicts."
    columns = ["claim", "quantity", "by the same rule", "mean", "by data set"]
    return Table(f"{FILE}_further", title, caption, columns, rows, folded=True)
