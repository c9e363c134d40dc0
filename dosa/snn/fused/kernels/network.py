"""The forward and backward pass of the network. Activity is laid out (steps, rows, neurons).

A name that starts with ``d_`` is the loss's gradient in the rest of the name.
"""

from typing import Any

import numpy as np

from dosa._numerics.lanes import helper, inlined, load, store
from dosa._numerics.products import clear, column_sums, product
from dosa._numerics.rows import ScaledRows
from dosa.snn.fused.kernels.encoding import dropout_mask, encode, list_inputs, with_idle_rows
from dosa.snn.fused.kernels.lists import count_active, list_active, row_product, transpose
from dosa.snn.fused.kernels.neurons import (
    accumulate,
    accumulate_backward,
    fire,
    fire_backward,
    mask_steps,
    pool_steps,
    spread_steps,
)
from dosa.snn.fused.kernels.structures import Net, Work
from dosa.snn.fused.kernels.tables import group_count, pack, spike_product


@helper
def forward(net: Net, work: Work, rows: ScaledRows, indices: np.ndarray, keys: np.ndarray) -> None:
    """Fill `work.outputs`, and keep what `backward` needs."""
    if net.listed:
        list_inputs(net, work, rows, indices, keys)
    else:
        encode(net, work, rows, indices, keys)
    n_rows, n_steps = with_idle_rows(net, len(indices)), net.n_steps
    for layer in range(net.n_hidden + 1):
        width, is_head = net.layers[layer, 1], layer == net.n_hidden
        currents, span = work.head_currents if is_head else work.potentials[layer], n_rows * width
        if layer and is_head and net.pooled:  # the head is linear, so its input can be pooled
            n_steps, size = 1, n_rows * net.layers[layer, 0]
            pool_steps(work.activity[layer - 1], net.pooling, size, work.pooled)
        _fill_currents(net, work, layer, n_steps, n_rows, currents)
        if is_head:
            if net.pooled and not layer:
                pool_steps(currents, net.pooling, span, currents)
            accumulate((currents, work.scratch), _output_steps(net), span, net.retention)
            break
        activity = work.activity[layer]
        if net.spiking:
            fire((currents, activity, work.fired), n_steps, span, _rate(net, layer))
        else:
            for at in range(0, n_steps * span, 8):
                store(activity, at, max(load(currents, at, 8), 0))
        if net.dropout:
            masks = work.masks[layer]
            for row in range(len(indices)):
                dropout_mask(keys[row], layer + 1, net.dropout, width, masks[row * width :])
            mask_steps(activity, masks, n_steps, span)
    _read_outputs(net, work, len(indices))


@inlined
def _fill_currents(
    net: Net, work: Work, layer: int, n_steps: int, n_rows: int, currents: np.ndarray
) -> None:
    """A layer's affine map, by the cheapest product for its kind of input."""
    (inputs, n_inputs), (_, width, start) = _dense_input(net, work, layer), net.layers[layer]
    weights, bias = net.parameters[start:], net.parameters[start + n_inputs * width :]
    n_samples = n_steps * n_rows
    steady = currents[n_samples * width :]  # the first layer's currents from steady inputs
    if not layer and net.listed:
        for row in range(n_rows):
            out = steady[row * width :]
            row_product(work.listed_inputs, n_samples + row, weights, bias, out, width)
        for sample in range(n_samples):
            own, out = steady[sample % n_rows * width :], currents[sample * width :]
            row_product(work.listed_inputs, sample, weights, own, out, width)
    elif layer and _is_sparse(net, work, inputs, n_samples * n_inputs, layer):
        list_active(inputs, n_samples, n_inputs, work.listed_activity)
        for sample in range(n_samples):
            out = currents[sample * width :]
            row_product(work.listed_activity, sample, weights, bias, out, width)
    elif _takes_spikes(net, layer):
        spikes = _by_sample(net, work, layer, n_samples)
        spike_product(spikes, (n_samples, n_inputs), weights, bias, currents, width)
    else:
        shape = (n_samples if layer else n_rows, n_inputs)
        product((inputs, n_inputs, np.int64(1)), shape, weights, bias, currents, width)
        if not layer:
            spread_steps(currents, net.ones, n_rows * width, currents)


@helper
def backward(net: Net, work: Work, n_real_rows: int) -> None:
    """From `work.d_outputs` to `work.gradient`. A layer's gradients overwrite its activity."""
    n_rows, d_currents = with_idle_rows(net, n_real_rows), work.head_currents
    _read_d_outputs(net, work, n_real_rows)
    span = n_rows * net.layers[-1, 1]
    accumulate_backward((d_currents, work.scratch), _output_steps(net), span, net.retention)
    if net.pooled and not net.n_hidden:
        spread_steps(d_currents, net.pooling, span, d_currents)
    for layer in range(net.n_hidden, -1, -1):
        n_inputs, width, start = net.layers[layer]
        n_samples = n_rows if _takes_pooled(net, layer) else net.n_steps * n_rows
        _fill_gradient(net, work, layer, n_samples, n_rows, d_currents)
        if layer == 0:
            break
        weights, transposed = net.parameters[start:], work.transposed
        for first in range(0, n_inputs, 16):  # a cache line of the result at a time
            for output in range(width):
                for neuron in range(first, min(first + 16, n_inputs)):
                    weight = weights[np.uint64(neuron * width + output)]
                    transposed[np.uint64(output * n_inputs + neuron)] = weight
        d_activity, potentials = work.activity[layer - 1], work.potentials[layer - 1]
        a, shape, span = (d_currents, width, np.int64(1)), (n_samples, width), n_rows * n_inputs
        product(a, shape, transposed, work.no_bias, d_activity, n_inputs)
        if net.dropout:
            mask_steps(d_activity, work.masks[layer - 1], n_samples // n_rows, span)
        if _takes_pooled(net, layer):
            spread_steps(d_activity, net.pooling, span, d_activity)
        if net.spiking:
            d_rate = fire_backward(
                (potentials, d_activity), net.n_steps, span, _rate(net, layer - 1)
            )
            work.gradient[net.rates_at + layer - 1] = d_rate
        else:
            for at in range(0, net.n_steps * span, 8):
                store(d_activity, at, load(d_activity, at, 8) * (load(potentials, at, 8) > 0))
        d_currents = d_activity


@inlined
def _fill_gradient(
    net: Net, work: Work, layer: int, n_samples: int, n_rows: int, d_currents: np.ndarray
) -> None:
    """Of a layer's weights and bias. The optimiser multiplies listed inputs as it goes."""
    (inputs, n_inputs), (_, width, start) = _dense_input(net, work, layer), net.layers[layer]
    gradient, d_steady = work.gradient[start:], d_currents[n_samples * width :]
    if not layer and (net.listed or not net.poisson):
        pool_steps(d_currents, net.ones, n_rows * width, d_steady)
    if not layer and net.listed:
        transpose(work.listed_inputs, n_samples + n_rows, n_inputs, work.by_column)
    elif layer and _is_sparse(net, work, inputs, n_samples * n_inputs, layer):
        if layer < net.n_hidden:  # the head's list is still there
            list_active(inputs, n_samples, n_inputs, work.listed_activity)
        transpose(work.listed_activity, n_samples, n_inputs, work.by_column)
        for neuron in range(n_inputs):
            out = gradient[neuron * width :]
            row_product(work.by_column, neuron, d_currents, work.no_bias, out, width)
    elif not layer and net.poisson:  # only a layer with many inputs repays its tables
        spikes = _by_feature(work, n_samples)
        spike_product(spikes, (n_inputs, n_samples), d_currents, work.no_bias, gradient, width)
    else:
        shape, b = (n_inputs, n_samples if layer else n_rows), d_currents if layer else d_steady
        product((inputs, np.int64(1), n_inputs), shape, b, work.no_bias, gradient, width)
    # Eight samples side by side fill the lanes, however narrow the layer.
    column_sums(d_currents, n_samples // 8, 8 * width, work.scratch)
    column_sums(work.scratch, np.int64(8), width, gradient[n_inputs * width :])


@inlined
def _output_steps(net: Net) -> int:
    return 1 if net.pooled else net.n_steps


@inlined
def _takes_pooled(net: Net, layer: int) -> bool:
    return net.pooled and 0 < layer == net.n_hidden


@inlined
def _takes_spikes(net: Net, layer: int) -> bool:
    """Whether the layer's inputs are all 0 or 1."""
    if layer:
        return net.spiking and not net.dropout and not _takes_pooled(net, layer)
    return net.poisson


@inlined
def _dense_input(net: Net, work: Work, layer: int) -> Any:
    """A layer's input, and the width of a sample."""
    inputs = work.activity[layer - 1] if layer else work.inputs
    return work.pooled if _takes_pooled(net, layer) else inputs, net.layers[layer, 0]


@inlined
def _is_sparse(net: Net, work: Work, inputs: np.ndarray, count: int, layer: int) -> bool:
    """Whether so little of a wide layer's input is active that listing it pays."""
    room = len(work.listed_activity[1]) * count // work.activity.shape[1]
    return room > 0 and net.layers[layer, 1] >= 64 and count_active(inputs, count) < room


@inlined
def _by_sample(net: Net, work: Work, layer: int, n_samples: int) -> Any:
    """The spikes that enter a layer, coded for `spike_product`."""
    step = net.layers[layer, 0]
    groups = group_count(step)
    if layer:  # narrow rows are packed as one, and most of its codes go unused
        pack(work.fired, groups, n_samples * step, work.codes)
    else:
        step = groups
        for sample in range(n_samples):
            spikes = work.spikes[sample * len(work.levels) :]
            pack(spikes, groups, groups, work.codes[sample * groups :])
    return work.codes, step, np.int64(1), work.tables, work.sums


@inlined
def _by_feature(work: Work, n_samples: int) -> Any:
    """The transpose of the first layer's `_by_sample`."""
    count = group_count(n_samples) * len(work.levels)
    pack(work.spikes, count, count, work.codes)
    return work.codes, np.int64(1), len(work.levels), work.tables, work.sums


@inlined
def _rate(net: Net, layer: int) -> np.float32:
    return np.float32(1 / (1 + np.exp(-net.parameters[net.rates_at + layer])))


@inlined
def _read_outputs(net: Net, work: Work, n_rows: int) -> None:
    """From the sums over the steps, in `work.scratch`."""
    width = net.layers[-1, 1]
    for row in range(n_rows):
        for label in range(0, net.n_labels, 8):
            at = row * width + label
            positive = load(work.scratch, at, 8) / _output_steps(net)
            negative = load(work.scratch, at + net.n_labels, 8) / _output_steps(net)
            store(work.outputs[0, row], label, positive)
            store(work.outputs[1, row], label, negative if net.dual else 0 - positive)


@inlined
def _read_d_outputs(net: Net, work: Work, n_rows: int) -> None:
    """The inverse. Stores run on into the next side or row, which then overwrites them."""
    width = net.layers[-1, 1]
    for row in range(n_rows):
        for side in range(1 + net.dual):
            for label in range(0, net.n_labels, 8):
                d_output = load(work.d_outputs[side, row], label, 8)
                if not net.dual:
                    d_output = d_output - load(work.d_outputs[1, row], label, 8)
                store(
                    work.scratch,
                    row * width + side * net.n_labels + label,
                    d_output / _output_steps(net),
                )
    clear(work.scratch[n_rows * width :], (with_idle_rows(net, n_rows) - n_rows) * width)
