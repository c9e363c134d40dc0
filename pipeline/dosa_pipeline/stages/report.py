"""Render what collect exported."""

from pathlib import Path

from dosa_pipeline.report.writing import write_report
from dosa_pipeline.storage.results import Results


def run(root: Path) -> None:
    report = write_report(Results.read(root), root / "reports")
    for warning in report.front.warnings:
        print(warning.lead)
    print("The report is in reports/index.html.")
