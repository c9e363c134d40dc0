"""The arrays that the kernels work on."""

from itertools import pairwise
from math import gcd, prod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dosa._utils.errors import InputError
from dosa.snn.fused.kernels.products import COLUMNS
from dosa.snn.fused.kernels.tables import BITS, TABLE_SIZE
from dosa.snn.job import NetworkSettings, State
from dosa.snn.weights import head_sides, linear_layers

_CACHE_LINE = 64
_OVERRUN = 32  # items by which a kernel's last vector may pass the end of its data


class Net(NamedTuple):
    """`parameters` holds each layer's weights (inputs, width) and bias, every w, the margins."""

    parameters: np.ndarray
    layers: np.ndarray  # a row for each: inputs, width, start. The last is the head.
    rates_at: int
    margins_at: int
    n_labels: int
    n_steps: int
    row_multiple: int  # so many rows of any layer are whole vectors
    retention: float
    dual: bool
    spiking: bool
    poisson: bool


class Work(NamedTuple):
    """Scratch space for one thread's share of a batch. A sample is a row at one step."""

    row: np.ndarray
    levels: np.ndarray
    spikes: np.ndarray  # a byte for each sample and level
    inputs: np.ndarray  # of the direct encoder
    codes: np.ndarray
    tables: np.ndarray
    sums: np.ndarray
    potentials: np.ndarray  # (hidden layers, samples × width), as is `activity`
    activity: np.ndarray
    fired: np.ndarray  # the latest layer's activity, in bytes
    readout: np.ndarray
    scratch: np.ndarray
    transposed: np.ndarray
    no_bias: np.ndarray
    outputs: np.ndarray  # (y⁺ and y⁻, rows, labels), as are the loss's `slopes`
    slopes: np.ndarray
    gradient: np.ndarray


def padded(count: int, lanes: int = 8) -> int:
    return -(-count // lanes) * lanes


def aligned(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def new_net(settings: NetworkSettings, weights: State, n_features: int) -> Net:
    sides, n_labels = head_sides(weights), len(weights["head.positive.bias"])
    sizes = [len(weights[f"{name}.bias"]) for name in linear_layers(weights)]
    layers, start = [], 0
    for n_inputs, width in pairwise([n_features, *sizes, len(sides) * n_labels]):
        layers.append((n_inputs, width, start))
        start += padded((n_inputs + 1) * width + _OVERRUN)
    margins_at = start + padded(len(sizes))
    net = Net(
        parameters=aligned(margins_at + padded(n_labels)),
        layers=np.array(layers, np.int64),
        rates_at=start,
        margins_at=margins_at,
        n_labels=n_labels,
        n_steps=int(settings.n_steps),
        row_multiple=max(8, 32 // gcd(32, *(width for _, width, _ in layers))),
        retention=1.0 - float(settings.output_leak),
        dual=len(sides) == 2,
        spiking=settings.neuron != "relu",
        poisson=settings.encoder == "poisson",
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


def new_work(net: Net, batch_size: int) -> Work:
    n_rows, n_features = padded(batch_size, net.row_multiple), int(net.layers[0, 0])
    *hidden, head = net.layers[:, 1].tolist()
    n_samples, width, widest = n_rows * net.n_steps, max(hidden, default=0), max([*hidden, head])
    n_levels = padded(n_features, 32)
    # The last group of spikes may reach past the last sample.
    n_inputs, layer_size = ((n_samples + BITS) * size + _OVERRUN for size in (n_levels, width))
    return Work(
        row=aligned(n_features),
        levels=aligned(n_levels, dtype=np.int16),
        spikes=aligned(n_inputs if net.poisson else 0, dtype=np.uint8),
        inputs=aligned(0 if net.poisson else n_samples * n_features),
        codes=aligned(max(n_inputs // 4 + _OVERRUN, layer_size), dtype=np.uint8),
        tables=aligned(TABLE_SIZE),
        sums=aligned(max(n_samples, n_features, width) * COLUMNS),
        potentials=aligned(len(hidden), layer_size),
        activity=aligned(len(hidden), layer_size),
        fired=aligned(layer_size, dtype=np.uint8),
        readout=aligned(n_samples * head + _OVERRUN),
        scratch=aligned(n_rows * widest + 2 * _OVERRUN),
        transposed=aligned(widest * width + _OVERRUN),
        no_bias=aligned(widest + _OVERRUN),
        outputs=aligned(2, batch_size, padded(net.n_labels)),
        slopes=aligned(2, batch_size, padded(net.n_labels)),
        gradient=aligned(len(net.parameters)),
    )


def layer_input(net: Net, work: Work, layer: int, n_rows: int) -> np.ndarray:
    """What the forward pass has fed to a linear map: (steps, rows, inputs)."""
    step = size = int(net.layers[layer, 0])
    flat = work.activity[layer - 1] if layer else work.inputs
    if layer == 0 and net.poisson:
        flat, step = work.spikes != 0, len(work.levels)
    shape = (net.n_steps, padded(n_rows, net.row_multiple), step)
    return flat[: prod(shape)].reshape(shape)[:, :n_rows, :size].astype(np.float32)
