"""From a user's file to a data set."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets.dataset import Dataset
from dosa.datasets.options import FilePath, ReadOptions
from dosa.datasets.preprocessing.preprocessor import Preprocessor
from dosa.datasets.preprocessing.profiling import fit_preprocessor
from dosa.datasets.readers.columns import Names, Roles, stated_roles
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.labels import Labelled, label
from dosa.datasets.readers.table import Naming, listed
from dosa.datasets.splitting import stratified_split


def read(
    path: FilePath,
    *,
    test: FilePath | None = None,
    test_size: float = 0.3,
    seed: int = 0,
    **options: Any,
) -> Dataset:
    """Read ARFF, CSV, TSV, Parquet, MATLAB, LIBSVM or extreme-classification text.

    Missing cells are filled, categories expanded and identifiers left out, all by what the
    training rows show. The result's `notes` say what was done.

    Parameters
    ----------
    test : path, optional
        A file of test rows. Without it, a MATLAB file keeps its own split, and any other gives
        up the share `test_size` (which may be 0) of its rows, stratified by label and `seed`.
    labels : "first:N", "last:N", columns, or a Mulan XML file
        Needed only if the file does not say. Columns are names, positions from 1 or ranges
        such as "11-17", in a list or separated by commas.
    tags, tag_separator : str
        Instead of `labels`: the column that lists each row's tags, and what separates them.
    ignore, categorical : columns
        To leave out; to read as categories although they hold numbers.
    missing_labels : "refuse", "no" or "unknown"
        What an empty label cell means. "unknown" gives NaN.
    format, header, separator, decimal, encoding
        Found out from the file; an error asks for one where a guess would be unsafe.
    """
    stated = ReadOptions.of(options)
    labelled = read_labelled(Path(path), stated)
    return prepare(labelled, stated, test=test, test_size=test_size, seed=seed, consume=True)


def read_labelled(path: Path, options: ReadOptions, fitted: Preprocessor | None = None) -> Labelled:
    """A file's table and labels. With `fitted`, a column is text if it was so in training."""
    if fitted is None:
        return label(read_table(path, options), options)

    def find_roles(names: Names, naming: Naming) -> Roles:
        stated = stated_roles(names, options)
        if needed := stated.unread.intersection(fitted.locate(names, naming)):
            shown = listed([names.names[column] for column in sorted(needed)])
            raise InputError(f"--ignore names {shown}, which the model has learned from.")
        return replace(stated, text=stated.text | fitted.roles(names, naming).text)

    return label(read_table(path, fitted.complete(options), find_roles), options)


def prepare(
    labelled: Labelled,
    options: ReadOptions,
    *,
    test: FilePath | None = None,
    test_size: float = 0.0,
    seed: int = 0,
    fitted: Preprocessor | None = None,
    consume: bool = False,
) -> Dataset:
    """Divide the rows and encode them, with `fitted` or else by what the training rows show.

    `consume` says that the table's cells are not needed afterwards.
    """
    table, Y = labelled.table, labelled.Y
    if table.naming == "indices" and Y.shape[1] > 1 and (Y.sum(axis=1) == 1).all():
        raise InputError(
            f"{table.source} gives each row exactly one label, and multi-class targets are not "
            "supported. To learn them as labels all the same, give a table with 0/1 columns."
        )
    train_rows, test_rows = np.split(np.arange(len(Y)), [len(Y)])
    if not 0 <= test_size < 1:
        raise InputError(f"The test share must be at least 0 and below 1, not {test_size}.")
    if test is None and test_size:
        if table.train_rows is None:
            train_rows, test_rows = stratified_split(Y, test_size, seed=seed)
        else:
            train_rows, test_rows = np.split(train_rows, [table.train_rows])
    notes = list(table.notes)
    if fitted is None:
        categorical = Names(table.source, table.names).select(options.categorical, "--categorical")
        fitted, remarks = fit_preprocessor(labelled, train_rows, set(categorical))
        notes += remarks
    Y_train, Y_test = Y[train_rows], Y[test_rows]
    if test is None:
        X_test, test_remarks = fitted.encode(table, test_rows)
    else:
        X_test, Y_test, test_remarks = _read_test(Path(test), labelled, options, fitted)
    X_train, remarks = fitted.encode(table, train_rows, consume=consume)
    notes += remarks + _doubts(Y_train, labelled.label_names)
    notes += [f"Test rows: {remark}" for remark in test_remarks]
    names = labelled.label_names
    return Dataset(X_train, Y_train, X_test, Y_test, names, fitted.feature_names, fitted, notes)


def _read_test(
    path: Path, train: Labelled, options: ReadOptions, fitted: Preprocessor
) -> tuple[Any, np.ndarray, list[str]]:
    """Labels are matched by name. Only a format that lists a row's labels may lack one."""
    if options.tags is None and train.label_columns:
        options = replace(options, labels=train.label_names)
    test = read_labelled(path, options, fitted)
    X, notes = fitted.encode(test.table, np.arange(len(test.Y)), consume=True)
    names = Names(path, test.label_names)
    found = names.match(train.label_names)
    is_listed = options.tags is not None or test.table.naming == "indices"
    if not is_listed and (None in found or len(found) != len(test.label_names)):
        raise InputError(f"{path} does not have the labels of {train.table.source}.")
    Y = np.zeros((len(test.Y), len(found)), test.Y.dtype)
    for place, column in enumerate(found):
        if column is not None:
            Y[:, place] = test.Y[:, column]
    if extra := sorted(set(range(len(test.label_names))).difference(found)):
        shown = listed([test.label_names[column] for column in extra])
        notes.append(f"Labels that the training file lacks were left out: {shown}.")
    return X, Y, test.table.notes + notes


def _doubts(Y: np.ndarray, names: list[str]) -> list[str]:
    positive, doubts = Y == 1, []
    if never := [names[column] for column in np.flatnonzero(~positive.any(axis=0))]:
        doubts.append(f"No training row has the label(s) {listed(never)}.")
    if len(names) > 1 and (positive.sum(axis=1) == 1).all():
        doubts.append("Every row has exactly one label, so this is a multi-class problem.")
    return doubts
