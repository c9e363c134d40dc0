"""Methods in order of their mean score, and the choice of what to rank for each protocol."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from dosa_pipeline.report.render import cells
from dosa_pipeline.report.render.cells import NOTHING, counted, listed, metric_name
from dosa_pipeline.report.render.document import FEWER_SETS, Cell, Columns, Row, Table
from dosa_pipeline.report.sections.standings import Namer, by_name
from dosa_pipeline.report.stats.arms import Arm, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison, pooled

PROTOCOLS = {
    "plain": "All labels at once",
    "continual": "Task by task",
    "class_incremental": "Class by class",
}
MOST_ROWS = 20
COSTS = {
    ("time to", "train"): ("fit_seconds", cells.seconds_cell),
    ("time to", "predict"): ("predict_seconds", cells.seconds_cell),
    ("", "size"): ("model_bytes", cells.bytes_cell),
}


def boards(comparisons: list[Comparison]) -> list[Comparison]:
    """For each protocol, the most methods on the most data sets that ran under equal conditions.

    Orders of tasks that tie each get a board. Built-in data counts only where there is no other.
    """
    found: list[Comparison] = []
    for protocol in PROTOCOLS:
        own = [each for each in comparisons if each.protocol == protocol and each.scored]
        own = [each for each in own if not each.is_built_in] or own
        own.sort(key=_area, reverse=True)
        widest = {(each.conditions, each.headline): each for each in reversed(own)}.values()
        candidates = [_fullest(pooled(each, own)) for each in own if each in widest]
        most = max(map(_area, candidates), default=0)
        by_order: dict[str, Comparison] = {}
        for each in (each for each in candidates if _area(each) == most):
            by_order.setdefault(each.order_name, each)
        found += by_order.values()
    return found


def _area(comparison: Comparison) -> int:
    return len({arm.method for arm in comparison.arms if arm.is_ranked}) * len(comparison.scored)


def _fullest(pool: Comparison) -> Comparison:
    """The largest part in which every arm was run on every data set."""
    options = dict.fromkeys(
        tuple(name for name in pool.datasets if name in arm.wanted) for arm in pool.arms
    )
    parts = []
    for datasets in options:
        needed = set(datasets).intersection(pool.scored)
        arms = [arm for arm in pool.arms if arm.role != "contrast" and needed <= arm.wanted.keys()]
        runs = runs_of(arm.on(datasets) for arm in arms)
        parts.append(Comparison(pool.study, pool.order, runs, pool.headline))
    return max(parts, key=_area)


def title(board: Comparison) -> str:
    return ", ".join(filter(None, [PROTOCOLS[board.protocol], board.order_name]))


def shown(board: Comparison) -> list[Arm]:
    """Best first, then the best reference. Of too many, each method's best and its own settings."""
    arms = board.ranked
    if len(arms) > MOST_ROWS:
        arms = [
            arm
            for arm in arms
            if arm is board.variants(arm.method)[0]
            or not any(runs.changed for runs in arm.wanted.values())
        ]
    references = board.with_role("reference")
    references.sort(key=lambda arm: -(arm.mean(board.headline, board.scored) or 0))
    return arms + references[:1]


def table(
    board: Comparison, arms: list[Arm], file: str, heading: str, name: Namer = by_name
) -> Table:
    metric, datasets = board.headline, board.scored
    ranked = [arm for arm in arms if arm.is_ranked]
    trivial, eligible = board.with_role("trivial"), [arm.is_ranked for arm in arms]
    ranks = dict(zip(ranked, _ranks(ranked, metric, datasets), strict=True))

    def means(sets: list[str]) -> list[Cell]:
        column = [cells.interval_cell(arm, metric, sets, trivial) for arm in arms]
        return cells.bold_best(column, eligible)

    score = metric_name(metric)
    columns: dict[tuple[str, str], list[Cell]] = {(score, "mean"): means(datasets)}
    sentences = [
        f"Means over runs and {counted(len(datasets), 'data set')} ({listed(datasets, 4)}), on "
        f"{board.labels}, with 95% intervals. The difference from the first row is paired."
    ]
    if 0 < len(board.common) < len(datasets):
        columns[score, f"on {len(board.common)} of the sets"] = means(board.common)
        sentences.append(
            "A method that lacks a data set has no mean and ranks last there, so a second mean "
            "leaves those sets out for all."
        )
    columns[score, "less the first"] = [
        NOTHING if arm is arms[0] else _gap_cell(arm, arms[0], metric, datasets) for arm in arms
    ]
    if datasets[1:]:
        places = [ranks.get(arm) for arm in arms]
        columns["rank", "mean"] = [
            NOTHING if own is None else cells.value_cell(own.mean(), 1) for own in places
        ]
        best = np.min(list(ranks.values()), axis=0) if ranks else None
        contested = np.isin(datasets, [name for arm in ranked for name in arm.having(metric)])
        columns["rank", "first on"] = [
            NOTHING if own is None else cells.count_cell((own == best)[contested].sum())
            for own in places
        ]
    for key, (cost, cell_of) in COSTS.items():
        columns[key] = [
            _partial(cell_of(_typical(arm, cost)), len(arm.having(cost)), datasets) for arm in arms
        ]
    sentences.append(
        "Times (for all training rows, and all test rows) and pickled sizes are medians over runs "
        "and then means over data sets; other fits shared the machine."
    )
    if len(ranked) < len(board.ranked):
        sentences.append("Of each method, only its best variant and its own settings are shown.")
    if len(ranked) < len(arms):
        sentences.append("References and contrasts are no rivals, so they have no rank.")
    rows = [
        Row([_name_cell(arm, name), *row], arm.wanted.values())
        for arm, *row in zip(arms, *columns.values(), strict=True)
    ]
    return Table(file, heading, " ".join(sentences), ["method", *columns], rows)


def by_data_set(board: Comparison, arms: list[Arm], file: str) -> Table:
    metric, eligible = board.headline, [arm.is_ranked for arm in arms]
    rows = []
    for dataset in board.scored:
        scores = [replace(cells.score_cell(board, arm, dataset, metric), aside="") for arm in arms]
        best = cells.bold_best(scores, eligible)
        rows.append(Row([dataset, *best], runs_of(arm.on([dataset]) for arm in arms)))
    columns: Columns = ["data set", *(arm.name for arm in arms)]
    caption = f"The mean {metric_name(metric)} over runs. The best is bold."
    return Table(file, "By data set", caption, columns, rows)


def _ranks(arms: list[Arm], metric: str, datasets: list[str]) -> np.ndarray:
    """(arms, data sets), where 1 is best and no score is worst."""
    means = np.array([[arm.mean(metric, [name]) for name in datasets] for arm in arms], float)
    losses = np.nan_to_num(-means.round(12), nan=np.inf)
    return rankdata(losses, axis=0)


def _name_cell(arm: Arm, name: Namer) -> Cell:
    cell, words = cells.arm_cell(arm), name(arm)
    if words == arm.name:
        return cell
    return replace(cell, text=words, aside="; ".join(filter(None, [arm.name, cell.aside])))


def _gap_cell(arm: Arm, first: Arm, metric: str, datasets: list[str]) -> Cell:
    gap = difference(arm, first, metric)
    return _partial(cells.difference_cell(gap), len(gap.per_set), datasets)


def _typical(arm: Arm, cost: str) -> float | None:
    """The median keeps out what only a worker's first fit pays."""
    medians = [np.median(runs.values(cost)) for runs in arm.on(arm.having(cost)).runs.values()]
    return float(np.mean(medians)) if medians else None


def _partial(cell: Cell, n_sets: int, datasets: list[str]) -> Cell:
    return replace(cell, marks=cell.marks + FEWER_SETS * (0 < n_sets < len(datasets)))
