"""The one threshold procedure of the tuned baselines and of DOSA+."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from dosa._utils.checks import check_positive
from dosa._utils.errors import InputError

_BINS = 256
_EVEN_TRUST_ROWS = 10  # with so many rows of its rarer value, a label trusts both rules alike


def check_grid(name: str, grid: Any) -> None:
    """Refuse anything but a list of positive numbers to choose from."""
    if np.ndim(grid) != 1 or not len(grid):
        raise InputError(f"{name} must be a list of numbers, not {grid!r}.")
    for value in grid:
        check_positive(f"Each of {name}", value)


def tune_thresholds(
    scores: np.ndarray, Y: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """A threshold for each label from held-out `scores`, and the label's best smoothed F1.

    The threshold lies between the one with that F1 and the one that predicts as many rows as are
    positive; the rarer the label, the nearer to the second. All arguments are (rows, labels), and
    each label needs a positive and a negative row. `weights` says how many times a cell counts.
    """
    weights = np.broadcast_to(1.0, scores.shape) if weights is None else weights
    columns = zip(scores.T, Y.T == 1, weights.T, strict=True)
    found = np.array([_tune(s[w > 0].astype(float), y[w > 0], w[w > 0]) for s, y, w in columns])
    return found[:, 0], found[:, 1]


def _tune(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    count, order = weights[positive].sum(), np.argsort(-scores)
    at_best_f1, f1 = _best_smoothed_f1(scores, positive, weights)
    at_prevalence = np.interp(count, weights[order].cumsum() - weights[order] / 2, scores[order])
    rarer = min(count, weights.sum() - count)
    trust = rarer / (rarer + _EVEN_TRUST_ROWS)
    return trust * at_best_f1 + (1 - trust) * at_prevalence, f1


def _best_smoothed_f1(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Blur every score before counting, so that no single row decides the threshold."""
    sizes = np.bincount(positive, weights)
    centred = scores - (np.bincount(positive, weights * scores) / sizes)[positive.astype(int)]
    spread = np.sqrt(weights @ centred**2 / sizes.sum())
    blur = max(spread * sizes[1] ** -0.2, 1e-2 * np.ptp(scores), 1e-6)
    edges, step = np.linspace(scores.min() - 4 * blur, scores.max() + 4 * blur, _BINS, retstep=True)
    bins = ((scores - edges[0]) / step).astype(int)
    counts = [np.bincount(bins, each, _BINS) for each in (weights * positive, weights)]
    blurred = gaussian_filter1d(np.array(counts), blur / step, mode="constant")
    hits, predicted = blurred[:, ::-1].cumsum(axis=1)[:, ::-1]
    f1 = 2 * hits / (predicted + sizes[1])
    best = np.flatnonzero(f1 >= f1.max() - 1e-9)
    return float(edges[best[len(best) // 2]]), float(f1.max())
