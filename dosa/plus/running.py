"""Recursive least squares: how rows that come later correct the read-out.

It keeps A = λ I + Σ w φ φᵀ over all rows so far. If W is the ridge solution of the earlier rows,
that of all rows is W + A⁻¹ Σ w φ (y − φᵀ W), summed over the new. A is kept whole for the first
few thousand terms. The tail of further terms, such as rare words, has only its diagonal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isqrt
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import blas, cho_solve, lapack, solve_triangular

from dosa._numerics.kernel_ridge import dual_coefficients
from dosa._utils.errors import InputError
from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.layers import FixedLayers
from dosa.plus.ridge import blocks_of
from dosa.plus.terms import RAMPS, Design, Terms

MOST_TERMS = 3584  # 25.7 MB
_NEURONS, _NEURONS_FOR_WORDS = MOST_TERMS - 1 - RAMPS, 512
# Added to the first task's ridge, since what the other terms would explain is noise here.
_FOR_OTHER_TERMS = 0.7
_MOST_RIDGE = 4.0
_PROBES = 16
_MOST_MEAN_WEIGHT = 100

DesignOf = Callable[[np.ndarray], Design]  # from the numbers of some rows to their terms


class Correction(NamedTuple):
    change: np.ndarray  # of W, (terms, labels)
    cost: np.ndarray  # what the rows add to each label's Σ w (y − φᵀ W)² + λ ‖W‖²


@dataclass(frozen=True)
class RunningRidge:
    terms: Terms
    ridge: np.ndarray
    factor: np.ndarray  # the upper triangle of R with Rᵀ R = A, by columns
    tail: np.ndarray  # A's diagonal for the terms past `MOST_TERMS`
    weight_sums: np.ndarray  # Σ 1, Σ w and Σ w² over the rows that A holds
    leverage: np.ndarray  # the mean share of a row's own target in its fitted value; 0 at first

    @classmethod
    def start(
        cls, layers: FixedLayers, cell_spikes: BitMatrix | None, ridge: float, earlier_rows: float
    ) -> Self:
        """Before its first rows. `earlier_rows`, which it cannot see, add to A's diagonal only."""
        n_neurons = _NEURONS_FOR_WORDS if layers.has_words else _NEURONS
        terms = Terms.fit(layers, cell_spikes, n_neurons=n_neurons)
        size, ridge = min(len(terms), MOST_TERMS), min(ridge + _FOR_OTHER_TERMS, _MOST_RIDGE)
        diagonal = np.r_[earlier_rows, np.full(size - 1, earlier_rows / size)] + ridge
        factor = np.zeros(size * (size + 1) // 2, np.float32)
        factor[np.arange(1, size + 1).cumsum() - 1] = np.sqrt(diagonal)
        tail = np.full(len(terms) - size, ridge, np.float32)
        return cls(terms, np.array(ridge), factor, tail, np.full(3, earlier_rows), np.array(0.0))

    def extended(self, layers: FixedLayers) -> Self:
        """A copy with terms for the cells that have been added, which no earlier row fired."""
        if len(self.terms.ramp) == len(layers.cells):
            return self
        terms = self.terms.extended(layers)
        ends = np.arange(1, min(len(terms), MOST_TERMS) + 1).cumsum()
        factor = np.pad(self.factor, (0, ends[-1] - len(self.factor)))
        factor[ends[len(self.terms) :] - 1] = np.sqrt(self.ridge)
        more = len(terms) - len(ends) - len(self.tail)
        tail = np.pad(self.tail, (0, more), constant_values=self.ridge)
        return replace(self, terms=terms, factor=factor, tail=tail)

    def learn(
        self,
        design_of: DesignOf,
        residuals: np.ndarray,
        weight: np.ndarray,
        is_fresh: np.ndarray,
        groups: np.ndarray | None,
    ) -> tuple[Self, Correction]:
        """A copy whose A holds the fresh rows too, and the correction for all the rows.

        `residuals` are y − φᵀ W, for any number of labels.
        """
        fresh = weight[is_fresh]
        weight_sums = self.weight_sums + np.array([len(fresh), fresh.sum(), fresh @ fresh])
        if weight_sums[1] > _MOST_MEAN_WEIGHT * weight_sums[0]:
            raise InputError(
                f"The mean sample_weight would be over {_MOST_MEAN_WEIGHT} times that of the first "
                "rows, and outweigh the ridge. To forget old rows, fit afresh on the recent ones."
            )
        weight = weight.astype(np.float32)[:, None]
        root = self._root_with(design_of, weight * is_fresh[:, None])
        size, tail = len(root), self.tail.copy()
        change = np.zeros((len(self.terms), residuals.shape[1]), np.float32)
        blocks = blocks_of(np.arange(len(weight)) if groups is None else np.argsort(groups))
        for rows in blocks if residuals.size else ():
            design_of(rows).transposed_times(weight[rows] * residuals[rows], change)
        change[:size] = cho_solve((root, False), change[:size], check_finite=False)
        change[size:] = 0
        cost = np.zeros(residuals.shape[1])
        for rows in blocks if residuals.size or len(tail) else ():
            design = design_of(rows)
            left, (head, rare) = residuals[rows] - design.times(change), design.split(size)
            if rare.nnz and residuals.size:
                change[size:] += (step := _fitted_to_tail(rare, tail, left, weight[rows]))
                left -= rare.T @ step
            tail += rare.power(2) @ (weight[rows, 0] * is_fresh[rows])
            if groups is not None and residuals.size:
                left = _as_if_alone(root, head, left, weight[rows], groups[rows])
            cost += np.sum(weight[rows] * residuals[rows] * left, axis=0)
        leverage = mean_leverage(root, tail, float(self.ridge), weight_sums)
        sums = lapack.strttp(root)[0], tail, weight_sums, leverage
        return type(self)(self.terms, self.ridge, *sums), Correction(change, cost)

    def _root_with(self, design_of: DesignOf, weight: np.ndarray) -> np.ndarray:
        root, rows = unpacked(self.factor), np.flatnonzero(weight)
        blocks = blocks_of(rows) if len(rows) else ()
        parts = (design_of(b).split(len(root))[0].toarray() * np.sqrt(weight[b]) for b in blocks)
        is_diagonal = not self.leverage
        if len(rows) < len(root) / (4 if is_diagonal else 1):  # rotate the rows into the factor
            for part in parts:
                root = lapack.stpqrt(0, min(32, len(root)), root, part, True, True)[0]
            return root
        sums = np.square(root, out=root) if is_diagonal else blas.ssyrk(1.0, root, trans=True)
        for part in parts:
            sums = blas.ssyrk(1.0, part, beta=1.0, c=sums, trans=True, overwrite_c=True)
        sums[np.diag_indices_from(sums)] *= 1 + 1e-4  # rounding must not outweigh the ridge
        return lapack.spotrf(sums, clean=False, overwrite_a=True)[0]


def unpacked(factor: np.ndarray) -> np.ndarray:
    return lapack.stpttr(isqrt(2 * len(factor)), factor)[0]


def mean_leverage(
    root: np.ndarray, tail: np.ndarray, ridge: float, weight_sums: np.ndarray
) -> np.ndarray:
    """The weighted mean of the leverages h, whose odds h / (1 − h) grow as a row's weight does.

    They add up to tr(I − λ A⁻¹). With random signs z, the mean of zᵀ A⁻¹ z is tr A⁻¹. The
    tail's terms are so rare that each adds its 1 − λ / A to the odds of a row.
    """
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (len(root), _PROBES))
    whitened = solve_triangular(root, signs, trans="T", check_finite=False)
    count, total, squares = weight_sums
    plain = (len(root) - ridge * np.sum(whitened**2, dtype=float) / _PROBES) / count
    plain = np.clip(plain, 1e-3, 0.9)
    odds = (plain / (1 - plain) * count + np.sum(1 - ridge / tail)) * squares / total**2
    return np.array(odds / (1 + odds))


def _fitted_to_tail(
    rare: sparse.csr_array, diagonal: np.ndarray, residuals: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """Ridge regression on the (tail, rows) terms, with A's diagonal as each term's penalty."""
    eased = sparse.diags_array(1 / diagonal) @ rare
    return eased @ dual_coefficients((rare.T @ eased).toarray(), 1 / weight[:, 0], residuals)


def _as_if_alone(
    root: np.ndarray, design: Design, residuals: np.ndarray, weight: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """The residuals that the rows would leave without the other rows of their group.

    With the hat matrix H = Φ A⁻¹ Φᵀ w, a group g that is held out has the errors (I − H[g, g])⁻¹ r.
    A row alone keeps 1 − Hᵢᵢ of its error as its residual.
    """
    whitened = solve_triangular(root, design.toarray().T, trans="T", check_finite=False)
    alone = residuals.copy()
    for rows in np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1):
        rest = np.eye(len(rows)) - whitened[:, rows].T @ whitened[:, rows] * weight[rows].T
        alone[rows] = np.diag(rest)[:, None] * np.linalg.solve(rest, residuals[rows])
    return alone
