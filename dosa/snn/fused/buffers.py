"""The arrays that the kernels work on."""

from itertools import pairwise
from math import gcd, prod

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from dosa._numerics.rows import ScaledRows
from dosa._utils.errors import InputError
from dosa.snn.fused.kernels.structures import Net, SparseMatrix, Work
from dosa.snn.fused.kernels.tables import BITS, COLUMNS, TABLE_SIZE
from dosa.snn.job import NetworkSettings, State, pooling_weights
from dosa.snn.weights import head_sides, linear_layers

_CACHE_LINE = 64
_OVERRUN = 32  # items by which a kernel's last vector may pass the end of its data
_LEAST_LISTED = 64  # neurons in a layer whose activity is listed, in batches where little is active
_MOST_ACTIVE = 0.25


def padded(count: int, lanes: int = 8) -> int:
    return -(-count // lanes) * lanes


def aligned(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def new_net(settings: NetworkSettings, weights: State, rows: ScaledRows, *, listed: bool) -> Net:
    n_features = len(rows.background)
    sides, n_labels = head_sides(weights), len(weights["head.positive.bias"])
    sizes = [len(weights[f"{name}.bias"]) for name in linear_layers(weights)]
    layers, start = [], 0
    for n_inputs, width in pairwise([n_features, *sizes, len(sides) * n_labels]):
        layers.append((n_inputs, width, start))
        start += padded((n_inputs + 1) * width + _OVERRUN)
    margins_at = start + padded(len(sizes))
    net = Net(
        parameters=aligned(margins_at + padded(n_labels) + _OVERRUN),
        layers=np.array(layers, np.int64),
        ones=np.ones(settings.n_steps, np.float32),
        pooling=pooling_weights(settings.n_steps, settings.output_leak),
        n_hidden=len(sizes),
        rates_at=start,
        margins_at=margins_at,
        n_labels=n_labels,
        n_steps=int(settings.n_steps),
        row_multiple=max(8, 32 // gcd(32, *(width for _, width, _ in layers))),
        retention=1.0 - float(settings.output_leak),
        dual=len(sides) == 2,
        spiking=settings.neuron != "relu",
        poisson=settings.encoder == "poisson",
        pooled=settings.readout == "last",
        listed=listed,
        dropout=float(settings.dropout),
        input_dropout=float(settings.input_dropout),
    )
    places = named_views(net, net.parameters)
    for name, array in weights.items():
        if name not in places or places[name].shape != array.shape:
            raise InputError(f"The weights {name!r} do not fit this network. Fit it afresh.")
        places[name][...] = array
    return net


def named_views(net: Net, flat: np.ndarray) -> State:
    """Views into an array that is laid out like `net.parameters`, by their torch names."""
    views = {"margins": flat[net.margins_at :][: net.n_labels]}
    for layer, (n_inputs, width, start) in enumerate(net.layers.tolist()):
        block = flat[start:][: (n_inputs + 1) * width].reshape(-1, width).T
        if layer < len(net.layers) - 1:
            views[f"backbone.{2 * layer + 1}.w"] = flat[net.rates_at + layer, ...]
            blocks = {f"backbone.{2 * layer}": block}
        else:
            blocks = {"head.positive": block[: net.n_labels]}
            if net.dual:
                blocks["head.negative"] = block[net.n_labels :]
        for name, part in blocks.items():
            views |= {f"{name}.weight": part[:, :-1], f"{name}.bias": part[:, -1]}
    return views


def new_work(net: Net, rows: ScaledRows, batch_size: int, *, training: bool) -> Work:
    """Only training lists the activity: the choice depends on the batch, and rounds otherwise."""
    n_rows, n_features = padded(batch_size, net.row_multiple), int(net.layers[0, 0])
    *hidden, head = net.layers[:, 1].tolist()
    n_samples, width, widest = n_rows * net.n_steps, max(hidden, default=0), max([*hidden, head])
    n_levels = 0 if net.listed else padded(n_features, 32)
    # The last group of spikes may reach past the last sample.
    n_spikes = (n_samples + BITS) * n_levels * net.poisson + _OVERRUN
    # A further step holds what is the same in all steps.
    layer_size, head_size = ((n_samples + n_rows) * size + _OVERRUN for size in (width, head))
    n_stored = int(np.sort(np.diff(rows.starts))[-batch_size:].sum()) if net.listed else 0
    n_listed = n_stored * (net.n_steps if net.poisson else 1) + 1
    n_active = int(layer_size * _MOST_ACTIVE) if training and width >= _LEAST_LISTED else 0
    return Work(
        row=aligned(n_features + _OVERRUN),
        draws=aligned(n_features + _OVERRUN),
        levels=aligned(n_levels, dtype=np.int16),
        spikes=aligned(n_spikes, dtype=np.uint8),
        inputs=aligned(0 if net.poisson or net.listed else n_rows * n_features),
        listed_inputs=_sparse_matrix(n_samples + n_rows, n_listed),
        listed_activity=_sparse_matrix(n_samples, n_active),
        by_column=_sparse_matrix(max(n_features, width), max(n_listed, n_active)),
        codes=aligned(max(n_spikes // 4 + _OVERRUN, layer_size), dtype=np.uint8),
        tables=aligned(TABLE_SIZE),
        sums=aligned(max(n_samples, n_levels, width) * COLUMNS),
        potentials=aligned(len(hidden), layer_size),
        activity=aligned(len(hidden), layer_size),
        fired=aligned(layer_size, dtype=np.uint8),
        masks=aligned(len(hidden), n_rows * width + _OVERRUN),
        pooled=aligned(n_rows * width),
        head_currents=aligned(head_size),
        scratch=aligned(n_rows * widest + 2 * _OVERRUN),
        transposed=aligned(widest * width + _OVERRUN),
        no_bias=aligned(widest + _OVERRUN),
        outputs=aligned(2, batch_size, padded(net.n_labels)),
        d_outputs=aligned(2, batch_size, padded(net.n_labels)),
        gradient=aligned(len(net.parameters) if training else 0),
    )


def _sparse_matrix(n_rows: int, n_entries: int) -> SparseMatrix:
    starts = aligned(n_rows + 2, dtype=np.int64)
    return starts, aligned(n_entries, dtype=np.int32), aligned(n_entries)


def layer_input(net: Net, work: Work, layer: int, n_rows: int) -> np.ndarray:
    """What the forward pass has fed to a linear map: (steps, rows, inputs)."""
    size, n_padded = int(net.layers[layer, 0]), padded(n_rows, net.row_multiple)
    n_steps, step, flat = net.n_steps, size, work.inputs
    if layer:
        flat = work.activity[layer - 1]
    elif net.listed:
        starts, columns, values = work.listed_inputs
        starts = starts[: (n_steps + 1) * n_padded + 1]
        listed = sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, size))
        steps = listed.toarray().reshape(n_steps + 1, -1)
        flat = (steps[:-1] + steps[-1]).ravel()
    elif net.poisson:
        flat, step = work.spikes != 0, len(work.levels)
    else:
        flat = np.tile(flat[: n_padded * size], n_steps)
    shape = (n_steps, n_padded, step)
    return flat[: prod(shape)].reshape(shape)[:, :n_rows, :size].astype(np.float32)
