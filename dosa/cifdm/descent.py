"""Gradient descent on several CIFDM networks as one batched model.

Arrays have the seed as their first axis. Seeds share no weight, and Adam works element by element,
so each trains as if it were alone. NumPy computes on the CPU, and torch on a GPU. CIFDM stays off
the open torch loop, which takes about three times as long on these small layers.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dosa._numerics.device_rows import DeviceRows
from dosa._numerics.devices import Array, download, take_rows, torch_device, upload
from dosa._numerics.rows import scaled_rows
from dosa._numerics.scaling import Scaler
from dosa.base import Matrix, dense_chunks
from dosa.cifdm.adam import Adam
from dosa.cifdm.batch import Batch
from dosa.cifdm.network import Network

_DROPOUT = 0.1


@dataclass(frozen=True)
class SeededNetwork:
    network: Network
    rng: np.random.Generator


class TaskRows:
    """A task's scaled features: on the device for training, in chunks on the host for the rest."""

    def __init__(self, X: Matrix, scaler: Scaler, device: str) -> None:
        self._X, self._scaler = X, scaler
        self.device = None if device == "cpu" else torch_device(device)
        self.on_device = DeviceRows(scaled_rows(X, scaler), self.device)

    def __len__(self) -> int:
        return self._X.shape[0]

    def chunks(self) -> Iterator[np.ndarray]:
        return map(self._scaler.transform, dense_chunks(self._X))


@dataclass(frozen=True)
class LayerTrainer:
    """Trains layers of the seeds' networks on one task's rows."""

    seeds: Sequence[SeededNetwork]
    rows: TaskRows
    learning_rate: float
    batch_size: int

    @np.errstate(all="ignore")  # divergence is reported once, at the end
    def run(
        self,
        layers: Sequence[str],
        loss: Callable[..., tuple[Array, Array]],
        given: Sequence[np.ndarray],
        *,
        epochs: int,
        decay: float,
        shuffle: bool = True,
    ) -> np.ndarray:
        """Minimise ``loss(batch, *given)`` with a new Adam; return its (seeds, epochs) sums.

        `given` holds (seeds, rows, units) arrays, of which `loss` receives the batch's rows.
        It returns its value and its gradient by the batch's last output.
        """
        device, start = self.rows.device, self._stacked(layers)
        trained = {name: start[name] for name in start if name.endswith(("weight", "bias"))}
        adam = Adam(trained, device)
        arrays = {name: upload(start[name], device) for name in start.keys() - trained.keys()}
        arrays |= adam.weights
        given = [upload(array.reshape(-1, array.shape[-1]), device) for array in given]
        sums = upload(np.zeros((epochs, len(self.seeds)), np.float32), device)
        for epoch_sum in sums:
            for batch, batch_given in self._batches(arrays, adam.gradients, given, shuffle):
                if "norm" in layers and batch.index.shape[1] == 1:
                    continue  # one row has no variance
                values, gradient = loss(batch, *batch_given)
                batch.backward(gradient)
                adam.step(self.learning_rate, decay)
                epoch_sum += values
        curves = download(sums).T
        self._store({name: download(array) for name, array in arrays.items()}, curves)
        return curves

    def _batches(
        self, arrays: dict[str, Array], gradients: dict[str, Array], given: list, shuffle: bool
    ) -> Iterator[tuple[Batch, list[Array]]]:
        """One epoch. Its draws are made first, on the host, so they are the same on any device."""
        n_rows, device = len(self.rows), self.rows.device
        order = self._draw(lambda rng: rng.permutation(n_rows) if shuffle else np.arange(n_rows))
        dropout = {
            name.removesuffix(".bias"): self._draw_dropout(arrays[name].shape[-1])
            for name in sorted(arrays)
            if name.endswith(("encoder.bias", "hidden.bias"))
        }
        flat_order = order + upload(np.arange(len(self.seeds))[:, None] * n_rows, device)
        shuffled = [take_rows(array, flat_order) for array in given]
        ones = upload(np.ones((1, n_rows), np.float32), device)
        for start in range(0, n_rows, self.batch_size):
            own = np.s_[:, start : start + self.batch_size]
            kept = {layer: masks[own] for layer, masks in dropout.items()}
            batch = Batch(arrays, gradients, kept, self.rows.on_device, order[own], ones[own])
            yield batch, [array[own] for array in shuffled]

    def _draw(self, draw: Callable[[np.random.Generator], np.ndarray]) -> Array:
        return upload(np.stack([draw(seed.rng) for seed in self.seeds]), self.rows.device)

    def _draw_dropout(self, width: int) -> Array:
        kept = self._draw(lambda rng: rng.random((len(self.rows), width), np.float32) >= _DROPOUT)
        return kept * np.float32(1 / (1 - _DROPOUT))

    def _stacked(self, layers: Sequence[str]) -> dict[str, np.ndarray]:
        return {
            name: np.stack([np.atleast_2d(seed.network.arrays[name]) for seed in self.seeds])
            for name in sorted(self.seeds[0].network.arrays)
            if name.partition(".")[0] in layers
        }

    def _store(self, trained: dict[str, np.ndarray], curves: np.ndarray) -> None:
        if not all(np.isfinite(array).all() for array in (curves, *trained.values())):
            raise FloatingPointError(
                "CIFDM's training diverged. Scale the features, or lower learning_rate."
            )
        for number, seed in enumerate(self.seeds):
            arrays = seed.network.arrays
            for name, stacked in trained.items():
                arrays[name] = stacked[number].reshape(arrays[name].shape).copy()
