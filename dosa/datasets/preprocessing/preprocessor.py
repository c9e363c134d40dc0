"""Turning a file's columns into the numbers that an estimator takes."""

import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets.options import FilePath, ReadOptions
from dosa.datasets.preprocessing.encoding import encode
from dosa.datasets.preprocessing.learned import LearnedColumns
from dosa.datasets.readers.columns import Names, Roles
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.records import read_columns
from dosa.datasets.readers.table import Naming, RawTable


class Preprocessor(LearnedColumns):
    """Turns raw columns into the features that a model was fitted on.

    `dosa.datasets.read` fits one on the training rows, and a saved model keeps it.

    Attributes
    ----------
    feature_names : list of str
        "mass" for a number, "home=reef" for a category, "plot:dragon" for a word.
    feature_kinds : list of str
        The kind of each, as an estimator's `fit` takes them.
    """

    def __repr__(self) -> str:
        raw = f", {len(self.vocabularies)} text" * bool(self.vocabularies)
        raw += ", pictures" * bool(self.pictures)
        return (
            f"<Preprocessor: {len(self.numeric)} numeric, {len(self.categories)} categorical{raw}>"
        )

    def transform(self, path: FilePath | Any, **options: Any) -> Any:
        """The features of new rows. Filled cells and new categories raise a warning.

        Parameters
        ----------
        path : path, data frame, or dict of lists
            The raw rows. Columns are matched by name, and others passed over.
        **options
            Those of `dosa.datasets.read` that describe the file, and `image_folder`.

        Returns
        -------
        array or CSR matrix of shape (rows, features)
        """
        stated = ReadOptions.of(options)
        if isinstance(path, str | PathLike):
            X, notes = self.transform_file(Path(path), stated)
        else:
            table = read_columns(path, stated, self._roles_without_labels)
            X, notes = self._transform_table(table)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return X

    def transform_file(self, path: Path, options: ReadOptions) -> tuple[Any, list[str]]:
        """`transform`, with the notes returned instead of raised."""
        roles = self._roles_without_labels
        table = read_table(path, self.complete(options), roles, needs_labels=False)
        return self._transform_table(table)

    def _transform_table(self, table: RawTable) -> tuple[Any, list[str]]:
        X, notes = self.encode(table, np.arange(len(table)), consume=True)
        return X, table.notes + notes

    def _roles_without_labels(self, names: Names, naming: Naming) -> Roles:
        unread = frozenset(range(len(names.names))).difference(self.locate(names, naming))
        return replace(self.roles(names, naming), unread=unread)

    def complete(self, options: ReadOptions) -> ReadOptions:
        """Later files lack a header if the training file did, unless the user says otherwise."""
        if options.header is None and not self.has_header:
            return replace(options, header=False)
        return options

    def roles(self, names: Names, naming: Naming) -> Roles:
        return Roles(text=frozenset(self.locate(names, naming)[len(self.numeric) :]))

    def encode(
        self, table: RawTable, rows: np.ndarray, *, consume: bool = False
    ) -> tuple[Any, list[str]]:
        """The features of these rows, sparse for a sparse table or text, and notes on them.

        The rows ascend. With `consume` the table's cells may be overwritten, to save memory.
        """
        located = self.locate(Names(table.source, table.names), table.naming)
        return encode(self, table, rows, located, consume=consume)

    def locate(self, names: Names, naming: Naming) -> list[int]:
        """The position of each column that is needed; -1 for one that a sparse file omits."""
        wanted = self.columns
        if naming == "positions":
            fitting = [layout for layout in self.layouts if len(layout) == len(names.names)]
            if not fitting:
                widths = " or ".join(sorted({str(len(layout)) for layout in self.layouts}))
                raise InputError(
                    f"{names.source} has {len(names.names)} columns without names, so it needs "
                    f"the layout of the training file, with or without labels: {widths} columns."
                )
            names = Names(names.source, fitting[0])
        found = names.match(wanted)
        for name, index in zip(wanted, found, strict=True):
            if index is None and not (naming == "indices" and name.startswith("feature")):
                raise names.absent(name, "which is one of the features learned from")
        return [-1 if index is None else index for index in found]
