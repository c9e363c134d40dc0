"""Ridge regression on all terms of one task's rows, solved through their kernel.

With the kernel K = Φ Φᵀ and row weights w, a row's ridge is λ / w. `kernel_ridge` gives the dual
coefficients α and the held-out errors, and the weights are W = Φᵀ α.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.linalg import lapack, solve_triangular
from tqdm import tqdm

from dosa._numerics.kernel_ridge import (
    cholesky_factor,
    dual_and_diagonal,
    dual_and_errors,
    dual_coefficients,
    inverse_root,
)
from dosa.plus.terms import Design

BLOCK_ROWS = 2048
_ONE_BLOCK_ROWS = 5000
_PASSES = 2
_PROBES = 4


@dataclass(frozen=True)
class Solution:
    weights: np.ndarray  # (terms, labels)
    held_out: np.ndarray  # (rows, labels): each row's scores, had it been left out
    ridge: float


def blocks_of(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, ceil(len(rows) / BLOCK_ROWS))


def solve(
    design_of: Callable[[np.ndarray], Design],
    Y: np.ndarray,
    weight: np.ndarray,
    groups: np.ndarray | None,
    ridges: Sequence[float],
    rng: np.random.Generator,
) -> Solution:
    """Regress the known targets in `Y`, at the ridge whose held-out scores follow them best."""
    if groups is not None and len(np.unique(groups)) in (1, len(groups)):
        groups = None  # single rows are held out, also where a whole group would leave no row
    known = ~np.isnan(Y)
    means = (weight @ np.nan_to_num(Y) / (weight @ known)).astype(np.float32)
    targets = np.where(known, Y - means, np.float32(0))
    sample = np.sort(rng.permutation(len(Y))[:BLOCK_ROWS])
    # More rows than the sample have nearer neighbours, and do best with a somewhat lower ridge.
    lower = max(len(sample) / len(Y), 1 / 3)
    own_groups = None if groups is None else groups[sample]
    sampled = targets[sample], known[sample], weight[sample], own_groups, ridges
    if len(Y) <= _ONE_BLOCK_ROWS:
        design = design_of(np.arange(len(Y)))
        gram = design.gram()
        some = gram if len(sample) == len(Y) else gram[np.ix_(sample, sample)]
        ridge = lower * _best_ridge(some, *sampled)
        dual, diagonal = _dual_and_diagonal(gram, ridge / weight, targets, known)
        weights = design.transposed_times(dual)
    else:
        ridge = lower * _best_ridge(design_of(sample).gram(), *sampled)
        weights, dual, diagonal = _by_blocks(design_of, ridge / weight, targets, known, rng)
    weights[0] += means
    errors = dual / diagonal
    if groups is not None:  # each part is solved alone, so no other part's rows can leak into it
        for part in np.array_split(rng.permutation(len(Y)), ceil(len(Y) / _ONE_BLOCK_ROWS)):
            gram = design_of(part).gram()
            for is_known, labels in _with_same_known_rows(known[part]):
                rows = part[is_known]
                root = inverse_root(gram[np.ix_(is_known, is_known)], ridge / weight[rows])
                at = np.ix_(rows, labels)
                errors[at] = dual_and_errors(root, targets[at], groups[rows])[1]
    return Solution(weights, Y - errors, ridge)


def fitted_weights(design: Design, targets: np.ndarray, ridge: float) -> np.ndarray:
    """W for one block of rows and one ridge."""
    return design.transposed_times(dual_coefficients(design.gram(), ridge, targets))


def _best_ridge(
    gram: np.ndarray,
    targets: np.ndarray,
    known: np.ndarray,
    weight: np.ndarray,
    groups: np.ndarray | None,
    ridges: Sequence[float],
) -> float:
    """Climb from the middle of the grid. For this choice an unknown target is its label's mean.

    The merit is the held-out scores' correlation with the targets, less their relative squared
    error. Like a threshold, the first ignores scale; the second decides where signal is scarce.
    """
    grid, merits = sorted(ridges), {}
    spread = np.sqrt(np.mean(targets**2, axis=0)).clip(min=1e-9)
    varies = targets.std(axis=0) > 1e-6

    def merit(at: int) -> float:
        if at not in merits:
            root = inverse_root(gram.copy(), grid[at] / weight)
            errors = known * dual_and_errors(root, targets, groups)[1]
            scores = targets - errors
            correlation = (targets * scores).mean(axis=0) / scores.std(axis=0).clip(min=1e-9)
            merits[at] = varies @ (correlation / spread - np.mean((errors / spread) ** 2, axis=0))
        return merits[at]

    at = len(grid) // 2
    for direction in (1, -1):
        while 0 <= at + direction < len(grid) and merit(at + direction) > merit(at):
            at += direction
    return grid[at]


def _by_blocks(
    design_of: Callable[[np.ndarray], Design],
    ridges: np.ndarray,
    targets: np.ndarray,
    known: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """W, α and G's diagonal by block Gauss–Seidel, in time that is linear in the rows.

    A step solves for a random block b with the others fixed: α_b += G_b (y_b − Φ_b W − λ α_b).
    The result is the mean over the last pass. A block overstates its rows' leverages 1 − λ Gᵢᵢ, so
    they are scaled to their true mean, which random signs z give: E[zᵢ (G z)ᵢ] = Gᵢᵢ.
    """
    n_rows, n_labels = targets.shape
    probes = rng.choice(np.array([-1, 1], np.float32), (n_rows, _PROBES))
    targets, known = np.hstack([targets, probes]), np.hstack([known, probes != 0])
    dual, diagonal = np.zeros_like(targets), np.empty_like(targets)
    ridges = ridges.astype(np.float32)[:, None]
    weights = mean = None
    total = _PASSES * n_rows
    with tqdm(desc="Fitting", total=total, unit="row", delay=2, leave=False, disable=None) as bar:
        for passes_left in reversed(range(_PASSES)):
            blocks = blocks_of(rng.permutation(n_rows))
            for rows in blocks:
                design = design_of(rows)
                residuals = targets[rows] - ridges[rows] * dual[rows]
                if weights is not None:
                    residuals -= design.times(weights)
                system = design.gram(), ridges[rows, 0], residuals
                if passes_left and known[rows].all():
                    step = dual_coefficients(*system)
                else:
                    step, diagonal[rows] = _dual_and_diagonal(*system, known[rows])
                dual[rows] += step
                weights = design.transposed_times(step, weights)
                if not passes_left:
                    mean = weights.copy() if mean is None else np.add(mean, weights, out=mean)
                bar.update(len(rows))
    assert mean is not None
    leverage = 1 - ridges * diagonal
    true_mean = 1 - np.mean(ridges * probes * dual[:, n_labels:])
    leverage *= np.clip(true_mean / leverage[:, -1].mean(), 0, 1)
    return (
        mean[:, :n_labels] / len(blocks),
        dual[:, :n_labels],
        ((1 - leverage) / ridges)[:, :n_labels],
    )


def _dual_and_diagonal(
    gram: np.ndarray, ridges: np.ndarray, targets: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """α, and for each label the diagonal of the G of its known rows.

    One inverse serves all labels: without the rows u, it is G − G[:, u] G[u, u]⁻¹ G[u, :].
    """
    root = inverse_root(gram.copy(), ridges)
    dual, diagonal = dual_and_diagonal(root, targets)
    diagonal = np.repeat(diagonal, targets.shape[1], axis=1)
    if known.all():
        return dual, diagonal
    inverse, _ = lapack.slauum(root, lower=True, overwrite_c=True)
    inverse += np.tril(inverse, -1).T
    for rows, labels in _with_same_known_rows(known):
        if rows.mean() < 0.6:  # the known rows alone are the smaller problem
            root, at = inverse_root(gram[np.ix_(rows, rows)], ridges[rows]), np.ix_(rows, labels)
            dual[at], diagonal[at] = dual_and_diagonal(root, targets[at])
        elif not rows.all():
            crossing = inverse.T[~rows]
            corner = cholesky_factor(crossing[:, ~rows], 0.0)
            sides = np.hstack([crossing, dual[np.ix_(~rows, labels)]])
            sides = solve_triangular(corner, sides, lower=True, check_finite=False)
            crossing, excess = np.hsplit(sides, [len(gram)])
            dual[:, labels] -= crossing.T @ excess
            diagonal[:, labels] -= np.einsum("ij,ij->j", crossing, crossing)[:, None]
    return dual * known, np.where(known, diagonal, np.float32(1))


def _with_same_known_rows(known: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Masks of the known rows, each with the labels that have it."""
    patterns: dict[bytes, list[int]] = {}
    for label in np.flatnonzero(known.any(axis=0)).tolist():
        patterns.setdefault(known[:, label].tobytes(), []).append(label)
    return ((known[:, labels[0]], np.array(labels)) for labels in patterns.values())
