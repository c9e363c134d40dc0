"""The page of a study, whatever its data sets, methods and metrics."""

from dosa_pipeline.report.render.document import Block, Figure, Finding, Page, Section
from dosa_pipeline.report.sections import (
    continual,
    cost,
    data,
    incremental,
    leaderboard,
    pairs,
    scores,
    search,
    standings,
)
from dosa_pipeline.report.stats.comparisons import Comparison

BUILT_IN = "Its data is built in, and enters no other page's means unless there is no other data."


def page(path: str, stems: dict[Comparison, str], *, few_figures: bool) -> Page:
    """A section for each order of tasks. A stem starts the names of its files."""
    first = next(iter(stems))
    lead = f"{first.description} {BUILT_IN * first.is_built_in}".strip()
    return Page(path, first.study, lead, [_section(*each, few_figures) for each in stems.items()])


def _section(comparison: Comparison, stem: str, few_figures: bool) -> Section:
    title, metric = leaderboard.title(comparison), comparison.headline
    table = scores.by_data_set(comparison, stem, metric)
    if not comparison.scored:
        return Section(title, [table])
    arms = comparison.ranked + [arm for arm in comparison.arms if not arm.is_ranked]
    parts: dict[str, list[Block]] = {
        "Over the tasks": _over_tasks(comparison, stem),
        "The search": search.blocks(comparison, stem),
        "Scores": [
            table,
            scores.means_figure(comparison, stem, metric),
            scores.other_metrics(comparison, stem),
            *([] if comparison.order else scores.by_label(comparison, stem)),
        ],
        "Tests": [
            *pairs.of_study(comparison, stem, metric),
            pairs.critical_difference(f"{stem}_ranks", comparison),
        ],
        "Your metrics": _own_metrics(comparison, stem),
        "Data and cost": [
            data.table(comparison, stem),
            *filter(None, [cost.table(comparison.arms, comparison.scored, stem, metric)]),
        ],
    }
    for name in ("Over the tasks", "Scores") if few_figures else ():
        parts[name] = [block for block in parts[name] if not isinstance(block, Figure)]
    blocks: list[Block] = [
        leaderboard.table(comparison, arms, f"{stem}_leaderboard", "Leaderboard"),
        *filter(None, [data.caution(comparison)]),
        *(Section(name, own) for name, own in parts.items() if own),
    ]
    where = f"With {comparison.order_name}, " if comparison.order_name else ""
    found = standings.leader(comparison)
    return Section(title, blocks, [Finding(where + found.lead, found.text)] if found else [])


def _over_tasks(comparison: Comparison, stem: str) -> list[Block]:
    if comparison.protocol == "class_incremental":
        return [
            incremental.table(comparison, stem),
            *incremental.curves(comparison, stem),
            *(incremental.tables_by_data_set(comparison, stem) if comparison.scored[1:] else ()),
            *continual.contrasts(comparison, stem),
        ]
    return continual.blocks(comparison, stem) if comparison.protocol == "continual" else []


def _own_metrics(comparison: Comparison, stem: str) -> list[Block]:
    blocks: list[Block] = []
    for number, metric in enumerate(scores.own_metrics(comparison), 1):
        own = f"{stem}_own{number}"
        if metric != comparison.headline:
            blocks += [
                scores.by_data_set(comparison, own, metric),
                scores.means_figure(comparison, own, metric),
                *pairs.of_study(comparison, own, metric),
            ]
    return blocks
