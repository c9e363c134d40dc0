"""All hidden layers of leaky integrate-and-fire neurons as one autograd function.

A layer's step costs two operations forward and one backward; all else is done once for a layer
or once for the network. Arrays are (seeds, steps, rows, neurons), some with a first axis of
layers.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class SpikingLayers(torch.autograd.Function):
    """From the first layer's currents I to the last layer's spikes S, as SpikingJelly's neurons:

    H[t] = V[t−1] + k (I[t] − V[t−1]),  S[t] = (H[t] ≥ 1),  V[t] = H[t] (1 − S[t]).

    `gains` holds k as (layers, seeds), `masks` the dropout as (layers, seeds, rows, neurons),
    and `linear` the weight and the bias of each layer after the first.
    """

    @staticmethod
    def forward(
        ctx: Any, first: Tensor, gains: Tensor, masks: Tensor | None, *linear: Tensor
    ) -> Tensor:
        # I, H and V are held negated, because the reset is then one operation: `threshold`.
        currents, charged, outputs = (first.new_empty(len(gains), *first.shape) for _ in range(3))
        torch.neg(first, out=currents[0])
        for layer, gain in enumerate(gains[..., None, None]):
            if layer:
                weight, bias = linear[2 * layer - 2 : 2 * layer]
                inputs, result = outputs[layer - 1].flatten(1, 2), currents[layer].flatten(1, 2)
                torch.baddbmm(bias[:, None], inputs, weight.mT, beta=-1, alpha=-1, out=result)
            current, charge = currents[layer].unbind(1), charged[layer].unbind(1)
            torch.mul(current[0], gain, out=charge[0])
            for step in range(1, len(charge)):
                torch.lerp(_after_reset(charge[step - 1]), current[step], gain, out=charge[step])
            torch.le(charged[layer], -1, out=outputs[layer])
            if masks is not None:
                outputs[layer].mul_(masks[layer, :, None])
        ctx.save_for_backward(currents, charged, outputs, gains, masks, *linear[::2])
        return outputs[-1]

    @staticmethod
    def backward(ctx: Any, by_output: Tensor) -> tuple[Tensor | None, ...]:
        """With s = 1 / cosh(2 (H − 1))², the surrogate of ∂S/∂H, and g for ∂ loss / ∂:

        gI[t] = k s[t] gS[t] + (1 − k) (1 − S[t] − H[t] s[t]) gI[t+1],
        gk = Σ gI[t] (I[t] − V[t−1]) / k.
        """
        currents, charged, outputs, gains, masks, *weights = ctx.saved_tensors
        gain = gains[..., None, None, None]
        sigmoid = charged.add(1).mul_(-4).sigmoid_()
        quarter = sigmoid.addcmul(sigmoid, sigmoid, value=-1)  # s / 4
        carried = (charged > -1).float().addcmul_(charged, quarter, value=4).mul_(1 - gain)
        by_current = quarter.mul_(4 * gain)
        if masks is not None:
            by_current.mul_(masks[:, :, None])
        for layer in reversed(range(len(gains))):
            steps, carry = by_current[layer].mul_(by_output).unbind(1), carried[layer].unbind(1)
            for step in reversed(range(len(steps) - 1)):
                steps[step].addcmul_(carry[step], steps[step + 1])
            if layer:
                by_output = (by_current[layer].flatten(1, 2) @ weights[layer - 1]).view_as(
                    by_output
                )
        by_gain = None
        if ctx.needs_input_grad[1]:
            before = functional.pad(_after_reset(charged)[:, :, :-1], (0, 0, 0, 0, 1, 0))
            by_gain = (before - currents).mul_(by_current).sum((2, 3, 4)) / gains
        later = by_current[1:].flatten(2, 3)
        by_linear = zip(later.mT @ outputs[:-1].flatten(2, 3), later.sum(2), strict=True)
        return by_current[0], by_gain, None, *(part for pair in by_linear for part in pair)


def _after_reset(negated_charge: Tensor) -> Tensor:
    return functional.threshold(negated_charge, -1.0, 0.0)
