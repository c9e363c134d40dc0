"""DOSA+ against the baselines and its aims, task by task, and ingredient by ingredient."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import counted, number, value_cell
from dosa_pipeline.report.render.document import Block, Cell, Figure, Finding, Row, Section, Table
from dosa_pipeline.report.sections import continual, pairs
from dosa_pipeline.report.stats.bootstrap import Estimate, mean_of
from dosa_pipeline.report.stats.runs import (
    Arm,
    Comparison,
    Difference,
    Studies,
    difference,
    runs_of,
)

AIMS = json.loads((Path(__file__).parent / "aims.json").read_bytes())
TUNED = ("logistic", "svc", "kernel_ridge")
CAVEAT = "Earlier trials on these test sets informed its design, so its scores may be optimistic."


def sections(studies: Studies) -> list[Section | None]:
    return [_plain(studies), _continual(studies), _ablation(studies)]


def _plus(comparison: Comparison) -> Arm:
    return comparison.arm("plus", "DOSA+")


def _rivals(comparison: Comparison) -> list[Arm]:
    return [arm for arm in comparison.arms if arm.is_ranked and arm.method != "plus"]


def _plain(studies: Studies) -> Section | None:
    whole = studies("all_labels")
    plus, rivals = _plus(whole), _rivals(whole)
    if (mean := plus.mean("macro_f1", list(plus.runs))) is None:
        return None
    tuned = pairs.against(plus, [arm for arm in rivals if arm.method in TUNED])
    lead = f"DOSA+ has a mean macro F1 of {number(mean)} on {counted(len(plus.runs), 'data set')}"
    lead += f": {pairs.standing(tuned)}." if tuned else "."
    finding = Finding(lead, f"{pairs.evidence(tuned)} {CAVEAT}".strip())
    compared = [(plus, arm) for arm in rivals]
    blocks: list[Block] = [
        f"DOSA+ is this project's own spiking learner. {CAVEAT}",
        _aims(studies),
        pairs.table("plus", "DOSA+ against the rest", compared, lead="On all labels."),
    ]
    if tuned:
        title, draw = "DOSA+ against the tuned baselines", partial(_draw_sets, tuned)
        caption = "Paired differences in macro F1 on all labels, with 95% intervals."
        blocks.append(Figure("plus", title, caption, draw, runs_of(tuned.values())))
    return Section("DOSA+", blocks, [finding])


def _aims(studies: Studies) -> Table:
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


def _continual(studies: Studies) -> Section | None:
    blocks: list[Block] = []
    standings, evidence = defaultdict(list), []
    for each in studies.orders("forgetting"):
        plus, rivals, order = _plus(each), _rivals(each), each.order_name
        if (forgetting := plus.mean("forgetting", list(plus.runs))) is None:
            continue
        learners = [arm for arm in rivals if arm.method in ("sea", "cifdm", "logistic")]
        stem, compared = f"plus_{each.order}", [(plus, arm) for arm in rivals]
        lead = "The final model, on the paper's labels. The baselines are fitted per task."
        blocks += [
            pairs.table(stem, f"DOSA+ task by task, {order}", compared, lead=lead),
            continual.summary(each, stem, [plus, *learners], f"Forgetting, {order}"),
        ]
        if found := pairs.against(plus, learners):
            name = min(found, key=lambda name: found[name].mean.interval[0])
            is_clear = found[name].mean.interval[0] > 0
            beaten = (arm.method for arm in learners if arm.name in found)
            clear = f"ahead of {cells.listed(dict.fromkeys(beaten))}"
            standings[clear if is_clear else pairs.standing({name: found[name]})].append(order)
            evidence.append(
                f"With {order} it forgets {number(forgetting)}, and differs from its hardest "
                f"rival, {name}, by {cells.with_interval(found[name].mean)}."
            )
    said = ", and ".join(f"{how} with {' and with '.join(at)}" for how, at in standings.items())
    findings = [Finding(f"Task by task, DOSA+ is {said}.", " ".join(evidence))]
    title = "DOSA+ as a continual learner"
    return Section(title, blocks, findings if standings else []) if blocks else None


def _ablation(studies: Studies) -> Section | None:
    compared = []
    for each in studies.orders("plus_ablation") + studies.orders("plus_task_ablation"):
        plus, where = _plus(each), f", in tasks with {each.order_name}" if each.order else ""
        compared += [
            (arm.named(arm.first.facts["variant"] + where), plus)
            for arm in each.arms
            if arm.method == "plus" and arm.first and arm.first is not plus.first
        ]
    found = {pair[0].name: gain for pair in compared if (gain := difference(*pair)).per_set}
    if not found:
        return None

    def draw(canvas: Canvas) -> None:
        (axes,) = plots.panels(canvas, 1, 1, 0.1 + 0.19 * len(found))
        plots.differences(axes, list(found), [each.mean for each in found.values()])
        axes.set_xlabel("macro F1, changed − default")

    lead = "One ingredient changed at a time. Below 0, the default is better."
    caption = "Left of the line, the default is better."
    figure = Figure(
        "ablation",
        "The same differences, with their intervals",
        caption,
        draw,
        runs_of(found.values()),
    )
    table = pairs.table("ablation", "Ablation of DOSA+", compared, lead=lead)
    return Section("What each ingredient of DOSA+ adds", [table, figure])
