"""All that lies before the read-out, and how a task makes it grow."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from dosa._numerics.scaling import extremes
from dosa.plus import hidden
from dosa.plus.encoder import Cells
from dosa.plus.importance import excess_chi_square, importance
from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.words import Normaliser


@dataclass(frozen=True)
class FixedLayers:
    """The normaliser, the cells and the hidden layer. Growth adds cells, and changes none."""

    normaliser: Normaliser
    cells: Cells
    wiring: np.ndarray
    constant: np.ndarray  # of each feature without a cell, the one value that it has had

    @classmethod
    def without_cells(cls, X: Any, normaliser: Normaliser) -> Self:
        wiring = np.empty((hidden.LEAST_FAN_IN, 0), np.int32)
        constant = normaliser.transform(X[:1]).toarray()[0] * ~normaliser.is_word
        return cls(normaliser, Cells.none(), wiring, constant)

    @property
    def n_hidden(self) -> int:
        return self.wiring.shape[1] + len(self.cells)

    @property
    def has_words(self) -> bool:
        return bool(self.normaliser.gain.any())

    def cell_spikes(self, X: Any) -> BitMatrix:
        """(cells, rows)"""
        return self.cells.fire(self.normaliser.transform(X))

    def hidden_spikes(self, X: Any) -> BitMatrix:
        """(hidden neurons, rows)"""
        return hidden.fire(self.cell_spikes(X), self.wiring)

    def importance(self, cell_spikes: BitMatrix, Y: np.ndarray) -> np.ndarray:
        """For each cell, the importance of its feature."""
        cells, excess = self.cells, excess_chi_square(cell_spikes, cell_spikes.row_sums(), Y)
        total, steps = (np.bincount(cells.feature, cells.step * each) for each in (excess, 1))
        return importance(total[cells.feature] / steps[cells.feature])

    def grown(self, X: Any, n_levels: int, spacing: str, *, refine: bool) -> Self:
        """A copy with cells for the features that first vary in `X`.

        With `refine`, also for those that vary where the present cells cannot see it.
        """
        values, is_word = self.normaliser.transform(X), self.normaliser.is_word
        unseen = np.ones(len(is_word), bool)
        unseen[self.cells.feature] = False
        cells = self.cells + Cells.for_words(values, np.flatnonzero(unseen & is_word), n_levels)
        if refine:
            blind = self.cells.unresolved(values)
            cells += Cells.fit(values, blind[~is_word[blind]], n_levels, spacing)
        if (unseen & ~is_word).any():
            low, high = extremes(values)
            moved = (low < self.constant) | (high > self.constant)
            if later := len(self.cells) > 0 or X.shape[0] == 1:
                values = sparse.vstack([sparse.csc_array(self.constant[None]), values], "csc")
            new = Cells.fit(values, np.flatnonzero(unseen & ~is_word & moved), n_levels, spacing)
            if later:  # silent on the earlier rows, as the sums over those rows take them to be
                new = replace(new, fires_below=self.constant[new.feature] > new.threshold)
            cells += new
        constant = self.constant.copy()
        constant[cells.feature] = 0
        return replace(self, cells=cells, constant=constant)

    def wired(self, X: Any, Y: np.ndarray | None, n_neurons: int, rng: np.random.Generator) -> Self:
        """A copy with coincidence neurons. With `Y`, important features get more synapses."""
        spikes, shares = self.cell_spikes(X), self.cells.step
        if Y is not None:
            # Only half of the synapses: a feature may matter just in company, or later.
            weighed = shares * self.importance(spikes, Y)
            shares = shares / shares.sum() + weighed / weighed.sum()
        if self.has_words:
            rates = spikes.row_sums() / X.shape[0]
            return replace(self, wiring=hidden.wire_for_words(shares, rates, n_neurons, rng))
        return replace(self, wiring=hidden.wire(shares, n_neurons, hidden.LEAST_FAN_IN, rng))
