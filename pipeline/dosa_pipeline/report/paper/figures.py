"""Figures 1 to 4."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper import diagram, margins
from dosa_pipeline.report.paper.lookup import PaperStudies, depths, dosa, margin_sets, sea
from dosa_pipeline.report.paper.printed import F1_METRICS, PAPER
from dosa_pipeline.report.render import plots
from dosa_pipeline.report.render.cells import METRIC_NAMES
from dosa_pipeline.report.render.document import Figure
from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.runs import Runs

SPREAD = "Means over seeds, with bars of one standard deviation."


def figures(studies: PaperStudies) -> list[Figure]:
    caption = "The network, and how SEA learns a new task."
    details = (
        "(a) Features become spike trains, which pass the hidden layers into a positive and a "
        "negative output for each label. (b) SEA keeps no rows: it labels each new task's rows "
        "with its own predictions, grows, and trains on."
    )
    first = Figure("figure1", "Figure 1", caption, diagram.draw, details=details)
    return [first, _figure2(studies), _figure3(studies), _figure4(studies)]


def _figure2(studies: PaperStudies) -> Figure:
    mll, dataset = studies("mll"), PAPER["depth_figure"]["dataset"]
    lines = {dosa(mll, loss): depths(studies, loss) for loss in ("mm", "fmm", "fmm_grad")}
    tried = sorted({depth for arms in lines.values() for depth in arms})
    lines |= {arm: dict.fromkeys(tried, arm.on([dataset])) for arm in mll.trivial}

    def curve(arms: dict[int, Arm], metric: str) -> plots.Curve:
        done = {depth: arm.runs[dataset] for depth, arm in arms.items() if arm.runs}
        return plots.over_seeds((depth, runs.values(metric)) for depth, runs in done.items())

    def draw(canvas: Canvas) -> None:
        found = [
            (METRIC_NAMES[metric], {arm: curve(arms, metric) for arm, arms in lines.items()})
            for metric in F1_METRICS
        ]
        for axes in plots.curves(canvas, found, ("hidden layers", f"F1 on {dataset}"), 3, 1.9):
            plots.from_zero(axes)

    caption = f"F1 on {dataset} against the number of hidden layers."
    runs = runs_of(arm for arms in lines.values() for arm in arms.values())
    return Figure("figure2", "Figure 2", caption, draw, runs, SPREAD)


def _figure3(studies: PaperStudies) -> Figure:
    shown = margin_sets(studies)
    fmm = dosa(studies("mll"), "fmm").on(shown.values())
    gaps = margins.by_data_set(fmm, margins.rarer_half).per_set

    def draw(canvas: Canvas) -> None:
        sizes = [len(fmm.runs[n].split.label_names) if n in fmm.runs else 7 for n in shown.values()]
        grid = plots.panels(canvas, len(shown), len(shown), 2.3, width_ratios=sizes)
        for axes, (wanted, dataset) in zip(grid, shown.items(), strict=True):
            title = dataset + f", in place of {wanted} (missing)" * (dataset != wanted)
            if gap := gaps.get(dataset):
                title += f"\nΔ margin, rarer − commoner half: {gap.value:+.0%}".replace("-", "−")
            axes.set_title(title)
            if dataset in fmm.runs:
                _margin_bars(axes, fmm.runs[dataset])
            else:
                plots.say_empty(axes)
        plots.legend(canvas)

    caption = "Each label's share of the training rows beside its margin under fmm."
    details = (
        "From the commonest label to the rarest. The margins are normalised to sum to 1, and Δ is "
        f"a share of the mean margin. {SPREAD}"
    )
    return Figure("figure3", "Figure 3", caption, draw, runs_of([fmm]), details)


def _margin_bars(axes: Axes, runs: Runs) -> None:
    shares = runs.split.Y_train.mean(axis=0)
    order = np.argsort(-shares, kind="stable")
    names = [runs.split.label_names[label] for label in order]
    heights = np.array([runs.values("normalised_margin", label=name) for name in names])
    x = np.arange(len(names))
    look: dict[str, Any] = {"fc": "white", "ec": plots.BLUE, "hatch": "/////", "linewidth": 0.7}
    axes.bar(x - 0.2, shares[order], 0.38, label="share of training rows", **look)
    if heights.size:
        spread = heights.std(axis=1, ddof=1) if heights.shape[1] > 1 else None
        look = {"color": plots.ORANGE, "yerr": spread, "error_kw": {"linewidth": 0.7}}
        axes.bar(x + 0.2, heights.mean(axis=1), 0.38, label="normalised margin", **look)
    axes.set_xticks(x, [*map(plots.label, names)], rotation=45, ha="right", rotation_mode="anchor")
    plots.from_zero(axes)


def _figure4(studies: PaperStudies) -> Figure:
    datasets = PAPER["continual_sets"]
    orders = [studies("cmll", order) for order in ("file", "shuffled")]
    rows = [[sea(own, "mm"), sea(own, "fmm"), own.arm("cifdm"), *own.trivial] for own in orders]

    def curve(runs: Runs) -> plots.Curve:
        tasks = range(1, runs.n_tasks + 1)
        values = (runs.values("combined_macro_f1", after_task=tasks[-1], task=n) for n in tasks)
        return plots.over_seeds(enumerate(values, 1))

    def draw(canvas: Canvas) -> None:
        found = [each for arms in rows for each in plots.for_each_data_set(datasets, arms, curve)]
        grid = plots.curves(canvas, found, ("task i", "macro F1"), len(datasets), sharey="col")
        for axes in grid[: len(datasets)]:
            plots.from_zero(axes)
        for axes, each in zip(grid[:: len(datasets)], orders, strict=True):
            axes.set_ylabel(each.order_name)

    caption = "Continual learning: the final model's macro F1 on the labels of tasks 1 to i."
    runs = runs_of(arm.on(datasets) for arms in rows for arm in arms)
    return Figure("figure4", "Figure 4", caption, draw, runs, SPREAD)
