"""The one rule for what other tasks' rows are for a task's labels, where nobody has said so.

They are negative in the class-incremental protocol, where a task has all rows of its labels and no
others. Otherwise they are unknown, which is the answer wherever a sign is missing.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dosa._numerics.features import canonical_rows, rows_with
from dosa._numerics.repeats import fingerprints

_MOST_STRAY, _LEAST_RETURNING = 0.02, 0.1  # shares of a task's rows
_SAMPLE_ROWS, _CHANCE_DRAWS = 2048, 64
_TIMES_CHANCE, _DEVIATIONS = 1.4, 4.0


@dataclass(frozen=True)
class FirstTask:
    """What the second task's rows are compared with. It holds no row."""

    median: np.ndarray  # of each feature
    rates: np.ndarray  # how often a feature lies on the other side of its median than 0 does
    n_rows: np.ndarray  # behind the rates
    hashes: np.ndarray  # the lowest of the rows' fingerprints, which are a random sample

    @classmethod
    def of(cls, X: Any) -> Self:
        rows, median = _sample(X), np.zeros(X.shape[1])
        is_common = rows_with(rows) >= rows.shape[0] / 2
        median[is_common] = np.median(rows[:, is_common].toarray(), axis=0)
        rates, hashes = _past(rows, median).mean(axis=0), np.unique(fingerprints(X))
        return cls(median, rates, np.array(rows.shape[0]), hashes[:_SAMPLE_ROWS])

    def returns_in(self, X: Any) -> bool:
        """Whether a tenth of these rows were in the first task, beyond the repeats among them."""
        hashes = fingerprints(X)
        if len(self.hashes) == _SAMPLE_ROWS:
            hashes = hashes[hashes <= self.hashes[-1]]
        repeated = len(hashes) - len(np.unique(hashes))
        returning = np.isin(hashes, self.hashes).sum() - 2 * repeated
        return bool(returning > max(_LEAST_RETURNING * len(hashes), 1))

    def differs_from(self, X: Any) -> bool:
        """Whether these rows' rates are clearly further from the first task's than by chance.

        Random weights that add up to 0 show what chance does to the rates of so many rows.
        """
        past = _past(_sample(X), self.median)
        count, distance = past.shape[0], np.sum((past.mean(axis=0) - self.rates) ** 2)
        weights = np.random.default_rng(0).normal(size=(_CHANCE_DRAWS, count))
        chance = np.array([np.sum(((each - each.mean()) @ past) ** 2) for each in weights])
        chance *= (1 / count + 1 / self.n_rows) / max(count - 1, 1)
        usual = max(_TIMES_CHANCE * chance.mean(), chance.mean() + _DEVIATIONS * chance.std())
        return bool(distance > usual > 0)


def choose_other_rows(
    X: Any, Y: np.ndarray, n_old: int, so_far: str | None, first: FirstTask | None
) -> tuple[str, FirstTask | None]:
    """Either "negative" or "unknown", and the `first` to pass with the next task.

    `X`, `Y` and `n_old` are a task's. `so_far` is the previous task's answer, or None.

    The answer is "negative" as long as, in each task, 98% of the rows have a positive among its
    new labels and show no old label. That would also fit tasks that each ask for one class of
    several, so the second must bring back rows of the first, or have rows of another kind.

    >>> X = np.arange(400.0)[:, None]
    >>> so_far, first = choose_other_rows(X[:200], np.ones((200, 1)), 0, None, None)
    >>> Y = np.column_stack([np.full(200, np.nan), np.ones(200)])
    >>> [choose_other_rows(x, Y, 1, so_far, first)[0] for x in (X[150:350], X[:200] + 0.5)]
    ['negative', 'unknown']
    """
    is_stray = ~(Y[:, n_old:] == 1).any(axis=1) | ~np.isnan(Y[:, :n_old]).all(axis=1)
    if so_far == "unknown" or is_stray.mean() > _MOST_STRAY:
        return "unknown", None
    if so_far is None:
        return "negative", FirstTask.of(X)
    if first is None or first.returns_in(X) or first.differs_from(X):
        return "negative", None
    return "unknown", None


def _sample(X: Any) -> Any:
    return canonical_rows(
        X[np.sort(np.random.default_rng(0).permutation(X.shape[0])[:_SAMPLE_ROWS])]
    )


def _past(rows: Any, median: np.ndarray) -> Any:
    """1 where a value lies on the other side of its feature's median than 0 does."""
    past, cut = rows.copy(), median[rows.indices]
    past.data = ((rows.data > cut) != (cut < 0)).astype(float)
    return past
