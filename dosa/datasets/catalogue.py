"""The named data sets: what catalogue.json says of them, and loading them."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from platformdirs import user_cache_path
from scipy import sparse

from dosa._numerics.sequences import pool_steps
from dosa._utils.errors import InputError, suggest
from dosa.datasets.dataset import Dataset
from dosa.datasets.download import RemoteFile, fetch
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.arff import read_arff
from dosa.datasets.readers.matlab import read_matlab
from dosa.datasets.readers.source import open_source


@dataclass(frozen=True)
class Entry:
    """A data set's files hold its rows in order.

    The task sizes are for `paper_labels`: the paper's own, or even ones for its protocol on the
    other sets. The features of the "benchmark" sets are sparse words, and all others are numbers.
    In a set of "sequences" a row is a sequence and a feature a channel, and `layout` names the
    reader of its files.
    """

    name: str
    credit: str
    files: list[RemoteFile]
    n_features: int
    n_labels: int
    train_rows: int
    test_rows: int
    task_rows: list[int]
    task_labels: list[int]
    kind: Literal["paper", "benchmark", "builtin", "sequences"] = "paper"
    label_position: Literal["first", "last"] = "last"
    split: Literal["first_rows", "three_in_five"] = "first_rows"
    train_positives: list[int] | None = None
    test_positives: list[int] | None = None
    positive_cells: int | None = None
    paper_dropped_labels: list[int] = field(default_factory=list)
    layout: str | None = None
    label_names: list[str] | None = None  # where the files have none
    train_steps: int | None = None
    test_steps: int | None = None

    @property
    def checksums(self) -> dict[str, str]:
        return {file.name: file.checksum for file in self.files}

    @property
    def paper_labels(self) -> list[int]:
        """The labels that the paper appears to keep, counted from 0."""
        return [label for label in range(self.n_labels) if label not in self.paper_dropped_labels]


def catalogue() -> dict[str, Entry]:
    """Every named data set. A JSON file named by DOSA_CATALOGUE overrides single fields."""
    facts = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    if override := os.environ.get("DOSA_CATALOGUE"):
        for name, fields in json.loads(Path(override).read_bytes()).items():
            facts[name] = facts.get(name, {}) | fields
    for fields in facts.values():
        fields["files"] = [RemoteFile(**file) for file in fields["files"]]
    return {name: Entry(name=name, **fields) for name, fields in facts.items()}


def load(name: str, *, folder: str | os.PathLike[str] | None = None) -> Dataset:
    """A named data set with all its labels, in its standard split.

    Parameters
    ----------
    name : str
        One of the paper's twelve sets, one of the twelve larger benchmark sets, one of the four
        sets of sequences, or the built-in "digits". docs/data.md lists them.
    folder : path, optional
        Where the downloaded files are kept; by default the user's cache.

    Returns
    -------
    Dataset
        Its features are a CSR matrix for a benchmark set, and dense otherwise. A nominal feature
        is one column, coded by its position among the declared values, as in the paper. A set of
        sequences has labels at each step.

    Examples
    --------
    >>> digits = load("digits")
    >>> digits.X_train.shape, digits.label_names[:2]
    ((1080, 64), ['even', 'prime'])
    """
    entries = catalogue()
    if name not in entries:
        raise InputError(f"There is no data set {name!r}. {suggest(name, entries)}")
    entry = entries[name]
    if entry.kind == "builtin":
        from dosa.datasets.digits import labelled_digits  # scikit-learn is slow to import

        X, Y, feature_names, label_names = labelled_digits()
    else:
        home = user_cache_path("dosa") if folder is None else Path(folder)
        fetch(entry.files, home)
        read = _read_sequences if entry.kind == "sequences" else _read_files
        X, Y, feature_names, label_names = read(entry, home)
    row = np.arange(len(Y))
    trains = row % 5 < 3 if entry.split == "three_in_five" else row < entry.train_rows
    parts = X[trains], Y[trains], X[~trains], Y[~trains]
    kinds = ["word" if entry.kind == "benchmark" else "number"] * len(feature_names)
    dataset = Dataset(*parts, label_names, feature_names, feature_kinds=kinds)
    _check_counts(dataset, entry)
    return dataset


def _read_sequences(entry: Entry, folder: Path) -> tuple[Any, np.ndarray, list[str], list[str]]:
    from dosa.datasets.sequence_sets import READERS  # SciPy's MATLAB reader is slow to import

    X, Y = READERS[str(entry.layout)]([folder / file.name for file in entry.files])
    channels = [f"channel{number + 1}" for number in range(X[0].shape[1])]
    numbered = [f"label{number + 1}" for number in range(entry.n_labels)]
    return X, Y, channels, entry.label_names or numbered


def _read_files(entry: Entry, folder: Path) -> tuple[Any, np.ndarray, list[str], list[str]]:
    parts, names = zip(*(_read_cells(folder / file.name) for file in entry.files), strict=True)
    cells, columns = sparse.vstack(parts, "csr", dtype=float), np.array(names[0])
    start = 0 if entry.label_position == "first" else len(columns) - entry.n_labels
    is_label = np.isin(np.arange(len(columns)), range(start, start + entry.n_labels))
    X, Y = cells[:, ~is_label], cells[:, is_label]
    if not np.isin(Y.data, (0, 1)).all() or np.isnan(X.data).any():
        raise InputError(f"{entry.name} has missing cells, or labels other than 0 and 1.")
    X = X if entry.kind == "benchmark" else X.toarray()
    return X, Y.astype(np.int8).toarray(), columns[~is_label].tolist(), columns[is_label].tolist()


def _read_cells(path: Path) -> tuple[sparse.csr_matrix, list[str]]:
    """Features and labels side by side, and their names."""
    with open_source(path) as source:
        if path.suffix == ".mat":
            table = read_matlab(source, ReadOptions())
            assert table.targets is not None
            cells = np.hstack([table.cells, table.targets.cells > 0], dtype=float)
            return sparse.csr_matrix(cells), table.names + table.targets.names
        source.check_text()
        table = read_arff(source)
        return sparse.csr_matrix(table.cells.astype(float)), table.names


def _check_counts(dataset: Dataset, entry: Entry) -> None:
    train, test = pool_steps(dataset.Y_train), pool_steps(dataset.Y_test)
    found = {
        "n_features": len(dataset.feature_names),
        "train_rows": len(dataset.Y_train),
        "test_rows": len(dataset.Y_test),
        "train_steps": len(train),
        "test_steps": len(test),
        "train_positives": train.sum(axis=0).tolist(),
        "test_positives": test.sum(axis=0).tolist(),
        "positive_cells": int(train.sum() + test.sum()),
    }
    for fact, value in found.items():
        if (expected := getattr(entry, fact)) not in (value, None):
            raise InputError(f"{entry.name} should have {fact} {expected}, but has {value}.")
