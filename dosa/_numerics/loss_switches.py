"""The built-in losses as switches. `dosa.losses` and the fused engine both follow them."""

from typing import Any, NamedTuple

import numpy as np


class LossSwitches(NamedTuple):
    """See `dosa.losses.MarginLoss` and `dosa.losses.CrossEntropyLoss`."""

    importance: bool = False
    trained_margin: bool = False
    stop_gradient: bool = True
    per_row: bool = False
    exponential: bool = False
    balanced: bool = False
    cross_entropy: bool = False
    online: bool = False
    factor_floor: float = 1e-3
    largest_exponent: float = 30.0  # the square of e**30 still fits Adam's float32
    probability_floor: float = 1e-4
    asymmetric: bool = False
    probability_margin: float = 0.05


_FMM = LossSwitches(importance=True, trained_margin=True)
LOSSES = {
    "mm": LossSwitches(),
    "fmm": _FMM,
    "fmm_grad": _FMM._replace(stop_gradient=False),
    "mm_exp": LossSwitches(exponential=True),
    "fmm_row": _FMM._replace(per_row=True),
    "mm_trained": LossSwitches(trained_margin=True),
    "fmm_fixed": LossSwitches(importance=True),
    "fmm_balanced": _FMM._replace(balanced=True),
    "fmm_online": _FMM._replace(balanced=True, online=True),
    "bce": LossSwitches(cross_entropy=True),
    "bce_weighted": LossSwitches(cross_entropy=True, balanced=True),
    "focal": LossSwitches(cross_entropy=True, importance=True),
    "asl": LossSwitches(cross_entropy=True, asymmetric=True),
}


def probability(difference: Any) -> Any:
    """(2 + y⁺ − y⁻) / 4, kept off 0 and 1, for an array or a tensor."""
    return 0.5 + difference * (1 - 2 * LossSwitches().probability_floor) / 4


def label_shares(targets: np.ndarray) -> np.ndarray:
    """Each label's share of positive cells among its known ones, with one added to each side."""
    return ((targets > 0).sum(axis=0) + 1) / ((targets != 0).sum(axis=0) + 2)


def label_weights(
    switches: LossSwitches, targets: np.ndarray, f1: np.ndarray | None = None
) -> np.ndarray:
    """(3, labels): the weight of a positive cell, of a negative cell, and the margin's reward.

    A model with the F1 score F does best to say yes from a probability of F / 2 on, and the
    balanced margin loss weighs the classes so that its decision falls there. F is at least that
    of always saying yes, which stands in while no held-out `f1` is known.
    """
    weights = np.zeros((3, targets.shape[1]), np.float32)
    if not switches.balanced:
        weights[:2] = 1
        return weights
    threshold = share = label_shares(targets)
    if not switches.cross_entropy:
        threshold = np.maximum(share / (1 + share), 0 if f1 is None else f1 / 2)
        weights[2] = switches.trained_margin / np.sqrt(share)
    mean = share * (1 - threshold) + (1 - share) * threshold
    weights[:2] = (1 - threshold) / mean, threshold / mean
    return weights
