"""Adam and plain SGD, both with decoupled weight decay λ. With the rate r at step t:

    m = β₁ m + (1 − β₁) g        v = β₂ v + (1 − β₂) g²
    w = (1 − r λ) w − r m / (1 − β₁ᵗ) / (√(v / (1 − β₂ᵗ)) + ε)

With listed inputs, the weights of a feature that a batch lacks have g = 0, and are not visited.
They make up for the missed steps when they are next needed, all in one: m and v only shrink, so
the steps sum to m / (√v / S + ε / E), where S is their sum for m = v = 1 and ε = 0, and E that for
m = ε = 1 and v = 0. This is exact unless √v is near ε.
"""

from typing import Any

import numpy as np

from dosa._numerics.lanes import fma, helper, inlined, load, sqrt, store
from dosa._numerics.rows import ScaledRows
from dosa.snn.fused.kernels.lists import row_product
from dosa.snn.fused.kernels.structures import Net, OptimizerState, Work

FROZEN, TRAINED, DECAYED = 0, 1, 2  # a parameter's role
MOST_MISSED = 256  # steps, after which all features catch up
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8  # torch's defaults
_TINY = 1e-30  # keeps the moments of idle weights clear of subnormal numbers, which are slow


@helper
def update(
    net: Net, work: Work, optimizer: OptimizerState, rate: float, n_rows: int, is_last: bool
) -> None:
    """One step. After one that `is_last`, no feature is left behind."""
    optimizer.steps[0] += 1
    steps, decay = float(optimizer.steps[0]), rate * optimizer.weight_decay
    correction = 1 / np.sqrt(1 - _BETA2**steps)
    rate = rate / (1 - _BETA1**steps) if optimizer.adam else rate
    scalars, first = (rate, correction, decay, float(n_rows)), np.int64(0)
    if net.listed:
        n_features, width, _ = net.layers[0]
        first, now = n_features * width, optimizer.steps[1] + 1
        starts, d_currents = (
            work.by_column[0],
            work.activity[0] if net.n_hidden else work.head_currents,
        )
        _note_step(optimizer.missed, now, rate, correction, decay)
        optimizer.steps[1] = now
        for feature in range(n_features):
            if starts[feature + 1] > starts[feature] or len(optimizer.strengths):
                row_product(work.by_column, feature, d_currents, work.no_bias, work.scratch, width)
                at = feature * width
                _step(net.parameters, optimizer, at, width, work.scratch, optimizer.roles, scalars)
                optimizer.reached[feature] = now
        if is_last or now == MOST_MISSED:
            for feature in range(n_features):
                _catch_up(net.parameters, optimizer, feature, width)
                optimizer.reached[feature] = 0
            optimizer.steps[1] = 0
    gradient, roles = work.gradient[first:], optimizer.roles[first:]
    _step(net.parameters, optimizer, first, len(roles) - 16, gradient, roles, scalars)


@helper
def catch_up(net: Net, optimizer: OptimizerState, rows: ScaledRows, indices: np.ndarray) -> None:
    """Bring the weights of the features in these rows up to date."""
    if net.listed:
        for index in indices:
            for stored in range(rows.starts[index], rows.starts[index + 1]):
                feature = np.int64(rows.columns[stored])
                _catch_up(net.parameters, optimizer, feature, net.layers[0, 1])


@helper
def _step(
    parameters: np.ndarray,
    optimizer: OptimizerState,
    first: int,
    count: int,
    gradients: np.ndarray,
    roles: np.ndarray,
    scalars: Any,
) -> None:
    rate, correction, decay, n_rows = scalars
    means, squares = optimizer.means, optimizer.squares
    arrays = parameters, means, squares
    beyond = _read_beyond(arrays, first, count)
    for offset in range(0, count, 16):
        at = first + offset
        value, role = load(parameters, at, 16), load(roles, offset, 16)
        gradient = load(gradients, offset, 16)
        if len(optimizer.strengths):
            pull = load(optimizer.strengths, at, 16) * (value - load(optimizer.anchors, at, 16))
            gradient = fma(pull, n_rows, gradient)
        gradient = gradient * (role > FROZEN)
        if optimizer.adam:
            mean = _flushed(fma(load(means, at, 16), _BETA1, gradient * (1 - _BETA1)))
            square = fma(load(squares, at, 16), _BETA2, gradient * gradient * (1 - _BETA2))
            store(means, at, mean)
            store(squares, at, max(square, _TINY))
            step = mean * rate / fma(sqrt(square), correction, _EPSILON)
        else:
            step = gradient * rate
        store(parameters, at, value * (1 - (role > TRAINED) * decay) - step)
    _restore_beyond(arrays, first, count, beyond)


@inlined
def _note_step(missed: np.ndarray, now: int, rate: float, correction: float, decay: float) -> None:
    """For weights that stopped at each earlier step: the factors of m, √v and w, then S and E."""
    for stop in range(now):
        row = missed[stop]
        if stop == now - 1:
            row[0], row[1], row[2], row[3], row[4] = 1, 1, 1, 0, 0
        row[0] *= _BETA1
        row[1] *= _BETA2**0.5
        row[2] *= 1 - decay
        row[3] = row[3] * (1 - decay) + rate * row[0] / (row[1] * correction)
        row[4] = row[4] * (1 - decay) + rate * row[0]


@inlined
def _catch_up(parameters: np.ndarray, optimizer: OptimizerState, feature: int, width: int) -> None:
    stop, now = optimizer.reached[feature], optimizer.steps[1]
    if stop < now:
        optimizer.reached[feature] = now
        arrays = parameters, optimizer.means, optimizer.squares
        _take_missed_steps(arrays, optimizer.roles, optimizer.missed[stop], feature * width, width)


@helper
def _take_missed_steps(
    arrays: Any, roles: np.ndarray, missed: np.ndarray, first: int, count: int
) -> None:
    """All features' weights have the roles of the first one's."""
    parameters, means, squares = arrays
    of_mean, of_square, decay = missed[0], missed[1] * missed[1], 1 - missed[2]
    of_root, floor = 1 / missed[3], _EPSILON / missed[4]
    beyond = _read_beyond(arrays, first, count)
    for offset in range(0, count, 16):
        at = first + offset
        mean, square = load(means, at, 16), load(squares, at, 16)
        kept = load(parameters, at, 16) * (1 - (load(roles, offset, 16) > TRAINED) * decay)
        store(parameters, at, kept - mean / fma(sqrt(square), of_root, floor))
        store(means, at, _flushed(mean * of_mean))
        store(squares, at, max(square * of_square, _TINY))
    _restore_beyond(arrays, first, count, beyond)


@inlined
def _flushed(mean: Any) -> Any:
    return mean * (max(mean, 0 - mean) > _TINY)


@inlined
def _read_beyond(arrays: Any, first: int, count: int) -> Any:
    """What a last vector would overwrite. If there is nothing, no further cache line is read."""
    at = first + count if count % 16 else first
    return load(arrays[0], at, 16), load(arrays[1], at, 16), load(arrays[2], at, 16)


@inlined
def _restore_beyond(arrays: Any, first: int, count: int, beyond: Any) -> None:
    if count % 16:
        for index in range(3):
            store(arrays[index], first + count, beyond[index])
