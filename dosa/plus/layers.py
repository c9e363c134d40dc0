"""All that lies before the read-out, and how a task makes it grow."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dosa._numerics.features import FEATURE_KINDS
from dosa._numerics.scaling import extremes
from dosa.plus import hidden
from dosa.plus.encoder import MOST_CELLS, Cells, histogram
from dosa.plus.importance import excess_chi_square, importance
from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.words import Normaliser


@dataclass(frozen=True)
class FixedLayers:
    """The normaliser, the cells and the hidden layer. Growth adds cells, and changes none."""

    kinds: np.ndarray  # of each feature, as a position in `FEATURE_KINDS`
    normaliser: Normaliser
    cells: Cells
    wiring: np.ndarray
    edges: np.ndarray  # (2, features): the lowest and the highest value that the cells cover

    @classmethod
    def without_cells(cls, X: Any, kinds: np.ndarray, normaliser: Normaliser) -> Self:
        wiring = np.empty((hidden.LEAST_FAN_IN, 0), np.int32)
        edges = np.repeat(normaliser.transform(X[:1]).toarray() * ~normaliser.is_word, 2, axis=0)
        return cls(kind_codes(kinds), normaliser, Cells.none(), wiring, edges)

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

    def grown(
        self, X: Any, n_levels: int, spacing: str, n_rows: int, rng: np.random.Generator
    ) -> Self:
        """A copy with cells for the new words of `X`, and for values that the cells do not cover.

        Such values get levels by their share of all `n_rows` rows so far, as quantiles would give
        them. A feature that first varies gets all its levels.
        """
        values, is_word = self.normaliser.transform(X), self.normaliser.is_word
        has_cells = np.bincount(self.cells.feature, minlength=len(is_word)) > 0
        edges, parts = self.edges.copy(), [self.cells]
        if not is_word.all():
            reached = np.array(extremes(values)) * ~is_word
            if not len(self.cells):
                varies = np.flatnonzero(reached[0] < reached[1])
                parts.append(Cells.fit(values, varies, n_levels, spacing))
                edges[:, varies] = reached[:, varies]
            outside = np.argwhere([reached[0] < edges[0], reached[1] > edges[1]])
            for side, feature in outside[:MOST_CELLS]:
                column, edge = np.repeat(*histogram(values, feature)), edges[side, feature]
                past = column[column > edge] if side else column[column < edge][::-1]
                share = len(past) / n_rows if has_cells[feature] else 1
                if count := int(n_levels * share + rng.random()):
                    new, edges[side, feature] = Cells.past_edge(
                        past, feature, edge, count, n_levels
                    )
                    parts.append(new)
        new_words, taken = np.flatnonzero(is_word & ~has_cells), int(np.sum(is_word & has_cells))
        parts.append(Cells.for_words(values, new_words, n_levels, taken))
        return replace(self, cells=Cells.joined(parts), edges=edges)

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


def kind_codes(kinds: np.ndarray) -> np.ndarray:
    """Each kind's position in `FEATURE_KINDS`, which takes far less room than its name."""
    return np.argmax([kinds == kind for kind in FEATURE_KINDS], axis=0).astype(np.int8)
