"""The neurons of a layer, both ways. A step is `span` numbers: all its rows, one after another.

Several vectors go through the steps side by side, so that none waits for its own last result.
"""

from typing import Any

import numpy as np

from dosa.snn.fused.kernels.functions import sigmoid_slope, tanh
from dosa.snn.fused.kernels.lanes import fma, helper, load, store, total, zeros
from dosa.snn.fused.kernels.tables import store_spikes


@helper
def fire(arrays: Any, n_steps: int, span: int, rate: float) -> None:
    """PLIF neurons. Each current is replaced by the potential before the reset."""
    currents, spikes, fired = arrays
    for first in range(0, span, 32):
        v = zeros(32)
        for step in range(n_steps):
            at = step * span + first
            h = fma(load(currents, at, 32) - v, rate, v)
            store(currents, at, h)
            store(spikes, at, h >= 1)
            store_spikes(fired, at, h >= 1)
            v = h * (h < 1)


@helper
def fire_backward(arrays: Any, n_steps: int, span: int, rate: float) -> np.float32:
    """Turn the spikes' slopes into the currents', and return the slope of the layer's w."""
    potentials, slopes = arrays
    through_rate = zeros(32)
    for first in range(0, span, 32):
        d_next = zeros(32)
        for step in range(n_steps - 1, -1, -1):
            at = step * span + first
            h = load(potentials, at, 32)
            surrogate = sigmoid_slope(h - 1)
            through_reset = fma(0 - h, surrogate, h < 1) * (1 - rate)
            d_h = fma(d_next, through_reset, load(slopes, at, 32) * surrogate)
            store(slopes, at, d_h * rate)
            # d h[t] / d w = (h[t] - v[t - 1]) * (1 - rate)
            through_rate = fma(d_h - d_next * (h < 1), h, through_rate)
            d_next = d_h
    return total(through_rate * (1 - rate))


@helper
def accumulate(arrays: Any, n_steps: int, span: int, retention: float) -> None:
    """The output neurons. Each current is replaced by tanh of the running sum; these are summed."""
    currents, sums = arrays
    for first in range(0, span, 32):
        potential = output = zeros(32)
        for step in range(n_steps):
            potential = fma(potential, retention, load(currents, step * span + first, 32))
            squashed = tanh(potential)
            store(currents, step * span + first, squashed)
            output = output + squashed
        store(sums, first, output)
    store(sums, span, zeros(8))  # a loss reads whole vectors, and must find them in range


@helper
def accumulate_backward(arrays: Any, n_steps: int, span: int, retention: float) -> None:
    """Each tanh is replaced by the slope of its current."""
    squashed, d_sums = arrays
    for first in range(0, span, 32):
        d_output, d_potential = load(d_sums, first, 32), zeros(32)
        for step in range(n_steps - 1, -1, -1):
            value = load(squashed, step * span + first, 32)
            d_potential = fma(d_potential, retention, d_output * (1 - value * value))
            store(squashed, step * span + first, d_potential)
