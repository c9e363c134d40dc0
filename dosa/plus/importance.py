"""How much a feature follows the labels."""

from typing import Any

import numpy as np
from sklearn.utils import gen_batches

_LABELS_AT_ONCE = 16


def excess_chi_square(present: Any, counts: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """For each row of a 0/1 (any, rows) matrix with these sums, its excess χ² with the labels.

    With z the standardised labels and p its rate in n rows, χ² = (Σᵢ presentᵢ zᵢ)² / (n p (1 − p)).
    By chance its mean over L labels is 1 ± √(2 / L); the excess is what lies above that.
    """
    known = ~np.isnan(Y)
    targets = np.where(known, Y - np.nansum(Y, axis=0) / known.sum(axis=0).clip(min=1), 0)
    targets = targets[:, targets.any(axis=0)].astype(np.float32)
    if not targets.size:
        return np.zeros(len(counts))
    targets /= targets.std(axis=0)
    some_labels = gen_batches(targets.shape[1], _LABELS_AT_ONCE)
    squares = sum(np.sum((present @ targets[:, some]) ** 2, axis=1) for some in some_labels)
    by_chance = np.maximum(counts * (1 - counts / len(Y)), 0.5)
    return squares / targets.shape[1] / by_chance - 1 - np.sqrt(2 / targets.shape[1])


def importance(excess: np.ndarray) -> np.ndarray:
    """The factor √(1 + excess χ²), which is 1 for a feature that follows no label."""
    return np.sqrt(1 + excess.clip(min=0))
