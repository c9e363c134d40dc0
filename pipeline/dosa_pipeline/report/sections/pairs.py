"""Paired comparisons of arms across data sets: the table of tests, and the diagram of ranks."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure as Canvas

from dosa.datasets.catalogue import catalogue
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import counted, listed, metric_name, number
from dosa_pipeline.report.render.document import Columns, Figure, Row, Table
from dosa_pipeline.report.stats.arms import Arm, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import Runs
from dosa_pipeline.report.stats.significance import (
    ALPHA,
    FEWEST_SETS,
    Ranking,
    holm,
    rank_methods,
    wilcoxon_p,
)

MOST_FOR_ALL_PAIRS = 10


def of_study(comparison: Comparison, stem: str, metric: str) -> list[Table]:
    """The leader against the rest, and every pair of methods if they are few."""
    ranked, is_headline = comparison.ranked, metric == comparison.headline
    if len(ranked) < 2:
        return []
    beside = "micro_f1" if metric == "macro_f1" else "macro_f1"
    metrics, suffix = ([metric, beside], "") if is_headline else ([metric], f", in {metric}")
    best = f"the best {metric_name(comparison.headline)}"
    lead = f"The method with {best}, so picked by these very test rows, against the rest."
    against = [(ranked[0], other) for other in ranked[1:]]
    tables = [
        table(f"{stem}_tests", f"The leader against the rest{suffix}", against, metrics, lead)
    ]
    methods = [arm for arm in ranked if arm.role == "method"]
    if 1 < len(methods) <= MOST_FOR_ALL_PAIRS and len(ranked) > 2:
        title, every = f"Every pair of methods{suffix}", list(combinations(methods, 2))
        tables.append(table(f"{stem}_pairs", title, every, metrics, folded=len(every) > 6))
    return tables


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
    names = list(map(metric_name, metrics))
    across = f"{names[0]} across data sets"
    columns: Columns = [
        "method",
        "against",
        *(("mean difference", name) for name in names),
        (across, "wins / ties / losses"),
        *([(across, "Wilcoxon p"), (across, "Holm p")] if any(p_values) else []),
    ]
    shared = [runs for first, *_ in found for runs in first.runs if runs.dataset in first.per_set]
    sentences = [
        lead,
        "With paired 95% intervals.",
        *_power(p_values, shared),
        *_sources(shared),
    ]
    return Table(name, title, " ".join(filter(None, sentences)), columns, rows, folded)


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
        f"As they share one source, {listed(here)} are not independent evidence."
        for kin in by_credit.values()
        if len(here := [name for name in kin if name in names]) > 1
    ]


def critical_difference(name: str, comparison: Comparison) -> Figure | str:
    """The diagram, or the reason that there is none."""
    metric, datasets, runs = comparison.headline, comparison.scored, runs_of(comparison.ranked)
    arms = [arm for arm in comparison.ranked if arm.mean(metric, datasets) is not None]
    if len(arms) < 3 or len(datasets) < 3:
        return (
            "A critical-difference diagram needs three methods on three data sets; here there are "
            f"{counted(len(arms), 'method')} on {counted(len(datasets), 'data set')}."
        )
    scores = [[arm.runs[each].values(metric).mean() for arm in arms] for each in datasets]
    ranking = rank_methods(np.round(scores, 12))
    p = cells.p_value(ranking.friedman_p)
    caption = (
        f"Mean rank by {metric_name(metric)} over {len(datasets)} data sets; 1 is best. Friedman's "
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
