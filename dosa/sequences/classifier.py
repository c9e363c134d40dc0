"""DOSA for sequences."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dosa._numerics.sequences import laid_out_as, lengths
from dosa._utils.checks import check_choice, check_count
from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa.base import Capabilities, Task
from dosa.sequence_base.classifier import SequenceClassifier

_SPREAD = 1.5  # of the first currents, in units of the threshold


@dataclass(kw_only=True, eq=False, repr=False)
class DOSASequenceClassifier(SequenceClassifier):
    """DOSA's two outputs on layers of recurrent, adaptive spiking neurons; see docs/sequences.md.

    `X` is an array (rows, steps, channels), or a list of (steps, channels) arrays of any lengths,
    of analogue signals or of spikes. `Y` is (rows, labels) for one answer to each sequence. For an
    answer at each step it is laid out as `X`, with labels in place of channels. NaN is an unknown
    cell. Predictions are laid out alike, and never depend on a later step.

    Parameters
    ----------
    n_layers, n_neurons : int, default=1, 128
        Hidden layers, and the neurons in each.
    n_epochs, learning_rate, batch_size : default=30, 0.015, 8
        Adam's rate is the peak of a one-cycle schedule. A batch is so many pieces.
    piece_steps : int, optional
        Sequences are cut into pieces of so many steps for training, and gradients stop at the
        cuts. By default 128 with labels at each step. Otherwise 4,096, and each piece is taught
        the labels of its sequence.
    pooling : {"mean", "max"}, default="mean"
        How the steps' logits make one answer for a sequence. "max" suits brief events.
    dropout, input_dropout : float, default=0.3, 0.0
        The shares of the spikes between layers, and of the inputs, that training drops.
    weight_decay : float, default=0.1
        Each step multiplies the weights by 1 − learning rate × this.
    threshold_folds : int, default=0
        If 2 or more, as many further networks are trained, each without one fold of the
        sequences, and their scores on those set the thresholds. With 0, the network's scores on
        its own training sequences do.
    old_labels : {"soft", "hard", "ignore", "negative"}, default="soft"
        The target in an old label's cells that a task does not show: the old model's probability,
        its prediction, none, or 0.
    n_delays : int, default=1
        The first layer has a synapse from each channel for each delay from 0 to this less 1.
    recurrent, adaptive : bool, default=True
        Whether a layer hears its own spikes, and whether its neurons adapt.
    neuron : callable or import path, optional
        In place of the built-in neuron: from the number of neurons to a torch module with a count
        `n_states`. It maps one step's current and states, each (rows, neurons) and 0 at rest, to
        the spikes and the next states.
    engine : {"auto", "fused", "torch"}, default="auto"
        "auto" takes the fused kernel for the built-in neuron on a CPU.
    device : str, default="cpu"
        Where the torch engine trains. Prediction runs on the CPU.
    random_state : int or None, default=None
        Seeds the weights, the dropout and the order of the pieces.

    Attributes
    ----------
    weights_ : dict of str to ndarray
    thresholds_ : ndarray of shape (labels,)
        `decision_function` is the logit less these, which are set for each label's F1.
    scaler_ : ChannelScaler
        Its `centre` and `scale` of each channel come from the first task.
    loss_curve_ : ndarray of shape (epochs,)
        The cross-entropy of a step, or of a sequence, in each epoch of all tasks so far.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((64, 30, 2)) < 0.2
    >>> Y = np.pad(X, [(0, 0), (1, 0), (0, 0)])[:, :-1]  # was there a spike a step ago?
    >>> model = DOSASequenceClassifier(n_neurons=32, random_state=0).fit(X, Y)
    >>> (model.stream().push([[0, 0], [1, 0], [0, 0]]) > 0).tolist()
    [[False, False], [False, False], [True, False]]
    """

    _network_arguments = (
        *("n_layers", "n_neurons", "pooling"),
        *("n_delays", "recurrent", "adaptive", "neuron"),
    )

    n_delays: int = 1
    recurrent: bool = True
    adaptive: bool = True
    neuron: Any = None
    engine: str = "auto"

    def hidden_spikes(self, X: ArrayLike) -> Any:
        """Which neurons fire at each step.

        Parameters
        ----------
        X : array of shape (rows, steps, channels), or list of (steps, channels) arrays

        Returns
        -------
        bool ndarray or list of them
            Laid out as `X`, with the neurons of one layer after another in place of channels.
        """
        rows = self._checked(X)
        stretches = sorted(self._runner().stretches(rows), key=lambda stretch: stretch[0])
        spikes = np.concatenate([hidden for _, _, hidden in stretches])
        return laid_out_as(X, spikes.reshape(len(spikes), -1))

    def check_arguments(self) -> None:
        super().check_arguments()
        check_count("n_delays", self.n_delays)
        for name in ("recurrent", "adaptive"):
            check_choice(name, getattr(self, name), (True, False))
        check_choice("engine", self.engine, ("auto", "fused", "torch"))
        if self.engine == "fused" and (self.neuron is not None or self.device != "cpu"):
            raise InputError(
                "engine='fused' runs only the built-in neuron, on a CPU. Use engine='auto'."
            )
        if self.neuron is not None and not self.adaptive:
            raise InputError("adaptive=False acts only on the built-in neuron. Leave it out.")
        if not (self.neuron is None or isinstance(self.neuron, str) or callable(self.neuron)):
            raise InputError(
                f"neuron must be a class, a function or an import path, not {self.neuron!r}."
            )

    def capabilities(self) -> Capabilities:
        """The torch engine can use a GPU; the built-in neuron compiles its kernel."""
        engine = "fused" if self._trains_fused() else "torch"
        own = {"gpu": engine == "torch", "compiles": self.neuron is None, "engine": engine}
        return replace(super().capabilities(), **own)  # type: ignore[arg-type]

    def _trains_fused(self) -> bool:
        return self.engine != "torch" and self.neuron is None and self.device == "cpu"

    def _network(self, *, training: bool = False) -> Any:
        """The neuron alone picks the routine that predicts, not the engine that trained it."""
        from dosa.sequences.fused import FusedNetwork
        from dosa.sequences.network import SpikingNetwork
        from dosa.sequences.neuron import AdaptiveLIF

        neuron = import_object(self.neuron) if isinstance(self.neuron, str) else self.neuron
        is_fused = self._trains_fused() if training else neuron is None
        network = (FusedNetwork if is_fused else SpikingNetwork)(
            self.n_features_in_,
            len(self.label_names_),
            self.n_layers,
            self.n_neurons,
            neuron or partial(AdaptiveLIF, adaptive=self.adaptive),
            n_delays=self.n_delays,
            recurrent=self.recurrent,
            dropout=self.dropout,
        )
        # A product's rounding depends on the other rows. In float32, that could flip a spike.
        return network if training or is_fused else network.double()

    def _adapt(self, network: Any, X: np.ndarray) -> None:
        """However sparse the input is, the first layer's currents start with the same spread."""
        power = sum(np.square(steps).sum(dtype=float) for steps in X) / lengths(X).sum()
        network.layers[0].gain.fill_(_SPREAD * (3 * self.n_features_in_ / (power or 1)) ** 0.5)

    def _learn(self, task: Task) -> None:
        super()._learn(task)
        is_silent = np.ones(self.n_layers, bool)
        for _, _, spikes in self._runner().stretches(task.X):
            is_silent &= ~spikes.any(axis=(0, 2))
            if not is_silent.any():
                return
        warnings.warn(
            f"Hidden layer {is_silent.argmax() + 1} never fires on the training sequences, so the "
            "answers do not depend on X. Check that X varies, or lower learning_rate or "
            "weight_decay.",
            stacklevel=6,
        )

    def _count(self, X: np.ndarray) -> dict[str, float]:
        width, first = self.n_neurons, self.n_delays * self.n_neurons
        fan_outs = np.r_[[width] * (self.n_layers - 1), 2 * len(self.label_names_)]
        fan_outs += width * self.recurrent
        fired: Any = sum(spikes.sum(axis=(0, 2)) for _, _, spikes in self._runner().stretches(X))
        n_spikes, n_values = self._count_inputs(X)
        dense = self.n_features_in_ * first + width * fan_outs.sum()
        return {
            "spikes": fired.sum(),
            "accumulates": n_spikes * first + fired @ fan_outs,
            "multiply_accumulates": n_values * first,
            "dense_operations": lengths(X).sum() * dense,
        }
