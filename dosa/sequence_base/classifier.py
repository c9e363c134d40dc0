"""The estimator around a recurrent network. It imports torch only once it fits or predicts."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn.utils.validation import check_is_fitted

from dosa._numerics.channels import ChannelScaler
from dosa._numerics.epochs import TrainingSettings
from dosa._numerics.folds import held_out_folds
from dosa._numerics.sequences import lengths, map_steps, pool_steps, sequence_labels
from dosa._numerics.thresholds import tune_thresholds
from dosa._utils.checks import check_choice, check_count, check_number, check_positive
from dosa._utils.errors import InputError
from dosa._utils.state import Arrays, check_shapes, group_of, join_groups
from dosa.base import Capabilities, Task, WeightedContinualClassifier

if TYPE_CHECKING:
    from dosa.sequence_base.running import Runner, Stream

_PIECE_STEPS = {True: 128, False: 4096}  # by whether there are labels at each step
_MAX_GRADIENT_NORM = 1.5


@dataclass(kw_only=True, eq=False, repr=False)
class SequenceClassifier(WeightedContinualClassifier):
    """A subclass gives `_network` and `_count`. `DOSASequenceClassifier` describes the arguments.

    The network has a `bias` for each label, and the labels are the last axis of every parameter
    that grows with them.
    """

    _takes_unknown_cells = True

    n_layers: int = 1
    n_neurons: int = 128
    n_epochs: int = 30
    learning_rate: float = 0.015
    batch_size: int = 8
    piece_steps: int | None = None
    pooling: str = "mean"
    dropout: float = 0.3
    input_dropout: float = 0.0
    weight_decay: float = 0.1
    threshold_folds: int = 0
    old_labels: str = "soft"
    device: str = "cpu"
    random_state: Any = None

    def _network(self, *, training: bool = False) -> Any:
        """A new network for the labels so far, which draws its weights from torch's generator."""
        raise NotImplementedError

    def _adapt(self, network: Any, X: np.ndarray) -> None:
        """Fit the first weights to the scaled sequences of the first task."""

    def _count(self, X: np.ndarray) -> dict[str, float]:
        """The spikes and operations of all the checked sequences."""
        raise NotImplementedError

    def predict_proba(self, X: ArrayLike) -> Any:
        """Each label's probability. `predict` cuts it at a threshold for F1, not at 0.5.

        Parameters
        ----------
        X : array of shape (rows, steps, channels), or list of (steps, channels) arrays

        Returns
        -------
        ndarray or list of ndarray
            Laid out as the labels were; (rows, 2) for the two classes if `y` was a vector.
        """
        rows = self._checked(X)
        shares = expit(self._runner().logits(rows).astype(float))
        return np.hstack([1 - shares, shares]) if self.flat_target_ else self._laid_out(X, shares)

    def stream(self) -> "Stream":
        """A new run from rest, which later fits of this model leave alone.

        Returns
        -------
        Stream
            Its ``push(steps)`` maps (steps, channels) to scores, (steps, labels), and keeps the
            neurons' state.
        """
        from dosa.sequence_base.running import Stream

        check_is_fitted(self)
        return Stream(self._runner(), self.thresholds_)

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """What the average sequence of `X` costs to predict, over all its steps.

        Parameters
        ----------
        X : array of shape (rows, steps, channels), or list of (steps, channels) arrays

        Returns
        -------
        dict of str to float
            Parameters, spikes and operations, as docs/cost.md defines them.
        """
        rows, scaler = self._checked(X), self.scaler_
        n_scaled = np.count_nonzero((scaler.centre != 0) | (scaler.scale != 1))
        counts = self._count(rows)
        for name in ("multiply_accumulates", "dense_operations"):
            counts[name] += n_scaled * lengths(rows).sum()
        n_stored = sum(array.size for array in (*self.weights_.values(), self.thresholds_))
        means = {name: float(count / len(rows)) for name, count in counts.items()}
        return {"parameters": float(n_stored + 2 * n_scaled), **means}

    def check_arguments(self) -> None:
        for name in ("n_layers", "n_neurons", "n_epochs", "batch_size"):
            check_count(name, getattr(self, name))
        check_count("piece_steps", 1 if self.piece_steps is None else self.piece_steps)
        check_positive("learning_rate", self.learning_rate)
        for name in ("dropout", "input_dropout"):
            check_number(name, getattr(self, name), least=0, most=0.95)
        check_number("weight_decay", self.weight_decay, least=0)
        if self.threshold_folds != 0:
            check_count("threshold_folds, unless it is 0,", self.threshold_folds, least=2)
        check_choice("pooling", self.pooling, ("mean", "max"))
        check_choice("old_labels", self.old_labels, ("hard", "soft", "ignore", "negative"))

    def capabilities(self) -> Capabilities:
        """It trains in torch, so it can use a GPU."""
        return replace(super().capabilities(), gpu=True, engine="torch")

    def _takes_sequences(self) -> bool:
        return True

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._check_rows(X, reset=False)

    def _count_inputs(self, X: np.ndarray) -> tuple[int, int]:
        """The scaled inputs that are spikes, and the others that are not 0."""
        counts = [(np.sum(steps == 1), np.count_nonzero(steps)) for steps in map(self.scaler_, X)]
        n_spikes, n_present = np.sum(counts, axis=0)
        return n_spikes, n_present - n_spikes

    def _learn(self, task: Task) -> None:
        if self.at_each_step_ and self.pooling != "mean":
            raise InputError(
                f"pooling={self.pooling!r} joins the steps into one answer, but Y has labels at "
                "each step. Leave it out."
            )
        if self.n_tasks_ == 0:
            self.scaler_ = ChannelScaler.fit(pool_steps(task.X), task.feature_kinds)
            self.weights_: Arrays = {}
            self.thresholds_, self.loss_curve_ = np.empty(0, np.float32), np.empty(0)
        X, Y = map_steps(self.scaler_, task.X), self._targets(task)
        weights = np.ones(len(X), np.float32) if task.row_weights is None else task.row_weights
        held_out = self._held_out_logits(task, X, Y, weights) if self.threshold_folds else None
        self.weights_, curve = self._train(X, Y, weights, task.n_old)
        self.loss_curve_ = np.concatenate([self.loss_curve_, curve])
        logits = self._runner().logits(task.X) if held_out is None else held_out
        self.thresholds_ = self._thresholds(task, logits, weights)

    def _targets(self, task: Task) -> np.ndarray:
        """The task's labels, with the unshown cells of old labels as `old_labels` says."""
        if not task.n_old or self.old_labels == "ignore":
            return task.Y
        guesses: Any = 0
        if self.old_labels != "negative":
            logits = self._runner().logits(task.X)[:, : task.n_old]
            guesses = expit(logits) if self.old_labels == "soft" else logits > self.thresholds_
        targets = pool_steps(task.Y).copy()
        np.copyto(targets[:, : task.n_old], guesses, where=np.isnan(targets[:, : task.n_old]))
        return self._laid_out(task.X, targets)

    def _train(
        self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, n_old: int
    ) -> tuple[Arrays, np.ndarray]:
        """The weights after one more task, and the losses. The model stays as it is."""
        from dosa.sequence_base.training import train_in_pieces

        first_seed, seed = np.random.default_rng([self.seed_, self.n_tasks_]).integers(
            2**63, size=2
        )
        network = self._loaded(self.weights_, int(first_seed), training=True)
        if not n_old:
            self._adapt(network, X)
        new = pool_steps(Y)[:, n_old:]
        shares = (np.sum(new == 1, axis=0) + 0.5) / (np.sum(~np.isnan(new), axis=0) + 1)
        network.bias.detach().numpy()[n_old:] = logit(shares)
        settings = TrainingSettings(
            n_epochs=self.n_epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            schedule="one_cycle",
            weight_decay=self.weight_decay,
            max_gradient_norm=_MAX_GRADIENT_NORM,
            device=self.device,
        )
        curve = train_in_pieces(
            network,
            X,
            Y,
            weights,
            settings,
            piece_steps=self.piece_steps or _PIECE_STEPS[self.at_each_step_],
            pooling=self.pooling,
            input_dropout=self.input_dropout,
            seed=int(seed),
        )
        return {name: each.cpu().numpy() for name, each in network.state_dict().items()}, curve

    def _held_out_logits(
        self, task: Task, X: np.ndarray, Y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        tags = sequence_labels(task.Y)
        folds = held_out_folds(task.X, tags, self.threshold_folds, 0, task.groups)
        if not folds:
            raise InputError(
                "threshold_folds holds out whole sequences, but there is only one, or one group "
                "of them. Cut it into several, or set threshold_folds=0."
            )
        logits, owners = np.empty_like(pool_steps(Y)), self._of_each_answer(np.arange(len(X)), X)
        for shown, hidden in folds:
            trained, _ = self._train(X[shown], Y[shown], weights[shown], task.n_old)
            logits[np.isin(owners, hidden)] = self._runner(trained).logits(task.X[hidden])
        return logits

    def _thresholds(self, task: Task, logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A label that lacks a class keeps its threshold.

        So does an old label that only some rows show: those are a memory, not a fair sample.
        """
        Y = pool_steps(task.Y)
        thresholds = np.pad(self.thresholds_, (0, Y.shape[1] - task.n_old))
        weights = self._of_each_answer(weights, task.X)
        for label, cells in enumerate(Y.T):
            known = ~np.isnan(cells)
            has_both = all(weights[cells == value].any() for value in (0, 1))
            if has_both and (label >= task.n_old or known.all()):
                columns = (each[:, None] for each in (logits[:, label], cells, weights * known))
                (thresholds[label],), _ = tune_thresholds(*columns)
        return thresholds

    def _of_each_answer(self, values: np.ndarray, X: np.ndarray) -> np.ndarray:
        return values.repeat(lengths(X)) if self.at_each_step_ else values

    def _loaded(self, weights: Arrays, seed: int = 0, *, training: bool = False) -> Any:
        """A network with these weights, and with fresh ones for any further labels."""
        from dosa._numerics.descent import seeded

        with seeded(seed):
            network = self._network(training=training)
        for name, tensor in network.state_dict().items() if weights else ():
            tensor.numpy()[tuple(map(slice, weights[name].shape))] = weights[name]
        return network

    def _runner(self, weights: Arrays | None = None) -> "Runner":
        from dosa.sequence_base.running import Runner

        pooling = None if self.at_each_step_ else self.pooling
        return Runner(self._loaded(weights or self.weights_), self.scaler_, pooling)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self._runner().logits(X) - self.thresholds_

    def _export_state(self) -> Arrays:
        state = join_groups(scaler=vars(self.scaler_), weights=self.weights_)
        return state | {"thresholds": self.thresholds_, "loss_curve": self.loss_curve_}

    def _import_state(self, state: Arrays) -> None:
        self.scaler_ = ChannelScaler(**group_of(state, "scaler"))
        self.weights_ = group_of(state, "weights")
        self.thresholds_, self.loss_curve_ = state["thresholds"], state["loss_curve"]

    def _check_state(self) -> None:
        check_shapes(self.weights_, self._loaded({}).state_dict())
        channels = vars(self.scaler_)
        check_shapes(channels, dict.fromkeys(channels, np.empty(self.n_features_in_)))
        check_shapes({"thresholds": self.thresholds_}, {"thresholds": self.weights_["bias"]})
