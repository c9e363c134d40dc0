"""The optimiser's step, and the loop that joins the kernels for a built-in loss."""

from typing import Any

import numpy as np

from dosa._numerics.jit import kernel
from dosa.snn.fused.kernels.lanes import OPTIONS, fma, load, sqrt, store
from dosa.snn.fused.kernels.losses import loss_gradient
from dosa.snn.fused.kernels.network import backward, forward

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8  # torch's defaults
_TINY = 1e-30  # keeps the moments of idle weights clear of subnormal numbers, which are slow


@kernel(**OPTIONS)
def update(parameters: np.ndarray, gradient: np.ndarray, optimizer: Any) -> None:
    """One step of Adam or of plain SGD."""
    optimizer.steps[0] += 1
    steps = float(optimizer.steps[0])
    rate = optimizer.learning_rate
    adam_rate, correction = rate / (1 - _BETA1**steps), 1 / np.sqrt(1 - _BETA2**steps)
    for at in range(0, len(parameters), 8):
        slope = load(gradient, at, 8) * load(optimizer.trainable, at, 8)
        if optimizer.adam:
            mean = fma(load(optimizer.means, at, 8), _BETA1, slope * (1 - _BETA1))
            mean = mean * (max(mean, 0 - mean) > _TINY)
            square = fma(load(optimizer.squares, at, 8), _BETA2, slope * slope * (1 - _BETA2))
            store(optimizer.means, at, mean)
            store(optimizer.squares, at, max(square, _TINY))
            step = mean * adam_rate / fma(sqrt(square), correction, _EPSILON)
        else:
            step = slope * rate
        store(parameters, at, load(parameters, at, 8) - step)


@kernel(**OPTIONS)
def run_epoch(
    net: Any, work: Any, rows: Any, loss: Any, optimizer: Any, order: np.ndarray, keys: np.ndarray
) -> float:
    """Train on the rows in `order`, and return the summed loss."""
    batch_size = work.outputs.shape[1]
    value = 0.0
    for start in range(0, len(order), batch_size):
        indices = order[start : start + batch_size]
        forward(net, work, rows, indices, keys[start : start + batch_size])
        value += loss_gradient(net, work, loss, indices)
        backward(net, work, len(indices))
        update(net.parameters, work.gradient, optimizer)
    return value
