"""When one method may be called better than another, and when a claim counts as reproduced."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from dosa_pipeline.report.stats.arms import Difference

ALPHA = 0.05
SMALLEST_GAIN = 0.01
# The two-sided Wilcoxon p is at least 2 / 2**sets, which first falls below ALPHA at six.
FEWEST_SETS = 6


@dataclass(frozen=True)
class Contest:
    """A difference, and what its tests say once they are corrected for the other rivals'."""

    gap: Difference
    p: float | None  # Wilcoxon's, across the data sets
    corrected_p: float | None
    within_sets: list[int] | None  # with too few sets: the sign of each significant difference

    @property
    def outcome(self) -> Literal["higher", "lower", "mixed", "no difference"]:
        signs, differences = self.within_sets, self.gap.values[self.gap.values != 0]
        if signs is None:
            by_rank = np.sign(np.sign(differences) @ stats.rankdata(abs(differences)))
            holds = (self.corrected_p or 1) < ALPHA and by_rank * np.sign(differences).sum() > 0
            return "no difference" if not holds else "higher" if by_rank > 0 else "lower"
        if len(set(signs)) == 1 and 2 * len(signs) > len(self.gap.per_set):
            return "higher" if signs[0] > 0 else "lower"
        return "mixed" if signs else "no difference"

    def verdict(self, smallest: float = SMALLEST_GAIN) -> str:
        """On a claimed gain, where one below `smallest` would not matter."""
        if not self.gap.per_set:
            return "not tested"
        if self.outcome == "higher":
            return "reproduced"
        is_ruled_out = self.outcome == "lower" or self.gap.mean.interval[1] < smallest
        return "not reproduced" if is_ruled_out else "undecided"


def contests(gaps: Sequence[Difference], flat: float = 0) -> list[Contest]:
    """Each is tested across its data sets, unless even a win on all of them would not pass.

    Then it is tested within each set, and must hold on most and be reversed on none. There a
    difference that is nearer to 0 than `flat` does not count.
    """
    p_values = [wilcoxon_p(gap.values) for gap in gaps]
    n_rivals = sum(bool(gap.per_set) for gap in gaps)
    corrected = holm([1.0 if p is None else p for p in p_values], n_rivals)
    signs: list[list[int]] = [[] for _ in gaps]
    for dataset in dict.fromkeys(name for gap in gaps for name in gap.per_set):
        own = {at: gap.per_set[dataset] for at, gap in enumerate(gaps) if dataset in gap.per_set}
        for at, of_set in zip(own, holm([each.p for each in own.values()], n_rivals), strict=True):
            if of_set < ALPHA and abs(own[at].value) >= flat:
                signs[at].append(int(np.sign(own[at].value)))
    found = []
    for gap, p, adjusted, within in zip(gaps, p_values, corrected, signs, strict=True):
        is_across = p is not None and n_rivals * 2 / 2 ** len(gap.per_set) < ALPHA
        found.append(Contest(gap, p, p and adjusted, None if is_across else within))
    return found


def wilcoxon_p(differences: ArrayLike) -> float | None:
    """Two-sided signed-rank test of one difference a data set; None with too few sets."""
    values = np.asarray(differences, float)
    if len(values) < FEWEST_SETS:
        return None
    untied = values[values != 0]
    return float(stats.wilcoxon(untied).pvalue) if len(untied) > 1 else 1.0


def holm(p_values: Sequence[float], n_tests: int) -> list[float]:
    """Holm's step-down correction."""
    order = np.argsort(p_values)
    steps = np.asarray(p_values)[order] * (n_tests - np.arange(len(order)))
    return np.minimum(np.maximum.accumulate(steps), 1)[np.argsort(order)].tolist()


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
