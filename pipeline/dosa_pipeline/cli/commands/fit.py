"""`dosa fit`: train on a file, show held-out scores, and save the model."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

import dosa
from dosa._utils.errors import InputError, suggest
from dosa.datasets.options import ReadOptions
from dosa_pipeline.cli.commands._reading import add_read_options, stated_options, warn

if TYPE_CHECKING:
    from dosa.datasets import Dataset
    from dosa.datasets.examples import Examples
    from dosa.datasets.readers.labels import Labelled

_METHODS = {
    "plus": "DOSAPlusClassifier",
    "dosa": "DOSAClassifier",
    "sea": "SEAClassifier",
    "cifdm": "CIFDMClassifier",
    "sequence": "DOSASequenceClassifier",
}
# How torch and NumPy word a size that they cannot allocate, where they raise no MemoryError.
_TOO_LARGE = ("can't allocate memory", "out of memory", "array is too big", "Maximum allowed")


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
    add(
        "--other-rows",
        choices=("negative", "unknown"),
        help="what other tasks' rows are for this file's labels: negative if it has all their rows",
    )
    add("--trust-code", action="store_true", help="let that model import the code that it names")
    add("--method", choices=list(_METHODS), help="default: plus (DOSA+), or for sequences sequence")
    add("--recommended", action="store_true", help="dosa or sea with our recipe, not the paper's")
    add("--set", metavar="NAME=VALUE", action="append", default=[], help="a method's argument")
    add("--seed", type=int, default=0, help="of the split and of a new model (default: 0)")
    add(
        "--no-learning-state",
        dest="learning_state",
        action="store_false",
        help="save only what predicting needs; DOSA+ then cannot be updated",
    )
    add = parser.add_mutually_exclusive_group().add_argument
    add("--test", metavar="FILE", type=Path, help="score on this file")
    add("--test-size", metavar="SHARE", type=float, default=0.3, help="default: 0.3; 0 for none")
    add_read_options(parser)
    parser.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    output = arguments.output or arguments.update
    if output is None:
        raise InputError("Say where to save the model: -o MODEL.")
    if arguments.update and not arguments.update.exists():
        raise InputError(f"There is no model {arguments.update} to update. Start one with -o.")
    check_output(output)
    with _turn_at(output):
        _fit_and_save(arguments, output)


def _fit_and_save(arguments: Namespace, output: Path) -> None:
    from dosa.datasets.examples import read_labelled
    from dosa.datasets.reading import prepare
    from dosa_pipeline.cli.commands._scores import show_scores, unit_of

    if arguments.seed < 0:
        raise InputError(f"--seed must be 0 or more, not {arguments.seed}.")
    options = ReadOptions.of(stated_options(arguments))
    start = _model_to_update(arguments, options) if arguments.update else None
    fitted = getattr(start, "preprocessor_", None)
    labelled = read_labelled(arguments.file, options, fitted)
    if start is None:
        start = _new_model(arguments, has_sequences=labelled.table.lengths is not None)
    if arguments.other_rows and not hasattr(start, "fit_task"):
        raise InputError(f"A {type(start).__name__} learns one task only: drop --other-rows.")
    names, test_size = _label_names(labelled, start), 0 if arguments.test else arguments.test_size
    dataset = prepare(labelled, options, fitted=fitted, test_size=test_size, seed=arguments.seed)
    warn(dataset.notes)
    test, old = _test_rows(arguments.test, labelled, options, dataset, start, names)
    model, notes = _learn(start, dataset, names, arguments.other_rows)
    if len(test.Y):
        with suppress(BrokenPipeError):  # the model is wanted all the same
            show_scores(model, start, test, names + old, dataset.groups_train)
        if arguments.test is None and labelled.table.train_rows is None:
            dataset = prepare(labelled, options, fitted=fitted)
            model, notes = _learn(start, dataset, names, arguments.other_rows)
    warn(notes)
    dosa.save_model(
        model, output, preprocessor=dataset.preprocessor, learning_state=arguments.learning_state
    )
    n_new = len(model.label_names_) - len(getattr(start, "label_names_", []))
    count = len(model.label_names_)
    labels = f"{count} label{'s' * (count != 1)}" + (f", {n_new} new" if arguments.update else "")
    rows = f"{len(dataset.Y_train):,} {unit_of(dataset.X_train)}"
    print(f"Saved {output}: {labels}, trained on {rows} of this file.")


@contextmanager
def _turn_at(output: Path) -> Iterator[None]:
    """Commands that write one model take turns, so that an update starts from the one before."""
    from filelock import FileLock, Timeout

    model = output.resolve()
    lock = FileLock(model.with_name(f".{model.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another command that writes {output}.", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and filelock removes it there
            Path(lock.lock_file).unlink()
        lock.release()


def check_output(output: Path) -> None:
    from dosa.io.saved_models import is_saved_model

    if output.is_dir():
        raise InputError(f"{output} is a folder. Give -o the name of a file, such as model.dosa.")
    if output.is_file() and output.stat().st_size and not is_saved_model(output):
        raise InputError(f"{output} is not a saved model, so it stays. Give -o another name.")


def _new_model(arguments: Namespace, *, has_sequences: bool) -> Any:
    method = arguments.method or ("sequence" if has_sequences else "plus")
    if has_sequences != (method == "sequence"):
        raise InputError(
            f"{arguments.file} holds sequences, but --method {method} is for tables. Drop it."
            if has_sequences
            else "--method sequence needs a 3-D array, or the sequences' column in --sequence."
        )
    classifier = getattr(dosa, _METHODS[method])
    if arguments.recommended and not hasattr(classifier, "recommended"):
        raise InputError("--recommended goes with --method dosa or --method sea.")
    build = classifier.recommended if arguments.recommended else classifier
    model = build(random_state=arguments.seed)
    stated: dict[str, str] = {}
    known = model.get_params(deep=False)
    for name, equals, text in (setting.partition("=") for setting in arguments.set):
        if not equals or name not in known:
            raise InputError(f"--set takes NAME=VALUE, not {name!r}. {suggest(name, known)}")
        if stated.get(name, text) != text:
            warn([f"--set gives {name} twice, so {text} replaces {stated[name]}."])
        stated[name] = text
    model.set_params(**{name: _value(text) for name, text in stated.items()}).check_arguments()
    return model


def _model_to_update(arguments: Namespace, options: ReadOptions) -> Any:
    from dosa_pipeline.cli.commands._models import load_for_files

    if arguments.method or arguments.set or arguments.recommended:
        raise InputError(
            "--update keeps the model's method and arguments: "
            "drop --method, --recommended and --set."
        )
    path = arguments.update
    model = load_for_files(path, arguments.file, options, trust_code=arguments.trust_code)
    if not hasattr(model, "fit_task"):
        raise InputError(
            f"{path} is a {type(model).__name__}, which learns one task only. "
            "Start from a model of --method plus, sea or cifdm."
        )
    return model


def _test_rows(
    path: Path | None,
    labelled: "Labelled",
    options: ReadOptions,
    dataset: "Dataset",
    start: Any,
    names: list[str],
) -> tuple["Examples", list[str]]:
    """The rows to score on, and the old labels that follow the file's own `names` in their Y."""
    from dosa.datasets.dataset import group_doubts
    from dosa.datasets.examples import Examples, read_test

    if path is None or dataset.preprocessor is None:
        return Examples(dataset.X_test, dataset.Y_test, dataset.groups_test, []), []
    known = [] if labelled.table.naming == "positions" else getattr(start, "label_names_", [])
    old = [name for name in known if name not in names]
    test = read_test(path, labelled, options, dataset.preprocessor, old)
    warn(f"Test rows: {note}" for note in test.notes)
    warn(group_doubts(dataset.groups_train, test.groups))
    return test, old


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
    if known == [f"label{number}" for number in range(len(known) or 1)] and names[0] != known[0]:
        warn(["The model's labels have no names, so those of this file are added as new ones."])
    found = Names(Path(), known).match(names)
    return [name if old is None else known[old] for name, old in zip(names, found, strict=True)]


def _learn(
    start: Any, dataset: "Dataset", names: list[str], other_rows: str | None
) -> tuple[Any, list[str]]:
    """A copy of `start` that has learned the training rows as well, and the warnings of that."""
    import numpy as np

    from dosa._numerics.outliers import OutlierWarning, find_outliers
    from dosa._numerics.repeats import fingerprints
    from dosa._numerics.sequences import pool_steps
    from dosa._utils.foreign import accepted
    from dosa_pipeline.cli.commands._models import taking_arrays

    X, Y, model = dataset.X_train, dataset.Y_train, copy(start)
    if np.isnan(pool_steps(Y)).all():
        raise InputError("No training row has a known label cell, so there is nothing to learn.")
    learn = getattr(model, "fit_task", model.fit)
    facts = {"feature_kinds": dataset.feature_kinds, "groups": dataset.groups_train}
    try:
        with taking_arrays() as caught:
            learn(X, Y, labels=names, **accepted(learn, **facts, other_rows=other_rows))
    except FloatingPointError as error:
        raise InputError(str(error)) from None
    except (RuntimeError, ValueError) as error:
        if any(words in str(error) for words in _TOO_LARGE):
            raise MemoryError from None
        raise
    earlier = getattr(start, "fingerprints_", {})
    model.fingerprints_ = earlier | {str(model.n_tasks_): np.unique(fingerprints(X))}
    notes = [str(warning.message) for warning in caught if warning.category is not OutlierWarning]
    if len(notes) < len(caught):
        found = find_outliers(X).describe(dataset.feature_names, np.arange(len(Y)) + 1)
        notes.append(
            f"{found} The saved model may be far worse than any score above. Mend or drop them, "
            "or add --set scaling=robust."
        )
    return model, notes
