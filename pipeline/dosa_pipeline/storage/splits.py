"""Split data sets on disk, and the cuts that studies make of them."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import numpy as np
from scipy import sparse

from dosa._numerics.sequences import (
    as_rows,
    has_steps,
    lengths,
    pool_steps,
    sequence_labels,
    take_labels,
)
from dosa._utils.files import atomic_write
from dosa.continual.protocols import IncrementalTask, class_incremental
from dosa.datasets.dataset import Dataset, groups_of
from dosa_pipeline.storage.formats import pack_arrays, read_arrays


@dataclass(frozen=True, eq=False)
class Cut:
    """The tasks of a fit, in order. Rows may occur in several. A plain study has one task."""

    tasks: list[IncrementalTask]
    held_out: np.ndarray | None = None  # training rows that stand in for the test set
    other_rows: str = "unknown"  # see `Split`

    @classmethod
    def of_runs(
        cls, rows: np.ndarray, labels: np.ndarray, task_rows: list[int], task_labels: list[int]
    ) -> Self:
        """The paper's protocol: each task is the next run of the rows and of the labels."""
        row_runs = np.split(rows, np.cumsum(task_rows)[:-1])
        label_runs = np.split(labels, np.cumsum(task_labels)[:-1])
        return cls(
            [IncrementalTask(*task, None) for task in zip(row_runs, label_runs, strict=True)]
        )

    @cached_property
    def rows(self) -> np.ndarray:
        """Each training row once, in order of arrival."""
        shown = np.concatenate([task.rows for task in self.tasks])
        return shown[np.sort(np.unique(shown, return_index=True)[1])]

    @cached_property
    def labels(self) -> np.ndarray:
        return np.concatenate([task.labels for task in self.tasks])

    def joined(self) -> Self:
        """All the tasks as one. Rows go back to file order, so that all orders share the fit."""
        whole = replace(self.tasks[-1], rows=np.sort(self.rows), labels=self.labels)
        return replace(self, tasks=[whole], other_rows="unknown")

    def holding_out(self, positions: np.ndarray) -> Self:
        """A fold of cross-validation: these of `rows` leave all their tasks, to be scored."""
        held_out = self.rows[np.sort(positions)]
        tasks = [
            replace(task, rows=task.rows[~np.isin(task.rows, held_out)], test_rows=None)
            for task in self.tasks
        ]
        return replace(self, tasks=tasks, held_out=held_out)


@dataclass(frozen=True, eq=False)
class Split:
    """All that a fit sees, and the test labels. `tasks` index these matrices.

    A row may be a sequence, laid out as in a `Dataset`.
    """

    X_train: Any
    Y_train: np.ndarray
    X_test: Any
    Y_test: np.ndarray
    label_names: list[str]  # in order of arrival
    tasks: list[IncrementalTask]
    feature_kinds: list[str] | None = None
    groups_train: np.ndarray | None = None
    groups_test: np.ndarray | None = None
    other_rows: str = "unknown"  # for a task's labels; "negative" in the class-incremental protocol

    @property
    def n_features(self) -> int:
        return count_features(self.X_train)

    @property
    def task_rows(self) -> list[int]:
        return [len(task.rows) for task in self.tasks]

    @property
    def task_labels(self) -> list[int]:
        return [len(task.labels) for task in self.tasks]

    def digest(self) -> str:
        """A hash of all that a fit sees."""
        facts = [
            self.label_names,
            self.task_rows,
            self.task_labels,
            self.feature_kinds,
            self.other_rows,
        ]
        digest = hashlib.sha256(json.dumps(facts).encode())
        rows = np.concatenate([task.rows for task in self.tasks]).astype(np.int64)
        for name, array in (_flatten(self) | {"rows": rows}).items():
            digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class SplitData:
    """One data set, whole, with its plain cuts and those of the paper's protocol by `cut_name`."""

    X_train: Any
    Y_train: np.ndarray
    X_test: Any
    Y_test: np.ndarray
    label_names: list[str]
    feature_names: list[str]
    cuts: dict[str, Cut]
    feature_kinds: list[str] | None = None
    groups_train: np.ndarray | None = None
    groups_test: np.ndarray | None = None
    preprocessor: dict[str, Any] | None = None  # the fields of that of a user's file

    @classmethod
    def of(cls, dataset: Dataset, cuts: dict[str, Cut]) -> Self:
        fields = {name: getattr(dataset, name) for name in (*_MATRICES, *_NOTES)}
        fields["preprocessor"] = dataset.preprocessor and asdict(dataset.preprocessor)
        return cls(**fields, cuts=cuts)

    def cut(
        self,
        labels: str,
        order: str | None,
        tasks: dict[str, Any] | None = None,
        label_order: int | None = None,
    ) -> Cut:
        """A study's cut. `tasks`, the sizes that `class_incremental` takes, picks that protocol."""
        if tasks is None:
            return self.cuts[cut_name(labels, order)]
        kept = self.cuts[cut_name(labels, None)].labels
        Y_train, Y_test = (sequence_labels(Y)[:, kept] for Y in (self.Y_train, self.Y_test))
        found = class_incremental(Y_train, Y_test, **tasks, label_order=label_order)
        found = [replace(task, labels=kept[task.labels]) for task in found]
        return Cut(found, other_rows="negative")

    def take(self, cut: Cut) -> Split:
        X_test, Y_test, groups_test = self.X_test, self.Y_test, self.groups_test
        if cut.held_out is not None:
            X_test, Y_test = self.X_train[cut.held_out], self.Y_train[cut.held_out]
            groups_test = groups_of(self.groups_train, cut.held_out)
        row_at, label_at = _positions(cut.rows), _positions(cut.labels)
        return Split(
            self.X_train[cut.rows],
            take_labels(self.Y_train[cut.rows], cut.labels),
            X_test,
            take_labels(Y_test, cut.labels),
            [self.label_names[label] for label in cut.labels],
            [
                replace(task, rows=row_at[task.rows], labels=label_at[task.labels])
                for task in cut.tasks
            ],
            self.feature_kinds,
            groups_of(self.groups_train, cut.rows),
            groups_test,
            cut.other_rows,
        )

    def write(self, root: Path, dataset: str) -> None:
        arrays, sizes = _flatten(self), {}
        for name, cut in self.cuts.items():
            rows, labels = [task.rows for task in cut.tasks], [task.labels for task in cut.tasks]
            arrays |= {f"{name}.rows": np.concatenate(rows), f"{name}.labels": cut.labels}
            sizes[name] = [list(map(len, rows)), list(map(len, labels))]
        note = {name: getattr(self, name) for name in _NOTES} | {"cuts": sizes}
        with atomic_write(_path(root, dataset)) as file:
            file.write(pack_arrays(arrays, note))

    @classmethod
    def read(cls, root: Path, dataset: str) -> Self:
        arrays, note = read_arrays(_path(root, dataset))
        cuts = {
            name: Cut.of_runs(arrays[f"{name}.rows"], arrays[f"{name}.labels"], *sizes)
            for name, sizes in note.pop("cuts").items()
        }
        return cls(**{name: _matrix(arrays, name) for name in _MATRICES}, cuts=cuts, **note)


def count_features(X: Any) -> int:
    """The numbers in a row or, for sequences, in a step."""
    return X[0].shape[1] if has_steps(X) else int(np.prod(X.shape[1:]))


def cut_name(labels: str, order: str | None) -> str:
    return f"{labels}-{order or 'plain'}"


def read_split(root: Path, dataset: str, *cut: Any) -> Split:
    """A data set as a study sees it; `cut` is what `SplitData.cut` takes."""
    data = SplitData.read(root, dataset)
    return data.take(data.cut(*cut))


_MATRICES = ("X_train", "Y_train", "X_test", "Y_test", "groups_train", "groups_test")
_NOTES = ("label_names", "feature_names", "feature_kinds", "preprocessor")
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def _positions(indices: np.ndarray) -> np.ndarray:
    """The inverse of `indices`."""
    positions = np.zeros(indices.max(initial=0) + 1, np.int64)
    positions[indices] = np.arange(len(indices))
    return positions


def _path(root: Path, dataset: str) -> Path:
    return root / "data" / "splits" / f"{quote(dataset, safe='')}.npz"


def _flatten(data: Split | SplitData) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name in _MATRICES:
        if sparse.issparse(matrix := getattr(data, name)):
            arrays |= {
                f"{name}.{part}": np.asarray(getattr(matrix, part)) for part in _SPARSE_PARTS
            }
        elif has_steps(matrix) and matrix.dtype == object:  # of unequal lengths
            arrays |= {name: pool_steps(matrix), f"{name}.lengths": lengths(matrix)}
        elif matrix is not None:
            arrays[name] = matrix
    return arrays


def _matrix(arrays: dict[str, np.ndarray], name: str) -> Any:
    if f"{name}.lengths" in arrays:
        return as_rows(np.split(arrays[name], arrays[f"{name}.lengths"].cumsum()[:-1]))
    if f"{name}.shape" not in arrays:
        return arrays.get(name)
    *parts, shape = (arrays[f"{name}.{part}"] for part in _SPARSE_PARTS)
    return sparse.csr_matrix(tuple(parts), shape=tuple(shape))
