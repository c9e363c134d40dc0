"""What bends or limits the scores: repeated rows, empty labels, unknown cells, groups."""

from dataclasses import replace

import numpy as np

from dosa_pipeline.report.render.cells import count_cell, counted, listed
from dosa_pipeline.report.render.document import Columns, Row, Table
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.storage.results import SplitFacts


def caution(comparison: Comparison) -> str:
    """Empty if there is nothing to say."""
    splits, said = _splits(comparison), []
    shares = {name: share for name, split in splits.items() if (share := _repeated(split))}
    if shares:
        most = sorted(shares, key=shares.__getitem__, reverse=True)
        parts = (f"{_percent(shares[name])} in {name}" for name in most)
        said.append(
            "Some test rows repeat a training row's features, so they are not held out and "
            f"flatter methods that memorise: {listed(parts, 6)}."
        )
    if lacking := [name for name, split in splits.items() if _without_positive(split)[1]]:
        where = listed(lacking) if len(lacking) < 4 else counted(len(lacking), "data set")
        said.append(
            f"In {where}, some labels have no positive test row. They count as 0 in macro F1 and "
            "are left out of mAP."
        )
    if unknown := [name for name, split in splits.items() if np.isnan(split.Y_test).any()]:
        said.append(f"In {listed(unknown, 4)}, some test cells are unknown, and are not scored.")
    unknown = [name for name, split in splits.items() if np.isnan(split.Y_train).any()]
    unable = (runs for runs in comparison.runs if not runs.facts["takes_unknown_cells"])
    if blind := dict.fromkeys(runs.method_name for runs in unable if runs.dataset in unknown):
        said.append(
            f"In {listed(unknown, 4)}, some training cells are unknown. Methods that cannot skip "
            f"them were shown 0 there: {listed(blind)}."
        )
    reasons = {runs.method_name: runs.no_ranking for runs in comparison.runs if runs.no_ranking}
    said += (f"{name} has no ranking score, such as mAP: {why}" for name, why in reasons.items())
    units = "groups of test rows"
    if any(split.sequences and split.sequences.is_per_step for split in splits.values()):
        said.append("A row is a sequence, and the scores pool the steps.")
        units = "test sequences, or their groups"
    grouped = {name: each.groups_test for name, each in splits.items()}
    if sizes := [f"{len(set(g))} in {name}" for name, g in grouped.items() if g is not None]:
        said.append(f"The intervals resample whole {units}: {listed(sizes, 6)}.")
    return " ".join(said)


def table(comparison: Comparison, stem: str) -> Table:
    rows = []
    for name, split in _splits(comparison).items():
        sizes = [*split.n_rows, len(split.label_names)]
        repeated = replace(count_cell(split.n_repeated_test_rows), aside=_percent(_repeated(split)))
        counts = list(map(count_cell, [*sizes, *_without_positive(split)]))
        rows.append(Row([name, *counts[:2], repeated, *counts[2:]]))
    columns: Columns = [
        "data set",
        *(("rows", part) for part in ("train", "test", "test, repeated")),
        *(("labels", part) for part in ("all", "no positive to train", "no positive to test")),
    ]
    caption = "The size of each data set. A repeated test row has the features of a training row."
    details = "Labels with no positive training row and rows with no positive are dropped first."
    details *= comparison.protocol == "class_incremental"
    return Table(f"{stem}_data", "The data", caption, columns, rows, details)


def _splits(comparison: Comparison) -> dict[str, SplitFacts]:
    finished = {runs.dataset: runs for runs in comparison.runs if runs.finished}
    return {name: finished[name].split for name in comparison.scored}


def _repeated(split: SplitFacts) -> float:
    return split.n_repeated_test_rows / split.n_rows[1]


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 or not share else f"{100 * share:.1g}%"


def _without_positive(split: SplitFacts) -> list[int]:
    """How many labels have no positive training row, and how many no positive test row."""
    return [int((~(Y == 1).any(axis=0)).sum()) for Y in (split.Y_train, split.Y_test)]
