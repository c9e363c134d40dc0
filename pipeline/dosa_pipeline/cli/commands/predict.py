"""`dosa predict`: a saved model's labels and scores for the rows of a file."""

import csv
import io
import sys
from argparse import Namespace
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions
from dosa_pipeline.cli.commands._reading import add_read_options, stated_options, warn

if TYPE_CHECKING:
    from dosa.datasets.readers.table import RawTable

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
    parser.add_argument(
        "--probabilities", action="store_true", help="print those in place of the scores"
    )
    add_read_options(parser, labels=False)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from dosa_pipeline.cli.commands._models import load_for_files, taking_arrays

    options = ReadOptions.of(stated_options(arguments))
    model = load_for_files(
        arguments.model, arguments.file, options, trust_code=arguments.trust_code
    )
    if arguments.probabilities and not hasattr(model, "predict_proba"):
        raise InputError(
            f"A {type(model).__name__} gives scores but no probabilities. "
            "Drop --probabilities, or fit with --method plus."
        )
    fitted = model.preprocessor_
    table = fitted.read_rows(arguments.file, options)
    keys = _keys(table, fitted.complete(options, None), fitted.labels_at)
    X, notes = fitted.encode_all(table)
    warn(notes)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    headings, writer = list(model.label_names_), csv.writer(sys.stdout, lineterminator="\n")
    for heading in "labels", *reversed(keys):
        while heading in headings:
            heading += "_"
        headings.insert(0, heading)
    key_cells = zip(*keys.values(), strict=True) if keys else repeat(())
    with (
        taking_arrays() as caught,
        tqdm(total=X.shape[0], unit="row", delay=2, leave=False, disable=None) as progress,
    ):
        for start in range(0, X.shape[0], _ROWS_AT_ONCE):
            block = X[start : start + _ROWS_AT_ONCE]
            rows = _rows(model, block, arguments.probabilities)
            if start == 0:  # only now, so that a refusal prints nothing
                writer.writerow(map(as_text, headings))
            writer.writerows([*next(key_cells), *row] for row in rows)
            progress.update(block.shape[0])
    warn(str(warning.message) for warning in caught)


def _keys(table: "RawTable", options: ReadOptions, labels_at: str) -> dict[str, list[str]]:
    """The columns that say which item, sequence or step each printed row is of."""
    import numpy as np

    from dosa.datasets.readers.columns import Names

    def column(option: str, rows: Any = slice(None)) -> dict[str, list[str]]:
        found = Names.of(table).select(getattr(options, option), f"--{option}")
        return {table.names[at]: list(map(as_text, table.texts(at, rows))) for at in found}

    if (lengths := table.lengths) is None:
        return column("item")
    starts, owners = lengths.cumsum() - lengths, np.arange(len(lengths)).repeat(lengths)
    rows = np.arange(len(table)) if labels_at == "step" else starts
    keys = column("sequence", rows) or {"sequence": (owners[rows] + 1).tolist()}
    if labels_at == "step":
        keys |= column("time") or {"step": (rows - starts[owners] + 1).tolist()}
    return keys


def _rows(model: Any, X: Any, probabilities: bool) -> list[list[str]]:
    """For each row or step, its predicted labels and then a figure for each label."""
    from dosa_pipeline.cli.commands._models import scores_of

    scores = scores_of(model, X)
    figures = scores_of(model, X, "predict_proba") if probabilities else scores
    words = [_words(model, name) for name in model.label_names_]
    rows = []
    for said, row in zip((scores > 0).tolist(), figures.tolist(), strict=True):
        labels = "|".join(filter(None, (pair[yes] for pair, yes in zip(words, said, strict=True))))
        rows.append([as_text(labels), *(f"{figure:.6g}" for figure in row)])
    return rows


def _words(model: Any, label: str) -> list[str]:
    """What stands for a no and for a yes. A label with classes such as ham and spam gives those."""
    if label not in model.label_classes_:
        return ["", label]
    prefix = f"{label}=" if len(model.label_names_) > 1 else ""
    return [f"{prefix}{value}" for value in model.label_classes_[label]]


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
