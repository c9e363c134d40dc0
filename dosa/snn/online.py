"""Learning a loss's class weights during training, from held-out training rows."""

from collections.abc import Callable

import numpy as np

from dosa._numerics.f1 import f1_along
from dosa._numerics.loss_recipes import LossRecipe, label_weights
from dosa.snn.job import NetworkMember, State

Scorer = Callable[[State, np.ndarray, int], np.ndarray]  # weights, row indices, seed -> scores

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 1024
_MEMORY = 0.9  # of the running F1, from one epoch to the next


class OnlineWeights:
    """Hides some rows from training, and weighs each label's classes by its F1 on them."""

    def __init__(self, recipe: LossRecipe, member: NetworkMember, score: Scorer) -> None:
        self._recipe, self._score, self._seed = recipe, score, member.seed
        order = np.random.default_rng([member.seed, 2]).permutation(len(member.targets))
        self._rows = order[: int(np.clip(_HELD_OUT_SHARE * len(order), 1, _MOST_HELD_OUT))]
        self._truth = member.targets[self._rows]
        self._f1 = np.zeros(member.targets.shape[1])
        self.shown = member.targets.copy()
        self.shown[self._rows] = 0

    def update(self, weights: State) -> np.ndarray:
        """The label weights for the next epoch."""
        predicted = (self._score(weights, self._rows, self._seed) > 0) & (self._truth != 0)
        self._f1 = _MEMORY * self._f1 + (1 - _MEMORY) * f1_along(self._truth > 0, predicted)
        return label_weights(self._recipe, self.shown, self._f1)
