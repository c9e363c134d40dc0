"""The weights from the hidden neurons to the accumulators."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dosa.plus.kernels.bits import BitMatrix

_LARGEST_SUM = 2**23  # float32 holds every whole and half number up to this
_LARGEST_WEIGHT = np.iinfo(np.int16).max - 1


@dataclass(frozen=True)
class Readout:
    """A label's score is ``unit * (spikes @ weights + bias)``.

    Weights are whole numbers and a bias lies midway between two. So every sum is exact in float32,
    in any order and in any simulator, and no score is 0.
    """

    weights: np.ndarray  # (hidden neurons, labels), int16
    bias: np.ndarray
    unit: np.ndarray

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty((0, 0), np.int16), np.empty(0), np.empty(0))

    def padded(self, n_neurons: int, n_labels: int) -> Self:
        """A copy with no weight for further neurons, and further labels that score −0.5."""
        neurons, labels = n_neurons - len(self.weights), n_labels - len(self.bias)
        return type(self)(
            np.pad(self.weights, [(0, neurons), (0, labels)]),
            np.pad(self.bias, (0, labels), constant_values=-0.5),
            np.pad(self.unit, (0, labels), constant_values=1.0),
        )

    def scores(self, hidden_spikes: BitMatrix) -> np.ndarray:
        """(rows, labels), from (hidden neurons, rows) spikes."""
        return self.unit * (hidden_spikes.T @ self.weights + self.bias)

    def add(
        self, labels: np.ndarray, weights: np.ndarray, bias: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Add ``spikes @ weights + bias`` to these labels' scores, in place.

        Rounding is random and unbiased, so that many steps of less than a unit still add up.
        The unit seldom changes, since that rounds every weight again.
        """
        old = self.unit[labels]
        total = self.weights[:, labels] * old.astype(np.float32) + weights
        bias, size = self.bias[labels] * old + bias, np.abs(total)
        for_sums = (size.sum(axis=0, dtype=float) + np.abs(bias)) / (_LARGEST_SUM - len(total) - 2)
        least = np.maximum(size.max(axis=0, initial=0) / _LARGEST_WEIGHT, for_sums) + 1e-12
        unit = np.where((least <= old) & (old < 4 * least), old, 1.25 * least)
        total /= unit.astype(np.float32)
        total += rng.uniform(-0.5, 0.5, (len(total), 1)).astype(np.float32)
        self.weights[:, labels] = np.rint(total, out=total)
        self.bias[labels], self.unit[labels] = np.ceil(bias / unit) - 0.5, unit
