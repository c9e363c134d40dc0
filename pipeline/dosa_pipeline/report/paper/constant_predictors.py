"""Could a predictor that ignores its input have given these scores?

One that always says the same labels has F1 scores that follow from the label counts.
"""

from dataclasses import dataclass

import numpy as np

from dosa._numerics.f1 import f1_from_counts

SCALE = 10_000  # scores are compared as printed, to four decimals
NEAR = 0.005


@dataclass(frozen=True)
class Match:
    label_sets: list[list[int]]  # that give the scores, with labels counted from 0
    chance: float  # the share of all score triples within NEAR that some set gives too


class ConstantPredictors:
    """Micro, macro and weighted F1 of every fixed set of labels on one test set.

    There are 2**labels sets, which is fine for the paper's data: it has at most 22 labels.
    """

    def __init__(self, Y_test: np.ndarray) -> None:
        n_rows, self.n_labels = Y_test.shape
        support = Y_test.sum(axis=0, dtype=float)
        said = np.full(self.n_labels, n_rows)
        f1 = f1_from_counts(support, support, said)
        hits, predicted, f1_sum, weighted_sum = map(_subset_sums, (support, said, f1, f1 * support))
        micro = f1_from_counts(hits, support.sum(), predicted)
        scores = [micro, f1_sum / self.n_labels, weighted_sum / max(support.sum(), 1)]
        self._scores = np.rint(np.array(scores) * SCALE).astype(np.int32)

    def match(self, micro: float, macro: float, weighted: float) -> Match:
        wanted = np.rint(np.array([[micro], [macro], [weighted]]) * SCALE).astype(np.int32)
        distance = np.abs(self._scores - wanted).max(axis=0)
        reach = round(NEAR * SCALE)
        taken = np.unique(self._scores[:, distance <= reach], axis=1).shape[1]
        label_sets = [
            [label for label in range(self.n_labels) if subset >> label & 1]
            for subset in np.flatnonzero(distance == 0)
        ]
        return Match(label_sets, taken / (2 * reach + 1) ** 3)


def _subset_sums(values: np.ndarray) -> np.ndarray:
    """Entry i sums the values at the set bits of i."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums
