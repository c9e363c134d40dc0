"""`dosa inspect`: what was understood of a data file."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from dosa.datasets.options import ReadOptions
from dosa_pipeline.cli.commands._reading import add_read_options, print_table, stated_options, warn


def register(subparsers: Any) -> None:
    summary = "show the rows, features and labels that a data file holds"
    parser = subparsers.add_parser("inspect", help=summary, description=summary)
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("--test", metavar="FILE", type=Path, help="look for training rows in it")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_read_options(parser)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from dosa.datasets.summary import summarise

    facts = summarise(arguments.file, ReadOptions.of(stated_options(arguments)), arguments.test)
    if arguments.json:
        print(json.dumps(facts, indent=2))
        return
    unit = facts.get("labels_at", "row")
    n_rows, counts = facts["steps" if unit == "step" else "rows"], facts["label_counts"]
    overview = {"rows": f"{n_rows:,}"}
    if unit != "row":
        overview = {"sequences": f"{facts['rows']:,}", "steps": f"{facts['steps']:,}"}
        overview["steps in a sequence"] = f"{facts['shortest']:,} to {facts['longest']:,}"
    overview |= {
        **({"groups": f"{facts['groups']:,}"} if facts["groups"] else {}),
        "feature columns": f"{facts['raw_features']:,}",
        "features once encoded": f"{facts['features']:,}",
        "missing feature cells": f"{facts['missing_cells']:,}",
        "labels": f"{facts['labels']:,}",
        f"labels per {unit}": f"{facts['positive_label_cells'] / n_rows:.2f}",
        "unknown label cells": f"{facts['unknown_label_cells']:,}",
        f"{unit}s without a label": f"{facts['rows_without_label']:,}",
        "mean imbalance": _ratio(facts["mean_imbalance"]),
    }
    print_table([list(item) for item in overview.items()])
    print()
    rows = [
        [name, f"{count:,}", f"{count / n_rows:.1%}", _ratio(facts["imbalance"][name])]
        for name, count in counts.items()
    ]
    print_table([["label", f"{unit}s", "share", "imbalance"], *rows])
    warn(facts["warnings"])


def _ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
