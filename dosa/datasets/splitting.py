"""Dividing rows into test sets, folds and continual tasks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets.dataset import Dataset

Split = tuple[np.ndarray, np.ndarray]  # indices of the training rows and of the test rows


def stratified_split(Y: np.ndarray, test_size: float, *, seed: int) -> Split:
    """Hold out the share `test_size` of the rows, and about that share of each label.

    Parameters
    ----------
    Y : array of shape (rows, labels)
    test_size : float
    seed : int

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
    part = _stratify(Y, [len(Y) - n_test, n_test], seed)
    return np.flatnonzero(part == 0), np.flatnonzero(part == 1)


def stratified_folds(Y: np.ndarray, n_folds: int, *, seed: int) -> list[Split]:
    """Folds of even size that share out each label's rows evenly.

    Parameters
    ----------
    Y : array of shape (rows, labels)
    n_folds : int
    seed : int

    Returns
    -------
    list of (train, test)
        Arrays of row indices, a pair for each fold.
    """
    if not 2 <= n_folds <= len(Y):
        raise InputError(f"{len(Y)} rows make 2 to {len(Y)} folds, not {n_folds}.")
    part = _stratify(Y, _even_sizes(len(Y), n_folds), seed)
    return [(np.flatnonzero(part != fold), np.flatnonzero(part == fold)) for fold in range(n_folds)]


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
    n_rows, n_labels = dataset.Y_train.shape
    task_rows = _task_sizes(rows, n_rows, "training rows")
    task_labels = _task_sizes(labels, n_labels, "labels")
    if len(task_rows) != len(task_labels):
        raise InputError(
            f"The rows make {len(task_rows)} tasks but the labels make {len(task_labels)}. "
            "Give as many sizes for both."
        )
    if row_seed is not None:
        order = np.random.default_rng(row_seed).permutation(n_rows)
        dataset = replace(dataset, X_train=dataset.X_train[order], Y_train=dataset.Y_train[order])
    if label_seed is not None:
        order = np.random.default_rng(label_seed).permutation(n_labels)
        dataset = dataset.take_labels(order.tolist())
    return dataset, task_rows, task_labels


def _task_sizes(wanted: int | Sequence[int], total: int, what: str) -> list[int]:
    if isinstance(wanted, int):
        if not 1 <= wanted <= total:
            raise InputError(f"{total} {what} make 1 to {total} tasks, not {wanted}.")
        return _even_sizes(total, wanted)
    if sum(wanted) != total or min(wanted) < 1:
        raise InputError(
            f"The task sizes {list(wanted)} must be positive and add up to the {total} {what}."
        )
    return list(wanted)


def _even_sizes(total: int, count: int) -> list[int]:
    return [total // count + (index < total % count) for index in range(count)]


def _stratify(Y: np.ndarray, sizes: list[int], seed: int) -> np.ndarray:
    """The part of each row, with exactly `sizes` rows in the parts.

    Labels take turns, the rarest first. Each of a label's rows that is still free goes to the
    part that lacks most of that label, or, between equals, to the emptiest part.
    """
    order = np.random.default_rng(seed).permutation(len(Y))
    positive = np.asarray(Y).reshape(len(Y), -1)[order] == 1
    turns = [*np.argsort(positive.sum(axis=0), kind="stable"), -1]
    positive = np.column_stack([positive, ~positive.any(axis=1)])  # these fill the room left
    part = np.full(len(Y), -1)
    room = list(sizes)
    for label in turns:
        rows = np.flatnonzero(positive[:, label])
        placed = np.bincount(part[rows] + 1, minlength=len(sizes) + 1)[1:]
        lack = (len(rows) * np.array(sizes) / len(Y) - placed).tolist()
        for row in rows[part[rows] < 0]:
            open_parts = (index for index, left in enumerate(room) if left)
            best = max(open_parts, key=lambda index: (lack[index], room[index] / sizes[index]))
            part[row] = best
            lack[best] -= 1
            room[best] -= 1
    return part[np.argsort(order)]
