"""Paired comparisons of arms across data sets: tests, ablations, and the diagram of ranks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure as Canvas

from dosa.datasets.catalogue import catalogue
from dosa_pipeline.planning.metrics import direction
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import listed, metric_name, number
from dosa_pipeline.report.render.document import Block, Cell, Columns, Figure, Row, Table
from dosa_pipeline.report.stats.arms import Arm, Difference, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.significance import (
    ALPHA,
    Contest,
    Ranking,
    contests,
    rank_methods,
)

MOST_FOR_ALL_PAIRS = 10
Pairs = Sequence[tuple[Arm, Arm]]
RESULTS = {
    "higher": "significantly higher",
    "lower": "significantly lower",
    "mixed": "not consistently significant",
    "no difference": "no significant difference",
}


def of_study(comparison: Comparison, stem: str, metric: str) -> list[Block]:
    """The subject against its rivals and variants, and every pair of methods if they are few."""
    subject, metrics = comparison.subject, _with_a_second(metric, comparison)
    blocks: list[Block] = [*against_rivals(comparison, f"{stem}_tests", metric)]
    if subject and comparison.under_test and metric == comparison.headline:
        changed = [(variant, subject) for variant in comparison.variants]
        blocks = [*ablation(f"{stem}_ablation", changed, metrics), *blocks]
        blocks += hardest_rivals(comparison, f"{stem}_tests") if comparison.scored[1:] else []
    elif subject and (own := [(subject, variant) for variant in comparison.variants]):
        blocks.append(table(f"{stem}_variants", f"{subject.name} and its variants", own, metrics))
    methods = [arm for arm in comparison.ranked if arm.role == "method"]
    if 1 < len(methods) <= MOST_FOR_ALL_PAIRS and len(comparison.ranked) > 2:
        title, every = "Every pair of methods", list(combinations(methods, 2))
        blocks.append(replace(table(f"{stem}_pairs", title, every, metrics), folded=True))
    return blocks


def against_rivals(comparison: Comparison, name: str, metric: str = "") -> list[Table]:
    subject, rivals = comparison.subject, comparison.rivals
    if not subject or not rivals:
        return []
    lead = "" if comparison.under_test else "It leads, so these very test rows picked it."
    metrics = _with_a_second(metric or comparison.headline, comparison)
    compared = [(subject, rival) for rival in rivals]
    title = f"{subject.name} against its rivals"
    return [replace(table(name, title, compared, metrics, lead), in_title="method")]


def hardest_rivals(comparison: Comparison, name: str) -> list[Figure]:
    subject, metric = comparison.subject or Arm("", {}), comparison.headline
    gaps = {f"Δ from {arm.name}": difference(subject, arm, metric) for arm in comparison.rivals[:3]}
    gaps = {title: gap for title, gap in gaps.items() if gap.per_set}
    title = f"{subject.name} against its hardest rivals"
    caption = f"Its difference in {metric_name(metric)} on each data set, with 95% intervals."
    draw = partial(plots.by_data_set, found=gaps, sharex=True)
    return [Figure(name, title, caption, draw, runs_of(gaps.values()))] * bool(gaps)


def _with_a_second(metric: str, comparison: Comparison) -> list[str]:
    second = "micro_f1" if metric == "macro_f1" else "macro_f1"
    return [metric, second] if metric == comparison.headline else [metric]


def ablation(name: str, changed: Pairs, metrics: Sequence[str]) -> list[Block]:
    """Each variant against the full method."""
    gaps = {pair[0].name: gap for pair in changed if (gap := difference(*pair, metrics[0])).per_set}
    if not gaps:
        return []
    title, score = f"Ablation of {changed[0][1].name}", metric_name(metrics[0])

    def draw(canvas: Canvas) -> None:
        (axes,) = plots.panels(canvas, 1, 1, 0.1 + 0.19 * len(gaps))
        canvas.set_figwidth(plots.WIDTH)
        plots.differences(axes, {name: gap.mean for name, gap in gaps.items()})
        axes.set_xlabel(plots.label(f"Δ {score} from the full method"))

    caption = f"Each variant's difference in {score} from the full method, with 95% intervals."
    lead = "Below 0, the full method scores higher."
    return [
        replace(table(name, title, changed, metrics, lead), in_title="against"),
        Figure(name, title, caption, draw, runs_of(gaps.values())),
    ]


def table(
    name: str,
    title: str,
    pairs: Pairs,
    metrics: Sequence[str] = ("macro_f1", "micro_f1"),
    lead: str = "",
) -> Table:
    """Each pair's differences in the metrics, with wins and tests for the first metric."""
    tested = contests([difference(*pair, metrics[0]) for pair in pairs])
    has_p = any(each.p for each in tested)
    rows = [
        Row(
            [
                *(arm.name for arm in pair),
                cells.difference_cell(each.gap),
                *(cells.difference_cell(difference(*pair, metric)) for metric in metrics[1:]),
                cells.wins_cell(each.gap.gains),
                *([cells.p_cell(each.p), cells.p_cell(each.corrected_p)] if has_p else []),
                _result(each),
            ],
            each.gap.runs,
        )
        for pair, each in zip(pairs, tested, strict=True)
        if each.gap.per_set or any(runs.is_short for runs in each.gap.runs)
    ]
    names = list(map(metric_name, metrics))
    across = f"{names[0]} across data sets"
    columns: Columns = [
        *("method", "against"),
        *(("mean difference", name) for name in names),
        (across, "wins / ties / losses"),
        *([(across, "Wilcoxon p"), (across, "Holm p")] if has_p else []),
        (across, "result"),
    ]
    details = [lead, "The tests are two-sided, and corrected by Holm's method within this table."]
    if any(each.within_sets is not None and each.gap.per_set for each in tested):
        details.append(
            "With too few data sets for a test across them, each set is tested alone, and a "
            "difference must be significant on most of them and reversed on none."
        )
    details += _sources([each.gap for each in tested])
    caption = f"Paired differences in {listed(names)}, with 95% intervals."
    return Table(name, title, caption, columns, rows, " ".join(filter(None, details)))


def _result(contest: Contest) -> Cell:
    signs, n_sets = contest.within_sets, len(contest.gap.per_set)
    if not n_sets:
        return cells.NOTHING
    where = "" if signs is None else "on these sets" if n_sets > 1 else "on this set"
    if signs and n_sets > 1:
        counts = f"higher on {signs.count(1)}, lower on {signs.count(-1)}"
        where = f"{counts if contest.outcome == 'mixed' else f'on {len(signs)}'} of these {n_sets}"
    return Cell(RESULTS[contest.outcome], where)


def _sources(gaps: list[Difference]) -> list[str]:
    by_credit = defaultdict(list)
    for name, entry in catalogue().items():
        by_credit[entry.credit].append(name)
    names = {name for gap in gaps for name in gap.per_set}
    return [
        f"As they share one source, {listed(here)} are not independent evidence."
        for kin in by_credit.values()
        if len(here := [name for name in kin if name in names]) > 1
    ]


def critical_difference(name: str, comparison: Comparison) -> Figure | str:
    """The diagram, or the reason that there is none."""
    metric, datasets = comparison.headline, comparison.scored
    ranked = [arm for arm in comparison.shown if arm.is_ranked]
    arms = [arm for arm in ranked if arm.mean(metric, datasets) is not None]
    if len(arms) < 3 or len(datasets) < 3:
        return "A critical-difference diagram needs three methods on three data sets."
    scores = [[arm.runs[each].values(metric).mean() for arm in arms] for each in datasets]
    ranking = rank_methods(direction(metric) * np.round(scores, 12))
    p = cells.p_value(ranking.friedman_p)
    caption = f"Mean rank by {metric_name(metric)} {cells.over(datasets)}; 1 is best."
    details = (
        f"Friedman's test gives p {p if '<' in p else f'= {p}'}. A bar joins methods between which "
        f"Nemenyi's test finds no significant difference at {number(ALPHA, 2)}. It allows for all "
        "pairs, so it is more cautious than the tests above."
    )
    draw = partial(_draw_ranks, [arm.name for arm in arms], ranking)
    return Figure(name, "Critical differences", caption, draw, runs_of(ranked), details)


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
        name = plots.label(names[index], 40)
        text = f"{name}  {rank:.1f}  " if is_left else f"  {rank:.1f}  {name}"
        axes.text(edge, y, text, ha="right" if is_left else "left", va="center", size=7)
    for line, span in enumerate(groups):
        axes.plot(span, [0.5 + 0.4 * line] * 2, color=plots.INK, linewidth=2.2, clip_on=False)
