"""Scores that a predictor can reach without looking at its input: the paper's, and ours."""

import numpy as np

from dosa.metrics import macro_f1
from dosa_pipeline.report.paper.constant_predictors import NEAR, ConstantPredictors, Match
from dosa_pipeline.report.paper.lookup import PaperStudies, dosa
from dosa_pipeline.report.paper.printed import PRINTED_F1, PRINTED_RARE
from dosa_pipeline.report.render.cells import NOTHING, TIE, counted, listed, number, value_cell
from dosa_pipeline.report.render.document import Block, Cell, Columns, Finding, Row, Section, Table
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import Runs

UNLIKELY = 0.001  # a match is only counted as a finding if chance gives it less often


def section(studies: PaperStudies) -> Section:
    mll = {runs.dataset: runs for runs in studies("mll").runs if runs.finished}
    blocks: list[Block] = [
        "A predictor that always says the same labels has scores that follow from the label "
        "counts of the test set, and with rare labels those scores can look respectable."
    ]
    findings = []
    if printed := [runs for name in PRINTED_F1 if (runs := mll.get(name))]:
        table, finding = _printed_f1(printed)
        findings.append(finding)
        courtesy = (
            "These are observations about numbers, on test sets that we infer to be the paper's. "
            "They do not say how the numbers came about."
        )
        blocks += [courtesy, table]
    if rare := [runs for name in PRINTED_RARE if (runs := mll.get(name))]:
        blocks.append(_printed_rare(rare))
    findings += _against_every_label(studies("mll"))
    return Section("Predictors that ignore their input", blocks, findings)


def _printed_f1(sets: list[Runs]) -> tuple[Table, Finding]:
    rows, unlikely, doubtful, beaten = [], 0, 0, 0
    for runs in sets:
        truth = runs.split.Y_test
        predictors, every_label = ConstantPredictors(truth), macro_f1(truth, np.ones_like(truth))
        for loss, scores in PRINTED_F1[runs.dataset].items():
            match = predictors.match(*scores)
            unlikely += bool(match.label_sets) and match.chance < UNLIKELY
            doubtful += bool(match.label_sets) and match.chance >= UNLIKELY
            beaten += every_label > scores[1]
            row = [*(value_cell(score, 4) for score in scores), *_match_cells(match)]
            rows.append(Row([runs.dataset, loss, *row, value_cell(every_label, 4)]))
    columns: Columns = [
        "data set",
        "loss",
        *(("printed F1", name) for name in ("micro", "macro", "weighted")),
        *(("constant predictor with the same three", name) for name in ("labels", "by chance")),
        ("all-positive baseline", "macro F1"),
    ]
    caption = "The printed rows against every fixed set of labels, counted from 0."
    details = (
        f"The chance of a match is the share of all score triples within {number(NEAR)} of the "
        "printed one that some fixed set also gives, to four decimals. A match counts if that is "
        f"below 1 in {1 / UNLIKELY:,.0f}."
    )
    lead = (
        f"In {unlikely} of {len(rows)} rows of the paper's tables, all three printed F1 scores "
        "equal those of a predictor that ignores its input."
    )
    text = f"{doubtful} more match too, but that may be chance. " if doubtful else ""
    text += f"The all-positive baseline beats {beaten} of the {len(rows)} in macro F1."
    table = Table("constant_printed", "Tables II and III, checked", caption, columns, rows, details)
    table.formerly = {"all-positive baseline: macro F1": "every label: macro F1"}
    return table, Finding(lead, text)


def _match_cells(match: Match) -> list[Cell]:
    if not match.label_sets:
        return [Cell("none", kind="absent"), NOTHING]
    first, *others = match.label_sets
    labels = "{" + ", ".join(map(str, first)) + "}"
    odds = float(f"{1 / match.chance:.2g}")
    return [
        Cell(labels, f"and {counted(len(others), 'other set')}" if others else "", bold=True),
        Cell(f"1 in {odds:,.0f}", kind="number", numbers={"": match.chance}),
    ]


def _printed_rare(sets: list[Runs]) -> Table:
    rows = []
    for runs in sets:
        column = runs.split.Y_test[:, runs.rarest_label]
        printed = [PRINTED_RARE[runs.dataset][loss][0] for loss in ("mm", "fmm")]
        accuracies = [float(column.mean()), 1 - float(column.mean())]
        equal = all(f"{a:.4f}" == f"{b:.4f}" for a, b in zip(printed, accuracies, strict=True))
        label = Cell(runs.split.label_names[runs.rarest_label])
        share = f"{column.sum():.0f} of {len(column):,}"
        numbers = [value_cell(value, 4) for value in [*printed, *accuracies]]
        rows.append(Row([runs.dataset, label, share, *numbers, "yes" if equal else "no"]))
    columns: Columns = [
        "data set",
        *(("rarest label", name) for name in ("name", "test rows")),
        *(("printed", loss) for loss in ("mm", "fmm")),
        *(("accuracy of always saying", answer) for answer in ("yes", "no")),
        "equal",
    ]
    caption = "The printed scores of the rarest label beside the accuracy of a fixed answer."
    details = "Where they are equal, the column seems to hold accuracies, which are not F1 scores."
    return Table("constant_rarest", "Table IV, checked", caption, columns, rows, details)


def _against_every_label(mll: Comparison) -> list[Finding]:
    above = {
        dataset: bool(runs.values("macro_f1").mean() > trivial + TIE)
        for dataset, runs in dosa(mll, "fmm").runs.items()
        if (trivial := mll.trivial_score(dataset, "macro_f1")) is not None
    }
    winners = [dataset for dataset, is_above in above.items() if is_above]
    lead = (
        "In our runs, DOSA with the focal loss has a higher macro F1 than the all-positive "
        f"baseline on {len(winners)} of {counted(len(above), 'data set')}."
    )
    text = f"It does so on {listed(winners)}." if 0 < len(winners) < len(above) else ""
    return [Finding(lead, text)] if above else []
