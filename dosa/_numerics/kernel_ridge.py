"""Exact kernel ridge regression, with the errors that rows would have if they were held out.

With G = (K + diag(λ))⁻¹ the dual coefficients are α = G y. Held out together, the rows g have the
errors G[g, g]⁻¹ α[g], which for a single row is αᵢ / Gᵢᵢ.
"""

import numpy as np
from scipy.linalg import cho_solve, get_lapack_funcs

from dosa._utils.errors import InputError


def cholesky_factor(kernel: np.ndarray, ridges: np.ndarray | float) -> np.ndarray:
    """The lower L with L Lᵀ = K + diag(λ).

    It reads the upper half of `kernel` and overwrites it, since that matrix may fill the memory.
    """
    kernel[np.diag_indices_from(kernel)] += ridges
    factor, failed = get_lapack_funcs("potrf", [kernel])(kernel.T, lower=True, overwrite_a=True)
    if failed:
        raise InputError(
            f"A ridge of {np.min(ridges):g} is too small for these rows. Use larger ridges, or "
            "less extreme sample weights."
        )
    return factor


def inverse_root(kernel: np.ndarray, ridges: np.ndarray | float) -> np.ndarray:
    """R = L⁻¹, so that G = Rᵀ R. It overwrites `kernel`."""
    factor = cholesky_factor(kernel, ridges)
    return get_lapack_funcs("trtri", [factor])(factor, lower=True, overwrite_c=True)[0]


def dual_coefficients(
    kernel: np.ndarray, ridges: np.ndarray | float, targets: np.ndarray
) -> np.ndarray:
    """α alone, which takes half the time. It overwrites `kernel`."""
    return cho_solve((cholesky_factor(kernel, ridges), True), targets, check_finite=False)


def dual_and_diagonal(root: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """α, and G's diagonal as a column."""
    return root.T @ (root @ targets.astype(root.dtype)), np.einsum("ij,ij->j", root, root)[:, None]


def dual_and_errors(
    root: np.ndarray, targets: np.ndarray, groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """α and the held-out errors, both (rows, labels). A group is held out whole."""
    dual, diagonal = dual_and_diagonal(root, targets)
    errors = dual / diagonal
    if groups is not None:
        for rows in np.split(np.argsort(groups), np.bincount(groups).cumsum()[:-1]):
            if len(rows) > 1:
                errors[rows] = np.linalg.solve(root[:, rows].T @ root[:, rows], dual[rows])
    return dual, errors
