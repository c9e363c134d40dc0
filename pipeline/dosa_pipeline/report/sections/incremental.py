"""The tables and the curve by which class-incremental papers compare methods."""

from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np

from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING, metric_name
from dosa_pipeline.report.render.document import Cell, Figure, Heading, Table, slugs
from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.bootstrap import Estimate, mean_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.resampling import MAP
from dosa_pipeline.report.stats.runs import Runs

MOST_LINES = 12
# The headings of the table of all data sets, and of those that have intervals.
SCORES: dict[str, Heading] = {
    "avg. mAP": ("mAP", "average"),
    "last mAP": ("mAP", "last"),
    "CF1": ("last", "CF1"),
    "OF1": ("last", "OF1"),
    "forg. ↓": "forgetting",
}
DETAILS = (
    "After each task, all labels so far are scored on the test rows that have a positive among "
    "them; the average is over the tasks. CF1 and OF1 are macro and micro F1 after the last task, "
    "at each method's own thresholds. Forgetting is an earlier task's best score less its last, "
    "both on the final test rows. A reference trains on all tasks jointly."
)


def tables(comparison: Comparison, stem: str) -> list[Table]:
    """Methods by data sets, as papers print it, and the means with their intervals."""
    arms, columns = _floor_first(comparison), dict[Heading, list[Cell]]()
    for dataset in comparison.scored:
        own = _columns(comparison, [dataset])
        for short, heading in SCORES.items():
            columns[dataset, short] = [_bare(cell) for cell in own[heading]]
    caption = (
        "Average and last mAP, last CF1 and OF1, and forgetting in "
        f"{metric_name(comparison.headline)}: means over runs."
    )
    title = "Class-incremental results"
    return [
        cells.arm_table(f"{stem}_results", title, caption, arms, columns, DETAILS),
        _with_intervals(comparison, f"{stem}_incremental", comparison.scored),
    ]


def of_each_data_set(comparison: Comparison, stem: str) -> list[Table]:
    return [
        replace(_with_intervals(comparison, f"{stem}_incremental_{file}", [dataset]), folded=True)
        for dataset, file in zip(comparison.scored, slugs(comparison.scored), strict=True)
    ]


def _with_intervals(comparison: Comparison, file: str, datasets: list[str]) -> Table:
    arms = [arm.on(datasets) for arm in _floor_first(comparison)]
    caption = f"Means with 95% intervals; forgetting is in {metric_name(comparison.headline)}."
    details = "Memory is the pickled model, with whatever it keeps for further learning."
    if len(datasets) == 1:
        sizes = next(arm.runs[datasets[0]] for arm in arms if arm.runs).split.task_labels
        details += f" The tasks have {cells.listed(map(str, sizes))} labels."
    title = f"Class-incremental results {cells.over(datasets)}"
    return cells.arm_table(file, title, caption, arms, _columns(comparison, datasets), details)


def _floor_first(comparison: Comparison) -> list[Arm]:
    """From the lowest score up to joint training."""
    ranked = [arm for arm in comparison.shown if arm.is_ranked]
    return ranked[::-1] + comparison.shown[len(ranked) :]


def _bare(cell: Cell) -> Cell:
    return replace(cell, aside="", numbers={"": cell.numbers[""]}) if cell.numbers else cell


def _columns(comparison: Comparison, datasets: list[str]) -> dict[Heading, list[Cell]]:
    arms = _floor_first(comparison)
    scores: dict[Heading, list[Cell]] = {
        ("mAP", "last"): [cells.interval_cell(arm, MAP, datasets) for arm in arms],
        ("mAP", "average"): [_average_cell(arm, datasets) for arm in arms],
        ("last", "CF1"): [cells.interval_cell(arm, "macro_f1", datasets) for arm in arms],
        ("last", "OF1"): [cells.interval_cell(arm, "micro_f1", datasets) for arm in arms],
    }
    # Forgetting is never bold, since a method that learns nothing has the least.
    return {heading: cells.bold_best(column, arms) for heading, column in scores.items()} | {
        "memory": [cells.bytes_cell(arm.mean("model_bytes", datasets)) for arm in arms],
        "forgetting": [_forgetting_cell(arm, datasets) for arm in arms],
    }


def _forgetting_cell(arm: Arm, datasets: list[str]) -> Cell:
    each = [arm.runs[name].forgetting if name in arm.runs else np.nan for name in datasets]
    return cells.value_cell(fmean(each)) if np.isfinite(each).all() else NOTHING


def _average_cell(arm: Arm, datasets: list[str]) -> Cell:
    if arm.mean(MAP, datasets) is None:
        return cells.lacking_cell(arm, MAP, datasets)
    own = [arm.runs[dataset] for dataset in datasets]
    curves = [_curve(runs, MAP) for runs in own]
    if any(len(curve) < runs.n_tasks for curve, runs in zip(curves, own, strict=True)):
        return NOTHING
    average = mean_of(mean_of(curve.values()) for curve in curves)
    return cells.estimate_cell(average, own, signed=False)


def _curve(runs: Runs, metric: str) -> dict[int, Estimate]:
    """By the task after which it was scored. Joint training has the last alone."""
    tasks = range(1, runs.n_tasks + 1)
    scored = [task for task in tasks if len(runs.values(f"seen_{metric}", after_task=task))]
    return {task: runs.estimate(metric, task) for task in scored}


def curves(comparison: Comparison, stem: str) -> list[Figure]:
    """Of mAP, and of the headline if that is another metric."""
    figures = []
    for metric, file in {comparison.headline: "headline_curve", MAP: "curve"}.items():
        arms = [arm for arm in comparison.ranked if arm.role != "trivial" and arm.having(metric)]
        score = metric_name(metric)
        caption = f"The {score} on all labels so far, after each task, with 95% intervals."
        if len(arms) > MOST_LINES:
            caption += f" Of {len(arms)} methods, the best and the worst are drawn."
            kept = {comparison.subject, *arms[: MOST_LINES - 1], arms[-1]}
            arms = [arm for arm in arms if arm in kept]
        arms += [arm for arm in comparison.with_role("reference") if arm.having(metric)]
        found = plots.for_each_data_set(comparison.scored, arms, partial(_with_bars, metric))
        quantities, columns = ("after task", score), 3 if len(found) in (5, 6, 9) else 4
        draw = partial(plots.curves, found=found, quantities=quantities, columns=columns)
        title = f"The {score} over the tasks"
        figures += [Figure(f"{stem}_{file}", title, caption, draw, runs_of(arms))] * bool(arms)
    return figures


def _with_bars(metric: str, runs: Runs) -> plots.Curve:
    return {task: (each.value, *each.interval) for task, each in _curve(runs, metric).items()}
