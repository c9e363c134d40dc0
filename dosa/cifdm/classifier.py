"""CIFDM, the continual multi-label learner that the DOSA paper compares itself with."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from dosa._numerics.devices import is_worth_a_gpu
from dosa._numerics.scaling import RATE_SCALINGS, Scaler
from dosa._utils.checks import check_choice, check_count, check_positive
from dosa._utils.errors import InputError
from dosa._utils.state import check_shapes, group_of, join_groups
from dosa.base import Capabilities, ContinualClassifier, Task, dense_chunks
from dosa.cifdm.descent import LayerTrainer, SeededNetwork, TaskRows
from dosa.cifdm.network import CountingNetwork, Network
from dosa.cifdm.steps import Steps


class CIFDMClassifier(ContinualClassifier):
    """A non-spiking learner of tasks with new rows and new labels (Wang et al., SIGIR 2021).

    A bank network answers for the earlier labels and a pioneer network for the newest; the pioneer
    is then merged into the bank. After `fit`, or one task, it is a plain multi-label classifier.

    Parameters
    ----------
    embedding_size : int, default=20
        Width of the two encoders and of their fusion.
    n_epochs : int, default=100
        Epochs of each main training step.
    learning_rate : float, default=0.001
    batch_size : int, default=64
    readout : {"bank", "published"}, default="bank"
        From the second task on, the encoder that feeds the bank's head: the bank's own, or the
        pioneer's as in the authors' program. Training is the same.
    scaling : {"minmax", "standard", "none"}, default="minmax"
        Fitted on the first task.
    device : str, default="cpu"
        Where it trains. It predicts on the CPU.
    random_state : int, RandomState or None, default=None
        Seeds the weights, the dropout and the batch order.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_tasks_ * n_epochs,)
        Loss per row in each epoch of the step that learns a task's own labels.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((100, 3))
    >>> learner = CIFDMClassifier(n_epochs=2, random_state=0)
    >>> learner.fit_task(X[:50], X[:50, :2] > 0.5).fit_task(X[50:], X[50:, 2:] > 0.5).n_tasks_
    2
    >>> learner.predict(X).shape
    (100, 3)
    """

    scaler_: Scaler
    predicting_: dict[str, np.ndarray]  # the networks before the last merge
    merged_: dict[str, np.ndarray]  # after it: where the next task starts
    loss_curve_: np.ndarray

    _network_arguments = ("embedding_size", "scaling")

    def __init__(
        self,
        *,
        embedding_size: int = 20,
        n_epochs: int = 100,
        learning_rate: float = 1e-3,
        batch_size: int = 64,
        readout: str = "bank",
        scaling: str = "minmax",
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.embedding_size = embedding_size
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.readout = readout
        self.scaling = scaling
        self.device = device
        self.random_state = random_state

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """What the predicting layers spend on the average row. Scaling a feature counts once."""
        check_is_fitted(self)
        rows = self._check_rows(X, reset=False)
        counter = CountingNetwork(self.predicting_)
        for chunk in dense_chunks(rows):
            counter.read_out(self.scaler_.transform(chunk).astype(np.float32), self.readout)
        n_rows, scalings = rows.shape[0], rows.shape[1] * (self.scaling != "none")
        return {
            "parameters": float(counter.count_parameters() + 2 * scalings),
            "spikes": 0.0,
            "accumulates": float(counter.accumulates / n_rows),
            "multiply_accumulates": float(counter.multiply_accumulates / n_rows + scalings),
            "dense_operations": counter.dense_operations / n_rows + scalings,
        }

    def check_arguments(self) -> None:
        check_count("embedding_size", self.embedding_size)
        check_count("n_epochs", self.n_epochs)
        check_positive("learning_rate", self.learning_rate)
        check_count("batch_size", self.batch_size, least=2)
        check_choice("readout", self.readout, ("bank", "published"))
        check_choice("scaling", self.scaling, RATE_SCALINGS)

    def capabilities(self) -> Capabilities:
        """It can use a GPU and batch seeds."""
        return replace(
            super().capabilities(),
            seeds_together=self._can_fit_together(),
            gpu=True,
            engine="batched",
        )

    def gains_from_gpu(self, n_rows: int, n_features: int, n_labels: int, n_seeds: int) -> bool:
        """Whether a fit of this size is expected to be faster on a GPU: an unmeasured estimate.

        Parameters
        ----------
        n_rows, n_features, n_labels : int
            Of the largest task.
        n_seeds : int
            Models that train together.

        Returns
        -------
        bool
        """
        products = n_seeds * self.embedding_size * (n_features + n_labels)
        return is_worth_a_gpu(products, n_rows, self.batch_size, self.n_epochs)

    def _learn(self, task: Task) -> None:
        self._learn_together([self], task)

    @classmethod
    def _learn_together(cls, models: Sequence[Self], task: Task) -> None:
        lead = models[0]
        lead._refuse_earlier_labels(task)
        first = lead.n_tasks_ == 0
        scaler = (
            Scaler.fit(task.X, lead.scaling)
            if first
            else lead.scaler_.extended(task.X, lead.scaling)
        )
        rows = TaskRows(task.X, scaler, lead.device)
        seeds = [SeededNetwork(*model._resume()) for model in models]
        trainer = LayerTrainer(seeds, rows, lead.learning_rate, lead.batch_size)
        steps = Steps(trainer, task.Y[:, task.n_old :], lead.n_epochs)
        if not first:
            steps.self_train()
        curves = steps.fit_bank() if first else steps.fit_pioneer()
        for model, seed in zip(models, seeds, strict=True):
            model.predicting_ = dict(seed.network.arrays)
        # No row is kept, so the merge cannot wait to see whether another task follows.
        if not first:
            steps.merge()
        steps.hand_over()
        for model, seed, curve in zip(models, seeds, curves / len(rows), strict=True):
            model.scaler_, model.merged_ = scaler, seed.network.arrays
            model.loss_curve_ = curve if first else np.concatenate([model.loss_curve_, curve])

    def _refuse_earlier_labels(self, task: Task) -> None:
        returning = np.flatnonzero(~np.isnan(task.Y[0, : task.n_old]))
        if len(returning):
            raise InputError(
                f"CIFDM learns each label once, but {self.label_names_[returning[0]]!r} was in an "
                "earlier task. Leave it out, or use SEAClassifier or DOSAPlusClassifier."
            )

    def _resume(self) -> tuple[Network, np.random.Generator]:
        """The network that the coming task starts from, and that task's random stream."""
        rng = np.random.default_rng([self.seed_, self.n_tasks_])
        if self.n_tasks_:
            return Network(self.merged_), rng
        return Network.draw(self.n_features_in_, self.embedding_size, rng), rng

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return Network(self.predicting_).read_out(self.scaler_.transform(X), self.readout)

    def _export_state(self) -> dict[str, np.ndarray]:
        scaler = self.scaler_.to_arrays()
        state = join_groups(scaler=scaler, predicting=self.predicting_, merged=self.merged_)
        return state | {"loss_curve": self.loss_curve_}

    def _import_state(self, state: dict[str, np.ndarray]) -> None:
        self.scaler_ = Scaler.from_arrays(group_of(state, "scaler"))
        self.predicting_, self.merged_ = group_of(state, "predicting"), group_of(state, "merged")
        self.loss_curve_ = state["loss_curve"]

    def _check_state(self) -> None:
        self.scaler_.check(self.n_features_in_)
        expected = Network.draw(self.n_features_in_, self.embedding_size, np.random.default_rng(0))
        for arrays in (self.predicting_, self.merged_):
            check_shapes(arrays, expected.arrays, exactly=False)
