"""Prediction for every network that the kernels compute, whichever engine trained it."""

from collections.abc import Iterator

import numpy as np

from dosa._numerics.rows import ScaledRows, row_keys
from dosa.snn.fused.buffers import layer_input, new_net, new_work
from dosa.snn.fused.kernels.steps import FORWARD, run
from dosa.snn.fused.kernels.structures import LossArrays, Net, OptimizerState, Work
from dosa.snn.job import NetworkSettings, State

_BATCH_SIZE = 64


def scores(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """y⁺ − y⁻."""
    net = _net(settings, weights, rows)
    batches = [
        work.outputs[0, :n_rows, : net.n_labels] - work.outputs[1, :n_rows, : net.n_labels]
        for work, n_rows in _run(net, rows, seed)
    ]
    return np.concatenate(batches)


def features(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    net = _net(settings, weights, rows)
    batches = (layer_input(net, work, net.n_hidden, n) for work, n in _run(net, rows, seed))
    return np.concatenate([(net.pooling[:, None, None] * steps).sum(axis=0) for steps in batches])


def inputs(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    return _activity(settings, weights, rows, seed)[0]


def count_synapses(
    settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int
) -> np.ndarray:
    """Spikes, accumulates, multiply-accumulates and dense operations, summed over the rows."""
    net = _net(settings, weights, rows)
    counts = np.zeros(4)
    for layer, values in enumerate(_activity(settings, weights, rows, seed)):
        if layer == 0 and not net.poisson:  # a steady current is multiplied once
            values = values[:1]
        active, fan_out = int(np.count_nonzero(values)), int(net.layers[layer, 1])
        if net.spiking if layer else net.poisson:
            counts += active, active * fan_out, 0, values.size * fan_out
        else:
            counts += 0, 0, active * fan_out, values.size * fan_out
    return counts


def _activity(
    settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int
) -> list[np.ndarray]:
    """What enters each linear map for dense rows: (steps, rows, inputs), the encoder's first."""
    net = _net(settings, weights, rows)
    batches = [
        [layer_input(net, work, layer, n_rows) for layer in range(len(net.layers))]
        for work, n_rows in _run(net, rows, seed)
    ]
    return [np.concatenate(layer, axis=1) for layer in zip(*batches, strict=True)]


def _net(settings: NetworkSettings, weights: State, rows: ScaledRows) -> Net:
    return new_net(settings.without_dropout(), weights, rows, listed=rows.is_sparse)


def _run(net: Net, rows: ScaledRows, seed: int) -> Iterator[tuple[Work, int]]:
    keys = row_keys(rows, seed) if net.poisson else np.zeros(rows.n_rows, np.uint64)
    work = new_work(net, rows, min(len(keys), _BATCH_SIZE), training=False)
    for start in range(0, len(keys), _BATCH_SIZE):
        indices = np.arange(start, min(start + _BATCH_SIZE, len(keys)))
        batch = work, indices, keys[indices], np.zeros(1)
        run(net, rows, LossArrays(), OptimizerState(), _BATCH_SIZE, FORWARD, *batch)
        yield work, len(indices)
