"""DOSA: a spiking network with a positive and a negative output layer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dosa._numerics.devices import is_worth_a_gpu
from dosa._numerics.features import choose_kinds
from dosa._numerics.folds import held_out_folds
from dosa._numerics.rows import ScaledRows, as_float32, scaled_rows, suits_float32
from dosa._numerics.scaling import Scaler
from dosa._utils.errors import InputError
from dosa._utils.state import check_shapes, group_of, join_groups
from dosa.base import Capabilities, Matrix, Task, WeightedClassifier, row_blocks
from dosa.snn import inference
from dosa.snn.arguments import ENCODERS, NetworkArguments, check_arguments
from dosa.snn.job import NetworkSettings, StartingPoint, State
from dosa.snn.recommended import RECOMMENDED
from dosa.snn.thresholds import held_out_scores, tuned_thresholds
from dosa.snn.training import check_size, train
from dosa.snn.weights import grown_weights, with_prior_biases, without_features

if TYPE_CHECKING:
    from dosa.snn.network import DOSANetwork


class DOSAClassifier(NetworkArguments, TransformerMixin, WeightedClassifier):
    """Multi-label classifier that predicts a label where its positive output beats its negative.

    The defaults are the paper's, or ours where the paper is silent; see docs/method.md.
    `recommended` gives a recipe that scores far higher.

    Parameters
    ----------
    n_layers, n_neurons : int, default=3, 20
        Hidden layers, which may be none, and the neurons in each.
    loss : str or callable, default="fmm"
        A built-in name, a torch function or module as `dosa.losses` describes, or an import path.
    n_epochs, learning_rate, batch_size : default=100, 0.001, 32
    n_steps : int, default=10
        Time steps for each row.
    optimizer : {"adam", "sgd"}, default="adam"
    scaling : {"minmax", "standard", "robust", "none", "zscore", "tfidf", "auto"}, default="minmax"
        Fitted on the first training rows. The first three give firing probabilities. The last
        three give currents for the direct encoder; "auto" goes by each feature's kind:
        "zscore" for a number and "tfidf" for a word, while a category stays 0 or 1.
    output_leak : float, default=0.0
        Share of an output neuron's potential that is lost at each step.
    initial_margin : float or "random", default=1.0
        Where a built-in loss's trained margins start; "random" is standard normal.
    dual_output : bool, default=True
        If False there is one output layer, and its sign decides.
    neuron : {"plif", "lif", "relu"}, module or import path, default="plif"
        Each hidden layer gets a copy.
    surrogate : SpikingJelly surrogate or import path, default=None
        None keeps the neuron's own: for "plif" and "lif" the sigmoid with α = 4.
    encoder : {"poisson", "direct", "spikes"}, callable or import path, default="poisson"
        "direct" feeds the scaled values at each step. With "spikes", X holds spike trains,
        (rows, steps, features), and is not scaled, so `scaling` cannot be chosen. A callable maps
        the scaled rows, repeated as (steps, rows, features), to spikes.
    backbone : module or import path, default=None
        Replaces the hidden layers: (steps, rows, ...) to (steps, rows, ...). A row of X may then
        have any shape, such as an image's.
    readout : {"mean", "last"}, default="mean"
        An output is the mean of tanh of its potential over the steps, or tanh of the last one.
    hidden_bias : float, default=0.0
        Added to the hidden neurons' starting biases. At 1 they start at their threshold.
    output_bias : {"random", "prior"}, default="random"
        With "prior", a label's outputs start at its share of the training rows.
    dropout, input_dropout : float, default=0.0
        Share of the hidden neurons, and of the features, that a training row lacks in all steps.
    weight_decay : float, default=0.0
        Each step multiplies the weights, but no bias, by 1 − learning rate × this.
    schedule : {"constant", "one_cycle"}, default="constant"
        "one_cycle" rises to `learning_rate` over 30% of a task's steps, then falls to 0.
    threshold_folds : int, default=0
        If 2 or more, as many further networks are trained, each without one fold of the rows.
        Their scores on those rows set each label's threshold for the best F1.
    engine : {"auto", "fused", "torch"}, default="auto"
        "auto" takes the fused engine on a CPU, unless a module or surrogate needs torch.
    device : str, default="cpu"
        Where the torch engine trains. Prediction runs on the CPU.
    n_jobs : int, default=1
        Threads that a wide fit may use on the fused engine; -1 allows all.
    random_state : int or None, default=None
        Seeds the weights, the spikes and the order of the batches.

    Attributes
    ----------
    weights_ : dict of str to ndarray
        Named as in ``to_spikingjelly().state_dict()``. A task replaces the arrays.
    loss_curve_ : ndarray of shape (epochs,)
        Mean loss of a training row in each epoch, of all tasks so far.
    thresholds_ : ndarray of shape (labels,)
        `decision_function` is y⁺ − y⁻ less these. They are 0 without `threshold_folds`.
    feature_kinds_ : ndarray of str, shape (features,)
        What the scaling takes each feature for.
    rounds_rows_ : bool
        Whether rows are read as float32, so that their type cannot change a prediction. They are,
        unless that would blur a feature or the model was saved in format 1.
    margins_ : ndarray of shape (labels,) or None
        None for a loss that has none.
    margin_curve_ : ndarray of shape (epochs, labels) or None
        The margins after each epoch of the last task.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((400, 4))
    >>> model = DOSAClassifier(n_layers=1, loss="mm", random_state=0).fit(X, X[:, :2] > 0.5)
    >>> model.predict([[0.9, 0.1, 0.5, 0.5]]).tolist()
    [[1, 0]]
    """

    _free_between_tasks = ("n_steps", "output_leak", "readout", "encoder")
    _network_arguments = (
        *("n_layers", "n_neurons", "dual_output", "neuron", "backbone", "scaling"),
        *_free_between_tasks,
    )

    scaler_: Scaler
    rounds_rows_: bool
    thresholds_: np.ndarray
    weights_: State
    loss_state_: State
    loss_curve_: np.ndarray
    margin_curve_: np.ndarray | None

    @classmethod
    def recommended(cls, **arguments: Any) -> Self:
        """A classifier with our best recipe, which docs/method.md describes.

        Parameters
        ----------
        **arguments
            Any of the constructor's, in place of the recipe's.

        Returns
        -------
        classifier
            Not yet fitted.
        """
        return cls(**RECOMMENDED | arguments)

    @property
    def margins_(self) -> np.ndarray | None:
        return None if self.margin_curve_ is None else self.margin_curve_[-1]

    @property
    def feature_kinds_(self) -> np.ndarray:
        return self.scaler_.feature_kinds

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The hidden features: the last hidden layer's spikes, as a mean over the steps.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        float32 ndarray of shape (rows, neurons)
            Without a hidden layer, the mean of the input.
        """
        return np.concatenate([self._infer(inference.features, each) for each in self._checked(X)])

    @available_if(lambda model: model.loss == "bce")
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each label's probability, (2 + y⁺ − y⁻) / 4. Only ``loss="bce"`` trains that to be one.

        With `threshold_folds`, `predict` does not cut it at 0.5.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows, labels), or (rows, 2) for the two classes if `y` was a vector
        """
        differences = np.concatenate([self._differences(each) for each in self._checked(X)])
        shares = ((2 + differences.astype(float)) / 4).clip(0, 1)
        return np.hstack([1 - shares, shares]) if self.flat_target_ else shares

    def to_spikingjelly(self) -> "DOSANetwork":
        """The fitted network as torch modules.

        Returns
        -------
        DOSANetwork
            From the output of `encode` to y⁺ and y⁻. It leaves `thresholds_` to the caller.
        """
        from dosa.snn.torch.building import build_network

        check_is_fitted(self)
        return build_network(self._settings(), self.weights_, self.seed_).eval()

    def encode(self, X: ArrayLike) -> np.ndarray:
        """The network's input when predicting `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        ndarray of shape (steps, rows, features)
        """
        blocks = [self._infer(inference.encode, each) for each in self._checked(X, dense=True)]
        return np.concatenate(blocks, axis=1)

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """What the average row of `X` costs to predict.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        dict of str to float
            Parameters, spikes and operations, as docs/cost.md defines them.
        """
        blocks = map(self._scaled, self._checked(X, dense=True))
        return inference.count_operations(self._settings(), self.weights_, blocks, self.seed_)

    def check_arguments(self) -> None:
        check_arguments(self)
        self._settings().chosen_engine()

    def capabilities(self) -> Capabilities:
        """The torch engine can use a GPU and batch seeds; the fused one compiles its kernels."""
        engine = self._settings().chosen_engine()
        return replace(
            super().capabilities(),
            seeds_together=engine == "torch" and self._can_fit_together(),
            gpu=engine == "torch",
            compiles=self._settings().fits_kernels,
            engine=engine,
        )

    def gains_from_gpu(self, n_rows: int, n_features: int, n_labels: int, n_seeds: int) -> bool:
        """Whether a fit of this size is expected to be faster on a GPU: an unmeasured estimate.

        A backbone of your own, whose size is not known, is always expected to gain.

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
        if self.backbone is not None:
            return True
        widths = [n_features, *[self.n_neurons] * self.n_layers, (1 + self.dual_output) * n_labels]
        first, *later = (inputs * outputs for inputs, outputs in pairwise(widths))
        products: float = first * (self.n_steps if self.encoder == "poisson" else 1)
        products += self.n_steps * sum(later)
        # With a part of the user's, seeds train in turn, and a step has many more launches.
        products *= n_seeds if self._settings().is_built_in else 0.1
        n_epochs = self.n_epochs * max(1, self.threshold_folds)
        return is_worth_a_gpu(products, n_rows, self.batch_size, n_epochs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "weights_" in state and "thresholds_" not in state:
            self.rounds_rows_ = False
            self.thresholds_ = np.zeros(len(self.label_names_), np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _settings(self) -> NetworkSettings:
        arguments = {each.name: getattr(self, each.name) for each in fields(NetworkArguments)}
        shape = getattr(self, "row_shape_", None)
        if shape and self.encoder == "spikes":
            shape = shape[1:]
        return NetworkSettings(**arguments, row_shape=shape)

    def _takes_any_shape(self) -> bool:
        return self.backbone is not None

    def _sensitive_features(self, task: Task) -> np.ndarray | bool:
        if self.scaling == "auto":
            return choose_kinds(task.X, task.feature_kinds) == "number"
        return self.scaling in ("minmax", "standard", "zscore")

    def _check_rows(self, X: Any, *, reset: bool) -> Matrix:
        if self.encoder != "spikes":
            return super()._check_rows(X, reset=reset)
        shape = X.shape if hasattr(X, "shape") else np.shape(X)
        has_steps = len(shape) > 2 and shape[1] == self.n_steps
        if has_steps and len(shape) == 3:
            X = np.reshape(X, (shape[0], -1))
        elif not (has_steps and self._takes_any_shape()) and (
            len(shape) != 2 or shape[1] % self.n_steps
        ):
            raise InputError(
                f"With encoder='spikes' and n_steps={self.n_steps}, X must be (rows, "
                f"{self.n_steps}, features) or that flattened, not {shape}."
            )
        return super()._check_rows(X, reset=reset)

    @classmethod
    def _learn_together(cls, models: Sequence[Self], task: Task) -> None:
        """The rows are rounded and scaled once, for all seeds and folds."""
        first = models[0]
        rounds = (first.n_tasks_ == 0 or first.rounds_rows_) and suits_float32(task.X)
        X = as_float32(task.X) if rounds else task.X
        settings = replace(first._settings(), has_own_step="step" in task.arguments)
        check_size(settings, X.shape[1], *task.Y.shape)
        scaler = first._fit_scaler(X, task.feature_kinds)
        starts = [model._start_task(task, scaler, rounds) for model in models]
        # No seed plays a part in the folds, so that all can share them.
        n_folds = first.threshold_folds
        folds = held_out_folds(X, task.Y, n_folds, 0, task.groups) if n_folds else []
        rows = scaled_rows(X, scaler, consume=X is not task.X)
        if n_folds:
            held_out = held_out_scores(settings, rows, starts, folds)
            for model, start, scores in zip(models, starts, held_out, strict=True):
                model.thresholds_ = tuned_thresholds(scores, start, model.thresholds_)
        for model, learned in zip(models, train(settings, rows, starts), strict=True):
            model.weights_, model.loss_state_ = learned.weights, learned.loss_state
            model.loss_curve_ = np.concatenate([model.loss_curve_, learned.loss_curve])
            model.margin_curve_ = learned.margin_curve

    def _fit_scaler(self, X: Matrix, stated_kinds: np.ndarray) -> Scaler:
        if self.encoder == "spikes" and self.scaling not in ("minmax", "none", "auto"):
            raise InputError(
                f"encoder='spikes' takes X as it is, so scaling={self.scaling!r} would have no "
                "effect. Leave it out, or use DOSASequenceClassifier, which scales each channel."
            )
        scaling = "none" if self.encoder == "spikes" else self.scaling
        if self.n_tasks_:
            return self.scaler_.extended(X, scaling)
        return Scaler.fit(X, scaling, choose_kinds(X, stated_kinds) if scaling == "auto" else None)

    def _start_task(self, task: Task, scaler: Scaler, rounds: bool) -> StartingPoint:
        """Take on the task's scaler, and lengthen the thresholds."""
        if self.n_tasks_ == 0:
            self.scaler_, self.weights_, self.loss_state_ = scaler, {}, {}
            self.loss_curve_, self.thresholds_ = np.empty(0), np.empty(0, np.float32)
        start = self._starting_point(task)  # SEA's guesses need the old scaler
        revived = (self.scaler_.factor == 0) & (scaler.factor != 0)
        if revived.any() and self.backbone is None and self.encoder in ENCODERS:
            start = replace(start, weights=without_features(start.weights, revived, start.n_old))
        self.scaler_, self.rounds_rows_ = scaler, rounds
        self.thresholds_ = np.pad(self.thresholds_, (0, task.Y.shape[1] - task.n_old))
        return start

    def _starting_point(self, task: Task) -> StartingPoint:
        """The model grown by the task's new labels, with the targets in [-1, 1]."""
        settings, rng = self._settings(), np.random.default_rng([self.seed_, self.n_tasks_])
        n_inputs, n_labels = inference.first_width(settings, task.X.shape[1]), task.Y.shape[1]
        weights = grown_weights(settings, self.weights_, n_inputs, n_labels, rng)
        targets = np.nan_to_num(2 * task.Y - 1, copy=False)
        if self.output_bias == "prior":
            weights = with_prior_biases(settings, weights, targets[:, task.n_old :])
        seed, loss_state = int(rng.integers(2**63)), self.loss_state_
        if switches := settings.switches:
            margins = np.ones(n_labels, np.float32)
            if switches.trained_margin:
                is_random = self.initial_margin == "random"
                margins[:] = rng.standard_normal(n_labels) if is_random else self.initial_margin
                margins[: task.n_old] = loss_state.get("margins", margins[: task.n_old])
            loss_state = {} if switches.cross_entropy else {"margins": margins}
        return StartingPoint(
            weights, loss_state, targets, seed, task.n_old, task.row_weights, task.groups
        )

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        return row_blocks(X)

    def _checked(self, X: ArrayLike, *, dense: bool = False) -> Iterator[Matrix]:
        check_is_fitted(self)
        rows = self._check_rows(X, reset=False)
        return super()._blocks(rows) if dense else self._blocks(rows)

    def _scaled(self, X: Matrix) -> ScaledRows:
        return scaled_rows(as_float32(X) if self.rounds_rows_ else X, self.scaler_)

    def _scores(self, X: Matrix) -> np.ndarray:
        return self._differences(X) - self.thresholds_

    def _differences(self, X: Matrix) -> np.ndarray:
        """y⁺ − y⁻ of checked rows."""
        return self._infer(inference.scores, X)

    def _infer(self, routine: Callable[..., np.ndarray], X: Matrix) -> np.ndarray:
        return routine(self._settings(), self.weights_, self._scaled(X), self.seed_)

    def _export_state(self) -> State:
        scaler = self.scaler_.to_arrays()
        state = join_groups(scaler=scaler, weights=self.weights_, loss=self.loss_state_)
        if self.margin_curve_ is not None:
            state["margin_curve"] = self.margin_curve_
        state["rounds_rows"] = np.array(self.rounds_rows_)
        return state | {"loss_curve": self.loss_curve_, "thresholds": self.thresholds_}

    def _import_state(self, state: State) -> None:
        self.scaler_ = Scaler.from_arrays(group_of(state, "scaler"))
        self.weights_, self.loss_state_ = group_of(state, "weights"), group_of(state, "loss")
        self.loss_curve_, self.margin_curve_ = state["loss_curve"], state.get("margin_curve")
        self.rounds_rows_ = bool(state.get("rounds_rows", False))
        self.thresholds_ = state.get("thresholds", np.zeros(len(self.label_names_), np.float32))

    def _check_state(self) -> None:
        settings, n_labels = self._settings(), len(self.label_names_)
        self.scaler_.check(self.n_features_in_)
        n_inputs = inference.first_width(settings, self.n_features_in_)
        expected = grown_weights(settings, {}, n_inputs, n_labels, np.random.default_rng(0))
        check_shapes(self.weights_, expected, exactly=not settings.has_own_modules)
        for_labels = {"thresholds": self.thresholds_} | (
            self.loss_state_ if settings.switches else {}
        )
        check_shapes(
            for_labels, dict.fromkeys(for_labels, np.zeros(n_labels, np.float32)), exactly=True
        )
