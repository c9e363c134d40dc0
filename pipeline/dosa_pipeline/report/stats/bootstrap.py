"""Intervals from resampling test rows and seeds.

The draws depend on the data set's name alone, so every method meets the same resampled rows, and
the same resampled seeds. Subtracting two estimates is then a paired comparison.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from dosa._numerics.f1 import f1_from_counts

DRAWS = 2000
BLOCK_CELLS = 2**22  # bounds the memory that a large test set takes


@dataclass(frozen=True)
class Estimate:
    """`samples` holds the observed value and then one for each draw."""

    samples: np.ndarray

    @property
    def value(self) -> float:
        return float(self.samples[0])

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The central 95% of the draws."""
        low, high = np.quantile(self.samples[1:], [0.025, 0.975])
        return float(low), float(high)

    def __sub__(self, other: Self) -> "Estimate":
        # Rounded, so that equal predictions tie exactly whatever the numbers of seeds.
        return Estimate(np.round(self.samples - other.samples, 12))


def mean_of(estimates: Iterable[Estimate]) -> Estimate:
    return Estimate(np.mean([estimate.samples for estimate in estimates], axis=0))


def over_seeds(dataset: str, values: np.ndarray) -> Estimate:
    """The mean of one value a seed, resampling seeds only."""
    return Estimate((_picks(dataset, "seeds", len(values)) * values).mean(axis=1))


def f1_estimates(
    dataset: str, truth: np.ndarray, predictions: np.ndarray, rarest_label: int
) -> dict[str, Estimate]:
    """Each F1 score of (seeds, rows, labels) predictions, as a mean over the seeds."""
    n_seeds, n_rows, n_labels = predictions.shape
    truth = truth.astype(bool)
    by_row = predictions.astype(bool).transpose(1, 0, 2)
    cells = np.concatenate([truth[:, None], by_row & truth[:, None], by_row], axis=1)
    flat = cells.reshape(n_rows, -1).astype(np.float32)
    picks = _picks(dataset, "rows", n_rows)
    # Sums of small integers are exact in float32, so no BLAS or thread count can change them.
    blocks = np.array_split(picks, 1 + picks.size // BLOCK_CELLS)
    counts = np.concatenate([block.astype(np.float32) @ flat for block in blocks])
    counts = counts.reshape(len(picks), -1, n_labels).astype(float)
    true, hits, predicted = np.split(counts, [1, 1 + n_seeds], axis=1)

    seed_weights = _picks(dataset, "seeds", n_seeds) / n_seeds
    micro = f1_from_counts(hits.sum(axis=2), true.sum(axis=2), predicted.sum(axis=2))
    label_f1 = np.einsum("ds,dsl->dl", seed_weights, f1_from_counts(hits, true, predicted))
    support = true[:, 0]
    samples = {
        "micro_f1": (seed_weights * micro).sum(axis=1),
        "macro_f1": label_f1.mean(axis=1),
        "weighted_f1": _average(label_f1, support),
        "inverse_weighted_f1": _average(label_f1, (support > 0) / np.maximum(support, 1)),
        "rarest_label_f1": label_f1[:, rarest_label].copy(),
    }
    return {metric: Estimate(values) for metric, values in samples.items()}


def _average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = weights.sum(axis=1)
    return (values * weights).sum(axis=1) / np.where(total > 0, total, 1)


@lru_cache(maxsize=64)
def _picks(dataset: str, what: str, size: int) -> np.ndarray:
    """How often each of `size` items is picked: all once, and then in each draw."""
    random = np.random.default_rng(zlib.crc32(f"{what} of {dataset}".encode()))
    picks = np.ones((1 + DRAWS, size), np.uint8)
    for draw in picks[1:]:
        draw[:] = np.bincount(random.integers(size, size=size), minlength=size)
    return picks
