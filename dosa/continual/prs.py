"""Partitioning reservoir sampling (Kim, Jeong and Kim, 2020)."""

from typing import Any

import numpy as np
from scipy.special import softmax

from dosa._numerics.sequences import sequence_labels
from dosa._utils.checks import check_number
from dosa.base import Matrix
from dosa.continual.memory import Memory
from dosa.continual.replay import Replay


class PRS(Replay):
    """Replay from a reservoir that favours the rows of rare labels.

    Each label's share of the memory aims at its count to the power ρ. A row enters the more likely
    the rarer its labels are, and the row leaves whose loss brings the shares nearest to that aim.

    Parameters
    ----------
    estimator : SEAClassifier
    power : float, default=0.0
        ρ. At 0 the labels get equal shares, and at 1 those that they have in the stream.
    rows_per_label : int, default=20
        The memory holds so many rows for each label so far.
    max_rows, replay_ratio, unshown, random_state
        As for `Replay`.

    Attributes
    ----------
    memory_ : Memory
    counts_ : ndarray of shape (1 + labels,)
        The rows so far without any label, and with each.
    """

    _stored = ("memory_", "counts_")

    counts_: np.ndarray = np.zeros(0)

    def __init__(
        self,
        estimator: Any,
        *,
        power: float = 0.0,
        rows_per_label: int = 20,
        max_rows: int | None = None,
        replay_ratio: float = 0.0,
        unshown: str = "ignore",
        random_state: Any = None,
    ):
        super().__init__(
            estimator,
            rows_per_label=rows_per_label,
            max_rows=max_rows,
            replay_ratio=replay_ratio,
            unshown=unshown,
            random_state=random_state,
        )
        self.power = power

    def check_arguments(self) -> None:
        super().check_arguments()
        check_number("power", self.power, least=-1, most=1)

    def _remember(self, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> Memory:
        both, budget, n_old = self.memory_.add(X, Y), self._budget(), len(self.memory_)
        positive = sequence_labels(both.Y) == 1
        has = np.column_stack([~positive.any(axis=1), positive])
        counts, kept = np.pad(self.counts_, (0, has.shape[1] - len(self.counts_))), [*range(n_old)]
        for row in n_old + rng.permutation(len(Y)):
            counts += has[row]
            aim = (counts > 0) * counts.clip(min=1) ** self.power
            aim, own = aim / aim.sum(), has[row]
            chance = softmax(-counts[own]) @ (budget * aim[own] / counts[own]).clip(max=1)
            if len(kept) < budget or rng.random() < chance:
                while len(kept) >= budget:
                    kept.pop(_least_needed(has[kept], aim, rng))
                kept.append(row)
        self.counts_ = counts
        return both.take(np.sort(kept))


def _least_needed(has: np.ndarray, aim: np.ndarray, rng: np.random.Generator) -> int:
    """A row of a label that has too many, with as few as possible of those that have too few."""
    held = has.sum(axis=0)
    excess = held - aim * held.sum()
    label = rng.choice(len(held), p=softmax(np.where(held > 0, excess, -np.inf)))
    rows = np.flatnonzero(has[:, label])
    n_scarce = has[rows] @ (1 * (excess <= 0))
    rows = rows[n_scarce == n_scarce.min()]
    left = held - has[rows]
    return int(rows[np.abs(left - aim * left.sum(axis=1, keepdims=True)).sum(axis=1).argmin()])
