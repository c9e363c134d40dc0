"""Gradient descent on several CIFDM networks as one batched model.

Tensors have the member as their first axis. Members share no weight, and Adam works element by
element, so the sum of their losses trains each as if it were alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.rows import scaled_rows
from dosa._numerics.scaling import Scaler
from dosa.base import Matrix, dense_chunks
from dosa.cifdm.network import NORM_EPSILON, Network

_DROPOUT = 0.1


@dataclass(frozen=True)
class Member:
    network: Network
    rng: np.random.Generator


class Rows:
    """A task's scaled features: on the device for training, in chunks on the host for the rest."""

    def __init__(self, X: Matrix, scaler: Scaler, device: torch.device) -> None:
        self._X, self._scaler, self.device = X, scaler, device
        self.on_device = DeviceRows(scaled_rows(X, scaler), device)

    def __len__(self) -> int:
        return self._X.shape[0]

    def chunks(self) -> Iterator[np.ndarray]:
        return map(self._scaler.transform, dense_chunks(self._X))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.device)


@dataclass(frozen=True)
class Batch:
    """The trained layers in training mode, on one batch of rows. Mirrors `Network`."""

    tensors: dict[str, Tensor]
    dropout: dict[str, Tensor]
    rows: DeviceRows
    index: Tensor

    def encode(self, side: str) -> Tensor:
        return self._dropped(f"{side}_encoder", self.rows[self.index])

    def fuse(self, pioneer: Tensor, bank: Tensor) -> Tensor:
        joined = self._linear("fusion", torch.cat([pioneer, bank], -1)).relu()
        mean, variance, weight, bias = (
            self.tensors[f"norm.{name}"].view(-1) for name in ("mean", "variance", "weight", "bias")
        )
        channels = joined.transpose(0, 1).flatten(1)  # a channel for each member and unit
        normed = functional.batch_norm(
            channels, mean, variance, weight, bias, training=True, eps=NORM_EPSILON
        )
        return normed.unflatten(1, (len(joined), -1)).transpose(0, 1)

    def head(self, side: str, embedding: Tensor) -> Tensor:
        return self._linear(f"{side}_output", self._dropped(f"{side}_hidden", embedding)).sigmoid()

    def _linear(self, layer: str, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.tensors[f"{layer}.bias"], inputs, self.tensors[f"{layer}.weight"])

    def _dropped(self, layer: str, inputs: Tensor) -> Tensor:
        return (self._linear(layer, inputs) * self.dropout[layer]).relu()


@dataclass(frozen=True)
class Descent:
    """Trains layers of the members' networks on one task's rows."""

    members: Sequence[Member]
    rows: Rows
    learning_rate: float
    batch_size: int

    def run(
        self,
        layers: Sequence[str],
        loss: Callable[..., Tensor],
        given: Sequence[Tensor],
        *,
        epochs: int,
        decay: float,
        shuffle: bool = True,
    ) -> np.ndarray:
        """Minimise ``loss(batch, *given)`` with a new Adam; return its (members, epochs) sums.

        `given` holds (members, rows, ...) tensors, of which `loss` receives the batch's rows.
        """
        tensors = self._upload(layers)
        optimizer = torch.optim.Adam(
            [tensor for tensor in tensors.values() if tensor.requires_grad],
            lr=self.learning_rate,
            weight_decay=decay,
            fused=self.rows.device.type in ("cpu", "cuda"),
        )
        sums = torch.zeros(epochs, len(self.members), device=self.rows.device)
        ones = torch.ones_like(sums[0])
        for epoch_sum in sums:
            for batch, batch_given in self._batches(tensors, given, shuffle):
                if "norm" in layers and batch.index.shape[1] == 1:
                    continue  # one row has no variance
                values = loss(batch, *batch_given)
                values.backward(ones)
                optimizer.step()
                optimizer.zero_grad()
                epoch_sum += values.detach()
        curves = sums.cpu().numpy().T
        self._download(tensors, curves)
        return curves

    def _batches(
        self, tensors: dict[str, Tensor], given: Sequence[Tensor], shuffle: bool
    ) -> Iterator[tuple[Batch, list[Tensor]]]:
        """One epoch. Its draws are made first, on the host, so they are the same on any device."""
        n_rows, size = len(self.rows), self.batch_size
        order = self._draw(lambda rng: rng.permutation(n_rows) if shuffle else np.arange(n_rows))
        dropout = {
            name.removesuffix(".bias"): self._draw_dropout(bias.shape[-1]).split(size, 1)
            for name, bias in tensors.items()
            if name.endswith(("encoder.bias", "hidden.bias"))
        }
        starts = torch.arange(0, order.numel(), n_rows, device=order.device)
        flat_order = (order + starts[:, None]).view(-1)
        shuffled = [
            tensor.flatten(0, 1).index_select(0, flat_order).view_as(tensor).split(size, 1)
            for tensor in given
        ]
        for number, index in enumerate(order.split(size, 1)):
            kept = {layer: masks[number] for layer, masks in dropout.items()}
            batch = Batch(tensors, kept, self.rows.on_device, index)
            yield batch, [parts[number] for parts in shuffled]

    def _draw(self, draw: Callable[[np.random.Generator], np.ndarray]) -> Tensor:
        return self.rows.tensor(np.stack([draw(member.rng) for member in self.members]))

    def _draw_dropout(self, width: int) -> Tensor:
        kept = self._draw(lambda rng: rng.random((len(self.rows), width), np.float32) >= _DROPOUT)
        return kept.float().div_(1 - _DROPOUT)

    def _upload(self, layers: Sequence[str]) -> dict[str, Tensor]:
        tensors = {}
        for name in sorted(self.members[0].network.arrays):
            layer, kind = name.split(".")
            if layer in layers:
                arrays = [np.atleast_2d(member.network.arrays[name]) for member in self.members]
                tensors[name] = self.rows.tensor(np.stack(arrays))
                tensors[name].requires_grad_(kind in ("weight", "bias"))
        return tensors

    def _download(self, tensors: dict[str, Tensor], curves: np.ndarray) -> None:
        trained = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        if not all(np.isfinite(array).all() for array in (curves, *trained.values())):
            raise FloatingPointError(
                "CIFDM's training diverged. Scale the features, or lower learning_rate."
            )
        for number, member in enumerate(self.members):
            arrays = member.network.arrays
            for name, stacked in trained.items():
                arrays[name] = stacked[number].reshape(arrays[name].shape).copy()
