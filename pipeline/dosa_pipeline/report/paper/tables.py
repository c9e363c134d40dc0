"""Tables I to IV, and the section that holds them with the paper's figures."""

from collections.abc import Sequence
from itertools import groupby

from dosa.datasets.catalogue import catalogue
from dosa_pipeline.report.paper.figures import figures
from dosa_pipeline.report.paper.lookup import PaperStudies, dosa
from dosa_pipeline.report.paper.printed import (
    F1_METRICS,
    PAPER,
    PRINTED_F1,
    PRINTED_RARE,
    RARE_METRICS,
    printed_with,
)
from dosa_pipeline.report.render import cells
from dosa_pipeline.report.render.cells import METRIC_NAMES, NOTHING, count_cell, value_cell
from dosa_pipeline.report.render.document import Block, Cell, Columns, Row, Section, Table
from dosa_pipeline.report.stats.comparisons import Comparison

SPREAD = "Mean ± standard deviation over seeds; the higher of our two means is bold."


def section(studies: PaperStudies) -> Section:
    lead = (
        "Our numbers beside the printed ones, which were never a target. The paper names no "
        "split and no dropped label: we use the standard splits, and leave out the rarest labels "
        'of yeast, human and eukaryote, as its label counts suggest ("the paper\'s labels").'
    )
    blocks: list[Block] = [lead, _table1(studies), _table2(studies), _table3(studies)]
    blocks += [*_rare_tables(studies), *figures(studies)]
    return Section("The paper's tables and figures", blocks)


def _table1(studies: PaperStudies) -> Table:
    entries = catalogue()
    networks = dosa(studies("mll"), "fmm").wanted
    splits = {runs.dataset: runs.split for runs in studies("mll").runs if runs.finished}
    tasks = {runs.dataset: runs.split for runs in studies("cmll", "file").runs if runs.finished}
    rows = []
    for name in dict.fromkeys(PAPER["plain_sets"] + PAPER["continual_sets"]):
        entry = entries[name]
        sizes = [entry.train_rows, entry.test_rows, entry.n_features, len(entry.paper_labels)]
        if split := splits.get(name) or tasks.get(name):
            sizes = [len(split.Y_train), len(split.Y_test), split.n_features, split.Y_test.shape[1]]
        state = "missing" if name in studies.missing else "" if split else "not run"
        row = [Cell(name, state), *map(count_cell, [*sizes, entry.n_labels])]
        for size in ("n_layers", "n_neurons"):
            count = networks[name].arguments.get(size) if name in networks else None
            row.append(count_cell(count))
        cut = tasks.get(name, entry)
        for per_task in (cut.task_rows, cut.task_labels):
            is_cut = name in PAPER["continual_sets"]
            row.append(Cell(_run_lengths(per_task)) if is_cut else NOTHING)
        rows.append(Row(row))
    columns: Columns = [
        "data set",
        *(("rows", part) for part in ("train", "test")),
        "features",
        *(("labels", part) for part in ("used", "all")),
        *(("DOSA", part) for part in ("hidden layers", "neurons")),
        *(("per task", part) for part in ("rows", "labels")),
    ]
    caption = "The data sets, their networks and their continual tasks."
    return Table("table1", "Table I", caption, columns, rows)


def _run_lengths(sizes: list[int]) -> str:
    """
    >>> _run_lengths([310, 310, 310, 310, 622]), _run_lengths([43, 43, 43])
    ('4 × 310, 622', '43, 43, 43')
    """
    runs = [(size, len(list(run))) for size, run in groupby(sizes)]
    return ", ".join(f"{n} × {size}" if n > 3 else ", ".join([str(size)] * n) for size, n in runs)


def _table2(studies: PaperStudies) -> Table:
    caption = "F1 with the gradient flowing through the focal factor (fmm_grad), or stopped (fmm)."
    details = f"{SPREAD} The paper's foodtruck split may differ from ours."
    datasets = [name for name in PAPER["plain_sets"] if name in printed_with("fmm_grad")]
    rows = _rows(studies("mll"), datasets, ("fmm_grad", "fmm"), F1_METRICS, PRINTED_F1)
    return Table("table2", "Table II", caption, _columns(F1_METRICS), rows, details)


def _table3(studies: PaperStudies) -> Table:
    caption = "F1 with the plain margin loss (mm) and the focal one (fmm)."
    details = f"{SPREAD} A dash stands where the paper prints no number."
    both = {name: PRINTED_F1[name] for name in printed_with("mm", "fmm")}
    rows = _rows(studies("mll"), PAPER["plain_sets"], ("mm", "fmm"), F1_METRICS, both)
    return Table("table3", "Table III", caption, _columns(F1_METRICS), rows, details)


def _rare_tables(studies: PaperStudies) -> list[Table]:
    caption = "F1 of the rarest label, and the inverse-weighted F1 (F_iw), on {}."
    details = f"With each data set stand that label and its training / test rows. {SPREAD}"
    doubt = " Each printed pair for the rarest label sums to 1, so these may not be F1 scores."
    mll, losses = studies("mll"), ("mm", "fmm")
    rows = _rows(mll, PAPER["plain_sets"], losses, RARE_METRICS, PRINTED_RARE)
    text = caption.format("the paper's labels")
    tables = [Table("table4", "Table IV", text, _columns(RARE_METRICS), rows, details + doubt)]
    if (whole := studies("all_labels")).scored:
        rows = _rows(whole, PAPER["plain_sets"], losses, RARE_METRICS, None)
        columns = ["data set", "loss", *(METRIC_NAMES[metric] for metric in RARE_METRICS)]
        title, text = "Table IV on all labels", caption.format("all labels")
        tables.append(Table("table4_all_labels", title, text, columns, rows, details, folded=True))
    return tables


def _columns(metrics: Sequence[str]) -> Columns:
    sides = [(METRIC_NAMES[metric], side) for metric in metrics for side in ("ours", "paper")]
    return ["data set", "loss", *sides]


def _rows(
    comparison: Comparison,
    datasets: list[str],
    losses: Sequence[str],
    metrics: Sequence[str],
    printed: dict[str, dict[str, list[float]]] | None,
) -> list[Row]:
    """For each data set a row for each loss, and one for the trivial baseline."""
    networks = [dosa(comparison, loss) for loss in losses]
    rows = []
    for dataset in datasets:
        trivial = [arm for arm in comparison.trivial if dataset in arm.runs]
        arms, names = networks + trivial, [*losses, *(arm.name for arm in trivial)]
        columns = []
        for index, metric in enumerate(metrics):
            ours = [cells.score_cell(comparison, arm, dataset, metric) for arm in arms]
            columns.append(cells.bold_best(ours[:2], networks) + ours[2:])
            if printed is not None:
                theirs = [printed.get(dataset, {}).get(loss) for loss in names]
                columns.append([value_cell(row[index] if row else None, 4) for row in theirs])
        name = Cell(dataset)
        if "rarest_label_f1" in metrics and (runs := networks[0].runs.get(dataset)):
            split, label = runs.split, runs.rarest_label
            support = f"{split.Y_train[:, label].sum():.0f} / {split.Y_test[:, label].sum():.0f}"
            name = Cell(dataset, f"{split.label_names[label]}: {support}")
        rows += [
            Row([name, loss, *scores], arm.on([dataset]).wanted.values())
            for arm, loss, *scores in zip(arms, names, *columns, strict=True)
        ]
    return rows
