"""Where the results come from, and what they lack."""

from collections import Counter, defaultdict

from dosa_pipeline.report.render.cells import count_cell, counted, listed, value_cell
from dosa_pipeline.report.render.document import (
    Block,
    Cell,
    Facts,
    Finding,
    Listing,
    Row,
    Section,
    Table,
)
from dosa_pipeline.report.stats.runs import Studies


def warnings(studies: Studies) -> list[Finding]:
    """What a reader must know before any number."""
    said = []
    if short := [runs for runs in studies.runs if runs.is_short]:
        unfinished = sum(len(runs.rows) - len(runs.finished) for runs in short)
        text = (
            f"{counted(unfinished, 'run')} did not finish. Each table and figure that lacks one "
            "says so, and the causes are under Provenance. Run dvc repro to try them again."
        )
        said.append(Finding("This report is partial.", text))
    if studies.missing:
        text = "Marked where it belongs, left out of every mean, and tried again on the next run."
        said.append(Finding(f"Missing data: {listed(studies.missing)}.", text))
    return said


def section(studies: Studies) -> Section:
    facts = studies.results.provenance
    hint = "A table's rows end with their runs, as a filter for the search box of mlflow ui."
    seeds = sorted({row["seed"] for runs in studies.runs for row in runs.rows})
    items = {
        "Commit": facts.get("commit") or "unknown",
        "Seeds": ", ".join(map(str, seeds)),
        "Hardware": _spelt(facts.get("hardware", {})),
        "Versions": _spelt(facts.get("versions", {})),
        "MLflow": f"{facts.get('tracking_uri')}. {hint}",
        "Missing data sets": listed(studies.missing),
    }
    tables = [*_unfinished(studies), _datasets(studies), _times(studies)]
    parameters = Listing("params.yaml", facts.get("parameters", ""))
    return Section("Provenance", [Facts(items), *tables, parameters])


def _spelt(facts: dict[str, str]) -> str:
    return "; ".join(f"{name} {value}" for name, value in facts.items() if value) or "unknown"


def _unfinished(studies: Studies) -> list[Block]:
    rows = []
    for comparison in studies.comparisons:
        for runs in (runs for runs in comparison.runs if runs.is_short):
            place = [comparison.title, runs.dataset, runs.name]
            causes = Counter(row["failure"] for row in runs.rows if row["failure"])
            rows += [
                Row([*place, count_cell(count), Cell(cause, kind="prose")])
                for cause, count in causes.items()
            ]
    columns = ["study", "data set", "method", "seeds", "cause"]
    table = Table(
        "unfinished", "Unfinished runs", "Seeds that have no result.", columns, rows, len(rows) > 20
    )
    return [table] if rows else []


def _datasets(studies: Studies) -> Table:
    rows = []
    for name, facts in studies.results.datasets.items():
        checksums = "; ".join(map(" ".join, facts.get("checksums", {}).items()))
        credit = Cell(facts.get("credit") or "", kind="prose")
        state = "missing" if facts["missing"] else ""
        rows.append(Row([Cell(name, state), credit, Cell(checksums, kind="checksums")]))
    columns, caption = ["data set", "credit", "checksums"], "The data belongs to those credited."
    return Table("provenance_data", "Data sets", caption, columns, rows, folded=True)


def _times(studies: Studies) -> Table:
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    for runs in studies.runs:
        seconds[runs.facts["study"], runs.facts["method"]] += runs.values("fit_seconds").tolist()
    rows = [
        Row([study, method, count_cell(len(times)), value_cell(sum(times) / len(times), 2)])
        for (study, method), times in seconds.items()
        if times
    ]
    caption = "Time in training, as the workers measured it beside whatever else they were doing."
    columns = ["study", "method", "runs", "mean seconds"]
    return Table("provenance_times", "Training time", caption, columns, rows, True)
