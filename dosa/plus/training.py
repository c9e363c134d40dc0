"""From a task's rows to a read-out for its labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from tqdm import tqdm

from dosa._numerics.thresholds import tune_thresholds
from dosa.plus.encoder import Cells, batches
from dosa.plus.hidden import weighted_sums
from dosa.plus.ridge import Regression

_ONE_BLOCK_ROWS = 5000
_SMALLEST_BLOCK_ROWS = 2048


def split_rows(rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Blocks of rows to solve apart: one if that is quick, else so many that time is linear."""
    size = max(_SMALLEST_BLOCK_ROWS, _ONE_BLOCK_ROWS**2 / len(rows))
    count = ceil(len(rows) / size)
    return [rows] if count == 1 else np.array_split(rng.permutation(rows), count)


def with_same_known_rows(
    Y: np.ndarray, labels: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Groups of `labels` that can be solved together: their known rows, and the labels."""
    groups: dict[bytes, list[int]] = {}
    for label in labels:
        groups.setdefault(np.isnan(Y[:, label]).tobytes(), []).append(label)
    for group in groups.values():
        yield np.flatnonzero(~np.isnan(Y[:, group[0]])), np.array(group)


def importance(cells: Cells, cell_spikes: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """A cell's levels, raised if its feature follows the labels more than by chance."""
    known = ~np.isnan(Y)
    targets = np.where(known, Y - np.nansum(Y, axis=0) / known.sum(axis=0).clip(min=1), 0)
    targets = targets[:, targets.any(axis=0)].astype(np.float32)
    if not targets.size:
        return cells.levels
    targets /= targets.std(axis=0)
    chi_square = np.empty(len(cells))
    for at in batches(len(cells)):
        spikes = cell_spikes[at].astype(np.float32)
        rate = spikes.mean(axis=1)
        by_chance = np.maximum(len(Y) * rate * (1 - rate), 0.5)
        chi_square[at] = np.mean((spikes @ targets) ** 2, axis=1) / by_chance
    totals, levels = (np.bincount(cells.feature, cells.levels * each) for each in (chi_square, 1))
    # Chance gives a mean of 1 over the labels, with this standard deviation.
    excess = totals[cells.feature] / levels[cells.feature] - 1 - np.sqrt(2 / targets.shape[1])
    return cells.levels * np.sqrt(1 + excess.clip(min=0))


@dataclass(frozen=True)
class Trainer:
    cells: Cells
    wiring: np.ndarray
    ridges: Sequence[float]
    weigh_features: bool
    tune_thresholds: bool

    def train(
        self, X: Any, Y: np.ndarray, blocks: list[np.ndarray], progress: tqdm
    ) -> tuple[np.ndarray, np.ndarray]:
        """Weights and biases for labels that take both values: the mean of the blocks' solutions.

        The first block chooses the ridge. The others use a lower one, since averaging smooths too.
        """
        weights = np.zeros((self.wiring.shape[1] + len(self.cells), Y.shape[1]), np.float32)
        optimism, ridges = [], self.ridges
        for number, rows in enumerate(blocks):
            spikes, prior = self.cells.fire(X[rows]), self.cells.levels
            if self.weigh_features:
                prior = importance(self.cells, spikes, Y[rows])
            found = Regression(spikes, self.wiring, prior).solve(Y[rows], ridges)
            if number == 0:
                ridges = [found.ridge / np.sqrt(len(blocks))]
            weights += found.weights / len(blocks)
            optimism.append(found.optimism / len(blocks))
            progress.update(len(rows))
        truth = Y[np.concatenate(blocks)]
        fitted = np.vstack(
            [weighted_sums(self.cells.fire(X[rows]), self.wiring, weights) for rows in blocks]
        )
        if self.tune_thresholds:
            return weights, -tune_thresholds(fitted - np.vstack(optimism), truth)[0]
        return weights, truth.mean(axis=0) - fitted.mean(axis=0) - 0.5
