"""DOSA: a spiking network with a positive and a negative output layer."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from dosa._numerics.rows import scaled_rows
from dosa._numerics.scaling import Scaler
from dosa._utils.errors import InputError
from dosa._utils.state import group_of, join_groups
from dosa.base import Capabilities, Matrix, MultiLabelClassifier, Task, dense_chunks
from dosa.snn import inference
from dosa.snn.arguments import check_arguments, choose_engine
from dosa.snn.job import NetworkMember, NetworkSettings, State
from dosa.snn.training import train
from dosa.snn.weights import grown_weights

if TYPE_CHECKING:
    from dosa.snn.network import DOSANetwork


class DOSAClassifier(MultiLabelClassifier):
    """Multi-label classifier that predicts a label where its positive output beats its negative.

    The defaults are the paper's, or ours where the paper is silent; see docs/method.md.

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
    scaling : {"minmax", "standard", "none"}, default="minmax"
        How features become firing probabilities, fitted on the first training rows.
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
        (rows, steps, features), and is not scaled. A callable maps the scaled rows, repeated
        as (steps, rows, features), to spikes.
    backbone : module or import path, default=None
        Replaces the hidden layers: (steps, rows, features) to (steps, rows, ...).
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

    scaler_: Scaler
    weights_: State
    loss_state_: State
    loss_curve_: np.ndarray
    margin_curve_: np.ndarray | None

    def __init__(
        self,
        *,
        n_layers: int = 3,
        n_neurons: int = 20,
        loss: Any = "fmm",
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
        self.n_layers = n_layers
        self.n_neurons = n_neurons
        self.loss = loss
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_steps = n_steps
        self.optimizer = optimizer
        self.scaling = scaling
        self.output_leak = output_leak
        self.initial_margin = initial_margin
        self.dual_output = dual_output
        self.neuron = neuron
        self.surrogate = surrogate
        self.encoder = encoder
        self.backbone = backbone
        self.engine = engine
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def margins_(self) -> np.ndarray | None:
        return None if self.margin_curve_ is None else self.margin_curve_[-1]

    def to_spikingjelly(self) -> "DOSANetwork":
        """The fitted network as torch modules, from the output of `encode` to y⁺ and y⁻."""
        from dosa.snn.torch.building import build_network

        check_is_fitted(self)
        return build_network(self._settings(), self.weights_, self.seed_).eval()

    def encode(self, X: ArrayLike) -> np.ndarray:
        """The network's input when predicting `X`: (steps, rows, features)."""
        blocks = [inference.encode(*chunk) for chunk in self._chunks(X)]
        return np.concatenate(blocks, axis=1)

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """What the average row of `X` costs to predict; see `dosa.cost`."""
        return inference.count_operations(self._chunks(X))

    def _settings(self) -> NetworkSettings:
        return NetworkSettings(
            **{field.name: getattr(self, field.name) for field in fields(NetworkSettings)}
        )

    def check_arguments(self) -> None:
        check_arguments(self)

    def capabilities(self) -> Capabilities:
        """The torch engine can use a GPU and batch seeds; the fused one compiles its kernels."""
        engine = self._engine()
        return replace(
            super().capabilities(),
            seeds_together=engine == "torch",
            gpu=engine == "torch",
            compiles=self._settings().fits_kernels,
            engine=engine,
        )

    def _engine(self) -> str:
        return choose_engine(self.engine, self._settings())

    def _check_rows(self, X: Any, *, reset: bool) -> Matrix:
        if self.encoder != "spikes":
            return super()._check_rows(X, reset=reset)
        shape = X.shape if hasattr(X, "shape") else np.shape(X)
        if len(shape) == 3 and shape[1] == self.n_steps:
            X = np.reshape(X, (shape[0], -1))
        elif len(shape) != 2 or shape[1] % self.n_steps:
            raise InputError(
                f"With encoder='spikes' and n_steps={self.n_steps}, X must be (rows, "
                f"{self.n_steps}, features) or that flattened, not {shape}."
            )
        return super()._check_rows(X, reset=reset)

    @classmethod
    def _learn_together(cls, models: Sequence[Self], task: Task) -> None:
        first = models[0]
        settings, is_first_task = first._settings(), first.n_tasks_ == 0
        scaling = "none" if first.encoder == "spikes" else first.scaling
        scaler = Scaler.fit(task.X, scaling) if is_first_task else first.scaler_
        if is_first_task:
            for model in models:
                model.scaler_, model.weights_, model.loss_state_ = scaler, {}, {}
                model.loss_curve_ = np.empty(0)

        def score(weights: State, indices: np.ndarray, seed: int) -> np.ndarray:
            blocks = (scaled_rows(block, scaler) for block in dense_chunks(task.X[indices]))
            return np.concatenate([inference.scores(settings, weights, b, seed) for b in blocks])

        members = [model._member(task) for model in models]
        rows = scaled_rows(task.X, scaler)
        results = train(first._engine(), settings, rows, members, first.n_epochs, score)
        for model, learned in zip(models, results, strict=True):
            model.weights_, model.loss_state_ = learned.weights, learned.loss_state
            model.loss_curve_ = np.concatenate([model.loss_curve_, learned.loss_curve])
            model.margin_curve_ = learned.margin_curve

    def _member(self, task: Task) -> NetworkMember:
        """The model grown by the task's new labels, with the targets in [-1, 1]."""
        settings, rng = self._settings(), np.random.default_rng([self.seed_, self.n_tasks_])
        n_inputs, n_labels = inference.first_width(settings, task.X.shape[1]), task.Y.shape[1]
        weights = grown_weights(settings, self.weights_, n_inputs, n_labels, rng)
        seed, loss_state = int(rng.integers(2**63)), self.loss_state_
        if recipe := settings.recipe:
            margins = np.ones(n_labels, np.float32)
            if recipe.trained_margin:
                is_random = self.initial_margin == "random"
                margins[:] = rng.standard_normal(n_labels) if is_random else self.initial_margin
                margins[: task.n_old] = loss_state.get("margins", margins[: task.n_old])
            loss_state = {} if recipe.cross_entropy else {"margins": margins}
        targets = np.nan_to_num(2 * task.Y - 1)
        return NetworkMember(weights, loss_state, targets, seed, task.n_old)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        rows = scaled_rows(X, self.scaler_)
        return inference.scores(self._settings(), self.weights_, rows, self.seed_)

    def _chunks(self, X: ArrayLike) -> Iterator[inference.Block]:
        """The arguments of the `inference` functions for each block of rows."""
        check_is_fitted(self)
        for block in dense_chunks(self._check_rows(X, reset=False)):
            yield self._settings(), self.weights_, scaled_rows(block, self.scaler_), self.seed_

    def _export_state(self) -> State:
        scaler = self.scaler_.to_arrays()
        state = join_groups(scaler=scaler, weights=self.weights_, loss=self.loss_state_)
        if self.margin_curve_ is not None:
            state["margin_curve"] = self.margin_curve_
        return state | {"loss_curve": self.loss_curve_}

    def _import_state(self, state: State) -> None:
        self.scaler_ = Scaler.from_arrays(group_of(state, "scaler"))
        self.weights_, self.loss_state_ = group_of(state, "weights"), group_of(state, "loss")
        self.loss_curve_, self.margin_curve_ = state["loss_curve"], state.get("margin_curve")
