"""Adam on one flat array, so that a step costs the same few operations for any number of layers."""

from typing import TYPE_CHECKING

import numpy as np

from dosa._numerics.devices import Array, library_of, upload

if TYPE_CHECKING:
    import torch

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8


class Adam:
    """`weights` and `gradients` are views of the flat arrays, shaped and named as in `start`."""

    def __init__(self, start: dict[str, np.ndarray], device: "torch.device | None") -> None:
        self._weights = upload(np.concatenate([array.ravel() for array in start.values()]), device)
        self._gradients, self._first, self._second, self._scratch = (
            library_of(self._weights).zeros_like(self._weights) for _ in range(4)
        )
        self._n_steps = 0
        self.weights: dict[str, Array] = {}
        self.gradients: dict[str, Array] = {}
        end = 0
        for name, array in start.items():
            own, end = slice(end, end + array.size), end + array.size
            self.weights[name] = self._weights[own].reshape(array.shape)
            self.gradients[name] = self._gradients[own].reshape(array.shape)

    def step(self, rate: float, decay: float) -> None:
        """As `torch.optim.Adam`: w ← w − rate · m̂ / (√v̂ + ε), for g = gradient + decay · w.

        The sums m ← β₁ m + g and v ← β₂ v + g² become the means m̂ and v̂ when divided by
        (1 − βᵗ) / (1 − β).
        """
        xp, gradients, scratch = library_of(self._weights), self._gradients, self._scratch
        self._n_steps += 1
        first, second = ((1 - beta**self._n_steps) / (1 - beta) for beta in (_BETA_1, _BETA_2))
        if decay:
            gradients += xp.multiply(self._weights, decay, out=scratch)
        self._first *= _BETA_1
        self._first += gradients
        self._second *= _BETA_2
        self._second += xp.square(gradients, out=scratch)
        xp.sqrt(self._second, out=scratch)
        scratch += _EPSILON * second**0.5
        xp.divide(self._first, scratch, out=scratch)
        scratch *= float(rate) * second**0.5 / first
        self._weights -= scratch
