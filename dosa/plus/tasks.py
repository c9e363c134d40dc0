"""Keeping a task's labels off the rows of other tasks, where those are of another kind.

A task that shows only beaches and sunsets teaches "beach or sunset?", and would say one of them
for every mountain. Its rows are gone when the mountains come, but the neurons' mean firing rates
on them are enough to find a direction that tells the two tasks apart. Tasks whose rows differ no
more than by chance leave each other alone.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.readout import Readout
from dosa.plus.ridge import fitted_weights
from dosa.plus.terms import Design

# At 1, a label would be taken to be absent from the other task's rows. That is only likely.
_STRENGTH = 0.8
_RIDGE = 1.0
_FEWEST_ROWS = 10  # to describe a task by


@dataclass(frozen=True)
class TaskRates:
    """The tasks that gave new labels a read-out of their own."""

    rates: np.ndarray  # (hidden neurons, tasks): mean firing rates
    sizes: np.ndarray  # rows behind each task's rates
    task: np.ndarray  # each label's task; -1 if it has none, or a second task has shown it
    prevalence: np.ndarray  # each label's share of the rows there

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty((0, 0), np.float32), np.empty(0, int), np.empty(0, int), np.empty(0))

    def revisited(self, shown: np.ndarray, n_neurons: int) -> Self:
        """A copy for a task that shows these of all labels, and may have added neurons."""
        more = (0, len(shown) - len(self.task))
        return replace(
            self,
            rates=np.pad(self.rates, [(0, n_neurons - len(self.rates)), (0, 0)]),
            task=np.where(shown, -1, np.pad(self.task, more, constant_values=-1)),
            prevalence=np.pad(self.prevalence, more),
        )

    def joined(self, hidden_spikes: BitMatrix, labels: np.ndarray, prevalence: np.ndarray) -> Self:
        """A copy with one more task, which brought `labels`."""
        rates = (hidden_spikes.row_sums() / hidden_spikes.n_columns).astype(np.float32)
        tasks, prevalences = self.task.copy(), self.prevalence.copy()
        tasks[labels], prevalences[labels] = len(self.sizes), prevalence
        sizes = np.append(self.sizes, hidden_spikes.n_columns)
        return type(self)(np.column_stack([self.rates, rates]), sizes, tasks, prevalences)

    def contrast_newest(
        self, design: Design, to_terms: sparse.csr_array, readout: Readout, rng: np.random.Generator
    ) -> None:
        """Set the newest task, whose rows are in `design`, apart from each earlier one.

        With mean terms m and m′, and the newest task's covariance S, Fisher's direction is
        a = λ (S + λ I)⁻¹ (m − m′): the difference, less its ridge regression within the task.
        Along it the tasks lie at a·m′ and a·m. Each task's own rows push its mean outward by its
        total variance / (rows − 1), which unseen rows would not, so the gap is narrowed by that.
        """
        newest, means = len(self.sizes) - 1, to_terms @ self.rates
        variances = np.sum(self.rates * (1 - self.rates), axis=0)  # the newest task's terms have 1
        by_chance = variances / variances[newest].clip(min=1e-9) / (self.sizes - 1).clip(min=1)
        axes = means[:, [newest]] - means[:, :newest]
        within = design.times(axes)
        axes = to_terms.T @ (axes - fitted_weights(design, within - within.mean(axis=0), _RIDGE))
        for earlier, axis in enumerate(axes.T):
            seen_low, seen_high = axis @ self.rates[:, [earlier, newest]]
            low, high = seen_low + by_chance[earlier], seen_high - by_chance[newest]
            if high > low and min(self.sizes[[earlier, newest]]) >= _FEWEST_ROWS:
                slope = (high - low) / (seen_high - seen_low) ** 2
                self._lower(readout, earlier, newest, -slope * axis, slope * low, rng)
                self._lower(readout, newest, earlier, slope * axis, -slope * high, rng)

    def _lower(
        self,
        readout: Readout,
        task: int,
        other: int,
        weights: np.ndarray,
        bias: float,
        rng: np.random.Generator,
    ) -> None:
        """Add to `task`'s labels some of a score that is 0 on its rows and down to -1 on `other`'s.

        A label should score lower there by strength × its prevalence. It gets what it lacks of
        that, so many tasks do not add up.
        """
        labels = np.flatnonzero(self.task == task)
        wanted = _STRENGTH * self.prevalence[labels]
        difference = self.rates[:, task] - self.rates[:, other]
        present = readout.unit[labels] * (difference @ readout.weights[:, labels])
        step = (wanted - present).clip(0, wanted)
        labels, step = labels[step > 0], step[step > 0]
        readout.add(labels, np.outer(weights, step).astype(np.float32), bias * step, rng)
