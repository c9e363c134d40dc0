"""Dividing rows into test sets, folds and continual tasks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosa._numerics.folds import Fold, even_sizes, folds_of, stratify
from dosa._numerics.sequences import sequence_labels
from dosa._utils.errors import InputError
from dosa.datasets.dataset import Dataset, groups_of


def stratified_split(
    Y: np.ndarray, test_size: float, *, seed: int, groups: np.ndarray | None = None
) -> Fold:
    """Hold out the share `test_size` of the rows, and about that share of each label.

    Parameters
    ----------
    Y : array of shape (rows, labels)
    test_size : float
    seed : int
    groups : array of shape (rows,), optional
        Rows with one value stay on one side.

    Returns
    -------
    train, test : arrays of row indices, ascending
    """
    n_test = round(len(Y) * test_size)
    if not 0 < n_test < len(Y):
        raise InputError(
            f"A test share of {test_size} of {len(Y)} row(s) leaves one side empty. "
            "Give more rows, another share or a test file."
        )
    return _divide(Y, [len(Y) - n_test, n_test], seed, groups)[1]


def stratified_folds(
    Y: np.ndarray, n_folds: int, *, seed: int, groups: np.ndarray | None = None
) -> list[Fold]:
    """Folds of even size that share out each label's rows evenly.

    Parameters
    ----------
    Y : array of shape (rows, labels)
    n_folds : int
    seed : int
    groups : array of shape (rows,), optional
        Rows with one value stay on one side.

    Returns
    -------
    list of (train, test)
        Arrays of row indices, a pair for each fold.
    """
    if not 2 <= n_folds <= len(Y):
        raise InputError(f"{len(Y)} rows make 2 to {len(Y)} folds, not {n_folds}.")
    return _divide(Y, even_sizes(len(Y), n_folds), seed, groups)


def cut_tasks(
    dataset: Dataset,
    *,
    rows: int | Sequence[int],
    labels: int | Sequence[int],
    row_seed: int | None = None,
    label_seed: int | None = None,
) -> tuple[Dataset, list[int], list[int]]:
    """Order the training rows and the labels so that each task is the next run of both.

    Parameters
    ----------
    dataset : Dataset
    rows, labels : int or sequence of int
        The tasks' sizes, or a number of even tasks.
    row_seed, label_seed : int, optional
        A seed shuffles; None keeps the file's order.

    Returns
    -------
    dataset : Dataset
        In the order of the tasks.
    task_rows, task_labels : list of int
        The size of each task.
    """
    n_rows, n_labels = len(dataset.Y_train), len(dataset.label_names)
    task_rows = _task_sizes(rows, n_rows, "training rows")
    task_labels = _task_sizes(labels, n_labels, "labels")
    if len(task_rows) != len(task_labels):
        raise InputError(
            f"The rows make {len(task_rows)} tasks but the labels make {len(task_labels)}. "
            "Give as many sizes for both."
        )
    if row_seed is not None:
        order = np.random.default_rng(row_seed).permutation(n_rows)
        X, Y, groups = dataset.X_train, dataset.Y_train, groups_of(dataset.groups_train, order)
        dataset = replace(dataset, X_train=X[order], Y_train=Y[order], groups_train=groups)
    if label_seed is not None:
        order = np.random.default_rng(label_seed).permutation(n_labels)
        dataset = dataset.take_labels(order.tolist())
    return dataset, task_rows, task_labels


def _task_sizes(wanted: int | Sequence[int], total: int, what: str) -> list[int]:
    if isinstance(wanted, int):
        if not 1 <= wanted <= total:
            raise InputError(f"{total} {what} make 1 to {total} tasks, not {wanted}.")
        return even_sizes(total, wanted)
    if sum(wanted) != total or min(wanted) < 1:
        raise InputError(
            f"The task sizes {list(wanted)} must be positive and add up to the {total} {what}."
        )
    return list(wanted)


def _divide(Y: np.ndarray, sizes: list[int], seed: int, groups: np.ndarray | None) -> list[Fold]:
    folds = list(folds_of(stratify(sequence_labels(Y), sizes, seed, groups)))
    if len(folds) < len(sizes):
        raise InputError(
            f"The rows form too few or too uneven groups to fill {len(sizes)} parts. "
            "Ask for fewer folds or a larger test share, or group by another column."
        )
    return folds
