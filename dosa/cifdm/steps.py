"""The steps by which CIFDM learns a task, for several seeds at once."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from dosa._numerics.devices import Array, library_of
from dosa.cifdm.batch import Batch
from dosa.cifdm.descent import LayerTrainer
from dosa.cifdm.losses import (
    asymmetric,
    correlation,
    correlation_by_target,
    distillation,
    mean_square,
    pairing,
)
from dosa.cifdm.network import HEAD_WIDTH

_BANK_HEAD = ("bank_hidden", "bank_output")
_BANK = ("bank_encoder", *_BANK_HEAD)
_FUSION = ("fusion", "norm")
_PIONEER = ("pioneer_encoder", *_FUSION, "pioneer_hidden", "pioneer_output")
_LATER_POSITIVE_WEIGHT = 30  # in the correlation loss; 1 on the first task

_Loss = tuple[Array, Array]  # the value and the gradient


@dataclass(frozen=True)
class Steps:
    """`Y` holds the task's own labels. Steps that learn it return their (seeds, epochs) loss."""

    trainer: LayerTrainer
    Y: np.ndarray
    n_epochs: int

    def fit_bank(self) -> np.ndarray:
        """The first task goes straight into the bank."""

        def loss(batch: Batch, y: Array, *pairs: Array) -> _Loss:
            p = batch.head("bank", batch.encode("bank"))
            return _added(asymmetric(p, y), correlation(p, *pairs))

        y = self._start_output("bank", self._true_labels())
        return self.trainer.run(_BANK, loss, [y, *pairing(y, 1)], epochs=self.n_epochs, decay=1e-7)

    def self_train(self) -> None:
        """The bank learns from its own confident answers on the new rows, if it has any."""

        def loss(batch: Batch, confident: Array, answers: Array) -> _Loss:
            p = batch.head("bank", batch.encode("bank"))
            y = library_of(p).where(confident, answers, p)
            values, gradient = _added(
                asymmetric(p, y, y_follows=~confident),
                correlation(p, *pairing(y, _LATER_POSITIVE_WEIGHT)),
            )
            # Where the target is the output itself, the gradient flows through it too.
            by_target = correlation_by_target(p, y, _LATER_POSITIVE_WEIGHT)
            return values, gradient + ~confident * by_target

        beliefs = self._bank_beliefs(self._embed("bank"))
        confident = (beliefs < 0.01) | (beliefs > 0.9)
        chosen = np.flatnonzero(confident.any(axis=(1, 2))).tolist()
        if chosen:
            trainer = replace(self.trainer, seeds=[self.trainer.seeds[at] for at in chosen])
            given = [cells[chosen] for cells in (confident, beliefs.round())]
            trainer.run(_BANK, loss, given, epochs=1, decay=1e-8, shuffle=False)

    def fit_pioneer(self) -> np.ndarray:
        """The pioneer learns the new labels, helped by the bank's embedding."""

        def loss(batch: Batch, bank: Array, y: Array, *pairs: Array) -> _Loss:
            p = batch.head("pioneer", batch.fuse(batch.encode("pioneer"), bank))
            return _added(asymmetric(p, y), correlation(p, *pairs))

        y = self._start_output("pioneer", self._true_labels())
        given = [self._embed("bank"), y, *pairing(y, _LATER_POSITIVE_WEIGHT)]
        return self.trainer.run(_PIONEER, loss, given, epochs=self.n_epochs, decay=0)

    def merge(self) -> None:
        """The bank takes over the new labels: first its head, then its encoder, then both."""

        def fusion_loss(batch: Batch, pioneer: Array, bank: Array, *targets: Array) -> _Loss:
            return _merge_loss(batch.head("bank", batch.fuse(pioneer, bank)), *targets)

        def bank_loss(batch: Batch, *targets: Array) -> _Loss:
            return _merge_loss(batch.head("bank", batch.encode("bank")), *targets)

        pioneer, bank = self._embed("pioneer"), self._embed("bank")
        old_and_new = np.concatenate([self._bank_beliefs(bank), self._true_labels()], axis=-1)
        y = self._start_output("bank", old_and_new)
        targets = [y, *pairing(y, _LATER_POSITIVE_WEIGHT)]
        given = [pioneer, bank, *targets]
        self.trainer.run(_FUSION + _BANK_HEAD, fusion_loss, given, epochs=self.n_epochs, decay=0)
        embeddings = zip(self.trainer.seeds, pioneer, bank, strict=True)
        fused = np.stack([seed.network.fuse(new, old) for seed, new, old in embeddings])
        self._imitate("bank", fused, epochs=15)
        self.trainer.run(_BANK, bank_loss, targets, epochs=self.n_epochs, decay=1e-7)

    def hand_over(self) -> None:
        """The pioneer's encoder will start the next task near the bank's."""
        self._imitate("pioneer", self._embed("bank"), epochs=5)

    def _imitate(self, side: str, embedding: np.ndarray, epochs: int) -> None:
        def loss(batch: Batch, wanted: Array) -> _Loss:
            return mean_square(batch.encode(side), wanted)

        self.trainer.run([f"{side}_encoder"], loss, [embedding], epochs=epochs, decay=1e-7)

    def _start_output(self, side: str, targets: np.ndarray) -> np.ndarray:
        """Replace a head's output layer by one that fits `targets`, and return these."""
        for seed in self.trainer.seeds:
            seed.network.draw_layer(f"{side}_output", HEAD_WIDTH, targets.shape[-1], seed.rng)
        return targets

    def _true_labels(self) -> np.ndarray:
        return np.stack([self.Y] * len(self.trainer.seeds))

    def _embed(self, side: str) -> np.ndarray:
        blocks = [
            np.stack([seed.network.encode(side, chunk) for seed in self.trainer.seeds])
            for chunk in self.trainer.rows.chunks()
        ]
        return np.concatenate(blocks, axis=1)

    def _bank_beliefs(self, embeddings: np.ndarray) -> np.ndarray:
        pairs = zip(self.trainer.seeds, embeddings, strict=True)
        return expit(np.stack([seed.network.logits("bank", rows) for seed, rows in pairs]))


def _merge_loss(p: Array, y: Array, *pairs: Array) -> _Loss:
    return _added(distillation(p, y), correlation(p, *pairs))


def _added(first: _Loss, second: _Loss) -> _Loss:
    return first[0] + second[0], first[1] + second[1]
