"""Replay from statistics: our strategy for a trained network that keeps no rows."""

from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.features import choose_kinds
from dosa._numerics.other_rows import FirstTask, choose_other_rows
from dosa._numerics.scaling import Scaler
from dosa._utils.checks import check_count, check_number, check_positive
from dosa.base import Matrix
from dosa.continual.memory import stack
from dosa.continual.ridge_teacher import RidgeTeacher
from dosa.continual.row_statistics import RowStatistics
from dosa.continual.strategy import Strategy

_MOST_CELLS = 2**26  # of the rows and targets of all draws together


class StatisticsReplay(Strategy):
    """Rehearses rows that are drawn from each label's statistics, with targets from two teachers.

    One teacher is the network from before the task. The other is a ridge regression from sums
    over all tasks, which knows what tells the new labels from the old rows. The memory grows with
    the features and the labels, but not with the rows.

    Parameters
    ----------
    estimator : SEAClassifier
    ridge_share : float, default=0.5
        The ridge regression's share in each target that the task does not show.
    ridge : float, default=2.0
        Its penalty, in units of a scaled row's mean squared length.
    drawn_share : float, default=1.0
        Rows that are drawn for each row of the earlier tasks.
    n_draws : int, default=8
        So many fresh draws, each beside a copy of the task's rows, make up one epoch. The network
        trains for that many times fewer epochs. A large task gets fewer draws, to save memory.
    random_state : int or None, default=None
        Seeds the draws, and the network unless that has a seed of its own.

    Attributes
    ----------
    other_rows_ : {"negative", "unknown"}
        What other tasks' rows are for a task's labels: as `fit_task` was told, or else as the rows
        suggest. Where they are unknown, the ridge regression learns each task apart.
    """

    _stored = ("scaler_", "statistics_", "teacher_", "other_rows_", "first_task_")

    scaler_: Scaler
    statistics_: RowStatistics
    teacher_: RidgeTeacher
    other_rows_: str | None = None
    first_task_: FirstTask | None = None

    def __init__(
        self,
        estimator: Any,
        *,
        ridge_share: float = 0.5,
        ridge: float = 2.0,
        drawn_share: float = 1.0,
        n_draws: int = 8,
        random_state: Any = None,
    ):
        super().__init__(estimator, random_state=random_state)
        self.ridge_share = ridge_share
        self.ridge = ridge
        self.drawn_share = drawn_share
        self.n_draws = n_draws

    def check_arguments(self) -> None:
        super().check_arguments()
        self._refuse_sequence_network("StatisticsReplay")
        check_number("ridge_share", self.ridge_share, least=0, most=1)
        check_positive("ridge", self.ridge)
        check_number("drawn_share", self.drawn_share, least=0)
        check_count("n_draws", self.n_draws)

    def learn(self, network: Any, X: Matrix, Y: np.ndarray, rng: np.random.Generator) -> None:
        task = self._task
        weights = np.ones(len(Y)) if task.row_weights is None else task.row_weights
        self._note_other_rows()
        if self.n_tasks_ == 0:
            kinds = choose_kinds(task.X, task.feature_kinds)
            self.scaler_ = Scaler.by_kind(task.X, kinds, robust=True)
            self.teacher_ = RidgeTeacher.untaught(task.X.shape[1])
        self.scaler_ = self.scaler_.extended(task.X, "auto")
        scaled, pooled = self.scaler_.in_best_form(task.X), self.other_rows_ == "negative"
        self.teacher_ = self.teacher_.taught(scaled, Y, weights, self.ridge, pooled=pooled)
        statistics = RowStatistics.of(task.X, Y, weights, self.scaler_)
        if self.n_tasks_ == 0:
            network.fit_task(X, Y, self.label_names_)
        else:
            self._rehearse(network, rng)
            statistics = self.statistics_.joined(statistics)
        self.statistics_ = statistics

    def _note_other_rows(self) -> None:
        task = self._task
        if task.other_rows:
            self.other_rows_, self.first_task_ = task.other_rows, None
        else:
            so_far = self.other_rows_, self.first_task_
            self.other_rows_, self.first_task_ = choose_other_rows(
                task.X, task.Y, task.n_old, *so_far
            )

    def _rehearse(self, network: Any, rng: np.random.Generator) -> None:
        task, n_epochs = self._task, network.n_epochs
        n_drawn = round(self.drawn_share * self.statistics_.n_rows.sum())
        n_cells = (task.X.size + task.Y.size) * (1 + n_drawn / len(task.Y))
        n_draws = int(max(1, min(self.n_draws, n_epochs, _MOST_CELLS // n_cells)))
        drawn, labels = self.statistics_.draw(n_draws * n_drawn, self.scaler_, rng)
        rows = stack(task.X, drawn if sparse.issparse(task.X) else drawn.toarray())

        targets = np.zeros((rows.shape[0], task.Y.shape[1]), np.float32)
        targets[:, : task.n_old] = network.soft_labels(self._shaped(rows))
        targets[len(task.Y) + np.flatnonzero(labels >= 0), labels[labels >= 0]] = 1
        by_ridge = self.teacher_.probabilities(self.scaler_.in_best_form(rows))
        targets += self.ridge_share * (by_ridge - targets)
        if self.other_rows_ == "unknown":  # then nothing else speaks of the new labels
            targets[:, task.n_old :] = by_ridge[:, task.n_old :] if self.ridge_share else np.nan

        order = np.r_[
            np.tile(np.arange(len(task.Y)), n_draws), len(task.Y) + np.arange(len(labels))
        ]
        shown = np.pad(task.Y, [(0, len(labels)), (0, 0)], constant_values=np.nan)
        network.set_params(n_epochs=round(n_epochs / n_draws)).fit_task(
            self._shaped(rows[order]),
            shown[order],
            self.label_names_,
            soft_targets=targets[order].clip(0, 1),
            **self._with_further_rows(len(labels), copies=n_draws),
        )
        network.set_params(n_epochs=n_epochs)
