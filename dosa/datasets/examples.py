"""A file's examples with their labels: for training, or for a model that exists."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dosa._numerics.sequences import has_steps, map_steps, pool_steps, take_labels
from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions
from dosa.datasets.preprocessing.preprocessor import Preprocessor
from dosa.datasets.readers.columns import Names, Roles, key_columns, stated_roles, with_labels
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.gathering import add_up, gather_rows, lay_out
from dosa.datasets.readers.labels import Labelled, label
from dosa.datasets.readers.labels.second_file import read_two_files
from dosa.datasets.readers.spelling import fold
from dosa.datasets.readers.table import Naming, RawTable, listed


@dataclass(frozen=True)
class Examples:
    """Encoded rows, or sequences, laid out as in a `Dataset`."""

    X: Any
    Y: np.ndarray
    groups: np.ndarray | None
    notes: list[str]


def read_labelled(
    path: Path, options: ReadOptions, fitted: Preprocessor | None = None, wanted: Sequence[str] = ()
) -> Labelled:
    """A file's table and labels. With `fitted`, a column is text if it was so in training.

    Columns with the `wanted` names are the labels, in place of what --labels says.
    """
    options = fitted.complete(options, path) if fitted else options

    def find_roles(names: Names, naming: Naming, own: ReadOptions = options) -> Roles:
        stated = stated_roles(names, own if own.labels_file else with_labels(own, names, wanted))
        if fitted is None:
            return stated
        left_out = stated.unread | key_columns(names, own)
        if needed := left_out.intersection(fitted.locate(names, naming)):
            shown = listed([names.names[column] for column in sorted(needed)])
            raise InputError(f"The model has learned from {shown}, so no option can leave it out.")
        return replace(stated, text=stated.text | fitted.text_columns(names, naming))

    if options.labels_file:
        labelled = read_two_files(path, options, find_roles, wanted)
    else:
        labelled = label(read_table(path, options, find_roles), options, wanted)
    (table, places), Y = gather_rows(labelled.table, options, labelled.features), labelled.Y
    if table.groups is not None:
        table.groups = np.array(list(map(fold, table.groups.tolist())))
    if places is not None:
        Y = add_up(Y, places)
        if table.lengths is not None:
            Y = _labels_of_sequences(table, Y, fitted.labels_at if fitted else None)
    elif options.tags and not wanted and Y.shape[1] > 1 == Y.sum(axis=1).max():
        table.notes.append(
            "No row has two tags. If the table has a row for each item and label, name the "
            "items' column in --item."
        )
    if fitted and table.lengths is not None and has_steps(Y) != (fitted.labels_at == "step"):
        raise InputError(f"{path} needs labels for each {fitted.labels_at}, as in training.")
    return replace(labelled, table=table, Y=Y)


def _labels_of_sequences(table: RawTable, Y: np.ndarray, labels_at: str | None) -> np.ndarray:
    """Labels that never change within a sequence are one answer for it."""
    owners = np.arange(table.n_examples).repeat(table.lengths)  # type: ignore[arg-type]
    whole = add_up(Y, owners)
    return lay_out(table, Y) if labels_at == "step" or (whole[owners] > Y).any() else whole


def read_test(
    path: Path, train: Labelled, options: ReadOptions, fitted: Preprocessor, old: Sequence[str] = ()
) -> Examples:
    """A test file. It must have the labels of `train`, and may have the `old` ones too."""
    if options.labels_file and not (options.test_labels_file or train.is_joined):
        raise InputError(f"Say where the labels of {path} are: --test-labels-file FILE.")
    if options.test_labels_file:
        options = replace(options, labels_file=options.test_labels_file)
    names = [*train.label_names, *old]
    test = read_labelled(path, options, fitted, names)
    found = Names(path, test.label_names).match(train.label_names)
    is_wider = test.table.naming == "positions" and len(test.label_names) > len(names)
    if not _lists_labels(test, options) and (None in found or is_wider):
        raise InputError(
            f"{path} does not have the labels of {train.table.source}: {listed(train.label_names)}."
        )
    examples = _with_labels(test, options, fitted, names)
    own = range(len(train.label_names))
    if (
        old
        and _lists_labels(test, options)
        and not (pool_steps(examples.Y)[:, len(own) :] == 1).any()
    ):  # it is of the new ones alone
        return replace(examples, Y=take_labels(examples.Y, own))
    return examples


def read_to_score(
    path: Path, options: ReadOptions, fitted: Preprocessor, names: list[str]
) -> Examples:
    """A file with some of the labels `names`. Unless stated, they are written as in training."""
    is_stated = options.labels is not None or options.tags is not None
    options = options if is_stated else options.or_else(fitted.options)
    test = read_labelled(path, options, fitted, () if is_stated else names)
    if names == [f"label{number}" for number in range(len(names))] != test.label_names:
        if len(test.label_names) != len(names):
            raise InputError(
                f"The model has {len(names)} labels without names, but {path} has "
                f"{len(test.label_names)}. Give them all, in the model's order."
            )
        test = replace(test, label_names=names)
    if set(Names(path, test.label_names).match(names)) == {None}:
        raise InputError(
            f"{path} has the labels {listed(test.label_names)}, but the model {listed(names)}."
        )
    return _with_labels(test, options, fitted, names)


def _lists_labels(test: Labelled, options: ReadOptions) -> bool:
    """Whether each row lists its labels, so that one which the file never names is a no."""
    table = test.table
    return options.tags is not None or table.naming == "indices" or table.tag_column is not None


def _with_labels(
    test: Labelled, options: ReadOptions, fitted: Preprocessor, names: list[str]
) -> Examples:
    """Y has a column for each of `names`, which is unknown if the file says nothing of it."""
    X, notes = fitted.encode_all(test.table)
    found = Names(test.table.source, test.label_names).match(names)
    if extra := sorted(set(range(len(test.label_names))).difference(found)):
        shown = listed([test.label_names[column] for column in extra])
        notes.append(f"Labels that the training file lacks were left out: {shown}.")
    is_no = _lists_labels(test, options) or None not in found
    absent = np.int8(0) if is_no else np.float32("nan")
    columns = [-1 if column is None else column for column in found]
    Y = map_steps(lambda cells: np.c_[cells, np.full(len(cells), absent)][:, columns], test.Y)
    return Examples(X, Y, test.table.groups, notes)
