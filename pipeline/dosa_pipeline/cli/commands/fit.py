"""`dosa fit`: train on a file, show held-out scores, and save the model."""

import json
from argparse import Namespace
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dosa
from dosa._utils.errors import InputError, suggest
from dosa.datasets.options import ReadOptions
from dosa_pipeline.cli.commands._reading import add_read_options, print_table, stated_options, warn

if TYPE_CHECKING:
    from dosa.datasets import Dataset
    from dosa.datasets.readers.labels import Labelled

_METHODS = {
    "plus": "DOSAPlusClassifier",
    "dosa": "DOSAClassifier",
    "sea": "SEAClassifier",
    "cifdm": "CIFDMClassifier",
}


def register(subparsers: Any) -> None:
    summary = "train a model on a data file, show held-out scores, and save it"
    parser = subparsers.add_parser(
        "fit",
        help=summary,
        description=summary,
        epilog="Rows that are held out for the scores join the "
        "training of the saved model; those of a test file never do.",
    )
    add = parser.add_argument
    add("file", metavar="FILE", type=Path)
    add("-o", "--output", metavar="MODEL", type=Path, help="with --update, by default that model")
    add("--update", metavar="MODEL", type=Path, help="teach this saved model the file's labels")
    add("--trust-code", action="store_true", help="let that model import the code that it names")
    add("--method", choices=list(_METHODS), help="default: plus, which is DOSA+")
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="a method's argument")
    add("--seed", type=int, default=0, help="of the split and of a new model (default: 0)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--test", metavar="FILE", type=Path, help="score on this file")
    add("--test-size", metavar="SHARE", type=float, default=0.3, help="default: 0.3; 0 for none")
    add_read_options(parser)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from dosa.datasets.reading import prepare, read_labelled

    options = ReadOptions.of(stated_options(arguments))
    output = _check_output(arguments)
    start = _starting_model(arguments, options)
    fitted = getattr(start, "preprocessor_", None)
    labelled = read_labelled(arguments.file, options, fitted)
    names = _label_names(labelled, start)
    split = {"test": arguments.test, "test_size": arguments.test_size, "seed": arguments.seed}
    dataset = prepare(labelled, options, fitted=fitted, **split)
    warn(dataset.notes)
    model = _learn(start, dataset, names)
    if len(dataset.Y_test):
        _show_scores(model, dataset, names)
        if arguments.test is None and labelled.table.train_rows is None:
            dataset = prepare(labelled, options, fitted=fitted)
            model = _learn(start, dataset, names)
    dosa.save_model(model, output, preprocessor=dataset.preprocessor)
    n_new = len(model.label_names_) - len(getattr(start, "label_names_", []))
    labels = f"{len(model.label_names_)} labels" + (f", {n_new} new" if arguments.update else "")
    print(f"Saved {output}: {labels}, trained on {len(dataset.Y_train):,} rows of this file.")


def _check_output(arguments: Namespace) -> Path:
    from dosa.io.saved_models import is_saved_model

    output = arguments.output or arguments.update
    if output is None:
        raise InputError("Say where to save the model: -o MODEL.")
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give -o the name of a file, such as model.dosa.")
    if output.is_file() and output.stat().st_size and not is_saved_model(output):
        raise InputError(f"{output} is not a saved model, so it stays. Give -o another name.")
    return output


def _starting_model(arguments: Namespace, options: ReadOptions) -> Any:
    if arguments.seed < 0:
        raise InputError(f"--seed must be 0 or more, not {arguments.seed}.")
    if arguments.update is None:
        model = getattr(dosa, _METHODS[arguments.method or "plus"])(random_state=arguments.seed)
    elif arguments.method or arguments.set:
        raise InputError(
            "--update keeps the model's method and arguments: drop --method and --set."
        )
    else:
        from dosa_pipeline.cli.commands._models import load_for_files

        model = load_for_files(
            arguments.update, arguments.file, options, trust_code=arguments.trust_code
        )
        if not hasattr(model, "fit_task"):
            raise InputError(
                f"{arguments.update} is a {type(model).__name__}, which learns one task only. "
                "Start from a model of --method plus, sea or cifdm."
            )
    known = model.get_params(deep=False)
    for name, equals, text in (setting.partition("=") for setting in arguments.set):
        if not equals or name not in known:
            raise InputError(f"--set takes NAME=VALUE, not {name!r}. {suggest(name, known)}")
        model.set_params(**{name: _value(text)})
    model.check_arguments()
    return model


def _value(text: str) -> Any:
    try:
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        return text


def _label_names(labelled: "Labelled", model: Any) -> list[str]:
    """A label in another letter case is the same label, but one without a name is always new."""
    from dosa.datasets.readers.columns import Names

    names, known = labelled.label_names, getattr(model, "label_names_", [])
    if known and labelled.table.naming == "positions":
        return [f"task{model.n_tasks_ + 1}_{name}" for name in names]
    found = Names(Path(), known).match(names)
    return [name if old is None else known[old] for name, old in zip(names, found, strict=True)]


def _learn(start: Any, dataset: "Dataset", names: list[str]) -> Any:
    """A copy of `start` that has learned the training rows as well."""
    from dosa.base import MultiLabelClassifier

    model = copy(start)
    try:
        MultiLabelClassifier.fit_together(
            [model], dataset.X_train, dataset.Y_train, labels=names, afresh=False
        )
    except FloatingPointError as error:
        raise InputError(str(error)) from None
    return model


def _show_scores(model: Any, dataset: "Dataset", names: list[str]) -> None:
    import numpy as np

    from dosa._numerics.f1 import f1_along

    columns = [model.label_names_.index(name) for name in names]
    truth, known = dataset.Y_test == 1, ~np.isnan(dataset.Y_test)
    predicted = model.decision_function(dataset.X_test)[:, columns] > 0
    rows = [[f"{len(truth):,} held-out rows", "macro F1", "micro F1"]]
    for name, said in (type(model).__name__, predicted & known), ("every label, always", known):
        scores = f1_along(truth, said).mean(), f1_along(truth, said, axis=None)
        rows.append([name, *(f"{score:.3f}" for score in scores)])
    print_table(rows)
