"""Experience replay (Chaudhry et al., 2019), with a memory of some rows for each label."""

from typing import Any

import numpy as np

from dosa._numerics.sequences import sequence_labels
from dosa._utils.checks import check_number
from dosa.base import Matrix
from dosa.continual.memory import KeepsRows, Memory, stack


class Replay(KeepsRows):
    """Keeps a few rows for each label, and trains on them again in every later task.

    A kept row has only the labels that it was shown with. A task's rows without any label count
    as one more class, so that a task of a single label leaves negatives too.

    Parameters
    ----------
    estimator : SEAClassifier
    rows_per_label : int, default=20
        Positive rows kept for each label, drawn at random when the label is new.
    max_rows : int, optional
        A total budget in place of `rows_per_label`, which the labels then share evenly.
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
    memory_ : Memory
        Its `X` and `Y` are also `memory_X_` and `memory_Y_`.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        rows_per_label: int = 20,
        max_rows: int | None = None,
        replay_ratio: float = 0.0,
        unshown: str = "ignore",
        random_state: Any = None,
    ):
        super().__init__(estimator, random_state=random_state)
        self.rows_per_label = rows_per_label
        self.max_rows = max_rows
        self.replay_ratio = replay_ratio
        self.unshown = unshown

    @property
    def memory_X_(self) -> Matrix:
        return self.memory_.X

    @property
    def memory_Y_(self) -> np.ndarray:
        return self.memory_.Y

    def check_arguments(self) -> None:
        super().check_arguments()
        check_number("replay_ratio", self.replay_ratio, least=0)

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        old = self.memory_.widened(len(self.label_names_))
        times = max(1, round(self.replay_ratio * len(Y) / len(old))) if len(old) else 0
        rows, targets = stack(X, *[old.X] * times), stack(Y, *[old.Y] * times)
        facts = self._with_further_rows(times * len(old))
        network.fit_task(rows, self._taught(targets), self.label_names_, **facts)
        self.memory_ = self._remember(X, Y, rng)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Release 0.2.0 kept the memory in two arrays."""
        if "memory_X_" in state:
            state["memory_"] = Memory().add(state.pop("memory_X_"), state.pop("memory_Y_"))
        super().__setstate__(state)

    def _remember(self, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> Memory:
        both, n_kept = self.memory_.add(X, Y), len(self.memory_)
        has = sequence_labels(both.Y) == 1
        if self.max_rows:
            return both.take(np.sort(np.argsort(_turns(has, rng))[: self.max_rows]))
        is_new_label = np.arange(has.shape[1]) >= self.memory_.logits.shape[1]
        chosen = np.flatnonzero(_turns(has[n_kept:, is_new_label], rng) < self.rows_per_label)
        return both.take(np.concatenate([np.arange(n_kept), n_kept + chosen]))


def _turns(positive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """When each row is first picked, if in every turn each label picks a random row of its own."""
    turns = np.full(len(positive), np.inf)
    for has_label in (*positive.T, ~positive.any(axis=1)) if positive.size else ():
        rows = rng.permutation(np.flatnonzero(has_label))
        turns[rows] = np.minimum(turns[rows], np.arange(len(rows)))
    return turns
