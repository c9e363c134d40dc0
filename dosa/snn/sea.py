"""SEA: DOSA as a continual learner."""

from dataclasses import replace
from typing import Any

import numpy as np

from dosa._utils.checks import check_choice
from dosa.base import ContinualClassifier, Task, dense_chunks
from dosa.snn.classifier import DOSAClassifier
from dosa.snn.job import Member

_LEAST_MARGIN = 1e-6
_FULL_SCORE = 2.0  # of y⁺ − y⁻


class SEAClassifier(DOSAClassifier, ContinualClassifier):
    """Sequential learning with model adaptation: new labels from new rows, keeping no row.

    Before each task the model labels the new rows for the old labels, its output layers grow,
    and it trains on both kinds of label. A label may come back, and a NaN in `Y` is an unknown
    cell: predicted if its label is old, left out of the loss if it is new.

    Parameters
    ----------
    old_labels : {"hard", "soft"}, default="hard"
        "soft" distils: the target is the old model's y⁺ − y⁻ over its margin, cut to [-1, 1].
    freeze_old : bool, default=False
        Train only the new labels' output weights and margins.

    The other parameters and the attributes are those of `DOSAClassifier`, with no hidden layer
    by default.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((800, 4))
    >>> learner = SEAClassifier(loss="mm", random_state=0)
    >>> learner = learner.fit_task(X[:400], X[:400, :1] > 0.5, labels=["sky"])
    >>> learner = learner.fit_task(X[400:], X[400:, 1:2] > 0.5, labels=["sea"])
    >>> learner.label_names_, learner.predict([[0.9, 0.1, 0.5, 0.5]]).tolist()
    (['sky', 'sea'], [[1, 0]])
    """

    _takes_unknown_cells = True

    def __init__(
        self,
        *,
        n_layers: int = 0,
        n_neurons: int = 20,
        loss: Any = "fmm",
        old_labels: str = "hard",
        freeze_old: bool = False,
        n_epochs: int = 100,
        learning_rate: float = 1e-3,
        batch_size: int = 32,
        n_steps: int = 10,
        optimizer: str = "adam",
        scaling: str = "minmax",
        output_leak: float = 0.0,
        initial_margin: float | str = 1.0,
        dual_output: bool = True,
        neuron: Any = "plif",
        surrogate: Any = None,
        encoder: Any = "poisson",
        backbone: Any = None,
        engine: str = "auto",
        device: str = "cpu",
        n_jobs: int | None = 1,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_layers=n_layers,
            n_neurons=n_neurons,
            loss=loss,
            n_epochs=n_epochs,
            learning_rate=learning_rate,
            batch_size=batch_size,
            n_steps=n_steps,
            optimizer=optimizer,
            scaling=scaling,
            output_leak=output_leak,
            initial_margin=initial_margin,
            dual_output=dual_output,
            neuron=neuron,
            surrogate=surrogate,
            encoder=encoder,
            backbone=backbone,
            engine=engine,
            device=device,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.old_labels = old_labels
        self.freeze_old = freeze_old

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("old_labels", self.old_labels, ("hard", "soft"))
        check_choice("freeze_old", self.freeze_old, (True, False))

    def _member(self, task: Task) -> Member:
        member = super()._member(task)
        if task.n_old == 0:
            return member
        scores = np.concatenate([self._scores(block) for block in dense_chunks(task.X)])
        if self.old_labels == "hard":
            guesses = np.where(scores > 0, 1, -1)
        else:
            scale = _FULL_SCORE if self.margins_ is None else np.abs(self.margins_)
            guesses = np.clip(scores / np.maximum(scale, _LEAST_MARGIN), -1, 1)
        old = member.targets[:, : task.n_old]
        old[...] = np.where(old == 0, guesses, old)
        return replace(member, freeze_old=self.freeze_old)
