"""`dosa score`: how well a saved model does on a labelled file."""

import json
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions
from dosa_pipeline.cli.commands._reading import add_read_options, print_table, stated_options, warn

_HEADINGS = {
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "mean_average_precision": "mAP",
    "hamming_loss": "Hamming loss",
    "subset_accuracy": "subset accuracy",
}


def register(subparsers: Any) -> None:
    summary = "show a saved model's scores on a labelled file, overall and for each label"
    parser = subparsers.add_parser(
        "score",
        help=summary,
        description=summary,
        epilog="Without --labels or --tags, the labels are read as in the model's training file.",
    )
    parser.add_argument("model", metavar="MODEL", type=Path)
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--trust-code", action="store_true", help="let the model import the code that it names"
    )
    add_read_options(parser)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from dosa_pipeline.cli.commands._scores import BASELINE

    facts, unit = _score(arguments)
    if arguments.json:
        print(json.dumps(facts, indent=2))
        return
    rows = [
        [name, *("-" if scores[key] is None else f"{scores[key]:.3f}" for key in _HEADINGS)]
        for name, scores in ((facts["model"], facts), (BASELINE, facts["baseline"]))
    ]
    print_table([[f"{facts['rows']:,} {unit}", *_HEADINGS.values()], *rows])
    print()
    rows = [
        [
            name,
            *(f"{value:,}" if key == "support" else f"{value:.3f}" for key, value in each.items()),
        ]
        for name, each in facts["labels"].items()
    ]
    print_table([["label", "precision", "recall", "F1", "support", "F1 if always said"], *rows])
    warn(facts["warnings"])


def _score(arguments: Namespace) -> tuple[dict[str, Any], str]:
    import numpy as np

    from dosa._numerics.sequences import pool_steps
    from dosa.datasets.examples import read_to_score
    from dosa.datasets.readers.table import listed
    from dosa_pipeline.cli.commands._models import load_for_files
    from dosa_pipeline.cli.commands._scores import Answers, failures, seen_rows, unit_of

    file, options = arguments.file, ReadOptions.of(stated_options(arguments))
    for name in ("group", "test_labels_file"):
        if getattr(options, name) is not None:
            raise InputError(f"Nothing is held out here: drop --{name.replace('_', '-')}.")
    model = load_for_files(arguments.model, file, options, trust_code=arguments.trust_code)
    test = read_to_score(file, options, model.preprocessor_, model.label_names_)
    if np.isnan(pool_steps(test.Y)).all():
        raise InputError(f"{file} has no known cell of the model's labels, so nothing is scored.")
    answers = Answers.of(model, test.X, test.Y, model.label_names_)
    (seen, warnings), labels = seen_rows(model, test.X), answers.by_label()
    if absent := [name for name in model.label_names_ if name not in labels]:
        warnings.append(f"The file says nothing of {listed(absent)}, which are not scored.")
    overall, baseline = (
        {key: None if math.isnan(score) else score for key, score in each.overall().items()}
        for each in (answers, answers.baseline())
    )
    facts = {
        "model": type(model).__name__,
        "rows": len(test.Y),
        "rows_seen_in_training": int(seen.sum()),
        **overall,
        "baseline": baseline,
        "labels": labels,
        "warnings": test.notes + warnings + failures(labels),
    }
    return facts, unit_of(test.X)
