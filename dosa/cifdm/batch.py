"""CIFDM's layers in training mode, forward and backward. They mirror `Network`.

The layers are so small that autograd's bookkeeping would take longer than their arithmetic.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.devices import Array, library_of
from dosa.cifdm.losses import sigmoid
from dosa.cifdm.network import NORM_EPSILON

_NORM_MOMENTUM = 0.1


@dataclass
class Batch:
    """One pass of some rows through a chain of layers. Arrays are (seeds, rows, units)."""

    arrays: dict[str, Array]
    gradients: dict[str, Array]
    dropout: dict[str, Array]
    rows: DeviceRows
    index: Array
    ones: Array  # (1, rows); a product with it is the quickest sum over the rows
    # For each step so far, the map from its output's gradient to its input's.
    _chain: list[Callable[[Array], Array]] = field(default_factory=list)

    def encode(self, side: str) -> Array:
        return self._rectified(f"{side}_encoder", self.rows[self.index])

    def fuse(self, pioneer: Array, bank: Array) -> Array:
        if self._chain:
            self._chain.append(lambda gradient: gradient[..., : pioneer.shape[-1]])
        joined = library_of(bank).concatenate([pioneer, bank], -1)
        return self._normed(self._rectified("fusion", joined))

    def head(self, side: str, embedding: Array) -> Array:
        p = sigmoid(self._linear(f"{side}_output", self._rectified(f"{side}_hidden", embedding)))
        self._chain.append(lambda gradient: gradient * p * (1 - p))
        return p

    def backward(self, gradient: Array) -> None:
        """Fill `gradients`, given that of the last output."""
        while self._chain:
            gradient = self._chain.pop()(gradient)

    def _linear(self, layer: str, inputs: Array) -> Array:
        xp, weight = library_of(inputs), self.arrays[f"{layer}.weight"]

        def backward(gradient: Array) -> Array:
            xp.matmul(inputs.swapaxes(1, 2), gradient, out=self.gradients[f"{layer}.weight"])
            xp.matmul(self.ones, gradient, out=self.gradients[f"{layer}.bias"])
            return gradient @ weight.swapaxes(1, 2) if self._chain else None

        self._chain.append(backward)
        return inputs @ weight + self.arrays[f"{layer}.bias"]

    def _rectified(self, layer: str, inputs: Array) -> Array:
        outputs = self._linear(layer, inputs)
        gate = (outputs > 0) * self.dropout[layer] if layer in self.dropout else outputs > 0
        self._chain.append(lambda gradient: gradient * gate)
        return outputs * gate

    def _normed(self, inputs: Array) -> Array:
        """Batch norm: w z + b with z = (x − mean) / s and s = √(variance + ε).

        For the gradient g, ∂/∂b = Σ g, ∂/∂w = Σ g z and ∂/∂x = w (g − (∂/∂b + z ∂/∂w) / n) / s.
        """
        xp, n_rows, weight = library_of(inputs), inputs.shape[1], self.arrays["norm.weight"]
        mean = self.ones @ inputs / n_rows
        centred = inputs - mean
        squares = self.ones @ centred**2
        for name, value in (("norm.mean", mean), ("norm.variance", squares / (n_rows - 1))):
            self.arrays[name] += _NORM_MOMENTUM * (value - self.arrays[name])
        spread = xp.sqrt(squares / n_rows + NORM_EPSILON)
        standard = centred / spread

        def backward(gradient: Array) -> Array:
            by_bias = xp.matmul(self.ones, gradient, out=self.gradients["norm.bias"])
            by_weight = xp.matmul(self.ones, gradient * standard, out=self.gradients["norm.weight"])
            return (gradient - (by_bias + standard * by_weight) / n_rows) * (weight / spread)

        self._chain.append(backward)
        return standard * weight + self.arrays["norm.bias"]
