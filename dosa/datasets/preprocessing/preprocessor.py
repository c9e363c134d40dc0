"""Turning a file's columns into the numbers that an estimator takes."""

import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets.options import FilePath, ReadOptions
from dosa.datasets.preprocessing.encoding import encode
from dosa.datasets.preprocessing.learned import LearnedColumns
from dosa.datasets.readers import fasttext
from dosa.datasets.readers.columns import Names, Roles, identifiers, key_columns
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.gathering import gather_rows, lay_out, steps_of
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
        array or CSR matrix of shape (rows, features), or sequences as in a `Dataset`
        """
        X, notes = self.encode_all(self.read_rows(path, ReadOptions.of(options)))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return X

    def transform_file(self, path: Path, options: ReadOptions) -> tuple[Any, list[str]]:
        """`transform`, with the notes returned instead of raised."""
        return self.encode_all(self.read_rows(path, options))

    def read_rows(self, path: FilePath | Any, options: ReadOptions) -> RawTable:
        """The columns that are needed, of a file or of a table in memory."""

        def find_roles(names: Names, naming: Naming) -> Roles:
            needed = key_columns(names, options).union(self.locate(names, naming))
            unread = frozenset(range(len(names.names))) - needed
            return Roles(unread, self.text_columns(names, naming), identifiers(names, options))

        options = self.complete(options, path)
        if isinstance(path, str | PathLike):
            table = read_table(Path(path), options, find_roles, needs_labels=False)
        else:
            table = read_columns(path, options, find_roles)
        return gather_rows(table, options, self.locate(Names.of(table), table.naming))[0]

    def encode_all(self, table: RawTable) -> tuple[Any, list[str]]:
        """The features of a table that is not needed afterwards, and all notes on it."""
        X, notes = self.encode(table, np.arange(table.n_examples), consume=True)
        return X, table.notes + notes

    def complete(self, options: ReadOptions, path: object) -> ReadOptions:
        """Later files are laid out as the training file was, unless the user says otherwise."""
        usual: dict[str, Any] = {name: self.options.get(name) for name in ("sequence", "time")}
        usual["header"] = None if self.has_header else False
        if fasttext.COLUMNS in self.layouts and isinstance(path, str | PathLike):
            usual["format"] = "fasttext" if Path(path).suffix in ("", ".txt") else None
        return options.or_else(usual)

    def text_columns(self, names: Names, naming: Naming) -> frozenset[int]:
        return frozenset(self.locate(names, naming)[len(self.numeric) :])

    def encode(
        self, table: RawTable, examples: np.ndarray, *, consume: bool = False
    ) -> tuple[Any, list[str]]:
        """The features of these examples, sparse for a sparse table or text, and notes on them.

        They ascend. With `consume` the table's cells may be overwritten, to save memory.
        """
        if (table.lengths is None) != (self.labels_at == "row"):
            raise InputError(
                f"{table.source} holds sequences, but the model has learned from plain rows."
                if self.labels_at == "row"
                else f"{table.source} holds plain rows, but the model has learned from sequences. "
                "Give a 3-D array, or name the sequences' column in --sequence."
            )
        located = self.locate(Names.of(table), table.naming)
        X, notes = encode(self, table, steps_of(table, examples), located, consume=consume)
        return lay_out(table, X, examples), notes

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
                    + " An array must be (rows, steps, channels)."
                    * (self.labels_at != "row")
                )
            names = Names(names.source, fitting[0])
        found = names.match(wanted)
        for name, index in zip(wanted, found, strict=True):
            if index is None and not (naming == "indices" and name.startswith("feature")):
                raise names.absent(name, "which is one of the features learned from")
        return [-1 if index is None else index for index in found]
