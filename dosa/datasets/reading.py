"""From a user's file to a data set."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets.dataset import Dataset, group_doubts, groups_of
from dosa.datasets.options import FilePath, ReadOptions
from dosa.datasets.preprocessing.image_cache import identity_of
from dosa.datasets.preprocessing.preprocessor import Preprocessor
from dosa.datasets.preprocessing.profiling import fit_preprocessor
from dosa.datasets.readers.columns import Names, Roles, set_aside, stated_roles
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.labels import Labelled, label
from dosa.datasets.readers.labels.second_file import read_two_files
from dosa.datasets.readers.pictures import picture_paths
from dosa.datasets.readers.spelling import fold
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
    """Read a data file: CSV, a workbook, JSON, Parquet, ARFF, MATLAB, NumPy or LIBSVM.

    Missing cells are filled, categories expanded and identifiers left out, all by what the
    training rows show. Columns are given as names, positions from 1 or ranges such as "11-17",
    in a list or separated by commas.

    Parameters
    ----------
    path : path
    test : path, optional
        A file of test rows.
    test_size : float, default=0.3
        Without `test`, the share of the rows that is held out, stratified by label; it may be 0.
        A file of arrays that has its own split keeps it.
    seed : int, default=0
        Of that split.
    labels : "first:N", "last:N", columns, a Mulan XML file, or a variable's name
        Needed only if the file does not say.
    tags, tag_separator : str
        Instead of `labels`: the column that lists each row's tags, and what separates them.
    labels_file, test_labels_file : path
        A second table that holds the labels, matched by a shared identifier or else by position.
    label_values : str or dict
        How label cells are written, as in "yes=1,no=0,unknown=-1" or {"yes": "x", "no": ""}.
    missing_labels : "refuse", "no" or "unknown"
        What an empty label cell means. An unknown cell is NaN.
    ignore, categorical, text : columns
        To leave out; to read as categories although they hold numbers; to read as free text.
    group : str
        The column, such as a patient's number, whose rows with one value stay on one side of
        every split. It is no feature.
    images, image_folder, image_model : str
        The column of pictures' paths, the folder that they count from, and the timm network.
    format, sheet, header, separator, decimal, encoding
        Found out from the file; an error asks for one where a guess would be unsafe.

    Returns
    -------
    Dataset
        X of shape (rows, features), sparse for a sparse file or for text, and Y of shape
        (rows, labels). Its `notes` say what was filled in or left out.
    """
    stated = ReadOptions.of(options)
    labelled = read_labelled(Path(path), stated)
    return prepare(labelled, stated, test=test, test_size=test_size, seed=seed, consume=True)


def read_labelled(path: Path, options: ReadOptions, fitted: Preprocessor | None = None) -> Labelled:
    """A file's table and labels. With `fitted`, a column is text if it was so in training."""

    def find_roles(names: Names, naming: Naming) -> Roles:
        own = replace(options, labels=None, tags=None) if options.labels_file else options
        stated = stated_roles(names, own)
        if fitted is None:
            return stated
        if needed := set_aside(names, own).intersection(fitted.locate(names, naming)):
            shown = listed([names.names[column] for column in sorted(needed)])
            raise InputError(f"The model has learned from {shown}, so no option can leave it out.")
        return replace(stated, text=stated.text | fitted.roles(names, naming).text)

    complete = fitted.complete(options) if fitted else options
    if options.labels_file:
        labelled = read_two_files(path, complete, find_roles)
    else:
        labelled = label(read_table(path, complete, find_roles), options)
    table = labelled.table
    if (column := Names(path, table.names).one(options.group, "--group")) is None:
        return labelled
    return replace(labelled, groups=np.array(list(map(fold, table.keys(column)))))


def picture_files(path: FilePath, test: FilePath | None = None, **options: Any) -> list[Path]:
    """Every picture that `read` would open, in the order of the rows."""
    stated, paths = ReadOptions.of(options), []

    def find_roles(names: Names, _: Naming) -> Roles:
        column = frozenset(names.select(stated.images, "--images"))
        return Roles(unread=frozenset(range(len(names.names))) - column, text=column)

    for file in filter(None, (path, test)) if stated.images is not None else ():
        table = read_table(Path(file), stated, find_roles)
        for column in Names(table.source, table.names).select(stated.images, "--images"):
            paths += picture_paths(table, column, np.arange(len(table)))
    return paths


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
            train_rows, test_rows = stratified_split(
                Y, test_size, seed=seed, groups=labelled.groups
            )
        else:
            train_rows, test_rows = np.split(train_rows, [table.train_rows])
    notes = list(table.notes)
    if fitted is None:
        fitted, remarks = fit_preprocessor(labelled, train_rows, options)
        if not fitted.feature_names:
            raise InputError(f"{table.source} has no feature to learn from. {' '.join(remarks)}")
        notes += remarks
    else:
        _refuse_new_roles(labelled, options, fitted)
    Y_train, Y_test = Y[train_rows], Y[test_rows]
    if test is None:
        X_test, test_remarks = fitted.encode(table, test_rows)
        groups_test = groups_of(labelled.groups, test_rows)
    else:
        X_test, Y_test, groups_test, test_remarks = _read_test(
            Path(test), labelled, options, fitted
        )
    X_train, remarks = fitted.encode(table, train_rows, consume=consume)
    notes += remarks + label_doubts(Y_train, labelled.label_names)
    notes += [f"Test rows: {remark}" for remark in test_remarks]
    names = labelled.label_names
    fitted = replace(fitted, label_names=names)
    dataset = Dataset(
        *(X_train, Y_train, X_test, Y_test),
        label_names=names,
        feature_names=fitted.feature_names,
        preprocessor=fitted,
        feature_kinds=fitted.feature_kinds,
        groups_train=groups_of(labelled.groups, train_rows),
        groups_test=groups_test,
    )
    return replace(dataset, notes=notes + group_doubts(dataset))


def _refuse_new_roles(labelled: Labelled, options: ReadOptions, fitted: Preprocessor) -> None:
    table = labelled.table
    names = Names(table.source, table.names)
    place_of = dict(zip(fitted.columns, fitted.locate(names, table.naming), strict=True))
    models = {network["identity"] for network in fitted.pictures.values()}
    for option, learned in ("text", fitted.vocabularies), ("images", fitted.pictures):
        stated = names.select(getattr(options, option), f"--{option}")
        if new := set(stated).difference(map(place_of.get, learned)):
            raise InputError(
                f"--{option} names {listed([table.names[column] for column in sorted(new)])}, but "
                "a model keeps the features that it began with. Fit a new one."
            )
    if options.image_model and identity_of(options.image_model) not in models:
        raise InputError("A model keeps the network that it began with: drop --image-model.")


def _read_test(
    path: Path, train: Labelled, options: ReadOptions, fitted: Preprocessor
) -> tuple[Any, np.ndarray, np.ndarray | None, list[str]]:
    """Labels are matched by name. Only a format that lists a row's labels may lack one."""
    if options.labels_file and not (options.test_labels_file or train.is_joined):
        raise InputError(f"Say where the labels of {path} are: --test-labels-file FILE.")
    if options.test_labels_file:
        options = replace(options, labels_file=options.test_labels_file)
    if options.tags is None and train.label_columns and train.table.tag_column is None:
        options = replace(options, labels=train.label_names)
    test = read_labelled(path, options, fitted)
    X, notes = fitted.encode(test.table, np.arange(len(test.Y)), consume=True)
    names = Names(path, test.label_names)
    found = names.match(train.label_names)
    is_listed = options.tags is not None or test.table.naming == "indices"
    is_listed |= test.table.tag_column is not None
    if not is_listed and (None in found or len(found) != len(test.label_names)):
        raise InputError(f"{path} does not have the labels of {train.table.source}.")
    Y = np.zeros((len(test.Y), len(found)), test.Y.dtype)
    for place, column in enumerate(found):
        if column is not None:
            Y[:, place] = test.Y[:, column]
    if extra := sorted(set(range(len(test.label_names))).difference(found)):
        shown = listed([test.label_names[column] for column in extra])
        notes.append(f"Labels that the training file lacks were left out: {shown}.")
    return X, Y, test.groups, test.table.notes + notes


def label_doubts(Y: np.ndarray, names: list[str]) -> list[str]:
    positive, doubts = Y == 1, []
    if never := [names[column] for column in np.flatnonzero(~positive.any(axis=0))]:
        doubts.append(f"No training row has the label(s) {listed(never)}.")
    if len(names) > 1 and (positive.sum(axis=1) == 1).all():
        doubts.append("Every row has exactly one label, so this is a multi-class problem.")
    return doubts
