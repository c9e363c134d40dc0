"""The neurons of a layer, both ways. A step is `span` numbers: all its rows, one after another.

Several vectors go through the steps side by side, so that none waits for its own last result.
"""

from typing import Any

import numpy as np

from dosa._numerics.lane_functions import surrogate_gradient, tanh
from dosa._numerics.lanes import fma, helper, load, store, total, zeros
from dosa.snn.fused.kernels.tables import store_spikes


@helper
def fire(arrays: Any, n_steps: int, span: int, rate: float) -> None:
    """PLIF neurons. Each current x is replaced by h, the potential before the reset.

    h[t] = v[t − 1] + rate · (x[t] − v[t − 1]),  s[t] = 1 if h[t] ≥ 1,  v[t] = h[t] · (1 − s[t])
    """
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
    """Turn the spikes' gradients into the currents', and return that of w, where rate = σ(w).

    With the surrogate g = 4 σ'(4 (h − 1)) for ds / dh:
    d_h[t] = d_s[t] · g + d_h[t + 1] · (1 − rate) · (1 − s[t] − h[t] · g),  d_x[t] = rate · d_h[t]
    """
    potentials, d_spikes = arrays
    through_rate = zeros(32)
    for first in range(0, span, 32):
        d_next = zeros(32)
        for step in range(n_steps - 1, -1, -1):
            at = step * span + first
            h = load(potentials, at, 32)
            surrogate = surrogate_gradient(h - 1)
            through_reset = fma(0 - h, surrogate, h < 1) * (1 - rate)
            d_h = fma(d_next, through_reset, load(d_spikes, at, 32) * surrogate)
            store(d_spikes, at, d_h * rate)
            # d h[t] / d w = (h[t] - v[t - 1]) * (1 - rate)
            through_rate = fma(d_h - d_next * (h < 1), h, through_rate)
            d_next = d_h
    return total(through_rate * (1 - rate))


@helper
def accumulate(arrays: Any, n_steps: int, span: int, retention: float) -> None:
    """The output neurons: u[t] = retention · u[t − 1] + x[t].

    Each current x[t] is replaced by tanh u[t], and these are summed.
    """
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
    """Each tanh is replaced by d_x[t] = d_sum · (1 − tanh² u[t]) + retention · d_x[t + 1]."""
    squashed, d_sums = arrays
    for first in range(0, span, 32):
        d_output, d_potential = load(d_sums, first, 32), zeros(32)
        for step in range(n_steps - 1, -1, -1):
            value = load(squashed, step * span + first, 32)
            d_potential = fma(d_potential, retention, d_output * (1 - value * value))
            store(squashed, step * span + first, d_potential)


@helper
def pool_steps(steps: np.ndarray, weights: np.ndarray, span: int, out: np.ndarray) -> None:
    """``out = Σ weights[t] * steps[t]``; `out` may be the first step."""
    for first in range(0, span, 32):
        sums = zeros(32)
        for step in range(len(weights)):
            sums = fma(load(steps, step * span + first, 32), weights[step], sums)
        store(out, first, sums)


@helper
def spread_steps(values: np.ndarray, weights: np.ndarray, span: int, steps: np.ndarray) -> None:
    """``steps[t] = weights[t] * values``; `values` may be the first step."""
    for step in range(len(weights) - 1, -1, -1):
        for first in range(0, span, 32):
            store(steps, step * span + first, load(values, first, 32) * weights[step])


@helper
def mask_steps(steps: np.ndarray, mask: np.ndarray, n_steps: int, span: int) -> None:
    for step in range(n_steps):
        for first in range(0, span, 32):
            at = step * span + first
            store(steps, at, load(steps, at, 32) * load(mask, first, 32))
