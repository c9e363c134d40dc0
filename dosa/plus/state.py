"""What DOSA+ keeps only in order to go on learning. None of it grows with the rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from dosa._numerics.features import FEATURE_KINDS
from dosa._numerics.other_rows import FirstTask
from dosa._numerics.repeats import fingerprints
from dosa.base import Task
from dosa.plus.held_out import HeldOutScores
from dosa.plus.layers import kind_codes
from dosa.plus.running import RunningRidge
from dosa.plus.tasks import TaskRates

_FILTER_BYTES, _FULL_ROWS = 2**18, 500_000


@dataclass(frozen=True)
class SeenRows:
    """A Bloom filter, which knows a row again without keeping it.

    After 100,000 rows it takes 1 new row in 400 for an old one.
    """

    bits: np.ndarray
    count: np.ndarray  # of distinct rows; once the filter is full, every row counts

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(_FILTER_BYTES, np.uint8), np.array(0))

    def met(self, X: Any) -> tuple[Self, np.ndarray]:
        """A copy that has seen the rows of `X`, and which of them were new to it."""
        bits = np.unpackbits(self.bits)
        places = (fingerprints(X)[:, None] >> np.array([0, 21, 42], np.uint64)) % len(bits)
        is_new = ~bits[places].all(axis=1)
        bits[places] = 1
        count = self.count + (is_new.sum() if self.count < _FULL_ROWS else len(is_new))
        return type(self)(np.packbits(bits), np.array(count)), is_new


@dataclass(frozen=True)
class FirstRows:
    """The start of a stream, kept until there is enough of it to place the cells on."""

    values: np.ndarray  # this and the next two are a CSR matrix
    columns: np.ndarray
    starts: np.ndarray
    Y: np.ndarray  # -1 for an unknown target
    sample_weight: np.ndarray
    groups: np.ndarray
    kinds: np.ndarray  # of the features, as they were stated

    @classmethod
    def of(cls, task: Task) -> Self:
        X, Y = sparse.csr_array(task.X, dtype=float, copy=True), np.nan_to_num(task.Y, nan=-1)
        facts = sample_weight(task).copy(), _groups(task), kind_codes(task.feature_kinds)
        return cls(X.data, X.indices, X.indptr, Y.astype(np.int8), *facts)

    def as_task(self) -> Task:
        X = sparse.csr_array(
            (self.values, self.columns, self.starts), (len(self.Y), len(self.kinds))
        )
        X.check_format()
        Y, kinds = np.where(self.Y < 0, np.float32(np.nan), self.Y), np.array(FEATURE_KINDS)
        return Task(
            X, Y, 0, self.sample_weight, feature_kinds=kinds[self.kinds], groups=self.groups
        )

    def followed_by(self, task: Task) -> Task:
        """One first task of these rows and those of `task`."""
        first, more = self.as_task(), task.Y.shape[1] - self.Y.shape[1]
        is_open = task.feature_kinds == "auto"
        return replace(
            task,
            X=sparse.vstack([first.X, sparse.csr_array(task.X)], "csr"),
            Y=np.vstack([np.pad(first.Y, [(0, 0), (0, more)], constant_values=np.nan), task.Y]),
            n_old=0,
            sample_weight=np.r_[self.sample_weight, sample_weight(task)],
            feature_kinds=np.where(is_open, first.feature_kinds, task.feature_kinds),
            groups=np.r_[self.groups, self.groups.max() + 1 + _groups(task)],
        )


@dataclass(frozen=True)
class LearningState:
    n_rows: np.ndarray  # the weight of the rows so far
    weight_unit: np.ndarray  # the sample weight that counts as one row: the first task's mean
    held_out: HeldOutScores
    tasks: TaskRates
    seen: SeenRows
    running: RunningRidge | None = None  # started once no rows are kept
    first_rows: FirstRows | None = None
    first_task: FirstTask | None = None  # until the second shows whether they are class-incremental


def sample_weight(task: Task) -> np.ndarray:
    return np.ones(len(task.Y)) if task.sample_weight is None else task.sample_weight


def _groups(task: Task) -> np.ndarray:
    return np.arange(len(task.Y)) if task.groups is None else task.groups
