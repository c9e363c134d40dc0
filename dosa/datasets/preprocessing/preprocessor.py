"""Turning a file's columns into the numbers that an estimator takes."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa.datasets.options import FilePath, ReadOptions
from dosa.datasets.preprocessing.encoding import Encoder
from dosa.datasets.readers.columns import Names, Roles
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.table import Naming, Table


@dataclass(frozen=True)
class Preprocessor:
    """What the training rows taught about a file's columns.

    The features are the `numeric` columns, then a 0/1 column for each of the `categories`.

    Attributes
    ----------
    numeric : each numeric column, with the value that fills its missing cells
    yes_no : those of them that held words for yes and no
    categories : each categorical column, with the values that have a feature
    defaults : the value of such a column that a sparse file omits; a feature for it would be dense
    layouts : the orders in which a file without names may hold the columns
    has_header : whether the training file named its columns
    """

    numeric: dict[str, float | None]
    yes_no: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    layouts: list[list[str]] = field(default_factory=list)
    has_header: bool = True

    def __repr__(self) -> str:
        return f"<Preprocessor: {len(self.numeric)} numeric, {len(self.categories)} categorical>"

    @property
    def feature_names(self) -> list[str]:
        indicators = [f"{name}={v}" for name, values in self.categories.items() for v in values]
        return [*self.numeric, *indicators]

    def transform(self, path: FilePath, **options: Any) -> Any:
        """The features of a file's rows. Columns are matched by name, and others passed over.

        The options are those of `read`. Filled cells and new categories raise a warning.
        """
        X, notes = self.transform_file(Path(path), ReadOptions.of(options))
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return X

    def transform_file(self, path: Path, options: ReadOptions) -> tuple[Any, list[str]]:
        def find_roles(names: Names, naming: Naming) -> Roles:
            roles = self.roles(names, naming)
            needed = self.locate(names, naming)
            return replace(roles, unread=frozenset(range(len(names.names))).difference(needed))

        table = read_table(path, self.complete(options), find_roles)
        X, notes = self.encode(table, np.arange(len(table)), consume=True)
        return X, table.notes + notes

    def complete(self, options: ReadOptions) -> ReadOptions:
        """Later files lack a header if the training file did, unless the user says otherwise."""
        if options.header is None and not self.has_header:
            return replace(options, header=False)
        return options

    def roles(self, names: Names, naming: Naming) -> Roles:
        return Roles(text=frozenset(self.locate(names, naming)[len(self.numeric) :]))

    def encode(
        self, table: Table, rows: np.ndarray, *, consume: bool = False
    ) -> tuple[Any, list[str]]:
        """The features of these rows, sparse if the table is, and notes on what was filled in.

        The rows ascend. With `consume` the table's cells may be overwritten, to save memory.
        """
        located = self.locate(Names(table.source, table.names), table.naming)
        encoder = Encoder(self, table, rows, np.array(located, int))
        X = encoder.csr() if sparse.issparse(table.cells) else encoder.dense(consume=consume)
        return X, encoder.notes()

    def locate(self, names: Names, naming: Naming) -> list[int]:
        """The position of each column that is needed; -1 for one that a sparse file omits."""
        wanted = [*self.numeric, *self.categories]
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
