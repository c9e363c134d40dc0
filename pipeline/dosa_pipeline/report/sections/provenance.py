"""Where the results come from, and what they lack."""

from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import median

from dosa_pipeline.report.render.cells import count_cell, counted, listed, shortened, value_cell
from dosa_pipeline.report.render.document import (
    Block,
    Cell,
    Columns,
    Finding,
    Link,
    Listing,
    Page,
    Row,
    Section,
    Table,
)
from dosa_pipeline.report.stats.arms import runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import Evidence, Runs


def warnings(evidence: Evidence) -> list[Finding]:
    """What a reader must know before any number."""
    said, facts = [], evidence.results.provenance
    if causes := Counter(cause for runs in evidence.runs if runs.is_short for cause in runs.causes):
        ((commonest, _),) = causes.most_common(1)
        text = (
            f"{counted(causes.total(), 'run')} did not finish, most often with the cause "
            f"“{shortened(commonest, 240)}”. Each table and figure that lacks one says so, and "
            "Provenance lists them. Run dvc repro to try them again."
        )
        said.append(Finding("This report is partial.", text))
    if evidence.missing:
        text = "Marked where it belongs, left out of every mean, and tried again on the next run."
        said.append(Finding(f"Missing data: {listed(evidence.missing)}.", text))
    if facts.get("scores_source") == "store":
        said.append(Finding("These scores did not come from MLflow.", facts["scores_note"]))
    elif facts.get("scores_edited"):
        said.append(Finding("Some scores were changed in MLflow.", facts["scores_note"]))
    return said


def page(evidence: Evidence, comparisons: list[Comparison]) -> Page:
    lacking = [
        *_causes(comparisons, lambda runs: runs.is_short, "unfinished", "Unfinished runs"),
        *_causes(comparisons, lambda runs: runs.is_over_the_limit, "over_limit", "Over the limit"),
    ]
    sections = [
        Section("Origin", _origin(evidence)),
        *([Section("Runs without a result", lacking)] if lacking else []),
        Section("Runs that ignore their input", _constant(comparisons)),
    ]
    return Page("provenance.html", "Provenance", "", sections)


def _origin(evidence: Evidence) -> list[Block]:
    facts = evidence.results.provenance
    hint = "A table's rows end with their runs, as a filter for the search box of mlflow ui."
    seeds = sorted({row["seed"] for runs in evidence.runs for row in runs.rows})
    items = {
        "Commit": facts.get("commit") or "unknown",
        "Seeds": ", ".join(map(str, seeds)),
        "Hardware": _spelt(facts.get("hardware", {})),
        "Versions": _spelt(facts.get("versions", {})),
        "Scores": facts.get("scores_note", "The scores were computed from the fit store."),
        "MLflow": f"{facts.get('tracking_uri')}. {hint}",
        "Missing data sets": listed(evidence.missing),
    }
    parameters = Listing("params.yaml", facts["parameters"])
    return [
        [Link("", *each) for each in items.items()],
        _datasets(evidence),
        _times(evidence),
        parameters,
    ]


def _spelt(facts: dict[str, str]) -> str:
    return "; ".join(f"{name} {value}" for name, value in facts.items() if value) or "unknown"


def _causes(
    comparisons: list[Comparison], is_listed: Callable[[Runs], bool], name: str, title: str
) -> list[Block]:
    rows = [
        Row([each.title, runs.dataset, runs.name, count_cell(count), Cell(cause, kind="prose")])
        for each in comparisons
        for runs in filter(is_listed, each.runs)
        for cause, count in Counter(runs.causes).items()
    ]
    columns = ["study", "data set", "method", "seeds", "cause"]
    return [Table(name, title, "Seeds that have no result.", columns, rows)] if rows else []


def _constant(comparisons: list[Comparison]) -> list[Block]:
    rows, total, constant = [], 0, 0
    for comparison in comparisons:
        for runs in runs_of(comparison.with_role("method", "contrast", "reference")):
            flagged, seeds = int(runs.values("ignores_input").sum()), len(runs.finished)
            total, constant = total + seeds, constant + flagged
            if flagged:
                place = [comparison.title, runs.name, runs.dataset]
                rows.append(Row([*place, count_cell(flagged), count_cell(seeds)], [runs]))
    text = (
        f"Of {counted(total, 'run')}, baselines aside, {constant:,} give every test row "
        "the same labels."
    )
    if not rows:
        return [text]
    seeds_columns = ("seeds", "that ignore the input"), ("seeds", "all")
    columns: Columns = ["study", "method", "data set", *seeds_columns]
    caption = "Runs whose predictions are the same for every test row."
    title = "Runs that ignore their input"
    table = Table("constant_ours", title, caption, columns, rows, folded=True)
    return [f"{text} Tables of scores mark them with ‡.", table]


def _datasets(evidence: Evidence) -> Table:
    rows = []
    for name, facts in evidence.results.datasets.items():
        checksums = "; ".join(map(" ".join, facts.get("checksums", {}).items()))
        credit = Cell(facts.get("credit") or "", kind="prose")
        state = "missing" if facts["missing"] else ""
        rows.append(Row([Cell(name, state), credit, Cell(checksums, kind="checksums")]))
    columns, caption = ["data set", "credit", "checksums"], "The data belongs to those credited."
    return Table("provenance_data", "Data sets", caption, columns, rows, folded=True)


def _times(evidence: Evidence) -> Table:
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    for runs in evidence.runs:
        seconds[runs.facts["study"], runs.method_name] += runs.values("fit_seconds").tolist()
    rows = [
        Row([study, method, count_cell(len(times)), value_cell(median(times), 2)])
        for (study, method), times in seconds.items()
        if times
    ]
    caption = "As the workers measured it, beside whatever else they were doing."
    columns = ["study", "method", "runs", "median seconds"]
    return Table("provenance_times", "Training time", caption, columns, rows, folded=True)
