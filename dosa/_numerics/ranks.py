"""Where the true cells rank by score, within each label or each row."""

import numpy as np

from dosa._numerics.f1 import count
from dosa._utils.targets import Targets


class TrueCellRanks:
    """Ranks among the known cells of a line: a column (axis 0) or a row (axis 1).

    True cells are few, so the scores are only sorted, which is several times quicker than an
    argsort, and each true cell is then looked up.

    Attributes
    ----------
    n_true, n_pairs : ndarray of shape (lines,)
        A line's true cells, and its pairs of a true and a false cell.
    """

    def __init__(self, truth: Targets, scores: np.ndarray, axis: int) -> None:
        cells = np.divmod(np.flatnonzero(truth.positive), scores.shape[1])
        self._line, self._scores = cells[1 - axis], scores[cells]
        self._n_known = np.full(scores.shape[1 - axis], scores.shape[axis])
        if truth.known is not None:  # NaN sorts last, and is below nothing
            scores, self._n_known = np.where(truth.known, scores, np.nan), count(truth.known, axis)
        self._sorted = np.array(scores.T if axis == 0 else scores, order="C")
        self._sorted.sort()
        self.n_true = np.bincount(self._line, minlength=len(self._sorted))
        self.n_pairs = self.n_true * (self._n_known - self.n_true)

    def at_least(self) -> tuple[np.ndarray, np.ndarray]:
        """For each true cell, how many cells of its line score as high, and how many true ones."""
        width = self._sorted.shape[1]
        # One key orders the true cells by line, then by score; sorted keys are found quickest.
        keys = self._line * width + self._count(np.less)
        order = np.argsort(keys)
        first_tied = np.empty_like(order)
        first_tied[order] = np.searchsorted(keys[order], keys[order])
        true_at_least = self.n_true.cumsum()[self._line] - first_tied
        return self._n_known[self._line] - keys % width, true_at_least

    def mid_ranks(self) -> np.ndarray:
        """Each true cell's rank from 1, by rising score. Ties share their mean rank."""
        return (self._count(np.less) + self._count(np.less_equal) + 1) / 2

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each line, the sum of a value for each true cell."""
        return np.bincount(self._line, values, len(self._sorted))

    def _count(self, is_below: np.ufunc) -> np.ndarray:
        """The cells of its line below each true cell: `searchsorted` on all lines at once."""
        cells, span = self._sorted.ravel(), self._sorted.shape[1]
        start = self._line * span
        place = start.copy()
        while span > 1:
            half = span // 2
            place += half * is_below(cells[place + half], self._scores)
            span -= half
        return place - start + is_below(cells[place], self._scores)
