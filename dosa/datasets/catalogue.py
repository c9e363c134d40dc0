"""The named data sets: what catalogue.json says of them, and loading them."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from platformdirs import user_cache_path
from scipy import sparse

from dosa._utils.errors import InputError, suggest
from dosa.datasets.dataset import Dataset
from dosa.datasets.download import RemoteFile, fetch
from dosa.datasets.readers.arff import read_arff
from dosa.datasets.readers.source import open_source


@dataclass(frozen=True)
class Entry:
    """A data set's files hold its rows in order. The task sizes are for `paper_labels`."""

    name: str
    credit: str
    files: list[RemoteFile]
    n_features: int
    n_labels: int
    train_rows: int
    test_rows: int
    task_rows: list[int]
    task_labels: list[int]
    kind: Literal["paper", "builtin"] = "paper"
    label_position: Literal["first", "last"] = "last"
    split: Literal["first_rows", "three_in_five"] = "first_rows"
    train_positives: list[int] | None = None
    test_positives: list[int] | None = None
    paper_dropped_labels: list[int] = field(default_factory=list)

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
    """One of the paper's twelve data sets, or the built-in "digits", with all its labels.

    Files are kept in `folder`, by default the user's cache. A nominal feature is one column,
    coded by its position among the declared values, as in the paper's feature counts.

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
        X, Y, feature_names, label_names = _read_files(entry, home)
    row = np.arange(len(X))
    trains = row % 5 < 3 if entry.split == "three_in_five" else row < entry.train_rows
    dataset = Dataset(X[trains], Y[trains], X[~trains], Y[~trains], label_names, feature_names)
    _check_counts(dataset, entry)
    return dataset


def _read_files(entry: Entry, folder: Path) -> tuple[np.ndarray, np.ndarray, list[str], list[str]]:
    parts = []
    for file in entry.files:
        with open_source(folder / file.name) as source:
            source.check_text()
            table = read_arff(source)
        parts.append(table.cells.toarray() if sparse.issparse(table.cells) else table.cells)
    cells, names = np.vstack(parts, dtype=float), np.array(table.names)
    start = 0 if entry.label_position == "first" else len(names) - entry.n_labels
    is_label = np.isin(np.arange(len(names)), range(start, start + entry.n_labels))
    Y = cells[:, is_label]
    if not np.isin(Y, (0, 1)).all() or np.isnan(cells).any():
        raise InputError(f"{entry.name} has missing cells, or labels other than 0 and 1.")
    feature_names, label_names = names[~is_label].tolist(), names[is_label].tolist()
    return cells[:, ~is_label], Y.astype(np.int8), feature_names, label_names


def _check_counts(dataset: Dataset, entry: Entry) -> None:
    found = {
        "n_features": dataset.X_train.shape[1],
        "train_rows": len(dataset.Y_train),
        "test_rows": len(dataset.Y_test),
        "train_positives": dataset.Y_train.sum(axis=0).tolist(),
        "test_positives": dataset.Y_test.sum(axis=0).tolist(),
    }
    for fact, value in found.items():
        if (expected := getattr(entry, fact)) not in (value, None):
            raise InputError(f"{entry.name} should have {fact} {expected}, but has {value}.")
