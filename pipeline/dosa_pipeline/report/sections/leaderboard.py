"""Methods in order of their mean score, and the leaderboards that params.yaml names."""

from collections import defaultdict
from collections.abc import Sized
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from dosa_pipeline.config import Leaderboard
from dosa_pipeline.planning.metrics import direction
from dosa_pipeline.report.render import cells
from dosa_pipeline.report.render.cells import NOTHING, listed, metric_name
from dosa_pipeline.report.render.document import (
    FEWER_SETS,
    Block,
    Cell,
    Heading,
    Row,
    Section,
    Table,
)
from dosa_pipeline.report.sections import data, incremental, pairs, scores, standings
from dosa_pipeline.report.stats.arms import Arm, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison, pooled

HOW_TO_NAME = (
    "No leaderboard is named in params.yaml, or none of its studies ran. To rank the methods of "
    "several studies together, add: leaderboards: {NAME: {studies: [FIRST, SECOND]}}. Each study's "
    "page has its own ranking."
)
COSTS = {
    ("time to", "train"): ("fit_seconds", cells.seconds_cell),
    ("time to", "predict"): ("predict_seconds", cells.seconds_cell),
    ("", "size"): ("model_bytes", cells.bytes_cell),
}


def sections(
    key: str, stem: str, named: Leaderboard, compared: list[Comparison]
) -> dict[Comparison, Section]:
    """One for each order of tasks in which its studies ran."""
    by_order = defaultdict(list)
    for study in named.studies:
        for each in (each for each in compared if each.name == study and each.scored):
            by_order[each.order].append(each)
    found = {}
    for studies in by_order.values():
        board, lacking = pooled(named.title or key, studies, named.under_test)
        source = f"From the studies that ran: {listed(each.name for each in studies)}."
        if lacking:
            names = listed((arm.name for arm in lacking), 8)
            source += f" Left out, as they were not run on all of the data sets: {names}."
        blocks: list[Block] = [f"{named.description} {source}".strip()]
        if board.subject and board.scored:
            own = f"{stem}_{board.order}" if board.order_name else stem
            blocks += _tables(board, own, named.metrics)
        found[board] = Section(board.title, blocks, standings.finding(board))
    return found


def _tables(board: Comparison, stem: str, metrics: list[str]) -> list[Block]:
    blocks: list[Block] = [
        table(board, stem, metrics),
        *pairs.against_rivals(board, f"{stem}_tests"),
        _by_data_set(board, f"{stem}_scores"),
    ]
    if board.protocol == "class_incremental":
        blocks += [*incremental.tables(board, stem), *incremental.curves(board, stem)]
    return [*blocks, *filter(None, [data.caution(board)])]


def table(board: Comparison, file: str, metrics: list[str]) -> Table:
    """With a further column for each of `metrics`."""
    metric, datasets, arms = board.headline, board.scored, board.shown
    score, subject = scores.heading(metric), board.subject or arms[0]

    def means(sets: list[str]) -> list[Cell]:
        column = [cells.interval_cell(arm, metric, sets, board.trivial) for arm in arms]
        return cells.bold_best(column, arms, metric)

    columns: dict[Heading, list[Cell]] = {(score, "mean"): means(datasets)}
    details = (
        f"On {board.labels} of {listed(datasets, 4)}. Times, for all training rows and all test "
        "rows, and pickled sizes are medians over runs."
    )
    details += (
        " Those are then averaged over the data sets. The intervals hold for these sets; the tests "
        "say whether a difference holds across them."
    ) * (len(datasets) > 1)
    if 0 < len(board.common) < len(datasets):
        columns[score, f"on {len(board.common)} of the sets"] = means(board.common)
        details += " A method that lacks a data set ranks last there, so a second mean omits it."
    gaps = [difference(arm, subject, metric) for arm in arms]
    columns[score, "Δ"] = [
        NOTHING if arm is subject else _partial(cells.difference_cell(gap), gap.per_set, datasets)
        for arm, gap in zip(arms, gaps, strict=True)
    ]
    if datasets[1:]:
        columns |= _ranks(board)
    columns |= {scores.heading(name): scores.column(board, arms, name) for name in metrics}
    if any(arm.having("operations_per_step") for arm in arms):
        counts = (arm.mean("operations_per_step", datasets) for arm in arms)
        columns["operations", "for each step"] = list(map(cells.count_cell, counts))
    for key, (name, cell_of) in COSTS.items():
        columns[key] = [
            _partial(cell_of(_typical(arm, name)), arm.having(name), datasets) for arm in arms
        ]
    if unknown := [name for name in metrics if not any(arm.having(name) for arm in arms)]:
        details += f" No run has a score called {listed(unknown)} in results/scores.parquet."
    if len(arms) < len(board.arms):
        details += f" Of {len(board.arms):,} rows, the top and each method's best are shown."
    caption = (
        f"Mean {metric_name(metric)} {cells.over(datasets)}, and its difference Δ from "
        f"{subject.name}, with 95% intervals."
    )
    formerly = {f"{score}: Δ": f"{score}: less the first"} if subject is arms[0] else {}
    found = cells.arm_table(file, "Leaderboard", caption, arms, columns, details)
    return replace(found, formerly=formerly)


def _by_data_set(board: Comparison, file: str) -> Table:
    metric, arms, rows = board.headline, board.shown, []
    for dataset in board.scored:
        means = [replace(cells.score_cell(board, arm, dataset, metric), aside="") for arm in arms]
        runs = runs_of(arm.on([dataset]) for arm in arms)
        rows.append(Row([dataset, *cells.bold_best(means, arms, metric)], runs))
    caption = f"Mean {metric_name(metric)} over runs; the best is bold."
    return Table(file, "By data set", caption, ["data set", *(arm.name for arm in arms)], rows)


def _ranks(board: Comparison) -> dict[Heading, list[Cell]]:
    """1 is best, and no score is worst. References and contrasts have no rank."""
    each = [[arm.mean(board.headline, [name]) for name in board.scored] for arm in board.ranked]
    means = np.array(each, float).reshape(-1, len(board.scored))
    ranks = rankdata(
        np.nan_to_num(-direction(board.headline) * means.round(12), nan=np.inf), axis=0
    )
    is_first = (ranks == ranks.min(axis=0, initial=np.inf)) & np.isfinite(means)
    mean_rank = dict(zip(board.ranked, ranks.mean(axis=1), strict=True))
    n_first = dict(zip(board.ranked, is_first.sum(axis=1), strict=True))
    return {
        ("rank", "mean"): [cells.value_cell(mean_rank.get(arm), 1) for arm in board.shown],
        ("rank", "first on"): [cells.count_cell(n_first.get(arm)) for arm in board.shown],
    }


def _typical(arm: Arm, cost: str) -> float | None:
    """The median keeps out what only a worker's first fit pays."""
    medians = [np.median(arm.runs[name].values(cost)) for name in arm.having(cost)]
    return float(np.mean(medians)) if medians else None


def _partial(cell: Cell, covered: Sized, datasets: list[str]) -> Cell:
    return replace(cell, marks=cell.marks + FEWER_SETS * (0 < len(covered) < len(datasets)))
