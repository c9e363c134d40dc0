"""Experience replay (Chaudhry et al., 2019), with a memory of some rows for each label."""

from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.checks import check_choice, check_count, check_number
from dosa.base import Matrix
from dosa.continual.strategy import Strategy


class Replay(Strategy):
    """Keeps a few rows for each label, and trains on them again in every later task.

    A kept row has only the labels that it was shown with. A task's rows without any label count
    as one more class, so that a task of a single label leaves negatives too.

    Parameters
    ----------
    estimator : SEAClassifier
    rows_per_label : int, default=20
        Positive rows kept for each label, drawn at random when the label is new.
    replay_ratio : float, default=0.0
        The memory is repeated until it has about so many rows for each new row, and is always
        shown at least once an epoch. With 1, half of a batch is replayed, as in the paper.
    unshown : {"ignore", "negative"}, default="ignore"
        Whether a cell that its row was not shown with is left out of the loss or taught as 0.
        The second is often wrong, but gives a label the negatives that its own task lacks.
    random_state : int or None, default=None
        Seeds the choice of rows, and the network unless that has a seed of its own.

    Attributes
    ----------
    memory_X_ : ndarray or CSR matrix of shape (kept rows, features)
    memory_Y_ : ndarray of shape (kept rows, labels)
        NaN where a row was not shown with a label.
    """

    memory_X_: Matrix
    memory_Y_: np.ndarray

    def __init__(
        self,
        estimator: Any,
        *,
        rows_per_label: int = 20,
        replay_ratio: float = 0.0,
        unshown: str = "ignore",
        random_state: Any = None,
    ):
        super().__init__(estimator, random_state=random_state)
        self.rows_per_label = rows_per_label
        self.replay_ratio = replay_ratio
        self.unshown = unshown

    def check_arguments(self) -> None:
        super().check_arguments()
        check_count("rows_per_label", self.rows_per_label)
        check_number("replay_ratio", self.replay_ratio, least=0)
        check_choice("unshown", self.unshown, ("ignore", "negative"))

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        old_X, old_Y = (self.memory_X_, self.memory_Y_) if self.n_tasks_ else (X[:0], Y[:0, :0])
        n_old = old_Y.shape[1]
        old_Y = np.pad(old_Y, [(0, 0), (0, Y.shape[1] - n_old)], constant_values=np.nan)
        times = max(1, round(self.replay_ratio * len(Y) / len(old_Y))) if len(old_Y) else 0
        rows, targets = _stack(X, *[old_X] * times), _stack(Y, *[old_Y] * times)
        if self.unshown == "negative":
            targets = np.nan_to_num(targets)
        network.fit_task(rows, targets, self.label_names_)

        kept = self._draw(Y[:, n_old:] == 1, rng)
        self.memory_X_, self.memory_Y_ = _stack(old_X, X[kept]), _stack(old_Y, Y[kept])

    def _draw(self, positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        kept = np.zeros(len(positive), bool)
        if positive.size:
            for is_member in (*positive.T, ~positive.any(axis=1)):
                kept[rng.permutation(np.flatnonzero(is_member))[: self.rows_per_label]] = True
        return np.flatnonzero(kept)


def _stack(*blocks: Matrix) -> Matrix:
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], "csr")
    return np.vstack(blocks)
