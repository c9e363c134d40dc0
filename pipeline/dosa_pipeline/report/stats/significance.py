"""The verdict rule, and tests across data sets."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05
SMALLEST_GAIN = 0.01
SMALLEST_CORRELATION = 0.1
# The two-sided Wilcoxon p is at least 2 / 2**sets, which first falls below ALPHA at six.
FEWEST_SETS = 6

Verdict = Literal["reproduced", "not reproduced", "undecided"]


def verdict(low: float, high: float, smallest: float = SMALLEST_GAIN) -> Verdict:
    """What an interval says of a claimed gain, where one below `smallest` would not matter."""
    if low > 0:
        return "reproduced"
    return "not reproduced" if high < smallest else "undecided"


def wilcoxon_p(differences: ArrayLike) -> float | None:
    """Two-sided signed-rank test of one difference a data set; None with too few sets."""
    values = np.asarray(differences, float)
    if len(values) < FEWEST_SETS:
        return None
    untied = values[values != 0]
    return float(stats.wilcoxon(untied).pvalue) if len(untied) > 1 else 1.0


def holm(p_values: list[float | None]) -> list[float | None]:
    """Holm's step-down correction. A test that was not made stays None and does not count."""
    ascending = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted = list(p_values)
    highest = 0.0
    for done, (p, index) in enumerate(ascending):
        highest = max(highest, p * (len(ascending) - done))
        adjusted[index] = min(highest, 1.0)
    return adjusted


@dataclass(frozen=True)
class Ranking:
    mean_ranks: np.ndarray  # 1 is best
    friedman_p: float
    critical_difference: float  # Nemenyi's, at ALPHA

    def groups(self) -> list[tuple[float, float]]:
        """The longest spans of mean ranks whose ends the test cannot tell apart."""
        ranks = np.sort(self.mean_ranks)
        if self.friedman_p >= ALPHA:
            return [(ranks[0], ranks[-1])]
        spans: list[tuple[float, float]] = []
        reached = 0
        for first, rank in enumerate(ranks):
            last = int(np.searchsorted(ranks, rank + self.critical_difference)) - 1
            if last > max(first, reached):
                spans.append((rank, ranks[last]))
                reached = last
        return spans


def rank_methods(scores: np.ndarray) -> Ranking:
    """Friedman and Nemenyi tests of (data sets, methods) scores, for three methods or more."""
    n_sets, n_methods = scores.shape
    ranks = stats.rankdata(-scores, axis=1)
    all_tied = bool((ranks == ranks[:, :1]).all())
    p = 1.0 if all_tied else float(stats.friedmanchisquare(*scores.T).pvalue)
    q = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf) / np.sqrt(2)
    distance = q * np.sqrt(n_methods * (n_methods + 1) / (6 * n_sets))
    return Ranking(ranks.mean(axis=0), p, float(distance))
