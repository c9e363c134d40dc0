"""A data set that is ready for an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dosa._numerics.sequences import take_labels

if TYPE_CHECKING:
    from dosa.datasets.preprocessing.preprocessor import Preprocessor


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training and test rows.

    Attributes
    ----------
    X_train, X_test : float array or CSR matrix, (rows, features)
        Not scaled: the estimators do that. Sequences are (rows, steps, channels) or, if their
        lengths differ, a 1-D object array of (steps, channels) arrays.
    Y_train, Y_test : array, (rows, labels)
        0 and 1, and NaN where a cell is unknown. Labels at each step are laid out as X is.
    label_names, feature_names : list of str
    preprocessor : Preprocessor or None
        For a user's file, what turns its raw columns into X; see `dosa.save_model`.
    notes : list of str
        What the reader filled in, left out or doubts.
    feature_kinds : list of str or None
        For each feature "number", "category", "word" or "auto", as `fit` takes them.
    groups_train, groups_test : array of shape (rows,), or None
        Rows with one value, such as a patient's, belong together.
    """

    X_train: Any = field(repr=False)
    Y_train: np.ndarray = field(repr=False)
    X_test: Any = field(repr=False)
    Y_test: np.ndarray = field(repr=False)
    label_names: list[str]
    feature_names: list[str] = field(repr=False)
    preprocessor: "Preprocessor | None" = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list)
    feature_kinds: list[str] | None = field(default=None, repr=False)
    groups_train: np.ndarray | None = field(default=None, repr=False)
    groups_test: np.ndarray | None = field(default=None, repr=False)

    def take_labels(self, indices: Sequence[int]) -> Self:
        """The same rows with only some labels.

        Parameters
        ----------
        indices : sequence of int
            The labels to keep, counted from 0, in their new order.

        Returns
        -------
        Dataset
        """
        columns = list(indices)
        names = [self.label_names[column] for column in columns]
        return replace(
            self,
            Y_train=take_labels(self.Y_train, columns),
            Y_test=take_labels(self.Y_test, columns) if self.Y_test.shape != (0,) else self.Y_test,
            label_names=names,
            preprocessor=self.preprocessor and replace(self.preprocessor, label_names=names),
        )


def groups_of(groups: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if groups is None else groups[rows]


def group_doubts(train: np.ndarray | None, test: np.ndarray | None) -> list[str]:
    """A note if the test rows came with groups that the training rows have as well."""
    if train is None or test is None or not (shared := np.isin(test, train)).any():
        return []
    return [
        f"{shared.sum():,} of the {len(shared):,} test rows are not held out, since their group "
        f"has training rows too, as {str(test[shared][0])!r} does."
    ]
