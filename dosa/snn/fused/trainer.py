"""Training one network with the kernels.

A built-in loss on one thread runs each epoch in compiled code. A user's loss, or several
threads, put a Python loop around the same kernels.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from dosa._numerics.loss_recipes import LossRecipe, label_weights
from dosa._numerics.rows import ScaledRows
from dosa.snn.fused.buffers import Net, aligned, named_views, new_net, new_work, padded
from dosa.snn.fused.kernels.losses import loss_gradient
from dosa.snn.fused.kernels.network import backward, forward
from dosa.snn.fused.kernels.steps import run_epoch, update
from dosa.snn.job import NetworkMember, NetworkSettings, State

_LEAST_SHARE = 10**7  # weights × samples of a batch that make a further thread worth waking


class _Loss(NamedTuple):
    recipe: LossRecipe
    targets: np.ndarray
    weights: np.ndarray
    has_soft_targets: bool


class _Optimizer(NamedTuple):
    adam: bool
    learning_rate: float
    trainable: np.ndarray
    means: np.ndarray
    squares: np.ndarray
    steps: np.ndarray


class FusedTrainer:
    """A `dosa.snn.job.NetworkTrainer` of one member."""

    def __init__(self, settings: NetworkSettings, rows: ScaledRows, member: NetworkMember) -> None:
        self._rows, self._member = rows, member
        self._rng = np.random.default_rng(member.seed)
        self._net = net = new_net(settings, member.weights, len(rows.background))
        self._views = named_views(net, net.parameters)
        self._batch_size = int(min(settings.batch_size, len(member.targets)))
        useful = len(net.parameters) * self._batch_size * net.n_steps // _LEAST_SHARE
        n_threads = max(1, min(effective_n_jobs(settings.n_jobs), useful, self._batch_size))
        self._share = -(-self._batch_size // n_threads)
        self._works = [new_work(net, self._share) for _ in range(n_threads)]
        self._optimizer = _Optimizer(
            adam=settings.optimizer == "adam",
            learning_rate=float(settings.learning_rate),
            trainable=_trainable(net, member, settings.recipe),
            means=aligned(len(net.parameters)),
            squares=aligned(len(net.parameters)),
            steps=np.zeros(1, np.int64),
        )
        self._strengths, self._anchors = aligned(2, len(net.parameters))
        for name, (strength, anchor) in member.penalty.items():
            named_views(net, self._strengths)[name][...] = strength
            named_views(net, self._anchors)[name][...] = anchor
        self._own_loss = None
        if settings.recipe is None:
            from dosa.snn.torch.objective import StandaloneObjective

            self._own_loss = StandaloneObjective(settings, member)
            return
        targets = aligned(len(member.targets), padded(net.n_labels))
        targets[:, : net.n_labels] = member.targets
        weights, is_soft = label_weights(settings.recipe, targets), targets % 1 != 0
        self._loss = _Loss(settings.recipe, targets, weights, bool(is_soft.any()))
        self._views["margins"][...] = member.loss_state.get("margins", 0)

    def run_epoch(self, orders: list[np.ndarray]) -> list[float]:
        (order,) = orders
        keys = self._rng.bit_generator.random_raw(len(order))
        if self._own_loss is None and len(self._works) == 1 and not self._member.penalty:
            state = self._net, self._works[0], self._rows, self._loss, self._optimizer
            return [run_epoch(*state, order, keys)]
        size, value = self._batch_size, 0.0
        with ThreadPoolExecutor(len(self._works)) as pool:
            for start in range(0, len(order), size):
                value += self._run_batch(order[start:][:size], keys[start:][:size], pool)
        return [value]

    def squared_gradients(self) -> State:
        """The mean over the rows of (∂ row's loss / ∂ weight)², for a built-in loss."""
        net, work, n_rows = self._net, self._works[0], len(self._member.targets)
        sums, keys = np.zeros_like(work.gradient), self._rng.bit_generator.random_raw((n_rows, 1))
        for index, key in zip(np.arange(n_rows)[:, None], keys, strict=True):
            forward(net, work, self._rows, index, key)
            loss_gradient(net, work, self._loss, index)
            backward(net, work, 1)
            sums += np.square(work.gradient, out=work.gradient)
        views = named_views(net, sums / n_rows)
        return {name: views[name].copy() for name in self._member.weights}

    def weights(self) -> list[State]:
        return [{name: self._views[name].copy() for name in self._member.weights}]

    def loss_states(self) -> list[State]:
        if self._own_loss:
            return [self._own_loss.state()]
        return [{name: self._views[name].copy() for name in self._member.loss_state}]

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        self._loss.weights[:, : self._net.n_labels] = weights[0]

    def _run_batch(self, indices: np.ndarray, keys: np.ndarray, pool: ThreadPoolExecutor) -> float:
        net, starts = self._net, range(0, len(indices), self._share)
        shares = [
            (work, indices[start:][: self._share], keys[start:][: self._share])
            for work, start in zip(self._works, starts, strict=False)
        ]

        def on_each_share(step: Callable[..., Any]) -> None:
            others = [pool.submit(step, *share) for share in shares[1:]]
            step(*shares[0])
            for other in others:
                other.result()

        on_each_share(lambda work, rows, keys: forward(net, work, self._rows, rows, keys))
        if self._own_loss is None:
            value = sum(loss_gradient(net, work, self._loss, rows) for work, rows, _ in shares)
        else:
            outputs = [work.outputs[:, : len(rows), : net.n_labels] for work, rows, _ in shares]
            value, slopes = self._own_loss.step(np.concatenate(outputs, axis=1), indices)
            for (work, rows, _), start in zip(shares, starts, strict=True):
                work.slopes[:, : len(rows), : net.n_labels] = slopes[:, start : start + len(rows)]
        on_each_share(lambda work, rows, _: backward(net, work, len(rows)))
        gradient = self._works[0].gradient
        for work, _, _ in shares[1:]:
            gradient += work.gradient
        if self._member.penalty:
            gradient += len(indices) * self._strengths * (net.parameters - self._anchors)
        update(net.parameters, gradient, self._optimizer)
        return value


def _trainable(net: Net, member: NetworkMember, recipe: LossRecipe | None) -> np.ndarray:
    """1 for each parameter that is trained. A LIF layer has no w among its weights: it stays 0."""
    mask = aligned(len(net.parameters))
    views = named_views(net, mask)
    for name in [*member.weights, *(["margins"] if recipe and recipe.trained_margin else [])]:
        if not member.freeze_old:
            views[name][...] = 1
        elif not name.startswith("backbone."):
            views[name][member.n_old :] = 1
    return mask
