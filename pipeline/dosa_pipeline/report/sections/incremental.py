"""The table and the curve by which class-incremental papers compare methods."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING, counted, metric_name
from dosa_pipeline.report.render.document import Cell, Columns, Figure, Row, Table
from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.bootstrap import Estimate, mean_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.resampling import MAP
from dosa_pipeline.report.stats.runs import Runs

MOST_LINES = 12
COLUMNS: Columns = [
    *(("mAP", when) for when in ("last", "average")),
    *(("last", score) for score in ("CF1", "OF1")),
    "memory",
]
READING = (
    "After each task, all labels so far are scored on the test rows that have a positive among "
    "them; the average is over the tasks. CF1 and OF1 are macro and micro F1 at each method's own "
    "thresholds, so only mAP compares across papers. Memory is the pickled model, with whatever it "
    "keeps for further learning. Rows go from the lowest last mAP up; a reference trains on all "
    "tasks jointly. With 95% intervals."
)


def table(comparison: Comparison, stem: str) -> Table:
    datasets = comparison.scored
    rows = [Row(row, arm.wanted.values()) for arm, row in _rows(comparison, datasets)]
    sizes = f" {_task_sizes(comparison, datasets[0])}" if len(datasets) == 1 else ""
    caption = f"Means over runs and {counted(len(datasets), 'data set')}.{sizes} {READING}"
    title = "Class-incremental results"
    return Table(f"{stem}_incremental", title, caption, ["method", *COLUMNS], rows)


def tables_by_data_set(comparison: Comparison, stem: str) -> list[Table]:
    tables = []
    for number, dataset in enumerate(comparison.scored, 1):
        found = _rows(comparison, [dataset])
        rows = [Row(row, runs_of([arm.on([dataset])])) for arm, row in found]
        caption = f"{_task_sizes(comparison, dataset)} {READING}"
        name, title = f"{stem}_incremental{number}", f"Class-incremental results on {dataset}"
        tables.append(Table(name, title, caption, ["method", *COLUMNS], rows, folded=True))
    return tables


def _task_sizes(comparison: Comparison, dataset: str) -> str:
    sizes = next(runs for runs in comparison.runs if runs.dataset == dataset).split.task_labels
    if len(sizes) == 1:
        return "There is a single task, so nothing can be forgotten."
    return f"The tasks have {cells.listed(map(str, sizes))} labels."


def _rows(comparison: Comparison, datasets: list[str]) -> Iterator[tuple[Arm, list[Cell]]]:
    """Floor first, ceiling last."""
    arms = sorted(
        comparison.arms, key=lambda arm: (not arm.is_ranked, arm.mean(MAP, datasets) or 0)
    )
    columns = [
        [cells.interval_cell(arm, MAP, datasets) for arm in arms],
        [_average_cell(arm, datasets) for arm in arms],
        *(
            [cells.interval_cell(arm, f1, datasets) for arm in arms]
            for f1 in ("macro_f1", "micro_f1")
        ),
    ]
    columns = [cells.bold_best(column, [arm.is_ranked for arm in arms]) for column in columns]
    for arm, *scores in zip(arms, *columns, strict=True):
        memory = cells.bytes_cell(arm.mean("model_bytes", datasets))
        yield arm, [cells.arm_cell(arm), *scores, memory]


def _average_cell(arm: Arm, datasets: list[str]) -> Cell:
    if arm.mean(MAP, datasets) is None:
        return cells.lacking_cell(arm, datasets)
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
        name = metric_name(metric)
        caption = (
            f"The {name} on all labels so far, after each task: means over runs, with 95% "
            "intervals. A star is joint training."
        )
        if len(arms) > MOST_LINES:
            caption += (
                f" Of {len(arms)} methods, the best {MOST_LINES - 1} and the worst are drawn."
            )
            del arms[MOST_LINES - 1 : -1]
        arms += [arm for arm in comparison.with_role("reference") if arm.having(metric)]
        lines = {
            dataset: {arm: _curve(arm.runs[dataset], metric) for arm in arms if dataset in arm.runs}
            for dataset in comparison.scored
        }
        draw, title = partial(_draw, arms, lines, name), f"The {name} over the tasks"
        if arms:
            figures.append(Figure(f"{stem}_{file}", title, caption, draw, runs_of(arms)))
    return figures


def _draw(
    arms: list[Arm], lines: dict[str, dict[Arm, dict[int, Estimate]]], name: str, canvas: Canvas
) -> None:
    grid = plots.panels(
        canvas, len(lines), 4 if len(lines) > 6 else 3, 2.0 if len(lines) > 1 else 3
    )
    for axes, (dataset, curves) in zip(grid, lines.items(), strict=True):
        for arm, curve in curves.items():
            look, tasks = plots.series(arms.index(arm)), list(curve)
            look.update(markersize=2.5, linewidth=0.9)
            if arm.role == "reference":
                look |= {"marker": "*", "markersize": 8, "linestyle": "", "zorder": 3}
            values = [estimate.value for estimate in curve.values()]
            low, high = np.reshape([each.interval for each in curve.values()], (-1, 2)).T
            x = np.add(tasks, 0.36 * ((arms.index(arm) + 0.5) / len(arms) - 0.5))  # side by side
            axes.vlines(x, low, high, color=look["color"], alpha=0.5, linewidth=0.6)
            axes.plot(x, values, label=plots.shortened(arm.name), **look)
        axes.set_title(plots.shortened(dataset, 24))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.locator_params(axis="y", nbins=5)
    canvas.supxlabel("after task")
    canvas.supylabel(name)
    plots.legend(canvas)
