"""From a user's file to a data set."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dosa._numerics.sequences import pool_steps
from dosa._utils.errors import InputError
from dosa.datasets.dataset import Dataset, group_doubts, groups_of
from dosa.datasets.examples import Examples, read_labelled, read_test
from dosa.datasets.options import FilePath, ReadOptions
from dosa.datasets.preprocessing.image_cache import identity_of
from dosa.datasets.preprocessing.preprocessor import Preprocessor
from dosa.datasets.preprocessing.profiling import fit_preprocessor
from dosa.datasets.readers.columns import Names, Roles
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.labels import Labelled
from dosa.datasets.readers.pictures import picture_paths
from dosa.datasets.readers.table import Naming, listed
from dosa.datasets.splitting import stratified_split

_REMEMBERED = ("tags", "label_cut", "missing_labels", "item", "sequence", "time")


def read(
    path: FilePath,
    *,
    test: FilePath | None = None,
    test_size: float = 0.3,
    seed: int = 0,
    **options: Any,
) -> Dataset:
    """Read a data file: CSV, a workbook, JSON, Parquet, ARFF, MATLAB, NumPy, LIBSVM or fastText.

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
    tags : columns
        Instead of `labels`: those that list each row's tags.
    tag_separator : str or list of str
    labels_file, test_labels_file : path
        A second table that holds the labels, matched by a shared identifier or else by position.
    label_values : str or dict
        How label cells are written, as in "yes=1,no=0,unknown=-1" or {"yes": "x", "no": ""}.
    label_cut : float
        Label cells are scores or shares, which mean yes from this value on.
    missing_labels : "refuse", "no" or "unknown"
        What an empty label cell means. An unknown cell is NaN.
    ignore, categorical, text : columns
        To leave out; to read as categories although they hold numbers; to read as free text.
    group : str
        The column, such as a patient's number, whose rows with one value stay on one side of
        every split. It is no feature.
    item : str
        The column whose rows with one value are one item, with all their labels.
    sequence, time : str
        The column whose rows with one value are the steps of one sequence, and that which orders
        them. Labels that never change within a sequence are one answer for it.
    images, image_folder, image_model : str
        The column of pictures' paths, the folder that they count from, and the timm network.
    format, sheet, header, separator, quoting, decimal, encoding
        Found out from the file; an error asks for one where a guess would be unsafe.

    Returns
    -------
    Dataset
        X of shape (rows, features), sparse for a sparse file or for text, and Y of shape
        (rows, labels), or sequences. Its `notes` say what was filled in or left out.
    """
    stated = ReadOptions.of(options)
    labelled = read_labelled(Path(path), stated)
    return prepare(labelled, stated, test=test, test_size=test_size, seed=seed, consume=True)


def picture_files(path: FilePath, test: FilePath | None = None, **options: Any) -> list[Path]:
    """Every picture that `read` would open, in the order of the rows."""
    stated, paths = ReadOptions.of(options), []

    def find_roles(names: Names, _: Naming) -> Roles:
        column = frozenset(names.select(stated.images, "--images"))
        return Roles(unread=frozenset(range(len(names.names))) - column, text=column)

    for file in filter(None, (path, test)) if stated.images is not None else ():
        table = read_table(Path(file), stated, find_roles)
        for column in Names.of(table).select(stated.images, "--images"):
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
            train_rows, test_rows = stratified_split(Y, test_size, seed=seed, groups=table.groups)
        else:
            train_rows, test_rows = np.split(train_rows, [table.train_rows])
    notes, names = list(table.notes), labelled.label_names
    if fitted is None:
        fitted, remarks = fit_preprocessor(labelled, train_rows, options)
        if not fitted.feature_names:
            raise InputError(f"{table.source} has no feature to learn from. {' '.join(remarks)}")
        notes += remarks
    else:
        _refuse_new_roles(labelled, options, fitted)
    fitted = replace(fitted, label_names=names, options=_remembered(labelled, options, fitted))
    if test is None:
        X_test, remarks = fitted.encode(table, test_rows)
        held_out = Examples(X_test, Y[test_rows], groups_of(table.groups, test_rows), remarks)
    else:
        held_out = read_test(Path(test), labelled, options, fitted)
    X_train, remarks = fitted.encode(table, train_rows, consume=consume)
    groups = groups_of(table.groups, train_rows)
    notes += remarks + label_doubts(Y[train_rows], names) + group_doubts(groups, held_out.groups)
    return Dataset(
        *(X_train, Y[train_rows], held_out.X, held_out.Y),
        label_names=names,
        feature_names=fitted.feature_names,
        preprocessor=fitted,
        notes=notes + [f"Test rows: {remark}" for remark in held_out.notes],
        feature_kinds=fitted.feature_kinds,
        groups_train=groups,
        groups_test=held_out.groups,
    )


def _remembered(labelled: Labelled, options: ReadOptions, fitted: Preprocessor) -> dict[str, Any]:
    """The options that later files need too, in a form that JSON keeps."""
    table, options = labelled.table, fitted.complete(options, None)
    kept = {name: getattr(options, name) for name in _REMEMBERED}
    for name in ("item", "sequence", "time") if table.naming == "names" else ():
        if (column := Names.of(table).one(kept[name], f"--{name}")) is not None:
            kept[name] = table.names[column]  # its position may differ in a later file
    if options.tags is not None and labelled.label_columns:
        kept["tags"] = [table.names[column] for column in labelled.label_columns]
    if table.targets is not None:
        kept["labels"] = options.labels
    kept["tag_separator"], kept["label_values"] = options.tag_separators, {}
    for meaning, text in options.label_spellings():
        kept["label_values"].setdefault(meaning, []).append(text)
    stated = {name: value for name, value in kept.items() if value not in (None, [], {})}
    return json.loads(json.dumps(stated, default=float))


def _refuse_new_roles(labelled: Labelled, options: ReadOptions, fitted: Preprocessor) -> None:
    table = labelled.table
    names = Names.of(table)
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


def label_doubts(Y: np.ndarray, names: list[str]) -> list[str]:
    positive, doubts = pool_steps(Y) == 1, []
    if never := [names[column] for column in np.flatnonzero(~positive.any(axis=0))]:
        doubts.append(f"No training row has the label(s) {listed(never)}.")
    if len(names) > 1 and (positive.sum(axis=1) == 1).all():
        doubts.append("Every row has exactly one label, so this is a multi-class problem.")
    return doubts
