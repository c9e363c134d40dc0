"""What scoring and the report need of a split."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dosa._numerics.repeats import repeats
from dosa._numerics.sequences import has_steps, lengths, pool_steps
from dosa_pipeline.storage.splits import Split

_MOST_STEPS_SHOWN = 1000  # so that each has a pixel


def shown_sequence(split: Split) -> np.ndarray:
    """The start of the first test sequence, (steps, channels), which the report draws."""
    return split.X_test[0][:_MOST_STEPS_SHOWN]


@dataclass(frozen=True)
class SequenceFacts:
    """What a split of sequences has besides."""

    n_train: int
    n_scored: int  # test sequences, after the last task
    mean_steps: float  # of a test sequence
    shown: np.ndarray
    is_per_step: bool  # whether each step has its own labels


@dataclass(frozen=True)
class SplitFacts:
    """A split without its features. In a plain study there is one task.

    With labels at each step, the steps are the rows of `Y_train`, `Y_test`, `test_rows` and
    `groups_test`, and a sequence is a group unless the data has wider ones.
    """

    n_features: int
    label_names: list[str]  # in order of arrival
    Y_train: np.ndarray
    Y_test: np.ndarray
    task_rows: list[int]
    task_labels: list[int]
    test_rows: list[np.ndarray] = field(default_factory=list)  # scored after each task; all if none
    n_repeated_test_rows: int = 0  # of those scored at the end, with the features of a training row
    groups_test: np.ndarray | None = None
    sequences: SequenceFacts | None = None

    def __post_init__(self) -> None:
        if not self.test_rows:
            self.test_rows.extend([np.arange(len(self.Y_test))] * len(self.task_labels))

    @classmethod
    def of(cls, split: Split, *, count_repeats: bool = True) -> Self:
        test_rows = [task.test_rows for task in split.tasks if task.test_rows is not None]
        scored = split.X_test[test_rows[-1]] if test_rows else split.X_test
        repeated = int(repeats(scored, split.X_train).sum()) if count_repeats else 0
        groups, sequences = split.groups_test, None
        if has_steps(split.X_test):
            steps, is_per_step = lengths(split.X_test), has_steps(split.Y_test)
            sizes = len(split.X_train), len(scored), float(steps.mean())
            sequences = SequenceFacts(*sizes, shown_sequence(split).copy(), is_per_step)
            if is_per_step:
                row_of_step = np.repeat(np.arange(len(steps)), steps)
                test_rows = [np.flatnonzero(np.isin(row_of_step, rows)) for rows in test_rows]
                groups = row_of_step if groups is None else groups[row_of_step]
        labels = split.label_names, pool_steps(split.Y_train), pool_steps(split.Y_test)
        tasks = split.task_rows, split.task_labels, test_rows
        return cls(split.n_features, *labels, *tasks, repeated, groups, sequences)

    @property
    def n_rows(self) -> tuple[int, int]:
        """The training rows, and the test rows that are scored at the end. A sequence is one."""
        if self.sequences:
            return self.sequences.n_train, self.sequences.n_scored
        return len(self.Y_train), len(self.test_rows[-1])
