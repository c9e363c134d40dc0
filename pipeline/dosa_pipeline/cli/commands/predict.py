"""`dosa predict`: a saved model's labels and scores for the rows of a file."""

import csv
import io
import sys
from argparse import Namespace
from itertools import compress
from pathlib import Path
from typing import Any

from dosa.datasets.options import ReadOptions
from dosa_pipeline.cli.commands._reading import add_read_options, stated_options, warn

_ROWS_AT_ONCE = 4096


def register(subparsers: Any) -> None:
    summary = "print a CSV row of predicted labels and scores for each row of a file"
    parser = subparsers.add_parser(
        "predict",
        help=summary,
        description=summary,
        epilog="A score is positive where its label is predicted. "
        "Columns are matched by name, and those that the model does not use are passed over.",
    )
    parser.add_argument("model", metavar="MODEL", type=Path)
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument(
        "--trust-code", action="store_true", help="let the model import the code that it names"
    )
    add_read_options(parser, labels=False)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from dosa_pipeline.cli.commands._models import load_for_files

    options = ReadOptions.of(stated_options(arguments))
    model = load_for_files(
        arguments.model, arguments.file, options, trust_code=arguments.trust_code
    )
    X, notes = model.preprocessor_.transform_file(arguments.file, options)
    warn(notes)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    names, writer = model.label_names_, csv.writer(sys.stdout, lineterminator="\n")
    heading = "labels"
    while heading in names:
        heading += "_"
    writer.writerow([heading, *map(_as_text, names)])
    with tqdm(total=X.shape[0], unit="row", delay=2, leave=False, disable=None) as progress:
        for start in range(0, X.shape[0], _ROWS_AT_ONCE):
            scores = model.decision_function(X[start : start + _ROWS_AT_ONCE])
            for row in scores.reshape(len(scores), -1).tolist():
                predicted = "|".join(compress(names, (score > 0 for score in row)))
                writer.writerow([_as_text(predicted), *(f"{score:.6g}" for score in row)])
            progress.update(len(scores))


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
