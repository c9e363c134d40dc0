"""A quadratic penalty that ties weights to earlier values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dosa._utils.errors import InputError, suggest
from dosa.snn.job import Penalty, State


def checked_penalty(given: Mapping[str, Any], weights: State) -> Penalty:
    """Strengths and anchors in the shapes of `weights`; new labels get no strength."""
    penalty = {}
    for name, pair in given.items():
        if name not in weights:
            raise InputError(f"The penalty names {name!r}, not a weight. {suggest(name, weights)}")
        strengths, anchors = np.zeros((2, *weights[name].shape), np.float32)[:, None]
        try:
            strength, anchor = pair
            covered = (0, slice(len(anchor))) if name.startswith("head.") else 0
            strengths[covered], anchors[covered] = strength, anchor
        except (TypeError, ValueError):
            raise InputError(
                f"The penalty for {name!r} must be a pair (strength, anchor) of arrays like "
                f"weights_[{name!r}]. The strength may be one number."
            ) from None
        if not (np.isfinite([strengths, anchors]).all() and (strengths >= 0).all()):
            raise InputError(f"The penalty for {name!r} must be finite, with no negative strength.")
        penalty[name] = strengths[0, ...], anchors[0, ...]
    return penalty
