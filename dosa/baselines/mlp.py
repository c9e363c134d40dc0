"""A multi-layer perceptron with one hidden layer."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.utils import gen_batches
from tqdm import trange

from dosa._utils.checks import check_count, check_number, check_positive
from dosa.base import Matrix
from dosa.baselines.features import FeatureWeights
from dosa.baselines.held_out import HeldOutBaseline, folds

_TFIDF_LENGTH = 16.0  # that of 256 standard scores, so that one learning rate serves both

Layers = list[np.ndarray]  # hidden weights and biases, output weights and biases


class MLP(HeldOutBaseline):
    """One hidden layer of ReLUs with dropout, trained on cross-entropy by AdamW.

    Rows that are mostly 0 become tf-idf; other rows are standardised and clipped to ±3. A network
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

    def _fit_and_hold_out(self, X: Matrix, Y: np.ndarray) -> np.ndarray:
        self.feature_weights_, self.networks_ = FeatureWeights.fit(X), []
        rows, scores = self._inputs(X).astype(np.float32), np.empty(Y.shape)
        rng = np.random.default_rng(self.seed_)
        for train, held_out in folds(len(Y), self.n_folds, self.seed_):
            self.networks_.append(self._train(rows[train], Y[train], rng))
            scores[held_out] = _logits(self.networks_[-1], rows[held_out])
        return scores

    def _raw_scores(self, X: Matrix) -> np.ndarray:
        rows = self._inputs(X)
        return np.mean([_logits(layers, rows) for layers in self.networks_], axis=0)

    def _inputs(self, X: Matrix) -> Matrix:
        rows = self.feature_weights_.transform(X)
        return _TFIDF_LENGTH * rows if sparse.issparse(rows) else rows

    def _train(self, rows: Matrix, Y: np.ndarray, rng: np.random.Generator) -> Layers:
        import torch  # for its optimiser alone; a fitted model predicts without it

        layers = _first_layers(rows.shape[1], self.n_neurons, Y, rng)
        tensors = [torch.from_numpy(array) for array in layers]  # views: a step changes `layers`
        groups: list[Any] = [
            {"params": tensors[::2]},
            {"params": tensors[1::2], "weight_decay": 0.0},
        ]
        optimizer = torch.optim.AdamW(groups, weight_decay=self.weight_decay, fused=True)
        batches = list(gen_batches(len(Y), self.batch_size))
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, self.learning_rate, total_steps=self.n_epochs * len(batches)
        )
        for _ in trange(self.n_epochs, unit="epoch", delay=3, leave=False, disable=None):
            order = rng.permutation(len(Y))
            inputs, targets = rows[order], Y[order]
            values = inputs.data if sparse.issparse(inputs) else inputs
            values *= _dropout_mask(values.shape, self.input_dropout, rng)
            for batch in batches:
                mask = _dropout_mask((len(targets[batch]), self.n_neurons), self.dropout, rng)
                gradients = _gradients(layers, inputs[batch], targets[batch], mask)
                for tensor, gradient in zip(tensors, gradients, strict=True):
                    tensor.grad = torch.from_numpy(gradient)
                optimizer.step()
                schedule.step()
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


def _gradients(layers: Layers, rows: Matrix, Y: np.ndarray, mask: np.ndarray) -> Layers:
    """Of a row's summed cross-entropy, averaged over the batch; `mask` is the hidden dropout."""
    W, b, V, c = layers
    hidden = np.maximum(rows @ W + b, 0) * mask
    at_output = (expit(hidden @ V + c) - Y) / len(Y)
    at_hidden = at_output @ V.T * mask * (hidden > 0)
    return [rows.T @ at_hidden, at_hidden.sum(axis=0), hidden.T @ at_output, at_output.sum(axis=0)]


def _dropout_mask(shape: tuple[int, ...], share: float, rng: np.random.Generator) -> np.ndarray:
    return (rng.random(shape, np.float32) >= share) / np.float32(1 - share)
