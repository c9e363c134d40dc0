"""Figures 1 to 4."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper import diagram
from dosa_pipeline.report.paper.lookup import PaperStudies, cifdm, depths, dosa, margin_sets, sea
from dosa_pipeline.report.paper.printed import (
    F1_METRICS,
    PAPER,
)
from dosa_pipeline.report.render import plots
from dosa_pipeline.report.render.cells import METRIC_NAMES, absent_cell
from dosa_pipeline.report.render.document import Figure
from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import Runs

SPREAD = "Means over seeds, with bars of one standard deviation."


def figures(studies: PaperStudies) -> list[Figure]:
    first = Figure(
        "figure1",
        "Figure 1",
        "(a) Features become spike trains, which pass the hidden layers into a positive and a "
        "negative output for each label. (b) SEA keeps no rows: it labels each new task's rows "
        "with its own predictions, grows, and trains on.",
        diagram.draw,
    )
    return [first, _figure2(studies), _figure3(studies), _figure4(studies)]


def _why_absent(studies: PaperStudies, dataset: str, runs: Runs | None) -> str:
    return (
        "missing" if dataset in studies.missing else absent_cell(runs).text if runs else "not run"
    )


def _figure2(studies: PaperStudies) -> Figure:
    dataset = PAPER["depth_figure"]["dataset"]
    by_loss = {loss: depths(studies, loss) for loss in ("mm", "fmm", "fmm_grad")}
    runs = [arm.wanted[dataset] for arms in by_loss.values() for arm in arms.values()]

    def draw(canvas: Canvas) -> None:
        for axes, metric in zip(plots.panels(canvas, 3, 3, 1.9), F1_METRICS, strict=True):
            axes.set_title(f"{METRIC_NAMES[metric]} on {dataset}")
            if not any(each.finished for each in runs):
                plots.say(axes, _why_absent(studies, dataset, runs[0] if runs else None))
                continue
            for index, (loss, arms) in enumerate(by_loss.items()):
                if done := {depth: arm.runs[dataset] for depth, arm in arms.items() if arm.runs}:
                    values = [each.values(metric) for each in done.values()]
                    plots.curve(axes, list(done), values, loss, index)
            if (trivial := studies("mll").trivial_score(dataset, metric)) is not None:
                axes.axhline(trivial, label="every label", **plots.TRIVIAL)
            axes.set_xlabel("hidden layers")
            plots.from_zero(axes)
        plots.legend(canvas)

    caption = f"F1 on {dataset} against the number of hidden layers. {SPREAD}"
    return Figure("figure2", "Figure 2", caption, draw, runs, shows_missing=True)


def _figure3(studies: PaperStudies) -> Figure:
    shown = margin_sets(studies)
    fmm = dosa(studies("mll"), "fmm").on(shown.values())

    def draw(canvas: Canvas) -> None:
        sizes = [len(fmm.runs[n].split.label_names) if n in fmm.runs else 7 for n in shown.values()]
        grid = plots.panels(canvas, len(shown), len(shown), 2.3, width_ratios=sizes)
        for axes, (wanted, dataset) in zip(grid, shown.items(), strict=True):
            stands_in = f", in place of {wanted} (missing)" if dataset != wanted else ""
            axes.set_title(dataset + stands_in)
            if dataset in fmm.runs:
                _margin_bars(axes, fmm.runs[dataset])
            else:
                plots.say(axes, _why_absent(studies, dataset, fmm.wanted.get(dataset)))
        plots.legend(canvas)

    caption = (
        "Each label's share of the training rows beside its margin under fmm, normalised to sum "
        f"to 1, from the commonest label to the rarest. The paper's labels. {SPREAD}"
    )
    for wanted, dataset in shown.items():
        if dataset != wanted:
            caption += f" The paper shows {wanted}, which is missing here; {dataset} stands in."
    return Figure("figure3", "Figure 3", caption, draw, runs_of([fmm]), shows_missing=True)


def _margin_bars(axes: Axes, runs: Runs) -> None:
    shares = runs.split.Y_train.mean(axis=0)
    order = np.argsort(-shares, kind="stable")
    names = [runs.split.label_names[label] for label in order]
    margins = np.array([runs.values("normalised_margin", label=name) for name in names])
    x = np.arange(len(names))
    look: dict[str, Any] = {
        "facecolor": "white",
        "edgecolor": plots.BLUE,
        "hatch": "/////",
        "linewidth": 0.7,
    }
    axes.bar(x - 0.2, shares[order], 0.38, label="share of training rows", **look)
    if margins.size:
        spread = margins.std(axis=1, ddof=1) if margins.shape[1] > 1 else None
        look = {"color": plots.ORANGE, "yerr": spread, "error_kw": {"linewidth": 0.7}}
        axes.bar(x + 0.2, margins.mean(axis=1), 0.38, label="normalised margin", **look)
    axes.set_xticks(x, names, rotation=45, ha="right", rotation_mode="anchor")
    plots.from_zero(axes)


def _figure4(studies: PaperStudies) -> Figure:
    datasets = PAPER["continual_sets"]
    orders = [studies("cmll", order) for order in ("file", "shuffled")]
    arms = {each: [sea(each, "mm"), sea(each, "fmm"), cifdm(each)] for each in orders}
    caption = (
        "Combined evaluation: macro F1 of the final model over the labels of tasks 1 to i, on the "
        f"whole test set. Rows in file order above, shuffled below. The paper's labels. {SPREAD}"
    )
    runs = runs_of(arm.on(datasets) for row in arms.values() for arm in row)
    return Figure(
        "figure4",
        "Figure 4",
        caption,
        partial(_draw_tasks, studies, arms),
        runs,
        shows_missing=True,
    )


def _draw_tasks(studies: PaperStudies, arms: dict[Comparison, list[Arm]], canvas: Canvas) -> None:
    datasets = PAPER["continual_sets"]
    grid = iter(plots.panels(canvas, 2 * len(datasets), len(datasets), 1.7, sharey="col"))
    for comparison, row in arms.items():
        for dataset in datasets:
            axes = next(grid)
            axes.set_title(dataset)
            if dataset == datasets[0]:
                axes.set_ylabel(f"macro F1, {comparison.order_name}")
            if not any(dataset in arm.runs for arm in row):
                plots.say(axes, _why_absent(studies, dataset, row[0].wanted.get(dataset)))
                continue
            for index, arm in enumerate(row + comparison.with_role("trivial")[:1]):
                if runs := arm.runs.get(dataset):
                    tasks = range(1, len(runs.split.task_labels) + 1)
                    values = [
                        runs.values("combined_macro_f1", after_task=tasks[-1], task=task)
                        for task in tasks
                    ]
                    if arm.role == "trivial":
                        means = [each.mean() for each in values]
                        axes.plot(tasks, means, label="every label", **plots.TRIVIAL)
                    else:
                        plots.curve(axes, tasks, values, arm.name, index)
            axes.set_xlabel("task i")
    for axes in canvas.axes[: len(datasets)]:
        plots.from_zero(axes)
    plots.legend(canvas)
