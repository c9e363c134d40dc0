"""Split data sets on disk, and the cuts that studies make of them."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np
from scipy import sparse

from dosa._utils.files import atomic_write
from dosa_pipeline.storage.formats import pack_arrays, read_arrays


@dataclass(frozen=True, eq=False)
class Cut:
    """Which rows and labels a fit gets, in order. Each task is the next run of both."""

    rows: np.ndarray
    labels: np.ndarray
    task_rows: list[int]
    task_labels: list[int]
    held_out: np.ndarray | None = None  # training rows that stand in for the test set

    def joined(self) -> Self:
        """All the tasks as one. Rows go back to file order, so that all orders share the fit."""
        sizes = {"task_rows": [len(self.rows)], "task_labels": [len(self.labels)]}
        return replace(self, rows=np.sort(self.rows), **sizes)  # type: ignore[arg-type]

    def holding_out(self, positions: np.ndarray) -> Self:
        """A fold of cross-validation: the rows at `positions` leave their tasks, to be scored."""
        stays = ~np.isin(np.arange(len(self.rows)), positions)
        sizes = [int(task.sum()) for task in np.split(stays, np.cumsum(self.task_rows)[:-1])]
        return replace(self, rows=self.rows[stays], task_rows=sizes, held_out=self.rows[~stays])


@dataclass(frozen=True, eq=False)
class Split:
    """All that a fit sees, and the test labels. In a plain study there is one task."""

    X_train: Any
    Y_train: np.ndarray
    X_test: Any
    Y_test: np.ndarray
    label_names: list[str]  # in order of arrival
    task_rows: list[int]
    task_labels: list[int]

    @property
    def n_features(self) -> int:
        return self.X_train.shape[1]

    def digest(self) -> str:
        """A hash of all that it holds."""
        facts = [self.label_names, self.task_rows, self.task_labels]
        digest = hashlib.sha256(json.dumps(facts).encode())
        for name, array in _flatten(self).items():
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class SplitData:
    """One data set, whole, with its cuts by `cut_name`."""

    X_train: Any
    Y_train: np.ndarray
    X_test: Any
    Y_test: np.ndarray
    label_names: list[str]
    feature_names: list[str]
    cuts: dict[str, Cut]

    def take(self, cut: Cut) -> Split:
        X_test, Y_test = self.X_test, self.Y_test
        if cut.held_out is not None:
            X_test, Y_test = self.X_train[cut.held_out], self.Y_train[cut.held_out]
        return Split(
            self.X_train[cut.rows],
            self.Y_train[np.ix_(cut.rows, cut.labels)],
            X_test.copy(),  # an estimator may write to its input, and Ray's arrays are read-only
            Y_test[:, cut.labels],
            [self.label_names[label] for label in cut.labels],
            cut.task_rows,
            cut.task_labels,
        )

    def write(self, root: Path, dataset: str) -> None:
        arrays = _flatten(self)
        for name, cut in self.cuts.items():
            arrays |= {f"{name}.rows": cut.rows, f"{name}.labels": cut.labels}
        note = {
            "label_names": self.label_names,
            "feature_names": self.feature_names,
            "cuts": {name: [cut.task_rows, cut.task_labels] for name, cut in self.cuts.items()},
        }
        with atomic_write(_path(root, dataset)) as file:
            file.write(pack_arrays(arrays, note))

    @classmethod
    def read(cls, root: Path, dataset: str) -> Self:
        arrays, note = read_arrays(_path(root, dataset))
        cuts = {
            name: Cut(arrays[f"{name}.rows"], arrays[f"{name}.labels"], *sizes)
            for name, sizes in note.pop("cuts").items()
        }
        return cls(**{name: _matrix(arrays, name) for name in _MATRICES}, cuts=cuts, **note)


def cut_name(labels: str, order: str | None) -> str:
    return f"{labels}-{order or 'plain'}"


def read_split(root: Path, dataset: str, labels: str, order: str | None) -> Split:
    """A data set as a study sees it. `labels` is paper or all; a plain study has no `order`."""
    data = SplitData.read(root, dataset)
    return data.take(data.cuts[cut_name(labels, order)])


_MATRICES = ("X_train", "Y_train", "X_test", "Y_test")
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def _path(root: Path, dataset: str) -> Path:
    return root / "data" / "splits" / f"{quote(dataset, safe='')}.npz"


def _flatten(data: Split | SplitData) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name in _MATRICES:
        if sparse.issparse(matrix := getattr(data, name)):
            arrays |= {
                f"{name}.{part}": np.asarray(getattr(matrix, part)) for part in _SPARSE_PARTS
            }
        else:
            arrays[name] = matrix
    return arrays


def _matrix(arrays: dict[str, np.ndarray], name: str) -> Any:
    if name in arrays:
        return arrays[name]
    *parts, shape = (arrays[f"{name}.{part}"] for part in _SPARSE_PARTS)
    return sparse.csr_matrix(tuple(parts), shape=tuple(shape))
