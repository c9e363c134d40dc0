"""The one way to divide rows: into parts that share out each label, and keep each group whole."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dosa._numerics.repeats import fingerprints

Fold = tuple[np.ndarray, np.ndarray]  # the indices of the rows to train on, and of those held out


def held_out_folds(
    X: Any, Y: np.ndarray, n_folds: int, seed: int, groups: np.ndarray | None = None
) -> list[Fold]:
    """Folds for an estimator's own held-out scores. Equal rows share a fold, as a group does.

    There are fewer folds if there are fewer groups, and none if all rows are of one group.
    """
    groups = linked_rows(X, groups)
    return list(folds_of(stratify(Y, even_sizes(len(Y), n_folds), seed, groups)))


def linked_rows(X: Any, groups: np.ndarray | None = None) -> np.ndarray:
    """A number for each row, shared by the rows that are joined by a group or by equal features."""
    equal = _codes(fingerprints(X))
    if groups is None:
        return equal
    n_rows, codes = len(equal), _codes(groups)
    links = sparse.coo_array((np.ones(n_rows), (equal, n_rows + codes)), (2 * n_rows, 2 * n_rows))
    return _codes(connected_components(links, directed=False)[1][equal])


def folds_of(parts: np.ndarray) -> Iterator[Fold]:
    """Each part in turn is held out, if any row is left to train on."""
    for part in np.unique(parts) if np.ptp(parts) else ():
        yield np.flatnonzero(parts != part), np.flatnonzero(parts == part)


def even_sizes(total: int, count: int) -> list[int]:
    return [total // count + (index < total % count) for index in range(count)]


def stratify(
    Y: np.ndarray, sizes: Sequence[int], seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """The part of each row. The parts have `sizes` rows, or as nearly as whole groups allow.

    Labels take turns, the rarest first. Each group that has the label and is still free goes to
    the part that lacks most of that label, or, between equals, to the emptiest part. Without
    `groups`, each row is a group.

    >>> stratify(np.array([1, 1, 0, 0, 0, 0]), [3, 3], seed=0, groups=[1, 2, 1, 2, 3, 4]).tolist()
    [0, 1, 0, 1, 0, 1]
    """
    n_rows = len(Y)
    codes = np.arange(n_rows) if groups is None else _codes(groups)
    place = np.argsort(np.random.default_rng(seed).permutation(codes.max() + 1))[codes]
    positive = np.asarray(Y).reshape(n_rows, -1) == 1
    turns = [*np.argsort(positive.sum(axis=0), kind="stable"), -1]
    positive = np.column_stack([positive, ~positive.any(axis=1)])  # these fill the room left
    members, room = np.bincount(place).tolist(), list(sizes)
    part = np.full(len(members), -1)
    for label in turns:
        counts = np.bincount(place[positive[:, label]], minlength=len(members))
        placed = np.bincount(part + 1, counts, len(sizes) + 1)[1:]
        lack = (counts.sum() * np.array(sizes) / n_rows - placed).tolist()
        free = np.flatnonzero((counts > 0) & (part < 0))
        for group in free[np.argsort(-counts[free], kind="stable")].tolist():
            least_room = min(members[group] / 2, max(room))  # at least half of the group fits
            best = max(
                (index for index, left in enumerate(room) if left >= least_room),
                key=lambda index: (lack[index], room[index] / sizes[index]),
            )
            part[group] = best
            lack[best] -= counts[group]
            room[best] -= members[group]
    return part[place]


def _codes(values: Any) -> np.ndarray:
    """Numbers from 0 for the distinct values, in the order in which they first occur."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]
