"""Intervals from resampling test rows, seeds and label orders.

The draws depend on the data set's name alone, so every method meets the same resampled rows, and
the same resampled seeds. Subtracting two estimates is then a paired comparison.
"""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

DRAWS = 2000


@dataclass(frozen=True)
class Estimate:
    """`samples` holds the observed value and then one for each draw."""

    samples: np.ndarray
    seeds_only: bool = False  # the test rows, or some data set's, were not resampled
    limits: tuple[float, float] = (-math.inf, math.inf)  # of the values that it can take

    @property
    def value(self) -> float:
        return float(self.samples[0])

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The central 95% of the draws, as they lie and as they would if centred on the value.

        Rare labels drop out of a draw, which shifts the draws of a mean over labels. Over many
        data sets that shift outgrows the spread, and the draws alone would miss the value.
        """
        low, high = np.quantile(self.samples[1:], [0.025, 0.975])
        shift = np.round(self.samples[0] - self.samples[1:].mean(), 12) if low < high else 0
        least, most = min(self.limits[0], self.value), max(self.limits[1], self.value)
        return float(max(low + min(shift, 0), least)), float(min(high + max(shift, 0), most))

    @property
    def p(self) -> float:
        """Two-sided, of a true value of 0. Draws that never vary are no evidence.

        The error is read from the interval, so p is below .05 just where that excludes 0.
        """
        error = abs(self.value - self.interval[self.value < 0]) / 1.96
        return math.erfc(abs(self.value) / error / math.sqrt(2)) if error > 1e-12 else 1.0

    def around(self, value: float, limits: tuple[float, float]) -> Self:
        """With the same spread about another value."""
        return replace(self, samples=self.samples - self.value + value, limits=limits)

    def __sub__(self, other: Self) -> "Estimate":
        # Rounded, so that equal predictions tie exactly whatever the numbers of seeds.
        gap = np.round(self.samples - other.samples, 12)
        limits = self.limits[0] - other.limits[1], self.limits[1] - other.limits[0]
        return Estimate(gap, self.seeds_only or other.seeds_only, limits)


def mean_of(estimates: Iterable[Estimate]) -> Estimate:
    """Of estimates of one quantity."""
    parts = list(estimates)
    mean = np.mean([part.samples for part in parts], axis=0)
    return Estimate(mean, any(part.seeds_only for part in parts), parts[0].limits)


def over_runs(
    dataset: str, samples: np.ndarray, label_orders: Sequence[int | None] = ()
) -> Estimate:
    """The mean over runs, resampling the label orders and, within each, the seeds.

    `samples` has a value for each run, or a row for each run with the values that `row_picks`
    gives. The runs of one label order are adjacent.
    """
    orders = list(label_orders) or [None] * len(samples)
    sizes = [orders.count(order) for order in dict.fromkeys(orders)]
    weights = np.hstack([_picks(dataset, "seeds", size, DRAWS) for size in sizes]).astype(float)
    weights *= np.repeat(_picks(dataset, "label orders", len(sizes), DRAWS), sizes, axis=1)
    weights /= weights.sum(axis=1, keepdims=True)
    drawn = [_filled(dataset, run) for run in samples.reshape(len(samples), -1)]
    seeds_only = any(len(run) == 1 for run in drawn)
    columns = np.column_stack([np.broadcast_to(run, 1 + DRAWS) for run in drawn])
    return Estimate((weights * columns).sum(axis=1), seeds_only)


def row_picks(
    dataset: str, n_rows: int, n_draws: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """(1 + draws, rows): how often each test row is picked, first once and then in each draw.

    The rows of a group are picked together.
    """
    if groups is None:
        return _picks(dataset, "rows", n_rows, n_draws)
    distinct, group_of_row = np.unique(groups, return_inverse=True)
    return _picks(dataset, "rows", len(distinct), n_draws)[:, group_of_row]


def _filled(dataset: str, samples: np.ndarray) -> np.ndarray:
    """With its draws repeated up to DRAWS, in an order that differs between data sets.

    A draw on which the metric is undefined is left out. If most are, only the value is left.
    """
    drawn = samples[1:][np.isfinite(samples[1:])]
    if 2 * len(drawn) < len(samples):
        return samples[:1]
    if len(drawn) < DRAWS:
        drawn = drawn[_random(dataset, "repeats").permutation(DRAWS) % len(drawn)]
    return np.concatenate([samples[:1], drawn])


@lru_cache(maxsize=256)
def _picks(dataset: str, what: str, size: int, n_draws: int) -> np.ndarray:
    random = _random(dataset, what)
    picks = np.ones((1 + n_draws, size), np.uint8)
    for block in np.array_split(picks[1:], 1 + picks.size // 2**20):  # to bound the memory
        drawn = random.integers(size, size=block.shape) + size * np.arange(len(block))[:, None]
        block[:] = np.bincount(drawn.ravel(), minlength=block.size).reshape(block.shape)
    return picks


def _random(dataset: str, what: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(f"{what} of {dataset}".encode()))
