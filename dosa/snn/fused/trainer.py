"""Training one network with the kernels.

A built-in loss on one thread runs whole epochs in compiled code. A user's loss, or several
threads, put a Python loop around the same kernels.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from dosa._numerics.epochs import decays
from dosa._numerics.loss_switches import label_weights
from dosa._numerics.rows import ScaledRows
from dosa.snn.fused.buffers import aligned, named_views, new_net, new_work, padded
from dosa.snn.fused.kernels.optimizer import DECAYED, MOST_MISSED, TRAINED
from dosa.snn.fused.kernels.steps import (
    BACKWARD,
    CATCH_UP,
    FINISH,
    FORWARD,
    LOSS,
    TRAIN,
    UPDATE,
    run,
)
from dosa.snn.fused.kernels.structures import LossArrays, Net, OptimizerState
from dosa.snn.job import NetworkSettings, StartingPoint, State

_LEAST_SHARE = 10**7  # weights × samples of a batch that make a further thread worth waking
_MOST_WORK, _MOST_ROWS = 2**31, 2**16  # in a call of several epochs, which cannot be interrupted


class FusedTrainer:
    """A `dosa.snn.job.NetworkTrainer` of one seed."""

    def __init__(
        self,
        settings: NetworkSettings,
        rows: ScaledRows,
        start: StartingPoint,
        *,
        may_list: bool = True,
    ) -> None:
        compact = rows.compacted() if may_list else None
        listed, rows = compact is not None, compact or rows
        self._start = start
        self._rng = np.random.default_rng(start.seed)
        self._net = net = new_net(settings, start.weights, rows, listed=listed)
        self._views = named_views(net, net.parameters)
        self._batch_size = int(min(settings.batch_size, len(start.targets)))
        useful = (
            1 if listed else len(net.parameters) * self._batch_size * net.n_steps // _LEAST_SHARE
        )
        n_threads = max(1, min(effective_n_jobs(settings.n_jobs), useful, self._batch_size))
        self._share = -(-self._batch_size // n_threads)
        self._works = [new_work(net, rows, self._share, training=True) for _ in range(n_threads)]
        self._own_loss, self._loss, self.epochs_at_once = None, LossArrays(), 1
        self._is_all_compiled = settings.switches is not None and n_threads == 1
        if settings.switches is None:
            from dosa.snn.torch.objective import StandaloneObjective

            self._own_loss = StandaloneObjective(settings, start)
        else:
            targets = aligned(len(start.targets), padded(net.n_labels))
            targets[:, : net.n_labels] = start.targets
            weights, is_soft = label_weights(settings.switches, targets), targets != targets.round()
            if n_threads == 1:
                n_rows = min(_MOST_ROWS, _MOST_WORK // (len(net.parameters) * net.n_steps))
                self.epochs_at_once = max(1, n_rows // len(targets))
            curves = np.empty((self.epochs_at_once, 1 + net.n_labels))
            row_weights = np.ones(len(targets), np.float32)
            row_weights *= 1 if start.row_weights is None else start.row_weights
            self._loss = LossArrays(
                settings.switches, targets, weights, row_weights, bool(is_soft.any()), curves
            )
            self._views["margins"][...] = start.loss_state.get("margins", 0)
        optimizer = _new_optimizer(settings, net, start)
        self._run = partial(run, net, rows, self._loss, optimizer, self._batch_size)

    def run(self, orders: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Python between two epochs costs as much as a small one, so a call may take several."""
        order, keys = orders.ravel(), self._rng.bit_generator.random_raw(orders.size)
        self._n_epochs_run = len(orders)
        if self._is_all_compiled:
            self._run(TRAIN, self._works[0], order, keys, rates.ravel())
            return self._loss.curves[: len(orders), :1].copy()
        size, value = self._batch_size, 0.0
        with ThreadPoolExecutor(len(self._works)) as pool:
            for first, rate in zip(range(0, len(order), size), rates.T, strict=True):
                last = UPDATE | FINISH if first + size >= len(order) else UPDATE
                batch = slice(first, first + size)
                value += self._run_batch(order[batch], keys[batch], rate, last, pool)
        return np.array([[value]])

    def margins(self) -> list[list[Any]]:
        if self._is_all_compiled:
            return list(self._loss.curves[: self._n_epochs_run, None, 1:].astype(np.float32))
        return [[state.get("margins") for state in self.loss_states()]]

    def squared_gradients(self) -> State:
        """The mean over the rows of (∂ row's loss / ∂ weight)², if the inputs are not listed."""
        net, work, n_rows = self._net, self._works[0], len(self._start.targets)
        sums, keys = np.zeros_like(work.gradient), self._rng.bit_generator.random_raw((n_rows, 1))
        for index, key in zip(np.arange(n_rows)[:, None], keys, strict=True):
            self._run(FORWARD | LOSS | BACKWARD, work, index, key, np.zeros(1))
            sums += np.square(work.gradient, out=work.gradient)
        views = named_views(net, sums / n_rows)
        return {name: views[name].copy() for name in self._start.weights}

    def weights(self) -> list[State]:
        return [{name: self._views[name].copy() for name in self._start.weights}]

    def loss_states(self) -> list[State]:
        if self._own_loss:
            return [self._own_loss.state()]
        return [{name: self._views[name].copy() for name in self._start.loss_state}]

    def set_label_weights(self, weights: list[np.ndarray]) -> None:
        self._loss.weights[:, : self._net.n_labels] = weights[0]

    def _run_batch(
        self,
        indices: np.ndarray,
        keys: np.ndarray,
        rate: np.ndarray,
        last: int,
        pool: ThreadPoolExecutor,
    ) -> float:
        """Share a batch between the threads. `last` holds the stages after the backward pass."""
        n_labels, starts = self._net.n_labels, range(0, len(indices), self._share)
        shares = [
            (work, indices[start:][: self._share], keys[start:][: self._share])
            for work, start in zip(self._works, starts, strict=False)
        ]

        def on_each_share(stages: int) -> float:
            others = [pool.submit(self._run, stages, *share, rate) for share in shares[1:]]
            return self._run(stages, *shares[0], rate) + sum(other.result() for other in others)

        if self._own_loss is None:
            value = on_each_share(CATCH_UP | FORWARD | LOSS | BACKWARD)
        else:
            on_each_share(CATCH_UP | FORWARD)
            outputs = [work.outputs[:, : len(rows), :n_labels] for work, rows, _ in shares]
            value, d_outputs = self._own_loss.step(
                np.concatenate(outputs, axis=1), indices, rate.item()
            )
            for (work, rows, _), start in zip(shares, starts, strict=True):
                work.d_outputs[:, : len(rows), :n_labels] = d_outputs[:, start : start + len(rows)]
            if len(shares) == 1:  # a call costs about as much as a small network's pass
                return value + on_each_share(BACKWARD | last)
            on_each_share(BACKWARD)
        gradient = self._works[0].gradient
        for work, _, _ in shares[1:]:
            gradient += work.gradient
        self._run(last, self._works[0], indices, keys, rate)
        return value


def _new_optimizer(settings: NetworkSettings, net: Net, start: StartingPoint) -> OptimizerState:
    size, switches = len(net.parameters), settings.switches
    roles, (strengths, anchors) = aligned(size), aligned(2, size if start.penalty else 0)
    views = named_views(net, roles)
    # A LIF layer has no w among its weights, so that stays 0.
    for name in [*start.weights, *(["margins"] if switches and switches.trained_margin else [])]:
        role = DECAYED if decays(name) else TRAINED
        if not start.freeze_old:
            views[name][...] = role
        elif not name.startswith("backbone."):
            views[name][start.n_old :] = role
    for name, (strength, anchor) in start.penalty.items():
        named_views(net, strengths)[name][...] = strength
        named_views(net, anchors)[name][...] = anchor
    return OptimizerState(
        adam=settings.optimizer == "adam",
        weight_decay=float(settings.weight_decay),
        roles=roles,
        means=aligned(size),
        squares=aligned(size),
        strengths=strengths,
        anchors=anchors,
        steps=np.zeros(2, np.int64),
        reached=np.zeros(net.layers[0, 0], np.int64),
        missed=np.zeros((MOST_MISSED, 5)),
    )
