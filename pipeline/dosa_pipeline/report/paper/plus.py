"""DOSA+ against its rivals and its aims, on all labels at once and task by task."""

import json
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper.lookup import PaperStudies
from dosa_pipeline.report.paper.names import plain
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import number, value_cell
from dosa_pipeline.report.render.document import Block, Cell, Figure, Finding, Row, Section, Table
from dosa_pipeline.report.sections import continual, pairs
from dosa_pipeline.report.sections.standings import Standing
from dosa_pipeline.report.stats.arms import Arm, Difference, runs_of
from dosa_pipeline.report.stats.bootstrap import Estimate, mean_of
from dosa_pipeline.report.stats.comparisons import Comparison

AIMS = json.loads((Path(__file__).parent / "aims.json").read_bytes())
CAVEAT = "Earlier trials on these test sets informed its design, so its scores may be too high."


def sections(studies: PaperStudies) -> list[Section | None]:
    return [_plain(studies), _continual(studies)]


def _plus(comparison: Comparison) -> Arm:
    return comparison.arm("plus", "DOSA+")


def _rivals(studies: PaperStudies, comparison: Comparison) -> list[Arm]:
    """Every other estimator that ran on its data sets under the same conditions, in any study."""
    own = _plus(comparison)
    rivals = [
        arm.on(own.wanted) for arm in studies.rivals(comparison) if arm.estimator != own.estimator
    ]
    return [arm for arm in rivals if arm.wanted]


def _plain(studies: PaperStudies) -> Section | None:
    whole = studies("all_labels")
    plus, rivals = _plus(whole), _rivals(studies, whole)
    if (mean := plus.mean("macro_f1", list(plus.runs))) is None:
        return None
    standing = Standing.of(plus, rivals)
    lead = (
        f"On {len(plus.runs)} of the paper's data sets, DOSA+ has a mean macro F1 of {number(mean)}"
    )
    finding = Finding(f"{lead}.", CAVEAT)
    blocks: list[Block] = [
        f"DOSA+ is this project's own spiking learner. {CAVEAT}",
        _aims(studies),
        pairs.table(
            "plus", "DOSA+ against the rest", [(plus, arm) for arm in rivals], lead="On all labels."
        ),
    ]
    if hardest := {arm.name: gap for arm, gap in list(standing.gaps.items())[:3]}:
        text = f"{standing.evidence(plain)} {CAVEAT}"
        finding = Finding(f"{lead}: {standing.summary(plain)}.", text)
        title, draw = "DOSA+ against its hardest rivals", partial(_draw_sets, hardest)
        caption = "Paired differences in macro F1 on all labels, with 95% intervals."
        blocks.append(Figure("plus", title, caption, draw, runs_of(hardest.values())))
    return Section("DOSA+", blocks, [finding])


def _aims(studies: PaperStudies) -> Table:
    rows = []
    for aim in AIMS:
        comparison, datasets = studies(aim["study"], aim["order"]), aim["datasets"]
        plus, distance = _plus(comparison).on(datasets), cells.NOTHING
        # An aim is a mean over its data sets, so a run that lacks one cannot be held against it.
        if len(plus.runs) == len(datasets):
            reached = mean_of(runs.estimate("macro_f1") for runs in plus.runs.values())
            above = Estimate(reached.samples - aim["macro_f1"])
            distance = cells.estimate_cell(above, plus.runs.values())
        name = f"continual, {comparison.order_name}" if comparison.order else "all labels at once"
        means = [cells.mean_cell(plus, metric, datasets) for metric in ("micro_f1", "macro_f1")]
        row: list[Cell | str] = [name, f"{len(plus.runs)} of {len(datasets)}", *means]
        rows.append(Row([*row, value_cell(aim["macro_f1"], 2), distance], runs_of([plus])))
    columns = ["setting", "data sets", "micro F1", "macro F1", "aim", "macro F1 − aim"]
    caption = "The mean scores of DOSA+ and the aims set for it beforehand, with 95% intervals."
    return Table("plus_aims", "Distance to the aims", caption, columns, rows)


def _draw_sets(found: dict[str, Difference], canvas: Canvas) -> None:
    height = 0.4 + 0.17 * max(len(each.per_set) for each in found.values())
    grid = plots.panels(canvas, len(found), 3, height, sharex=True)
    for axes, (name, each) in zip(grid, found.items(), strict=True):
        plots.by_data_set(axes, each)
        axes.set(title=f"DOSA+ − {name}", xlabel="macro F1")


def _continual(studies: PaperStudies) -> Section | None:
    blocks: list[Block] = []
    findings = []
    for each in studies.orders("forgetting"):
        plus, rivals, order = _plus(each), _rivals(studies, each), each.order_name
        if (forgetting := plus.mean("forgetting", list(plus.runs))) is None:
            continue
        learners = [arm for arm in rivals if arm.role != "trivial"]
        stem, compared = f"plus_{each.order}", [(plus, arm) for arm in rivals]
        lead = "The final model, on the paper's labels."
        blocks += [
            pairs.table(stem, f"DOSA+ task by task, {order}", compared, lead=lead),
            continual.summary(each, stem, [plus, *learners], f"Forgetting, {order}"),
        ]
        if (standing := Standing.of(plus, rivals)).gaps:
            lead = f"In macro F1 after all tasks, with {order}, DOSA+ is {standing.summary(plain)}."
            text = f"{standing.evidence(plain)} Its forgetting is {number(forgetting)}."
            if any(arm.is_per_task for arm in standing.gaps):
                text += " Rivals that are fitted anew for each task cannot forget."
            findings.append(Finding(lead, text))
    return Section("DOSA+ as a continual learner", blocks, findings) if blocks else None
