"""What a continual study adds: forgetting, the gap to joint training, and where the loss arises."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING, counted
from dosa_pipeline.report.render.document import (
    SEPARATE_COPIES,
    Block,
    Cell,
    Columns,
    Figure,
    Row,
    Table,
)
from dosa_pipeline.report.sections import pairs
from dosa_pipeline.report.stats.arms import Arm, counterpart, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import Runs

MOST_LINES = 10


def blocks(comparison: Comparison, stem: str) -> list[Block]:
    learners = comparison.with_role("method", "contrast", "baseline")
    found: list[Block] = [summary(comparison, stem, learners)]
    drawn = [arm for arm in learners if arm.role != "baseline"]
    if 0 < len(drawn) <= MOST_LINES:
        caption = (
            "Macro F1 on the first task's labels after each task: means over seeds, with bars of "
            "one standard deviation. A level line has forgotten nothing."
        )
        runs = runs_of(drawn)
        draw = partial(_draw_first_task, comparison, drawn)
        found.append(
            Figure(
                f"{stem}_first_task",
                "The first task, as others follow",
                caption,
                draw,
                runs,
                shows_missing=True,
            )
        )
    return [*found, *contrasts(comparison, stem), _tasks(comparison, stem, learners)]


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


def summary(comparison: Comparison, stem: str, arms: list[Arm], title: str = "Forgetting") -> Table:
    datasets, trivial = comparison.scored, comparison.with_role("trivial")
    metrics = {
        "macro_f1": "final macro F1",
        "average_macro_f1": "average score",
        "forgetting": "forgetting",
        "backward_transfer": "backward transfer",
    }
    rows = []
    for arm in arms:
        joint = counterpart(arm, comparison.with_role("reference")) if arm.is_ranked else None
        means = [
            cells.mean_cell(arm, metric, datasets, trivial if metric.endswith("f1") else ())
            for metric in metrics
        ]
        if arm.is_per_task:  # so that no reader takes its 0 for a merit
            means[2:] = [replace(cell, marks=cell.marks + SEPARATE_COPIES) for cell in means[2:]]
        gap = (
            [cells.difference_cell(difference(joint, arm)), Cell(joint.name)]
            if joint
            else [NOTHING] * 2
        )
        growth = [_bytes_a_task(arm.runs[name]) for name in datasets if name in arm.runs]
        memory = float(np.mean(growth)) / 1000 if growth and np.isfinite(growth).all() else None
        runs = [*arm.wanted.values(), *(joint.wanted.values() if joint else ())]
        rows.append(Row([cells.arm_cell(arm), *means, cells.value_cell(memory, 1), *gap], runs))
    columns: Columns = [
        "method",
        *metrics.values(),
        "kB a task adds",
        ("gap to joint training", "macro F1"),
        ("gap to joint training", "reference"),
    ]
    caption = (
        f"Means over seeds and {counted(len(datasets), 'data set')}. The average score is the mean "
        "of the tasks' macro F1 at the end. For each earlier task, forgetting is its best earlier "
        "score less its last, and backward transfer its last less its first. Memory is the growth "
        "of the pickled model. Joint training sees all rows with all labels at once; the gap is "
        "its lead, with a 95% interval."
    )
    return Table(f"{stem}_forgetting", title, caption, columns, rows)


def _bytes_a_task(runs: Runs) -> float:
    last = runs.n_tasks
    start, end = (runs.values("task_model_bytes", after_task=task) for task in (1, last))
    return float((end.mean() - start.mean()) / (last - 1)) if len(start) and last > 1 else np.nan


def _tasks(comparison: Comparison, stem: str, arms: list[Arm]) -> Table:
    shown = [arm.runs[name] for name in comparison.scored for arm in arms if name in arm.runs]
    afters = range(1, 1 + max((runs.n_tasks for runs in shown), default=0))
    rows = []
    for runs in shown:
        for task in range(1, 1 + runs.n_tasks):
            values = (runs.values("task_macro_f1", after_task=after, task=task) for after in afters)
            name = Cell(f"{runs.dataset}, {runs.name}")
            rows.append(
                Row(
                    [
                        name,
                        cells.count_cell(task),
                        *(cells.spread_cell(runs, each) for each in values),
                    ],
                    [runs],
                )
            )
    columns: Columns = [
        "data set and method",
        "task",
        *(("after task", str(after)) for after in afters),
    ]
    caption = (
        "Macro F1 on each task's labels after each task: mean ± standard deviation over seeds."
    )
    return Table(f"{stem}_tasks", "Each task after each task", caption, columns, rows, folded=True)


def _draw_first_task(comparison: Comparison, arms: list[Arm], canvas: Canvas) -> None:
    datasets = comparison.datasets
    grid = plots.panels(canvas, len(datasets), 5 if len(datasets) == 5 else 4, 1.7, sharey=True)
    for axes, dataset in zip(grid, datasets, strict=True):
        axes.set(title=plots.shortened(dataset, 20), xlabel="after task")
        if not any(dataset in arm.runs for arm in arms):
            plots.say(axes, cells.absent_cell(arms[0].wanted.get(dataset)).text)
        for index, arm in enumerate(arms):
            if runs := arm.runs.get(dataset):
                afters = range(1, 1 + runs.n_tasks)
                values = [
                    runs.values("task_macro_f1", after_task=after, task=1) for after in afters
                ]
                if all(map(len, values)):
                    name = arm.name + " [contrast]" * (arm.role == "contrast")
                    plots.curve(axes, afters, values, plots.shortened(name), index)
    grid[0].set_ylabel("macro F1 on task 1")
    plots.legend(canvas)
