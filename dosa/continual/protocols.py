"""The class-incremental protocol: which rows and labels each task gets, and where it is scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dosa._utils.checks import check_count
from dosa._utils.errors import InputError
from dosa._utils.targets import read_targets


@dataclass(frozen=True, eq=False)
class IncrementalTask:
    """One task of `class_incremental`, as indices.

    Attributes
    ----------
    rows : ndarray of int
        The training rows that have a positive among `labels`.
    labels : ndarray of int
        The task's own labels, as columns of `Y_train`.
    test_rows : ndarray of int or None
        The test rows that have a positive among the labels of this and all earlier tasks.
    """

    rows: np.ndarray
    labels: np.ndarray
    test_rows: np.ndarray | None


def class_incremental(
    Y_train: ArrayLike,
    Y_test: ArrayLike | None = None,
    *,
    tasks: int | Sequence[int] = 5,
    base: int | None = None,
    increment: int | None = None,
    label_order: int | None = None,
) -> list[IncrementalTask]:
    """Cut the labels into consecutive blocks, one for each task.

    Labels without a positive training row are dropped first. A row is in every task in which it
    has a positive, so rows come back, and a row without a label is never used.

    Parameters
    ----------
    Y_train : array-like or sparse matrix of shape (rows, labels)
        0, 1, or NaN for an unknown cell, which is not a positive.
    Y_test : array-like or sparse matrix of shape (test rows, labels), optional
    tasks : int or sequence of int, default=5
        A number of even tasks, lowered to half the labels if that is fewer, or the size of each
        task. Not used if `increment` is given.
    base : int, optional
        Labels in the first task. With 0 or None, it is like the others.
    increment : int, optional
        Labels in each later task. The last takes what is left.
    label_order : int, optional
        Orders the labels by ``numpy.random.default_rng(label_order).permutation``. Without it,
        they keep the order of the columns.

    Returns
    -------
    list of IncrementalTask

    Examples
    --------
    >>> Y = [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 0, 0]]
    >>> for task in class_incremental(Y, Y, base=2, increment=1):
    ...     print(task.labels, task.rows, task.test_rows)
    [0 1] [0 1 2] [0 1 2]
    [2] [2] [0 1 2]
    """
    train = _positives(Y_train, "Y_train")
    test = None if Y_test is None else _positives(Y_test, "Y_test")
    if test is not None and test.shape[1] != train.shape[1]:
        raise InputError(f"Y_train has {train.shape[1]} labels, but Y_test has {test.shape[1]}.")
    labels = np.flatnonzero(train.sum(axis=0))
    if not len(labels):
        raise InputError("No label has a positive training row, so there is no task to learn.")
    if label_order is not None:
        check_count("label_order", label_order, least=0)
        labels = np.random.default_rng(label_order).permutation(labels)
    ends = np.cumsum(_task_sizes(len(labels), tasks, base, increment))
    return [
        IncrementalTask(
            rows=_rows_with(train, block),
            labels=block,
            test_rows=None if test is None else _rows_with(test, labels[:end]),
        )
        for block, end in zip(np.split(labels, ends[:-1]), ends, strict=True)
    ]


def _task_sizes(n_labels: int, tasks: Any, base: int | None, increment: int | None) -> list[int]:
    available = f"{n_labels} label(s) have a positive training row"
    if increment is not None:
        check_count("increment", increment)
        check_count("base", 0 if base is None else base, least=0)
        name, first = ("base", base) if base else ("increment", increment)
        if first >= n_labels:
            raise InputError(f"{name}={first} leaves no second task: {available}. Lower it.")
        return np.diff([0, *range(first, n_labels, increment), n_labels]).tolist()
    if base is not None:
        raise InputError(f"base={base!r} needs an increment: the labels in each later task.")
    if np.ndim(tasks) == 0:
        check_count("tasks", tasks)
        n_tasks = max(1, min(tasks, n_labels // 2))
        return [len(block) for block in np.array_split(np.arange(n_labels), n_tasks)]
    for size in tasks:
        check_count("Each size in tasks", size)
    if sum(tasks) != n_labels:
        raise InputError(f"The sizes in tasks add up to {sum(tasks)}, but {available}.")
    return list(tasks)


def _positives(Y: Any, name: str) -> np.ndarray:
    targets = read_targets(Y, name)
    if targets.classes is not None:
        raise InputError(f"{name} must be a matrix, with a 0/1 column for each label.")
    return targets.positive


def _rows_with(positives: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(positives[:, labels].any(axis=1))
