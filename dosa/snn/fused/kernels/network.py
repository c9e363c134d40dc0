"""The forward and backward pass of the network. Activity is laid out (steps, rows, neurons)."""

from typing import Any

import numpy as np

from dosa._numerics.jit import kernel
from dosa.snn.fused.kernels.encoding import encode, with_idle_rows
from dosa.snn.fused.kernels.lanes import OPTIONS, inlined, load, store
from dosa.snn.fused.kernels.neurons import accumulate, accumulate_backward, fire, fire_backward
from dosa.snn.fused.kernels.products import clear, column_sums, product
from dosa.snn.fused.kernels.tables import group_count, pack, spike_product


@kernel(**OPTIONS)
def forward(net: Any, work: Any, rows: Any, indices: np.ndarray, keys: np.ndarray) -> None:
    """Fill `work.outputs`, and keep what `backward` needs."""
    encode(net, work, rows, indices, keys)
    n_rows, last = with_idle_rows(net, len(indices)), len(net.layers) - 1
    for layer in range(last + 1):
        n_inputs, width, start = net.layers[layer]
        weights, bias = net.parameters[start:], net.parameters[start + n_inputs * width :]
        currents = work.readout if layer == last else work.potentials[layer]
        shape, span = (net.n_steps * n_rows, n_inputs), n_rows * width
        if net.spiking if layer else net.poisson:
            spikes = _by_sample(net, work, layer, shape[0])
            spike_product(spikes, shape, weights, bias, currents, width)
        else:
            inputs = work.activity[layer - 1] if layer else work.inputs
            product((inputs, n_inputs, np.int64(1)), shape, weights, bias, currents, width)
        if layer == last:
            accumulate((currents, work.scratch), net.n_steps, span, net.retention)
        elif net.spiking:
            arrays = currents, work.activity[layer], work.fired
            fire(arrays, net.n_steps, span, _rate(net, layer))
        else:
            for at in range(0, net.n_steps * span, 8):
                store(work.activity[layer], at, max(load(currents, at, 8), 0))
    _read_outputs(net, work, len(indices))


@kernel(**OPTIONS)
def backward(net: Any, work: Any, n_real_rows: int) -> None:
    """From `work.slopes` to `work.gradient`. A layer's slopes overwrite its activity."""
    n_rows = with_idle_rows(net, n_real_rows)
    n_samples, slopes = net.n_steps * n_rows, work.readout
    _read_slopes(net, work, n_real_rows)
    span = n_rows * net.layers[-1, 1]
    accumulate_backward((slopes, work.scratch), net.n_steps, span, net.retention)
    for layer in range(len(net.layers) - 1, -1, -1):
        n_inputs, width, start = net.layers[layer]
        gradient, shape = work.gradient[start:], (n_inputs, n_samples)
        inputs = work.activity[layer - 1] if layer else work.inputs
        if layer == 0 and net.poisson:  # only a layer with many inputs repays its tables
            spikes = _by_feature(work, n_samples)
            spike_product(spikes, shape, slopes, work.no_bias, gradient, width)
        else:
            product((inputs, np.int64(1), n_inputs), shape, slopes, work.no_bias, gradient, width)
        # Eight samples side by side fill the lanes, however narrow the layer.
        column_sums(slopes, n_samples // 8, 8 * width, work.scratch)
        column_sums(work.scratch, np.int64(8), width, gradient[n_inputs * width :])
        if layer == 0:
            break
        weights, transposed = net.parameters[start:], work.transposed
        for output in range(width):
            for neuron in range(n_inputs):
                weight = weights[np.uint64(neuron * width + output)]
                transposed[np.uint64(output * n_inputs + neuron)] = weight
        shape, span = (n_samples, width), n_rows * n_inputs
        product((slopes, width, np.int64(1)), shape, transposed, work.no_bias, inputs, n_inputs)
        slopes, potentials = inputs, work.potentials[layer - 1]
        if net.spiking:
            arrays = potentials, slopes
            slope = fire_backward(arrays, net.n_steps, span, _rate(net, layer - 1))
            work.gradient[net.rates_at + layer - 1] = slope
        else:
            for at in range(0, net.n_steps * span, 8):
                store(slopes, at, load(slopes, at, 8) * (load(potentials, at, 8) > 0))


@inlined
def _by_sample(net: Any, work: Any, layer: int, n_samples: int) -> Any:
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
def _by_feature(work: Any, n_samples: int) -> Any:
    """The transpose of the first layer's `_by_sample`."""
    count = group_count(n_samples) * len(work.levels)
    pack(work.spikes, count, count, work.codes)
    return work.codes, np.int64(1), len(work.levels), work.tables, work.sums


@inlined
def _rate(net: Any, layer: int) -> np.float32:
    return np.float32(1 / (1 + np.exp(-net.parameters[net.rates_at + layer])))


@inlined
def _read_outputs(net: Any, work: Any, n_rows: int) -> None:
    """From the sums over the steps, in `work.scratch`."""
    width = net.layers[-1, 1]
    for row in range(n_rows):
        for label in range(0, net.n_labels, 8):
            at = row * width + label
            positive = load(work.scratch, at, 8) / net.n_steps
            negative = load(work.scratch, at + net.n_labels, 8) / net.n_steps
            store(work.outputs[0, row], label, positive)
            store(work.outputs[1, row], label, negative if net.dual else 0 - positive)


@inlined
def _read_slopes(net: Any, work: Any, n_rows: int) -> None:
    """The inverse. Stores run on into the next side or row, which then overwrites them."""
    width = net.layers[-1, 1]
    for row in range(n_rows):
        for side in range(1 + net.dual):
            for label in range(0, net.n_labels, 8):
                slope = load(work.slopes[side, row], label, 8)
                if not net.dual:
                    slope = slope - load(work.slopes[1, row], label, 8)
                store(work.scratch, row * width + side * net.n_labels + label, slope / net.n_steps)
    clear(work.scratch[n_rows * width :], (with_idle_rows(net, n_rows) - n_rows) * width)
