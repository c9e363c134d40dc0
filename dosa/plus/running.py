"""Recursive least squares: how rows that come later correct the read-out.

It keeps A = λ I + Σ w φ φᵀ over all rows so far, for a few thousand of the terms. If W is the ridge
solution of the earlier rows, that of all rows is W + A⁻¹ Σ w φ (y − φᵀ W), summed over the new.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import blas, cho_solve, lapack, solve_triangular

from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.layers import FixedLayers
from dosa.plus.ridge import Solution, blocks_of
from dosa.plus.terms import RAMPS, Terms

MOST_TERMS = 3584  # 25.7 MB
_NEURONS, _NEURONS_FOR_WORDS = MOST_TERMS - 1 - RAMPS, 512
# Added to the first task's ridge, since what the other terms would explain is noise here.
_FOR_OTHER_TERMS = 0.7
_MOST_RIDGE = 4.0

SpikesOf = Callable[[np.ndarray], BitMatrix]  # from the numbers of some rows to their cell spikes


@dataclass(frozen=True)
class RunningRidge:
    terms: Terms
    ridge: np.ndarray
    factor: np.ndarray  # the upper triangle of R with Rᵀ R = A, by columns

    @classmethod
    def start(
        cls,
        layers: FixedLayers,
        cell_spikes: BitMatrix | None,
        ridge: float,
        earlier_rows: float,
    ) -> Self:
        """Before its first rows. `earlier_rows`, which it cannot see, add to A's diagonal only."""
        n_neurons = _NEURONS_FOR_WORDS if layers.has_words else _NEURONS
        terms = Terms.fit(layers, cell_spikes, n_neurons=n_neurons).extended(layers, MOST_TERMS)
        size, ridge = len(terms), min(ridge + _FOR_OTHER_TERMS, _MOST_RIDGE)
        diagonal = np.r_[earlier_rows, np.full(size - 1, earlier_rows / size)] + ridge
        factor = np.zeros(size * (size + 1) // 2, np.float32)
        factor[np.arange(1, size + 1).cumsum() - 1] = np.sqrt(diagonal)
        return cls(terms, np.array(ridge), factor)

    def extended(self, layers: FixedLayers) -> Self:
        """A copy with terms for the cells that have been added, which no earlier row fired."""
        if len(self.terms.ramp) == len(layers.cells):
            return self
        terms = self.terms.extended(layers, MOST_TERMS)
        ends = np.arange(1, len(terms) + 1).cumsum()
        factor = np.pad(self.factor, (0, ends[-1] - len(self.factor)))
        factor[ends[len(self.terms) :] - 1] = np.sqrt(self.ridge)
        return replace(self, terms=terms, factor=factor)

    def with_rows(self, layers: FixedLayers, spikes_of: SpikesOf, weight: np.ndarray) -> Self:
        """A copy whose A holds these rows too."""
        rows = np.flatnonzero(weight)
        if not len(rows):
            return self
        root, scale = self._root(), np.sqrt(weight, dtype=np.float32)[:, None]
        parts = (self._dense(layers, spikes_of(some)) * scale[some] for some in blocks_of(rows))
        is_diagonal = np.count_nonzero(self.factor) == len(root)
        if len(rows) < len(root) / (4 if is_diagonal else 1):  # rotate the rows into the factor
            for part in parts:
                root = lapack.stpqrt(0, min(32, len(root)), root, part, True, True)[0]
        else:
            sums = np.square(root, out=root) if is_diagonal else blas.ssyrk(1.0, root, trans=True)
            for part in parts:
                sums = blas.ssyrk(1.0, part, beta=1.0, c=sums, trans=True, overwrite_c=True)
            # Rounding in the sums must not outweigh the ridge.
            sums[np.diag_indices_from(sums)] *= 1 + 1e-4
            root, _ = lapack.spotrf(sums, clean=False, overwrite_a=True)
        return replace(self, factor=lapack.strttp(root)[0])

    def correct(
        self, layers: FixedLayers, spikes_of: SpikesOf, residuals: np.ndarray, weight: np.ndarray
    ) -> Solution:
        """The change of W for the (rows, labels) `residuals` y − φᵀ W of rows that A holds.

        Also each row's change of score, had it been left out: with the leverage h = w φᵀ A⁻¹ φ and
        the change d, that is (d − h · residual) / (1 − h).
        """
        root, blocks = self._root(), blocks_of(np.arange(len(weight)))
        cross_sums = self._cross_sums(layers, spikes_of, residuals, weight)
        change, held_out = (
            cho_solve((root, False), cross_sums, check_finite=False),
            residuals.copy(),
        )
        for rows in blocks:
            part = self._dense(layers, spikes_of(rows))
            whitened = solve_triangular(root, part.T, trans="T", check_finite=False)
            leverage = (weight[rows] * np.sum(whitened**2, axis=0)).clip(max=0.95)[:, None]
            held_out[rows] = (part @ change - leverage * residuals[rows]) / (1 - leverage)
        return Solution(change, held_out, float(self.ridge))

    def _cross_sums(
        self, layers: FixedLayers, spikes_of: SpikesOf, values: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        """Σ w φ v, as (terms, labels)."""
        values = (weight[:, None] * values).astype(np.float32)
        total = np.zeros((len(self.terms), values.shape[1]), np.float32)
        for rows in blocks_of(np.arange(len(weight))):
            self.terms.design(layers, spikes_of(rows)).transposed_times(values[rows], total)
        return total

    def _root(self) -> np.ndarray:
        return lapack.stpttr(len(self.terms), self.factor)[0]

    def _dense(self, layers: FixedLayers, cell_spikes: BitMatrix) -> np.ndarray:
        return self.terms.design(layers, cell_spikes).toarray()
