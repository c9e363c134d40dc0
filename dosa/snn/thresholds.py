"""Thresholds from training rows that a network has not seen."""

import numpy as np

from dosa._numerics.folds import Fold
from dosa._numerics.rows import ScaledRows
from dosa._numerics.thresholds import tune_thresholds
from dosa.snn import inference
from dosa.snn.job import NetworkSettings, StartingPoint
from dosa.snn.training import train

_SUREST = 0.9999


def held_out_scores(
    settings: NetworkSettings, rows: ScaledRows, starts: list[StartingPoint], folds: list[Fold]
) -> np.ndarray:
    """(seeds, rows, labels): y⁺ − y⁻ of each row, by a network trained on the other folds."""
    scores = np.zeros((len(starts), *starts[0].targets.shape), np.float32)
    for shown, hidden in folds:
        trained = train(settings, rows.take(shown), [start.on_rows(shown) for start in starts])
        for own, start, learned in zip(scores, starts, trained, strict=True):
            own[hidden] = inference.scores(settings, learned.weights, rows.take(hidden), start.seed)
    return scores


def tuned_thresholds(scores: np.ndarray, start: StartingPoint, earlier: np.ndarray) -> np.ndarray:
    """A label keeps its `earlier` threshold if it is frozen or lacks a class.

    So does one with soft targets, unless they are trusted, and an old label that only some rows
    show: those are a memory, not a fair sample.
    """
    thresholds = earlier.copy()
    weights = np.ones(len(scores)) if start.row_weights is None else start.row_weights
    # The procedure blurs scores, and tanh has crowded a rare label's together near -2.
    potentials = np.arctanh((scores / 2).clip(-_SUREST, _SUREST))
    for label in range(start.n_old if start.freeze_old else 0, len(thresholds)):
        targets = start.targets[:, label]
        checked = targets if label < start.n_old else targets[targets != 0]
        # A row counts as a positive and as a negative, each by its share.
        shares = weights * (targets != 0) * np.array([1 + targets, 1 - targets]) / 2
        if (start.trusts_soft_targets or (np.abs(checked) == 1).all()) and shares.any(axis=1).all():
            twice = (
                np.tile(potentials[:, label], 2),
                np.repeat([1, 0], len(targets)),
                shares.ravel(),
            )
            (best,), _ = tune_thresholds(*(cells[:, None] for cells in twice))
            thresholds[label] = 2 * np.tanh(best)
    return thresholds
