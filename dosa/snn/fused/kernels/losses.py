"""The built-in losses of `dosa.losses`, with their gradients."""

from typing import Any

import numpy as np

from dosa._numerics.lane_functions import exp, log
from dosa._numerics.lanes import (
    fma,
    helper,
    inlined,
    load,
    prefetch,
    store,
    total,
    zeros,
)
from dosa._numerics.loss_switches import LossSwitches
from dosa.snn.fused.kernels.structures import LossArrays, Net, Work


@helper
def loss_gradient(net: Net, work: Work, loss: LossArrays, indices: np.ndarray) -> float:
    """Fill `work.d_outputs` and the margins' part of `work.gradient`; return the loss.

    The loss is Σ weight · term − reward · b over the known cells, where a target t counts as
    y = +1 with the share (1 + t) / 2 and as y = −1 with the rest.
    """
    width = loss.targets.shape[1]
    margins, d_margins = net.parameters[net.margins_at :], work.gradient[net.margins_at :]
    for at in range(0, width, 8):
        store(d_margins, at, zeros(8))
    for index in indices:  # all at once, or each row would wait for the memory
        prefetch(loss.targets, index * width)
    value, cells = 0.0, zeros(8)
    for row in range(len(indices)):
        positive, negative = work.outputs[0, row], work.outputs[1, row]
        targets = loss.targets[indices[row]]
        scale = row_weight = np.float64(loss.row_weights[indices[row]])
        if loss.switches.per_row or loss.switches.exponential:
            row_value, scale = _row_term(loss.switches, positive, negative, targets, margins)
            value, scale = value + row_weight * row_value, row_weight * scale
        for at in range(0, width, 8):
            difference = load(positive, at, 8) - load(negative, at, 8)
            target, margin = load(targets, at, 8), load(margins, at, 8)
            weight = load(loss.weights[0], at, 8) * (target > 0)
            weight = (weight + load(loss.weights[1], at, 8) * (target < 0)) * scale
            reward = load(loss.weights[2], at, 8) * (weight > 0) * row_weight
            d_difference, d_margin, cells = zeros(8), 0 - reward, cells - reward * margin
            # A soft target counts for both answers, and a hard one only for its own.
            sign = (target > 0) - (target < 0)
            for _ in range(1 + loss.has_soft_targets):
                term, d_term = _cell_term(loss.switches, sign, difference, margin)
                share = weight * fma(sign, target, 1) * 0.5
                d_difference, d_margin = (
                    fma(share * sign, d_term, d_difference),
                    d_margin - share * d_term,
                )
                cells, sign = fma(share, term, cells), 0 - sign
            store(work.d_outputs[0, row], at, d_difference)
            store(work.d_outputs[1, row], at, 0 - d_difference)
            store(d_margins, at, load(d_margins, at, 8) + d_margin)
    return value if loss.switches.per_row or loss.switches.exponential else total(cells)


@inlined
def _cell_term(switches: LossSwitches, sign: Any, difference: Any, margin: Any) -> Any:
    """A cell's term, and its gradient in the confidence ζ = y · (y⁺ − y⁻), for the margin b.

    cross-entropy  −log p, with p = (2 + ζ) / 4 kept off 0 and 1; if focal, times (1 − p)²
    asymmetric     for y = −1, −q⁴ log(1 − q) instead, with q = max(1 − p − m, 0)
    margin         (ζ − b)²; with importance, times f = max(exp(b − ζ), floor)
    """
    confidence = sign * difference
    if switches.cross_entropy:
        gain = (1 - 2 * switches.probability_floor) / 4
        p = 0.5 + confidence * gain
        if switches.asymmetric:
            is_no = sign < 0
            p = min(fma(is_no, switches.probability_margin, p), 1)
            q, surprise = 1 - p, 0 - log(p)
            cube = is_no * q * q * q
            focus = fma(cube, q, 1 - is_no)
            return focus * surprise, (0 - gain) * fma(4 * cube, surprise, focus / p)
        surprise = 0 - log(p)
        if switches.importance:
            q = 1 - p
            return q * q * surprise, (0 - q) * (2 * surprise + q / p) * gain
        return surprise, -gain / p
    gap = confidence - margin
    if not switches.importance or switches.per_row:
        return gap * gap, gap + gap
    factor = max(exp(0 - gap), switches.factor_floor)
    term, d_term = factor * gap * gap, factor * (gap + gap)
    return term, d_term if switches.stop_gradient else d_term - term * (
        factor > switches.factor_floor
    )


@helper
def _row_term(
    switches: LossSwitches,
    positive: np.ndarray,
    negative: np.ndarray,
    targets: np.ndarray,
    margins: Any,
) -> Any:
    """For losses that weigh whole rows: the row's term, and its gradient in the row's squares.

    With Q = Σ (ζ − b)², the term is Q · Σ f for `per_row`, else exp Q, a straight line far out.
    """
    squares, factors = 0.0, 0.0
    for label in range(len(targets)):
        for side in (1, -1):
            share = (1 + side * targets[label]) / 2 if targets[label] else 0.0
            gap = side * (positive[label] - negative[label]) - margins[label]
            squares += share * gap * gap
            factors += share * max(np.exp(-gap), switches.factor_floor)
    if switches.per_row:
        return factors * squares, factors
    d_squares = np.exp(min(squares, switches.largest_exponent))
    return d_squares * (1 + max(squares - switches.largest_exponent, 0.0)), d_squares
