"""`dosa explain`: which features pushed a row's score for a label up or down."""

import csv
import io
import sys
from argparse import Namespace
from collections.abc import Iterator
from math import ceil
from pathlib import Path
from typing import Any

from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions
from dosa_pipeline.cli.commands._reading import add_read_options, stated_options, warn
from dosa_pipeline.cli.commands.predict import as_text

_FEWEST_ROWS, _MOST_ROWS = 20, 500  # of the background


def register(subparsers: Any) -> None:
    summary = "print, as CSV, the features that pushed a row's scores up or down"
    parser = subparsers.add_parser(
        "explain",
        help=summary,
        description=summary,
        epilog="For each label, the lines before (score) add up to it. "
        "The baseline is the mean score of the file's rows, and a feature gets what it adds "
        f"beyond its mean on them. In a file of under {_FEWEST_ROWS} rows, it is the score of a "
        "row that has no word and each other feature's median.",
    )
    parser.add_argument("model", metavar="MODEL", type=Path, help="a saved DOSA+ model")
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("--row", type=int, default=1, help="of the data, from 1 (default: 1)")
    parser.add_argument(
        "--label",
        action="append",
        help="may be repeated (default: the predicted labels, or else the one that scores highest)",
    )
    parser.add_argument(
        "--top", type=int, default=10, help="how many features to name; 0 for all (default: 10)"
    )
    add_read_options(parser, labels=False)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from dosa_pipeline.cli.commands._models import load_for_files, taking_arrays

    if arguments.top < 0:
        raise InputError(f"--top must be 0 or more, not {arguments.top}.")
    options = ReadOptions.of(stated_options(arguments))
    model = load_for_files(arguments.model, arguments.file, options, trust_code=False)
    if not hasattr(model, "explain"):
        raise InputError(f"A {type(model).__name__} gives no explanations. Only DOSA+ does.")
    X, notes = model.preprocessor_.transform_file(arguments.file, options)
    warn(notes)
    if not 1 <= arguments.row <= X.shape[0]:
        raise InputError(
            f"{arguments.file} has {X.shape[0]} row(s), counted from 1, and no row {arguments.row}."
        )
    with taking_arrays():
        row = X[arguments.row - 1 : arguments.row]
        background = X[:: ceil(X.shape[0] / _MOST_ROWS)] if X.shape[0] >= _FEWEST_ROWS else None
        lines = list(_lines(model, row, background, arguments.label, arguments.top))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([["label", "feature", "value", "contribution"], *lines])


def _lines(
    model: Any, row: Any, background: Any, labels: list[str] | None, top: int
) -> Iterator[list[str]]:
    import numpy as np
    from scipy import sparse

    names = model.preprocessor_.feature_names
    values = row.toarray() if sparse.issparse(row) else row
    scores = dict(zip(model.label_names_, model.decision_function(values).ravel(), strict=True))
    ranked = sorted(scores, key=lambda label: -scores[label])
    for label in labels or [label for label in ranked if scores[label] > 0] or ranked[:1]:
        (shares,), baseline = model.explain(values, label, background=background)
        order = np.argsort(-abs(shares), kind="stable")[: np.count_nonzero(shares)]
        named, others = np.split(order, [top or len(order)])
        parts = [(as_text(names[at]), f"{values[0, at]:.6g}", shares[at]) for at in named]
        if len(others):
            parts.append((f"({len(others)} other features)", "", shares[others].sum()))
        parts += [("(baseline)", "", baseline), ("(score)", "", scores[label])]
        yield from ([as_text(label), name, value, f"{share:.6g}"] for name, value, share in parts)
