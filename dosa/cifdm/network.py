"""CIFDM's networks in evaluation mode, in NumPy.

The bank and the pioneer each have an encoder and a head, which is a hidden and an output layer.
The fusion, with its batch norm, joins the two embeddings.
"""

from typing import Self

import numpy as np

from dosa._numerics.ordered import affine

HEAD_WIDTH = 20
NORM_EPSILON = 1e-5


class Network:
    """Arrays named ``LAYER.weight`` (inputs, outputs), ``LAYER.bias`` and ``norm.*``."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = dict(arrays)

    @classmethod
    def draw(cls, n_features: int, embedding_size: int, rng: np.random.Generator) -> Self:
        """All but the two output layers, which wait for their labels."""
        ones, zeros = np.ones(embedding_size, np.float32), np.zeros(embedding_size, np.float32)
        network = cls(
            {"norm.weight": ones, "norm.bias": zeros, "norm.mean": zeros, "norm.variance": ones}
        )
        for side in ("bank", "pioneer"):
            network.draw_layer(f"{side}_encoder", n_features, embedding_size, rng)
            network.draw_layer(f"{side}_hidden", embedding_size, HEAD_WIDTH, rng)
        network.draw_layer("fusion", 2 * embedding_size, embedding_size, rng)
        return network

    def draw_layer(self, layer: str, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        """Start a layer as `torch.nn.Linear` does."""
        bound = inputs**-0.5
        for name, shape in (("weight", (inputs, outputs)), ("bias", (outputs,))):
            self.arrays[f"{layer}.{name}"] = rng.uniform(-bound, bound, shape).astype(np.float32)

    def linear(self, layer: str, inputs: np.ndarray) -> np.ndarray:
        return affine(inputs, self.arrays[f"{layer}.weight"].T, self.arrays[f"{layer}.bias"])

    def encode(self, side: str, X: np.ndarray) -> np.ndarray:
        return self.linear(f"{side}_encoder", X).clip(min=0)

    def fuse(self, pioneer: np.ndarray, bank: np.ndarray) -> np.ndarray:
        joined = self.linear("fusion", np.hstack([pioneer, bank])).clip(min=0)
        gain = self.arrays["norm.weight"] / np.sqrt(self.arrays["norm.variance"] + NORM_EPSILON)
        return (joined - self.arrays["norm.mean"]) * gain + self.arrays["norm.bias"]

    def logits(self, side: str, embedding: np.ndarray) -> np.ndarray:
        return self.linear(f"{side}_output", self.linear(f"{side}_hidden", embedding).clip(min=0))

    def read_out(self, X: np.ndarray, readout: str) -> np.ndarray:
        """Logits of all labels: the newest task's from the pioneer, the others from the bank."""
        bank = self.encode("bank", X)
        if "pioneer_output.weight" not in self.arrays:
            return self.logits("bank", bank)
        pioneer = self.encode("pioneer", X)
        earlier = self.logits("bank", pioneer if readout == "published" else bank)
        return np.hstack([earlier, self.logits("pioneer", self.fuse(pioneer, bank))])


class CountingNetwork(Network):
    """Adds up what its linear maps do. A zero input costs nothing, except in the dense count."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        super().__init__(arrays)
        self.used: set[str] = set()
        self.accumulates = self.multiply_accumulates = self.dense_operations = 0

    def linear(self, layer: str, inputs: np.ndarray) -> np.ndarray:
        weight = self.arrays[f"{layer}.weight"]
        operations = (inputs != 0) @ np.count_nonzero(weight, axis=1)
        binary = np.isin(inputs, (-1, 0, 1)).all(axis=1)
        self.accumulates += operations[binary].sum()
        self.multiply_accumulates += operations[~binary].sum()
        self.dense_operations += len(inputs) * weight.size
        self.used |= {layer, "norm"} if layer == "fusion" else {layer}
        return super().linear(layer, inputs)

    def count_parameters(self) -> int:
        """Of the layers that have been used."""
        names = [f"{layer}.{name}" for layer in self.used for name in ("weight", "bias")]
        return sum(self.arrays[name].size for name in names)
