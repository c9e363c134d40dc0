"""What becomes of the trained margins over the epochs."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper.claims import rarity_and_margin
from dosa_pipeline.report.paper.lookup import PaperStudies, dosa
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING, counted, number
from dosa_pipeline.report.render.document import Columns, Figure, Row, Section, Table
from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.runs import Runs


def section(studies: PaperStudies) -> Section | None:
    mll, choices = studies("mll"), studies("choices")
    fmm = dosa(mll, "fmm")
    if not fmm.runs:
        return None
    repaired = dosa(studies("all_labels"), "fmm_balanced").named("fmm_balanced (all labels)")
    starts = [
        arm.named(f"fmm, starting at {arm.varied['initial_margin']}")
        for arm in choices.arms
        if arm.varied.get("loss") == "fmm" and "initial_margin" in arm.varied
    ]
    arms = [arm.on(mll.datasets) for arm in (repaired, fmm, *starts, dosa(choices, "mm_trained"))]
    caption = "The size of the margins after each epoch: the mean over labels and seeds."
    runs = runs_of(arms)
    figure = Figure(
        "margins",
        "Margins over the epochs",
        caption,
        partial(_draw, mll.datasets, arms),
        runs,
        shows_missing=True,
    )

    ends = [float(sizes.mean()) for each in fmm.runs.values() if len(sizes := _final_sizes(each))]
    first = next(iter(fmm.runs.values())).arguments.get("initial_margin")
    text = (
        "Under fmm a margin of 0 with outputs that cancel has no loss, so nothing holds a trained "
        "margin up."
    )
    if ends:
        text += (
            f" From a start at {first}, the mean margin ends between {number(min(ends), 2)} and "
            f"{number(max(ends), 2)} on our {counted(len(ends), 'data set')}."
        )
    table = _table(mll.datasets, [arm for arm in (fmm, repaired) if arm.runs])
    return Section("Margins", [text, figure, table])


def _final_sizes(runs: Runs) -> np.ndarray:
    """The mean absolute margin of each seed."""
    margins = np.abs([runs.values("margin", label=name) for name in runs.split.label_names])
    return margins.mean(axis=0)


def _table(datasets: list[str], arms: list[Arm]) -> Table:
    correlations = [rarity_and_margin(arm, datasets).found.per_set for arm in arms]
    rows = []
    for dataset in datasets:
        row = []
        for arm, found in zip(arms, correlations, strict=True):
            runs = arm.wanted.get(dataset)
            sizes = _final_sizes(runs) if runs and runs.finished else np.empty(0)
            row.append(cells.spread_cell(runs, sizes))
            row.append(cells.estimate_cell(found[dataset]) if dataset in found else NOTHING)
        rows.append(
            Row(
                [dataset, *row],
                [runs for arm in arms for runs in arm.on([dataset]).wanted.values()],
            )
        )
    columns: Columns = [
        "data set",
        *((arm.name, name) for arm in arms for name in ("mean margin", "correlation with rarity")),
    ]
    caption = (
        "The margins after training: their mean size ± its standard deviation over seeds, and "
        "their rank correlation with the labels' rarity, with a 95% interval over seeds."
    )
    return Table("margins", "Final margins", caption, columns, rows, folded=True)


def _draw(datasets: list[str], arms: list[Arm], canvas: Canvas) -> None:
    grid = plots.panels(canvas, len(datasets), 5, 1.35, sharey=True)
    for axes, dataset in zip(grid, datasets, strict=True):
        axes.set_title(plots.shortened(dataset, 18))
        if not any(dataset in arm.runs for arm in arms):
            plots.say(axes, cells.absent_cell(arms[1].wanted.get(dataset)).text)
        for index, arm in enumerate(arms):
            fits = arm.runs[dataset].fits() if dataset in arm.runs else []
            if curves := [fit.margin_curve for fit in fits if fit.margin_curve is not None]:
                sizes = np.abs(curves).mean(axis=(0, 2))
                look: dict[str, Any] = plots.series(index) | {
                    "markevery": (index * len(sizes) // 12, len(sizes) // 2 + 1),
                    "markersize": 3,
                }
                axes.plot(np.arange(1, len(sizes) + 1), sizes, label=arm.name, **look)
    plots.from_zero(grid[0])
    canvas.supxlabel("epoch")
    canvas.supylabel("mean |margin|")
    plots.legend(canvas, 3)
