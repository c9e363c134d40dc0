"""The page of a study, whatever its data sets, methods and metrics."""

from dosa_pipeline.report.render.document import Block, Figure, Page, Section
from dosa_pipeline.report.sections import (
    continual,
    cost,
    data,
    incremental,
    leaderboard,
    pairs,
    scores,
    search,
    sequence,
    standings,
)
from dosa_pipeline.report.stats.comparisons import Comparison

PROTOCOLS = {
    "plain": "All labels at once",
    "continual": "Continual learning",
    "class_incremental": "Class-incremental learning",
}


def page(path: str, stems: dict[Comparison, str], *, few_figures: bool) -> Page:
    """A section for each order of tasks. A stem starts the names of its files."""
    first, sections = next(iter(stems)), [_section(*each, few_figures) for each in stems.items()]
    return Page(path, first.name, first.description, sections)


def _section(comparison: Comparison, stem: str, few_figures: bool) -> Section:
    title = ", ".join(filter(None, [PROTOCOLS[comparison.protocol], comparison.order_name]))
    table = scores.by_data_set(comparison, stem, comparison.headline)
    if not comparison.scored:
        return Section(title, [table])
    parts: dict[str, list[Block]] = {
        "One test sequence": sequence.figures(comparison, stem),
        "Over the tasks": _over_tasks(comparison, stem),
        "Tests": [
            *pairs.of_study(comparison, stem, comparison.headline),
            pairs.critical_difference(f"{stem}_ranks", comparison),
        ],
        "The search": search.blocks(comparison, stem),
        "Scores": [
            table,
            *scores.means_figure(comparison, f"{stem}_means", comparison.headline),
            scores.other_metrics(comparison, stem),
            *([] if comparison.order else scores.by_label(comparison, stem)),
        ],
        "Your metrics": _own_metrics(comparison, stem),
        "Data and cost": [data.table(comparison, stem), *cost.table(comparison, stem)],
    }
    for name in ("Over the tasks", "Scores") if few_figures else ():
        parts[name] = [block for block in parts[name] if not isinstance(block, Figure)]
    blocks: list[Block] = [
        leaderboard.table(comparison, f"{stem}_leaderboard", []),
        *filter(None, [data.caution(comparison)]),
        *(Section(name, own) for name, own in parts.items() if own),
    ]
    findings = standings.finding(comparison)
    if comparison.under_test:
        findings = standings.finding(comparison, of_variants=True) + findings
    return Section(title, blocks, findings)


def _over_tasks(comparison: Comparison, stem: str) -> list[Block]:
    if comparison.protocol == "class_incremental":
        return [
            *incremental.tables(comparison, stem),
            *incremental.curves(comparison, stem),
            *(incremental.of_each_data_set(comparison, stem) if comparison.scored[1:] else ()),
            *continual.contrasts(comparison, stem),
        ]
    return continual.blocks(comparison, stem) if comparison.protocol == "continual" else []


def _own_metrics(comparison: Comparison, stem: str) -> list[Block]:
    blocks: list[Block] = []
    named = comparison.runs[0].evidence.study(comparison.name).metrics
    measured = [metric for metric in named if any(arm.having(metric) for arm in comparison.arms)]
    for number, metric in enumerate(measured, 1):
        own = f"{stem}_own{number}"
        if metric != comparison.headline:
            blocks += [
                scores.by_data_set(comparison, own, metric),
                *scores.means_figure(comparison, f"{own}_means", metric),
                *pairs.of_study(comparison, own, metric),
            ]
    return blocks
