"""Thresholds from training rows that a network has not seen."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dosa._numerics.thresholds import tune_thresholds
from dosa.snn.job import NetworkMember
from dosa.snn.online import Scorer
from dosa.snn.training import Learned

Fitter = Callable[[list[NetworkMember], np.ndarray], list[Learned]]  # on these rows


def held_out_scores(
    members: list[NetworkMember], n_folds: int, fit: Fitter, score: Scorer
) -> np.ndarray:
    """(members, rows, labels): y⁺ − y⁻ of each row, by a network trained on the other folds.

    The folds do not depend on the seed, so that members can train together.
    """
    n_rows, n_labels = members[0].targets.shape
    fold_of = np.random.default_rng(0).permutation(n_rows) % n_folds
    scores = np.zeros((len(members), n_rows, n_labels), np.float32)
    for fold in range(min(n_folds, n_rows) if n_rows > 1 else 0):
        shown, hidden = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        trained = fit([replace(m, targets=m.targets[shown]) for m in members], shown)
        for own, member, learned in zip(scores, members, trained, strict=True):
            own[hidden] = score(learned.weights, hidden, member.seed)
    return scores


def tuned_thresholds(scores: np.ndarray, member: NetworkMember, earlier: np.ndarray) -> np.ndarray:
    """A label keeps its `earlier` threshold if it is frozen, has soft targets or lacks a class."""
    thresholds = earlier.copy()
    for label in range(member.n_old if member.freeze_old else 0, len(thresholds)):
        known = member.targets[:, label] != 0
        targets = member.targets[known, label, None]
        if (np.abs(targets) == 1).all() and 0 < (targets > 0).sum() < len(targets):
            thresholds[label] = tune_thresholds(scores[known, label, None], targets > 0)[0][0]
    return thresholds
