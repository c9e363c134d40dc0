"""What becomes of the trained margins over the epochs."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas
from scipy.stats import rankdata

from dosa_pipeline.report.paper.lookup import PaperStudies, dosa
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING
from dosa_pipeline.report.render.document import Columns, Figure, Row, Section, Table
from dosa_pipeline.report.stats.arms import Arm, Difference, runs_of
from dosa_pipeline.report.stats.bootstrap import over_runs
from dosa_pipeline.report.stats.runs import Runs

FLAT = 0.1  # margins that differ by less than this share of their mean look the same in Figure 3
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of margins and the labels' shares


def section(studies: PaperStudies) -> Section | None:
    mll, choices = studies("mll"), studies("choices")
    fmm = dosa(mll, "fmm")
    if not fmm.runs:
        return None
    balanced = dosa(studies("all_labels"), "fmm_balanced").under("all labels")
    of_fmm = (arm for arm in choices.arms if arm.varied.get("loss") == "fmm")
    starts = [arm for arm in of_fmm if "initial_margin" in arm.varied]
    arms = [arm.on(mll.datasets) for arm in (balanced, fmm, *starts, dosa(choices, "mm_trained"))]
    caption = "The size of the margins after each epoch: the mean over labels and seeds."
    draw = partial(_draw, mll.scored, arms)
    text = (
        "Under fmm a margin of 0 with outputs that cancel has no loss, so nothing holds a trained "
        "margin up."
    )
    figure = Figure("margins", "Margins over the epochs", caption, draw, runs_of(arms))
    table = _table(mll.datasets, {"fmm": fmm, "fmm_balanced (all labels)": balanced})
    return Section("Margins", [text, figure, table])


def sizes(runs: Runs) -> np.ndarray:
    """The absolute margins as (seeds, labels)."""
    return np.abs([runs.values("margin", label=name) for name in runs.split.label_names]).T


def rarer_half(margins: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each seed, the rarer half's mean margin less the commoner half's, ÷ the mean of all."""
    rarest_first, half = margins[:, np.argsort(shares, kind="stable")], len(shares) // 2
    gap = rarest_first[:, :half].mean(axis=1) - rarest_first[:, -half:].mean(axis=1)
    return gap / np.maximum(margins.mean(axis=1), 1e-12)


def _correlation(margins: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Spearman's with rarity, for each seed; 0 where all margins or all shares are equal."""
    centre = (len(shares) + 1) / 2
    rarity, size = rankdata(-shares) - centre, rankdata(margins, axis=1) - centre
    scale = np.linalg.norm(size, axis=1) * np.linalg.norm(rarity)
    return size @ rarity / np.where(scale > 0, scale, 1)


def by_data_set(arm: Arm, measure: Measure, limit: float = np.inf) -> Difference:
    """No test row has a say in a margin, so only the seeds are resampled."""
    per_set = {}
    for name, runs in arm.runs.items():
        if (margins := sizes(runs)).size:
            values = measure(margins, runs.split.Y_train.mean(axis=0))
            per_set[name] = over_runs(name, values).around(values.mean(), (-limit, limit))
    return Difference(per_set, runs_of([arm]))


def _table(datasets: list[str], losses: dict[str, Arm]) -> Table:
    arms = {name: arm for name, arm in losses.items() if arm.runs}
    correlations = [by_data_set(arm, _correlation, 1).per_set for arm in arms.values()]
    rows = []
    for dataset in datasets:
        row = []
        for arm, found in zip(arms.values(), correlations, strict=True):
            runs = arm.wanted.get(dataset)
            means = sizes(runs).mean(axis=1) if runs and dataset in found else np.empty(0)
            row.append(cells.spread_cell(runs, means))
            row.append(cells.estimate_cell(found[dataset]) if dataset in found else NOTHING)
        rows.append(Row([dataset, *row], runs_of(arm.on([dataset]) for arm in arms.values())))
    headings = ("mean margin", "correlation with rarity")
    columns: Columns = ["data set", *((name, heading) for name in arms for heading in headings)]
    caption = "The margins' mean size, and their rank correlation with the labels' rarity."
    return Table("margins", "Final margins", caption, columns, rows, folded=True)


def _draw(datasets: list[str], arms: list[Arm], canvas: Canvas) -> None:
    def curve(runs: Runs) -> plots.Curve:
        stored = [fit.margin_curve for fit in runs.fits() if fit.margin_curve is not None]
        means = np.abs(stored).mean(axis=(0, 2)) if stored else ()
        return {epoch: (mean, mean, mean) for epoch, mean in enumerate(means, 1)}

    found = plots.for_each_data_set(datasets, arms, curve)
    plots.curves(canvas, found, ("epoch", "mean |margin|"), 5, 1.35, sharey=True)
