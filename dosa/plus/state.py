"""What DOSA+ keeps only in order to go on learning. None of it grows with the rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from dosa._numerics.repeats import fingerprints
from dosa.base import Task
from dosa.plus.held_out import HeldOutScores
from dosa.plus.running import RunningRidge
from dosa.plus.tasks import TaskRates

_FILTER_BYTES = 2**18


@dataclass(frozen=True)
class SeenRows:
    """A Bloom filter, which knows a row again without keeping it.

    After 100,000 rows it takes 1 new row in 400 for an old one.
    """

    bits: np.ndarray

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(_FILTER_BYTES, np.uint8))

    def met(self, X: Any) -> tuple[Self, np.ndarray]:
        """A copy that has seen the rows of `X`, and which of them were new to it."""
        bits = np.unpackbits(self.bits)
        places = (fingerprints(X)[:, None] >> np.array([0, 21, 42], np.uint64)) % len(bits)
        is_new = ~bits[places].all(axis=1)
        bits[places] = 1
        return type(self)(np.packbits(bits)), is_new


@dataclass(frozen=True)
class FirstRows:
    """The start of a stream, kept until there is enough of it to place the cells on."""

    values: np.ndarray  # this and the next two are a CSR matrix
    columns: np.ndarray
    starts: np.ndarray
    Y: np.ndarray  # -1 for an unknown cell
    sample_weight: np.ndarray

    @classmethod
    def of(cls, task: Task) -> Self:
        X, Y = sparse.csr_array(task.X, dtype=float, copy=True), np.nan_to_num(task.Y, nan=-1)
        return cls(X.data, X.indices, X.indptr, Y.astype(np.int8), sample_weight(task).copy())

    def followed_by(self, task: Task) -> Task:
        """One first task of these rows and those of `task`."""
        X = sparse.csr_array(
            (self.values, self.columns, self.starts), (len(self.Y), task.X.shape[1])
        )
        X.check_format()
        Y = np.pad(self.Y, [(0, 0), (0, task.Y.shape[1] - self.Y.shape[1])], constant_values=-1)
        return Task(
            sparse.vstack([X, sparse.csr_array(task.X)], "csr"),
            np.vstack([np.where(Y < 0, np.float32(np.nan), Y), task.Y]),
            sample_weight=np.r_[self.sample_weight, sample_weight(task)],
        )


@dataclass(frozen=True)
class LearningState:
    n_rows: np.ndarray  # the weight of the rows so far
    weight_unit: np.ndarray  # the sample weight that counts as one row: the first task's mean
    held_out: HeldOutScores
    tasks: TaskRates
    running: RunningRidge | None = None  # started by the first task that is no warm-up
    seen: SeenRows | None = None  # as long as the tasks may be class-incremental
    first_rows: FirstRows | None = None


def sample_weight(task: Task) -> np.ndarray:
    return np.ones(len(task.Y)) if task.sample_weight is None else task.sample_weight
