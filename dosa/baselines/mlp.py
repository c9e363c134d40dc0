"""A multi-layer perceptron with one hidden layer."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from dosa._numerics.epochs import TrainingSettings
from dosa._utils.checks import check_count, check_number, check_positive
from dosa.base import Matrix, Task, WeightedClassifier
from dosa.baselines.held_out import HeldOutBaseline
from dosa.baselines.scaling import ScalesByKind

Layers = list[np.ndarray]  # hidden weights and biases, output weights and biases


class MLP(ScalesByKind, HeldOutBaseline, WeightedClassifier):
    """One hidden layer of ReLUs with dropout, trained on cross-entropy by AdamW.

    Words are weighted by tf-idf, and numbers are standardised and clipped to ±3. A network
    is trained for each fold: their held-out logits set the thresholds, and their mean predicts.
    The output biases start at the labels' log-odds.

    Parameters
    ----------
    n_neurons : int, default=256
    n_epochs : int, default=30
    learning_rate : float, default=0.003
        The peak of a one-cycle schedule.
    weight_decay : float, default=0.1
        Of the weights, not the biases.
    input_dropout, dropout : float, default=0.2, 0.5
        The shares of the features and of the hidden neurons that are dropped.
    batch_size : int, default=64
    n_folds : int, default=3
    random_state : int or None, default=None
        Seeds the folds, the weights, the batches and the dropout.
    """

    def __init__(
        self,
        *,
        n_neurons: int = 256,
        n_epochs: int = 30,
        learning_rate: float = 3e-3,
        weight_decay: float = 0.1,
        input_dropout: float = 0.2,
        dropout: float = 0.5,
        batch_size: int = 64,
        n_folds: int = 3,
        random_state: Any = None,
    ):
        self.n_neurons = n_neurons
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.input_dropout = input_dropout
        self.dropout = dropout
        self.batch_size = batch_size
        self.n_folds = n_folds
        self.random_state = random_state

    def check_arguments(self) -> None:
        for name in ("n_neurons", "n_epochs", "batch_size"):
            check_count(name, getattr(self, name))
        for name in ("input_dropout", "dropout"):
            check_number(name, getattr(self, name), least=0, most=0.95)
        check_positive("learning_rate", self.learning_rate)
        check_number("weight_decay", self.weight_decay, least=0)
        check_count("n_folds", self.n_folds, least=2)

    def _fit_and_hold_out(self, task: Task) -> np.ndarray:
        self._fit_scaling(task)
        rows, rng = self._scaled(task.X).astype(np.float32), np.random.default_rng(self.seed_)
        weights = np.ones(len(task.Y), np.float32) if task.row_weights is None else task.row_weights
        self.networks_: list[Layers] = []

        def score(train: np.ndarray, held_out: np.ndarray) -> np.ndarray:
            self.networks_.append(self._train(rows[train], task.Y[train], weights[train], rng))
            return _logits(self.networks_[-1], rows[held_out])

        return self._out_of_fold(task, self.n_folds, score)

    def _raw_scores(self, X: Matrix) -> np.ndarray:
        rows = self._scaled(X)
        return np.mean([_logits(layers, rows) for layers in self.networks_], axis=0)

    def _train(
        self, rows: Matrix, Y: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> Layers:
        import torch  # a fitted model predicts without it
        from torch.nn import functional

        from dosa._numerics.descent import train

        layers = _first_layers(rows.shape[1], self.n_neurons, Y, rng)
        W, b, V, c = (torch.from_numpy(array).requires_grad_() for array in layers)  # views

        def batch_loss(indices: torch.Tensor) -> torch.Tensor:
            batch = rows[chosen := indices.numpy()]
            values = torch.from_numpy(batch.data if sparse.issparse(batch) else batch)
            values = functional.dropout(values, self.input_dropout)
            if sparse.issparse(batch):
                columns, starts = torch.tensor(batch.indices), torch.tensor(batch.indptr[:-1])
                currents = functional.embedding_bag(
                    columns, W, starts, mode="sum", per_sample_weights=values
                )
            else:
                currents = values @ W
            logits = functional.dropout((currents + b).relu(), self.dropout) @ V + c
            targets, counts = torch.from_numpy(Y[chosen]), torch.from_numpy(weights[chosen, None])
            return functional.binary_cross_entropy_with_logits(
                logits, targets, counts, reduction="sum"
            )

        settings = TrainingSettings(
            n_epochs=self.n_epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            schedule="one_cycle",
            weight_decay=self.weight_decay,
        )
        parameters = {"hidden.weight": W, "hidden.bias": b, "output.weight": V, "output.bias": c}
        train(parameters, batch_loss, settings, len(Y), int(rng.integers(2**63)))
        return layers


def _first_layers(
    n_features: int, n_neurons: int, Y: np.ndarray, rng: np.random.Generator
) -> Layers:
    layers = [
        rng.uniform(-1, 1, (n_features, n_neurons)) / np.sqrt(n_features),
        np.zeros(n_neurons),
        rng.uniform(-1, 1, (n_neurons, Y.shape[1])) / np.sqrt(n_neurons),
        logit((Y.sum(axis=0) + 0.5) / (len(Y) + 1)),
    ]
    return [array.astype(np.float32) for array in layers]


def _logits(layers: Layers, rows: Matrix) -> np.ndarray:
    W, b, V, c = layers
    return np.maximum(rows @ W + b, 0) @ V + c
