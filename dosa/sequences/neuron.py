"""The adaptive leaky integrate-and-fire neuron, in the form of Baronig et al. (SE-adLIF)."""

from typing import Any

import torch
from torch import Tensor, nn

from dosa.sequences.kernel import SURROGATE_HEIGHT, SURROGATE_STEEPNESS

_MEMBRANE_STEPS, _ADAPTATION_STEPS = (0.5, 25.0), (4.0, 300.0)  # the bounds of τu and τw
_MOST_COUPLING = 0.7  # of a / τw and b / τw


class _Spike(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, potential: Tensor) -> Tensor:
        context.save_for_backward(potential)
        return (potential > 1).to(potential.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        distance = (context.saved_tensors[0] - 1).abs()
        return gradient * SURROGATE_HEIGHT * (-SURROGATE_STEEPNESS * distance).exp()


def time_constant(place: Tensor, shortest: float, longest: float) -> Tensor:
    """From any number to steps within the bounds, on a log scale."""
    return shortest * (longest / shortest) ** place.sigmoid()


class AdaptiveLIF(nn.Module):
    """A layer's neurons. Each learns its τu, τw, a and b, which start spread over their bounds.

    û = α u + (1 − α)(I − w)         α = exp(−1 / τu)
    s = 1 if û > 1 else 0
    u = û (1 − s)                    with no gradient through this s
    w = β w + (1 − β)(a u + b s)     β = exp(−1 / τw)

    The adaptation w sees the potential after the reset, which keeps it stable.
    """

    n_states = 2

    def __init__(self, n_neurons: int, *, adaptive: bool = True) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.rand(4 if adaptive else 1, n_neurons).logit(0.02))

    def coefficients(self) -> Tensor:
        """α, β, (1 − β) a and (1 − β) b."""
        alpha = (-1 / time_constant(self.places[:1], *_MEMBRANE_STEPS)).exp()
        if len(self.places) == 1:
            return nn.functional.pad(alpha, (0, 0, 0, 3))
        tau = time_constant(self.places[1:2], *_ADAPTATION_STEPS)
        beta = (-1 / tau).exp()
        couplings = _MOST_COUPLING * tau * self.places[2:].sigmoid() ** 4  # most adapt weakly
        return torch.cat([alpha, beta, (1 - beta) * couplings])

    def forward(self, current: Tensor, potential: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        """The spikes, and the next û and w."""
        alpha, beta, a, b = self.coefficients()
        potential = alpha * potential * (potential <= 1) + (1 - alpha) * (current - w)
        spikes = _Spike.apply(potential)
        return spikes, potential, beta * w + a * potential * (potential <= 1) + b * spikes
