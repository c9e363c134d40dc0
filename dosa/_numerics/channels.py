"""The scaling of each channel of a signal, which keeps events sparse."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_TAIL = 1e-3  # share of the values at either end that has no say in the scale
_FURTHEST = 30.0


@dataclass(frozen=True)
class ChannelScaler:
    """(value − centre) / scale, cut to ±30.

    A channel of events is one that holds only 0 and 1, is 0 in most steps, or is stated to be a
    category or a word. Its zeros stay zeros, and its other values get a mean square of 1, so a
    spike stays 1. Any other channel is standardised.

    >>> ChannelScaler.fit(np.array([[0, 10], [1, 30]] * 2))(np.array([[1, 40]])).tolist()
    [[1.0, 2.0]]
    """

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, steps: np.ndarray, kinds: np.ndarray | str = "auto") -> Self:
        stated = np.broadcast_to(np.isin(kinds, ("category", "word")), steps.shape[1])
        return cls(*np.array(list(map(_centre_and_scale, steps.T, stated))).T)

    def __call__(self, steps: np.ndarray) -> np.ndarray:
        return ((steps - self.centre) / self.scale).clip(-_FURTHEST, _FURTHEST).astype(np.float32)


def _centre_and_scale(channel: np.ndarray, has_events: bool) -> tuple[float, float]:
    present = channel[channel != 0].astype(float)
    if (present == 1).all():
        return 0.0, 1.0
    has_events = has_events or 2 * len(present) < len(channel)
    values = present if has_events else channel.astype(float)
    values = values.clip(*np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest"))
    if not has_events and not np.ptp(values):
        return values[0], 1.0
    centre = 0.0 if has_events else values.mean()
    return centre, np.sqrt(np.square(values - centre).mean())
