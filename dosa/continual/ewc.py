"""Elastic weight consolidation (Kirkpatrick et al., 2017)."""

from typing import Any

import numpy as np

from dosa._utils.checks import check_count, check_number
from dosa.base import Matrix
from dosa.continual.strategy import Strategy


class EWC(Strategy):
    """Holds each weight near its value after the earlier tasks, as firmly as it mattered to them.

    A row's loss gains λ/2 · Σₜ Σᵢ Fₜᵢ (θᵢ − θₜᵢ)², where θₜ are the weights after task t and Fₜ is
    the diagonal of its empirical Fisher information. Up to a constant that is one penalty
    λ/2 · Σᵢ Fᵢ (θᵢ − aᵢ)², with F = Σₜ Fₜ and a = Σₜ Fₜ θₜ / F, so the memory does not grow with
    the tasks. Old labels are left out of the loss.

    Parameters
    ----------
    estimator : SEAClassifier
    strength : float, default=100.0
        λ. Its best value depends on the scale of the network's loss.
    fisher_rows : int, default=1000
        Fₜ is estimated on at most so many of the task's rows.
    random_state : int or None, default=None
        Seeds the choice of those rows, and the network unless that has a seed of its own.

    Attributes
    ----------
    fisher_, anchors_ : dict of str to ndarray
        F and a, named and shaped as the network's `weights_`.
    """

    _stored = ("fisher_", "anchors_")

    fisher_: dict[str, np.ndarray]
    anchors_: dict[str, np.ndarray]

    def __init__(
        self,
        estimator: Any,
        *,
        strength: float = 100.0,
        fisher_rows: int = 1000,
        random_state: Any = None,
    ):
        super().__init__(estimator, random_state=random_state)
        self.strength = strength
        self.fisher_rows = fisher_rows

    def check_arguments(self) -> None:
        super().check_arguments()
        self._refuse_sequence_network("EWC")
        check_number("strength", self.strength, least=0)
        check_count("fisher_rows", self.fisher_rows)

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        fisher, anchors = (dict(self.fisher_), dict(self.anchors_)) if self.n_tasks_ else ({}, {})
        penalty = {name: (self.strength * fisher[name], anchors[name]) for name in fisher}
        network.fit_task(X, Y, self.label_names_, penalty=penalty)

        rows = np.sort(rng.permutation(len(Y))[: self.fisher_rows])
        for name, new in network.squared_gradients(X[rows], Y[rows], self.label_names_).items():
            weights = network.weights_[name]
            old, anchor = (_grown(each.get(name), weights) for each in (fisher, anchors))
            fisher[name] = old + new
            old_share = old / np.where(fisher[name] > 0, fisher[name], 1)
            anchors[name] = weights + old_share * (anchor - weights)
        self.fisher_, self.anchors_ = fisher, anchors


def _grown(old: np.ndarray | None, like: np.ndarray) -> np.ndarray:
    """`old` with zeros for the weights that are new."""
    grown = np.zeros_like(like)
    if old is not None:
        grown[tuple(map(slice, np.shape(old)))] = old
    return grown
