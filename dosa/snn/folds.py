"""Thresholds from training rows that a network has not seen."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.thresholds import tune_thresholds
from dosa.snn.job import NetworkMember
from dosa.snn.online import Scorer
from dosa.snn.training import Learned

_SUREST = 0.9999
Fitter = Callable[[list[NetworkMember], np.ndarray], list[Learned]]  # on these rows


def folds_of(X: Any, n_folds: int) -> np.ndarray:
    """Each row's fold. Equal rows share one, and no seed plays a part, so members do too."""
    rng = np.random.default_rng(0)
    cells = sparse.csr_array(X).sorted_indices()
    direction = rng.random(X.shape[1])
    fingerprints = cells @ direction  # unlike BLAS, it sums all rows alike
    _, firsts, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
    return rng.permutation(len(firsts))[firsts.argsort().argsort()][groups] % n_folds


def held_out_scores(
    members: list[NetworkMember], fold_of: np.ndarray, fit: Fitter, score: Scorer
) -> np.ndarray:
    """(members, rows, labels): y⁺ − y⁻ of each row, by a network trained on the other folds."""
    n_rows, n_labels = members[0].targets.shape
    scores = np.zeros((len(members), n_rows, n_labels), np.float32)
    for fold in np.unique(fold_of) if fold_of.any() else ():
        shown, hidden = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        trained = fit([replace(m, targets=m.targets[shown]) for m in members], shown)
        for own, member, learned in zip(scores, members, trained, strict=True):
            own[hidden] = score(learned.weights, hidden, member.seed)
    return scores


def tuned_thresholds(scores: np.ndarray, member: NetworkMember, earlier: np.ndarray) -> np.ndarray:
    """A label keeps its `earlier` threshold if it is frozen, has soft targets or lacks a class.

    So does an old label that only some rows show: those are a memory, not a fair sample.
    """
    thresholds = earlier.copy()
    # The procedure blurs scores, and tanh has crowded a rare label's together near -2.
    potentials = np.arctanh((scores / 2).clip(-_SUREST, _SUREST))
    for label in range(member.n_old if member.freeze_old else 0, len(thresholds)):
        known = (member.targets[:, label] != 0) | (label < member.n_old)
        targets = member.targets[known, label, None]
        if (np.abs(targets) == 1).all() and 0 < (targets > 0).sum() < len(targets):
            (best,), _ = tune_thresholds(potentials[known, label, None], targets > 0)
            thresholds[label] = 2 * np.tanh(best)
    return thresholds
