"""Paired comparisons of arms across data sets: the table of tests, and the diagram of ranks."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas

from dosa.datasets.catalogue import catalogue
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import METRIC_NAMES, counted, listed, number
from dosa_pipeline.report.render.document import Columns, Figure, Row, Table
from dosa_pipeline.report.stats.runs import Arm, Difference, Runs, difference, runs_of
from dosa_pipeline.report.stats.significance import (
    ALPHA,
    FEWEST_SETS,
    Ranking,
    holm,
    rank_methods,
    wilcoxon_p,
)


def table(
    name: str,
    title: str,
    pairs: Sequence[tuple[Arm, Arm]],
    metrics: Sequence[str] = ("macro_f1", "micro_f1"),
    lead: str = "",
    *,
    folded: bool = False,
) -> Table:
    """Each pair's differences in the metrics, with wins and a test for the first metric."""
    found = [[difference(*pair, metric) for metric in metrics] for pair in pairs]
    p_values = [wilcoxon_p(first.values) for first, *_ in found]
    rows = [
        Row(
            [
                one.name,
                other.name,
                *map(cells.difference_cell, differences),
                cells.wins_cell(differences[0].values),
                *([cells.p_cell(p), cells.p_cell(adjusted)] if any(p_values) else []),
            ],
            differences[0].runs,
        )
        for (one, other), differences, p, adjusted in zip(
            pairs, found, p_values, holm(p_values), strict=True
        )
        if differences[0].per_set or any(runs.is_short for runs in differences[0].runs)
    ]
    names = [METRIC_NAMES.get(metric, metric) for metric in metrics]
    across = f"{names[0]} across data sets"
    columns: Columns = [
        "method",
        "against",
        *(("mean difference", name) for name in names),
        (across, "wins / ties / losses"),
        *([(across, "Wilcoxon p"), (across, "Holm p")] if any(p_values) else []),
    ]
    drawn = (
        "test rows and seeds"
        if metrics[0].endswith("_f1") and metrics[0] in METRIC_NAMES
        else "seeds alone"
    )
    shared = [runs for first, *_ in found for runs in first.runs if runs.dataset in first.per_set]
    sentences = [
        lead,
        f"95% intervals resample {drawn}.",
        *_power(p_values, shared),
        *_sources(shared),
    ]
    return Table(name, title, " ".join(filter(None, sentences)), columns, rows, folded)


def against(arm: Arm, rivals: list[Arm]) -> dict[str, Difference]:
    """The differences in macro F1 from those rivals that share a data set with the arm."""
    return {rival.name: found for rival in rivals if (found := difference(arm, rival)).per_set}


def standing(found: dict[str, Difference]) -> str:
    """As much as the intervals allow: "ahead of a and b, behind c"."""
    groups: dict[str, list[str]] = {"ahead of": [], "not told apart from": [], "behind": []}
    for name, each in found.items():
        low, high = each.mean.interval
        groups["ahead of" if low > 0 else "behind" if high < 0 else "not told apart from"] += [name]
    return ", ".join(f"{word} {listed(names)}" for word, names in groups.items() if names)


def evidence(found: dict[str, Difference]) -> str:
    parts = [f"{cells.with_interval(each.mean)} against {name}" for name, each in found.items()]
    return f"The paired differences are {listed(parts)}." if parts else ""


def _power(p_values: list[float | None], runs: list[Runs]) -> list[str]:
    n_sets, n_tests = len({each.dataset for each in runs}), sum(p is not None for p in p_values)
    too_few = f"too few for a Wilcoxon test, which needs {FEWEST_SETS}"
    if not n_tests:
        return [f"There {'is' if n_sets == 1 else 'are'} {counted(n_sets, 'data set')}, {too_few}."]
    said = [f"The two-sided tests are corrected for the {counted(n_tests, 'test')} of this table."]
    if (smallest := n_tests * 2 / 2**n_sets) >= ALPHA:
        said.append(
            f"{n_sets} data sets are too few for so many: no corrected p can fall below "
            f"{number(min(smallest, 1))}."
        )
    if n_tests < len(p_values):
        said.append(f"A dash means that the pair's shared data sets are {too_few}.")
    return said


def _sources(used: list[Runs]) -> list[str]:
    by_credit = defaultdict(list)
    for name, entry in catalogue().items():
        by_credit[entry.credit].append(name)
    names = {runs.dataset for runs in used}
    return [
        f"Of the paper's data sets {len(kin)} share one source, so {listed(here)} are not "
        "independent evidence."
        for kin in by_credit.values()
        if len(here := [name for name in kin if name in names]) > 1
    ]


def critical_difference(name: str, arms: list[Arm], datasets: list[str]) -> Figure | str:
    """The diagram, or the reason that there is none."""
    runs = runs_of(arms)
    arms = [arm for arm in arms if arm.mean("macro_f1", datasets) is not None]
    if len(arms) < 3 or len(datasets) < 3:
        return (
            "A critical-difference diagram needs three methods on three data sets; here there are "
            f"{counted(len(arms), 'method')} on {counted(len(datasets), 'data set')}."
        )
    scores = [[arm.runs[each].values("macro_f1").mean() for arm in arms] for each in datasets]
    ranking = rank_methods(np.round(scores, 12))
    p = cells.p_value(ranking.friedman_p)
    caption = (
        f"Mean rank by macro F1 over {counted(len(datasets), 'data set')}; 1 is best. Friedman's "
        f"test gives p {p if '<' in p else f'= {p}'}. Methods joined by a bar cannot be told apart "
        f"by Nemenyi's test at {number(ALPHA, 2)}, whose critical difference is "
        f"{ranking.critical_difference:.1f} ranks."
    )
    if len(datasets) < FEWEST_SETS:
        caption += " So few data sets give these tests little power."
    draw = partial(_draw_ranks, [arm.name for arm in arms], ranking)
    return Figure(name, "Critical differences", caption, draw, runs)


def _draw_ranks(names: list[str], ranking: Ranking, canvas: Canvas) -> None:
    """Demšar's diagram. Downwards, a unit is one line of text."""
    count, groups = len(names), ranking.groups()
    order = np.argsort(ranking.mean_ranks, kind="stable")
    half, top = (count + 1) // 2, 0.8 + 0.4 * len(groups)
    canvas.set_size_inches(plots.WIDTH, 0.5 + 0.16 * (top + half))
    axes = canvas.subplots()
    axes.set(xlim=(1, count), ylim=(top + half, 0), yticks=[])
    axes.set_xticks(sorted({1, *range(0, count + 1, 1 if count <= 10 else 5)} - {0}))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xlabel(f"mean rank (critical difference {ranking.critical_difference:.1f})")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    for place, index in enumerate(order):
        rank, is_left = ranking.mean_ranks[index], place < half
        y, edge = top + (place if is_left else count - 1 - place), 1 if is_left else count
        axes.plot([rank, rank, edge], [0, y, y], color=plots.GREY, linewidth=0.6, clip_on=False)
        name = plots.shortened(names[index], 40)
        text = f"{name}  {rank:.1f}  " if is_left else f"  {rank:.1f}  {name}"
        axes.text(edge, y, text, ha="right" if is_left else "left", va="center", size=7)
    for line, span in enumerate(groups):
        axes.plot(span, [0.5 + 0.4 * line] * 2, color=plots.INK, linewidth=2.2, clip_on=False)
