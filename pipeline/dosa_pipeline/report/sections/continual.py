"""What a continual study adds: forgetting, the gap to joint training, and where the loss arises."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING
from dosa_pipeline.report.render.document import (
    SEPARATE_COPIES,
    Block,
    Cell,
    Columns,
    Figure,
    Heading,
    Row,
    Table,
)
from dosa_pipeline.report.sections import pairs
from dosa_pipeline.report.stats.arms import Arm, counterpart, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import Runs

MOST_LINES = 10
SUMMARY = {
    "macro_f1": "final macro F1",
    "average_macro_f1": "average score",
    "forgetting": "forgetting",
    "backward_transfer": "backward transfer",
}


def blocks(comparison: Comparison, stem: str) -> list[Block]:
    found: list[Block] = [summary(comparison, stem)]
    drawn = comparison.with_role("method", "contrast")
    if 0 < len(drawn) <= MOST_LINES:
        title = "The first task, as others follow"
        draw = partial(_draw_first_task, comparison, drawn)
        caption = "Macro F1 on the first task's labels: mean ± standard deviation over seeds."
        found.append(Figure(f"{stem}_first_task", title, caption, draw, runs_of(drawn)))
    return [*found, *contrasts(comparison, stem), _tasks(comparison, stem)]


def _learners(comparison: Comparison) -> list[Arm]:
    shown, learners = set(comparison.shown), comparison.with_role("method", "contrast", "baseline")
    return [arm for arm in learners if arm in shown]


def contrasts(comparison: Comparison, stem: str) -> list[Table]:
    """Each contrast against the method that it reruns."""
    methods = comparison.with_role("method")
    compared = [
        (arm, base)
        for arm in comparison.with_role("contrast")
        if (base := counterpart(arm, methods))
    ]
    lead = (
        "Diagnostic reruns, which are no rivals of the methods. What a rerun gains, the method "
        "loses to the cause that the rerun removes, such as changed weights or wrongly predicted "
        "old labels. Causes overlap, so the gains do not add up."
    )
    metrics = list(dict.fromkeys([comparison.headline, "macro_f1", "micro_f1"]))[:2]
    name, title = f"{stem}_contrasts", "Where the loss arises"
    return [pairs.table(name, title, compared, metrics, lead)] if compared else []


def summary(comparison: Comparison, stem: str) -> Table:
    datasets, arms = comparison.scored, _learners(comparison)
    columns: dict[Heading, list[Cell]] = {}
    for metric, heading in SUMMARY.items():
        trivial = comparison.trivial if metric.endswith("f1") else ()
        columns[heading] = [cells.mean_cell(arm, metric, datasets, trivial) for arm in arms]
    for name in ("forgetting", "backward transfer"):  # so that no reader takes a 0 for a merit
        own = zip(columns[name], (SEPARATE_COPIES * arm.is_per_task for arm in arms), strict=True)
        columns[name] = [replace(cell, marks=cell.marks + mark) for cell, mark in own]
    columns["kB a task adds"] = [cells.value_cell(_kilobytes_a_task(arm), 1) for arm in arms]
    references = comparison.with_role("reference")
    joints = {arm: counterpart(arm, references) if arm.is_ranked else None for arm in arms}
    columns["gap to joint training", "macro F1"] = [
        cells.difference_cell(difference(joint, arm)) if joint else NOTHING
        for arm, joint in joints.items()
    ]
    columns["gap to joint training", "reference"] = [
        Cell(joint.name) if joint else NOTHING for joint in joints.values()
    ]
    title = ", ".join(filter(None, ["Forgetting", comparison.order_name]))
    caption = f"Macro F1 after all tasks, and what was lost of it, {cells.over(datasets)}."
    details = (
        "The average score is the mean of the tasks' macro F1 at the end. For each earlier task, "
        "forgetting is its best earlier score less its last, and backward transfer its last less "
        "its first. Joint training sees all rows with all labels at once."
    )
    return cells.arm_table(f"{stem}_forgetting", title, caption, arms, columns, details)


def _kilobytes_a_task(arm: Arm) -> float | None:
    growth = []
    for runs in arm.runs.values():
        first, last = (runs.values("task_model_bytes", after_task=n) for n in (1, runs.n_tasks))
        if not len(first) or runs.n_tasks == 1:
            return None
        growth.append((last.mean() - first.mean()) / (runs.n_tasks - 1) / 1000)
    return float(np.mean(growth)) if growth else None


def _tasks(comparison: Comparison, stem: str) -> Table:
    arms, rows = _learners(comparison), []
    shown = [arm.runs[name] for name in comparison.scored for arm in arms if name in arm.runs]
    afters = range(1, 1 + max((runs.n_tasks for runs in shown), default=0))
    for runs in shown:
        for task in range(1, 1 + runs.n_tasks):
            values = (runs.values("task_macro_f1", after_task=after, task=task) for after in afters)
            row = [cells.count_cell(task), *(cells.spread_cell(runs, each) for each in values)]
            rows.append(Row([f"{runs.dataset}, {runs.name}", *row], [runs]))
    columns: Columns = ["data set and method", "task", *(("after task", str(n)) for n in afters)]
    caption = "Macro F1 on each task's labels: mean ± standard deviation over seeds."
    return Table(f"{stem}_tasks", "Each task after each task", caption, columns, rows, folded=True)


def _draw_first_task(comparison: Comparison, arms: list[Arm], canvas: Canvas) -> None:
    def curve(runs: Runs) -> plots.Curve:
        afters = range(1, 1 + runs.n_tasks)
        values = (runs.values("task_macro_f1", after_task=after, task=1) for after in afters)
        return plots.over_seeds(enumerate(values, 1))

    found = plots.for_each_data_set(comparison.scored, arms, curve)
    plots.curves(canvas, found, ("after task", "macro F1 on task 1"), 4, sharey=True)
