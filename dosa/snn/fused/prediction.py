"""Prediction for every network that the kernels compute, whichever engine trained it."""

from collections.abc import Iterator

import numpy as np

from dosa._numerics.rows import ScaledRows, row_keys
from dosa.snn.fused.buffers import Net, Work, layer_input, new_net, new_work
from dosa.snn.fused.kernels.network import forward
from dosa.snn.job import NetworkSettings, State

_BATCH_SIZE = 64


def scores(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """y⁺ − y⁻ for dense rows."""
    net = new_net(settings, weights, len(rows.background))
    batches = [
        work.outputs[0, :n_rows, : net.n_labels] - work.outputs[1, :n_rows, : net.n_labels]
        for work, n_rows in _run(net, rows, seed)
    ]
    return np.concatenate(batches)


def inputs(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    return _activity(settings, weights, rows, seed)[0]


def count_synapses(
    settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int
) -> np.ndarray:
    """Spikes, accumulates, multiply-accumulates and dense operations, summed over the rows."""
    net = new_net(settings, weights, len(rows.background))
    counts = np.zeros(4)
    for layer, values in enumerate(_activity(settings, weights, rows, seed)):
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
    net = new_net(settings, weights, len(rows.background))
    batches = [
        [layer_input(net, work, layer, n_rows) for layer in range(len(net.layers))]
        for work, n_rows in _run(net, rows, seed)
    ]
    return [np.concatenate(layer, axis=1) for layer in zip(*batches, strict=True)]


def _run(net: Net, rows: ScaledRows, seed: int) -> Iterator[tuple[Work, int]]:
    keys = row_keys(rows, seed)
    work = new_work(net, min(len(keys), _BATCH_SIZE))
    for start in range(0, len(keys), _BATCH_SIZE):
        indices = np.arange(start, min(start + _BATCH_SIZE, len(keys)))
        forward(net, work, rows, indices, keys[indices])
        yield work, len(indices)
