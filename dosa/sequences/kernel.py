"""The forward and the backward pass of `SpikingNetwork`, over all steps of a batch.

Widths are padded to multiples of 8, with neurons that have no weights and never fire.
"""

from typing import Any, NamedTuple

import numpy as np

from dosa._numerics.jit import kernel
from dosa._numerics.lane_functions import exp
from dosa._numerics.lanes import OPTIONS, fma, helper, inlined, load, store, zeros
from dosa._numerics.products import product
from dosa.sequences.synapses import add_outer_product, list_events, weigh

SURROGATE_HEIGHT, SURROGATE_STEEPNESS = 0.5, 5.0
_TINY = 1e-20


class Weights(NamedTuple):
    """The parameters, or their gradients."""

    hidden: np.ndarray  # (sources, width); for each layer, the rows of its inputs, spikes and bias
    neurons: np.ndarray  # (layers, 4, width): α, β, (1 − β) a and (1 − β) b
    head: np.ndarray  # (width, outputs)
    retention: np.ndarray  # (outputs,)


class Activity(NamedTuple):
    """Time is the first axis. Each array begins with the state before the first step."""

    inputs: np.ndarray  # (delays − 1 + steps, rows, channels)
    hidden: np.ndarray  # (1 + steps, layers, 2, rows, width): û and w
    outputs: np.ndarray  # (1 + steps, rows, outputs)
    kept: np.ndarray  # (period, layers, rows, width): the dropout's factors
    starts: np.ndarray  # (layers + 1,): each layer's first row of `Weights.hidden`
    recurrent: bool


class Backward(NamedTuple):
    """Gradients of one step, and the transposed weights that hand them on."""

    currents: np.ndarray  # (layers, rows, width)
    carried: np.ndarray  # (layers, 2, rows, width): of u and w
    outputs: np.ndarray  # (2, rows, outputs): of the outputs, and of their input
    spikes: np.ndarray  # (3, rows × width and more): from above, from the next step, and zeros
    upward: np.ndarray  # (layers, the larger of width and outputs, and more, width)
    recurrent: np.ndarray  # (layers, width and more, width)


@inlined
def _flushed(lanes: Any) -> Any:
    """What decays would become subnormal, which is slow."""
    return (lanes + _TINY) - _TINY


@inlined
def _list_passed_on(
    activity: Activity, step: int, phase: int, layer: int, row: int, first: int, events: Any
) -> int:
    potentials, kept = activity.hidden[step + 1, layer, 0, row], activity.kept[phase, layer, row]
    count = 0
    for at in range(0, len(kept), 8):
        spikes = (load(potentials, at, 8) > 1) * load(kept, at, 8)
        count = list_events(spikes, first + at, events, count)
    return count


@inlined
def _list_inputs(
    activity: Activity, step: int, phase: int, layer: int, row: int, events: Any
) -> int:
    """All that reaches a layer at a step. The bias is the weight of an input that is always 1."""
    first, bias, count = activity.starts[layer], activity.starts[layer + 1] - 1, 0
    width = activity.kept.shape[3]
    if layer:
        count = _list_passed_on(activity, step, phase, layer - 1, row, first, events)
    else:
        for earlier in range(len(activity.inputs) - len(activity.hidden) + 2):
            channels = activity.inputs[step + earlier, row]
            for at in range(0, len(channels), 8):
                count = list_events(load(channels, at, 8), first + at, events, count)
            first += len(channels)
    if activity.recurrent:
        potentials = activity.hidden[step, layer, 0, row]
        for at in range(0, width, 8):
            count = list_events(load(potentials, at, 8) > 1, bias - width + at, events, count)
    sources, values = events
    sources[count], values[bias] = bias, 1
    return count + 1


@inlined
def _advance(neurons: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    """One step of a layer's neurons. The potentials of `after` hold the currents so far."""
    _, n_rows, width = after.shape
    for at in range(0, width, 8):
        alpha, beta = load(neurons[0], at, 8), load(neurons[1], at, 8)
        a, b = load(neurons[2], at, 8), load(neurons[3], at, 8)
        for place in range(at, n_rows * width, width):
            earlier, w = load(before[0], place, 8), load(before[1], place, 8)
            drive = (1 - alpha) * (load(after[0], place, 8) - w)
            potential = fma(alpha, earlier * (1 - (earlier > 1)), drive)
            spike = potential > 1
            store(after[0], place, potential)
            store(after[1], place, fma(beta, w, fma(a, potential * (1 - spike), b * spike)))


@kernel(**OPTIONS)
def forward(weights: Weights, activity: Activity, events: Any) -> None:
    """Fill in the activity after its first state."""
    hidden, outputs = activity.hidden, activity.outputs
    period, n_layers, n_rows, _ = activity.kept.shape
    for step in range(len(hidden) - 1):
        phase = step % period
        for layer in range(n_layers):
            for row in range(n_rows):
                count = _list_inputs(activity, step, phase, layer, row, events)
                weigh(events, count, weights.hidden, hidden[step + 1, layer, 0, row])
            _advance(weights.neurons[layer], hidden[step, layer], hidden[step + 1, layer])
        for row in range(n_rows):
            before, after = outputs[step, row], outputs[step + 1, row]
            count = _list_passed_on(activity, step, phase, n_layers - 1, row, 0, events)
            weigh(events, count, weights.head, after)
            for at in range(0, len(after), 8):
                current, retention = load(after, at, 8), load(weights.retention, at, 8)
                store(after, at, _flushed(fma(load(before, at, 8) - current, retention, current)))


@inlined
def _add(array: np.ndarray, at: int, lanes: Any) -> None:
    store(array, at, load(array, at, 8) + lanes)


@helper
def _through_outputs(
    weights: Weights, activity: Activity, step: int, given: np.ndarray, work: Backward, out: Weights
) -> None:
    before, after = activity.outputs[step], activity.outputs[step + 1]
    for at in range(0, after.shape[1], 8):
        retention, d_retention = load(weights.retention, at, 8), zeros(8)
        for place in range(at, after.size, after.shape[1]):
            d_output = load(given, place, 8) + load(work.outputs[0], place, 8)
            d_retention = fma(d_output, load(before, place, 8) - load(after, place, 8), d_retention)
            store(work.outputs[0], place, _flushed(d_output * retention))
            store(work.outputs[1], place, d_output * (1 - retention))
        _add(out.retention, at, d_retention / (1 - retention))


@helper
def _through_neurons(
    weights: Weights, activity: Activity, step: int, layer: int, work: Backward, out: Weights
) -> None:
    before, after = activity.hidden[step, layer], activity.hidden[step + 1, layer]
    kept, carried = activity.kept[step % len(activity.kept), layer], work.carried[layer]
    neurons, d_neurons, width = weights.neurons[layer], out.neurons[layer], kept.shape[1]
    for at in range(0, width, 8):
        alpha, beta = load(neurons[0], at, 8), load(neurons[1], at, 8)
        a, b = load(neurons[2], at, 8), load(neurons[3], at, 8)
        d_alpha = d_beta = d_a = d_b = zeros(8)
        for place in range(at, kept.size, width):
            potential, earlier = load(after[0], place, 8), load(before[0], place, 8)
            d_u, d_w = load(carried[0], place, 8), load(carried[1], place, 8)
            spike, distance = potential > 1, max(potential - 1, 1 - potential)
            d_spike = fma(d_w, b, load(work.spikes[1], place, 8))
            d_spike = fma(load(work.spikes[0], place, 8), load(kept, place, 8), d_spike)
            surrogate = SURROGATE_HEIGHT * exp(distance * -SURROGATE_STEEPNESS)
            d_potential = _flushed(fma(d_spike, surrogate, fma(d_w, a, d_u) * (1 - spike)))
            d_current = d_potential * (1 - alpha)
            d_alpha = fma(d_potential, earlier * (1 - (earlier > 1)) - potential, d_alpha)
            d_beta = fma(d_w, load(before[1], place, 8), d_beta)
            d_a, d_b = fma(d_w, potential * (1 - spike), d_a), fma(d_w, spike, d_b)
            store(work.currents[layer], place, d_current)
            store(carried[0], place, d_potential * alpha)
            store(carried[1], place, _flushed(d_w * beta - d_current))
        _add(d_neurons[0], at, d_alpha / (1 - alpha))
        _add(d_neurons[1], at, d_beta)
        _add(d_neurons[2], at, d_a)
        _add(d_neurons[3], at, d_b)


@helper
def _hand_on(gradient: np.ndarray, transposed: np.ndarray, work: Backward, slot: int) -> None:
    """``work.spikes[slot] = gradient @ transposed``."""
    rows = gradient.reshape(gradient.size), gradient.shape[1], 1
    matrix, width = transposed.reshape(transposed.size), transposed.shape[1]
    product(rows, gradient.shape, matrix, work.spikes[2], work.spikes[slot], width)


@kernel(**OPTIONS)
def backward(
    weights: Weights,
    activity: Activity,
    d_outputs: np.ndarray,
    events: Any,
    work: Backward,
    gradients: Weights,
) -> None:
    """Add to `gradients`, from those of the outputs, (steps, rows, outputs)."""
    period, n_layers, n_rows, _ = activity.kept.shape
    for step in range(len(d_outputs) - 1, -1, -1):
        phase = step % period
        _through_outputs(weights, activity, step, d_outputs[step], work, gradients)
        above = work.outputs[1]
        for row in range(n_rows):
            count = _list_passed_on(activity, step, phase, n_layers - 1, row, 0, events)
            add_outer_product(events, count, gradients.head, above[row])
        for layer in range(n_layers - 1, -1, -1):
            _hand_on(above, work.upward[layer], work, 0)
            above = work.currents[layer]
            if activity.recurrent:  # these currents are still those of the next step
                _hand_on(above, work.recurrent[layer], work, 1)
            _through_neurons(weights, activity, step, layer, work, gradients)
            for row in range(n_rows):
                count = _list_inputs(activity, step, phase, layer, row, events)
                add_outer_product(events, count, gradients.hidden, above[row])
