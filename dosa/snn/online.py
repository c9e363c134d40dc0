"""Learning a loss's class weights during training, from held-out training rows."""

import numpy as np

from dosa._numerics.f1 import f1_along
from dosa._numerics.folds import stratify
from dosa._numerics.loss_switches import LOSSES, label_weights
from dosa._numerics.rows import ScaledRows
from dosa.snn import inference
from dosa.snn.job import NetworkSettings, StartingPoint, State

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 1024
_MEMORY = 0.9  # of the running F1, from one epoch to the next


class OnlineWeights:
    """Hides some rows from training, and weighs each label's classes by its F1 on them."""

    def __init__(self, settings: NetworkSettings, rows: ScaledRows, start: StartingPoint) -> None:
        self._settings, self._seed = settings, start.seed
        n_hidden = int(np.clip(_HELD_OUT_SHARE * rows.n_rows, 1, _MOST_HELD_OUT))
        sizes = [n_hidden, rows.n_rows - n_hidden]
        hidden = np.flatnonzero(stratify(start.targets > 0, sizes, start.seed, start.groups) == 0)
        self._rows, self._truth = rows.take(hidden), start.targets[hidden]
        self._f1 = np.zeros(start.targets.shape[1])
        self.shown = start.targets.copy()
        self.shown[hidden] = 0

    def update(self, weights: State) -> np.ndarray:
        """The label weights for the next epoch."""
        if len(self._truth):
            said = inference.scores(self._settings, weights, self._rows, self._seed) > 0
            f1 = f1_along(self._truth > 0, said & (self._truth != 0))
            self._f1 = _MEMORY * self._f1 + (1 - _MEMORY) * f1
        return label_weights(LOSSES[self._settings.loss], self.shown, self._f1)
