"""Values so far from the rest of their feature that scaling by them flattens the feature."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

_REACH = 20.0  # widths of the bulk, past which a value is an outlier
_TAIL = 0.02  # share of the distinct values at each end that the bulk leaves out
_MOST_SHARE = 0.25  # of the rows: more than this are a cluster of their own
_LEAST_ROWS = 20
_SAMPLE_ROWS = 64
_MOST_NAMED = 5


class OutlierWarning(UserWarning):
    """A few training values set the scale of their features."""


@dataclass(frozen=True)
class Outliers:
    """The outliers of a matrix.

    Attributes
    ----------
    rows, columns : ndarray of int
        Those that hold one, in order.
    low, high : ndarray of shape (len(columns),)
        The range of each of those columns without them.
    farthest : float
        The outlier of the largest size.
    """

    rows: np.ndarray
    columns: np.ndarray
    low: np.ndarray
    high: np.ndarray
    farthest: float

    def __bool__(self) -> bool:
        return len(self.rows) > 0

    def describe(self, feature_names: Sequence[str] | None = None, row_numbers: Any = None) -> str:
        """A sentence that names the rows and columns; by default by their positions from 0."""
        rows = self.rows if row_numbers is None else np.asarray(row_numbers)[self.rows]
        columns = [
            c if feature_names is None else repr(str(feature_names[c])) for c in self.columns
        ]
        return (
            f"Values such as {self.farthest:g}, in {_listed('row', rows)} and "
            f"{_listed('column', columns)}, lie so far from the rest that scaling by them "
            "flattens those features."
        )


def find_outliers(X: Any, among: np.ndarray | bool = True) -> Outliers:
    """The outliers of dense or sparse rows, (rows, features), `among` the features of a mask.

    A feature's bulk [a, b] spans its distinct values but for 2% at each end, so a code such as
    -9999 counts once however often it occurs. An outlier lies outside [a − 20 w, b + 20 w],
    where w = b − a.

    >>> X = np.random.default_rng(0).random((50, 3))
    >>> X[7, 1] = -9999
    >>> found = find_outliers(X)
    >>> found.rows.tolist(), found.columns.tolist()
    ([7], [1])
    """
    in_row, found, farthest = np.zeros(X.shape[0], bool), [], 0.0
    for column, values in _suspects(X, among) if X.shape[0] >= _LEAST_ROWS else ():
        far = _far(values)
        if far.any():
            in_row |= far
            found.append((column, values[~far].min(), values[~far].max()))
            farthest = max(farthest, values[far].min(), values[far].max(), key=abs)
    columns, low, high = np.reshape(found, (-1, 3)).T
    return Outliers(np.flatnonzero(in_row), columns.astype(int), low, high, float(farthest))


def _far(values: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    tail, nowhere = int(np.ceil(_TAIL * len(distinct))), np.zeros(len(values), bool)
    # Of three values, such as -9999, 0 and 1, only one end can be left out.
    bulks = [distinct[:2], distinct[1:]] if len(distinct) == 3 else [distinct[tail:-tail]]
    if len(distinct) in (4, 5):  # two neighbours in the middle say little of the width
        bulks = [distinct[:-1], distinct[1:]]
    if len(distinct) <= 5:  # a rare word's few weights say nothing of it, unless they recur
        bulks = [bulk for bulk in bulks if counts[np.isin(distinct, bulk)].min(initial=2) > 1]
    for bulk in bulks if len(distinct) > 2 else ():
        reach = _REACH * (bulk[-1] - bulk[0])
        far = (values < bulk[0] - reach) | (values > bulk[-1] + reach)
        if 0 < far.mean() <= _MOST_SHARE:
            return far
    return nowhere


def _suspects(X: Any, among: np.ndarray | bool) -> Iterator[tuple[int, np.ndarray]]:
    """The columns whose range is large beside a cheap, low estimate of their bulk's width."""
    if not sparse.issparse(X):
        sample = np.sort(X[:: max(1, len(X) // _SAMPLE_ROWS)], axis=0).astype(float)
        width = sample[len(sample) * 2 // 3] - sample[len(sample) // 3]
        span = X.max(axis=0).astype(float) - X.min(axis=0)
        for column in np.flatnonzero((span / _REACH > width) & among):
            yield int(column), X[:, column].astype(float)
        return
    columns = sparse.csc_array(X, dtype=float, copy=True)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    counts = np.diff(columns.indptr)
    used = np.flatnonzero(counts)
    sizes, starts = np.abs(columns.data), columns.indptr[used]
    uneven = np.maximum.reduceat(sizes, starts) / _REACH > np.minimum.reduceat(sizes, starts)
    is_full = counts[used] >= (1 - _MOST_SHARE) * X.shape[0]
    for column in used[(uneven | is_full) & np.broadcast_to(among, X.shape[1])[used]]:
        values, stored = np.zeros(X.shape[0]), slice(*columns.indptr[column : column + 2])
        values[columns.indices[stored]] = columns.data[stored]
        yield column, values


def _listed(noun: str, items: Any) -> str:
    named = ", ".join(map(str, items[:_MOST_NAMED]))
    more = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return f"{noun}{'s' * (len(items) > 1)} {named}{more}"
