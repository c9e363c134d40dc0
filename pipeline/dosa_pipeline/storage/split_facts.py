"""What scoring and the report need of a split."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dosa._numerics.repeats import repeats
from dosa_pipeline.storage.splits import Split


@dataclass(frozen=True)
class SplitFacts:
    """A split without its features. In a plain study there is one task."""

    n_features: int
    label_names: list[str]  # in order of arrival
    Y_train: np.ndarray
    Y_test: np.ndarray
    task_rows: list[int]
    task_labels: list[int]
    test_rows: list[np.ndarray] = field(default_factory=list)  # scored after each task; all if none
    n_repeated_test_rows: int = 0  # of those scored at the end, with the features of a training row
    groups_test: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not self.test_rows:
            self.test_rows.extend([np.arange(len(self.Y_test))] * len(self.task_labels))

    @classmethod
    def of(cls, split: Split, *, count_repeats: bool = True) -> Self:
        test_rows = [task.test_rows for task in split.tasks if task.test_rows is not None]
        scored = split.X_test[test_rows[-1]] if test_rows else split.X_test
        repeated = int(repeats(scored, split.X_train).sum()) if count_repeats else 0
        names = ("n_features", "label_names", "Y_train", "Y_test", "task_rows", "task_labels")
        facts = {name: getattr(split, name) for name in names}
        facts |= {"test_rows": test_rows, "groups_test": split.groups_test}
        return cls(**facts, n_repeated_test_rows=repeated)
