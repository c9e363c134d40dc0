"""Running a fitted network, over whole sequences or over steps as they come."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from dosa._numerics.channels import ChannelScaler
from dosa._numerics.sequences import checked_steps, lengths
from dosa._utils.errors import InputError

_ROWS, _CELLS = 16, 4096  # sequences at once, and their steps in all


class Runner:
    """A network on the CPU, behind its scaling. `pooling` is None for labels at each step."""

    def __init__(self, network: Any, scaler: ChannelScaler, pooling: str | None) -> None:
        self.network, self.scaler, self.pooling = network.eval(), scaler, pooling
        self._dtype = next(network.parameters()).dtype

    def rest(self, n_rows: int) -> torch.Tensor:
        return torch.zeros(n_rows, self.network.state_size, dtype=self._dtype)

    @torch.no_grad()
    def advance(self, steps: np.ndarray, state: torch.Tensor) -> tuple[np.ndarray, Any, np.ndarray]:
        inputs = torch.from_numpy(self.scaler(steps)).to(self._dtype)
        logits, state, hidden = self.network(inputs, state)
        return logits.float().numpy(), state, hidden.numpy()

    def stretches(self, X: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """A sequence's index, and its logits and hidden activity in its next few steps."""
        sizes = lengths(X)
        for rows in np.split(np.argsort(-sizes, kind="stable"), range(_ROWS, len(X), _ROWS)):
            state, first = self.rest(len(rows)), 0
            while len(rows := rows[sizes[rows] > first]):
                parts = [X[row][first : first + _CELLS // len(rows)] for row in rows]
                steps = np.zeros((len(parts[0]), len(rows), parts[0].shape[1]))
                for column, part in enumerate(parts):
                    steps[: len(part), column] = part
                logits, state, hidden = self.advance(steps, state[: len(rows)])
                for column, (row, part) in enumerate(zip(rows, parts, strict=True)):
                    yield row, logits[: len(part), column], hidden[: len(part), column]
                first += len(steps)

    def logits(self, X: np.ndarray) -> np.ndarray:
        """A row for each step of all the sequences, or for each sequence."""
        pools = [_Pool(self.pooling) for _ in X]
        answers: list[list[np.ndarray]] = [[] for _ in X]
        for row, logits, _ in self.stretches(X):
            if self.pooling:
                answers[row] = [pools[row].add(logits)[-1:].copy()]
            else:
                answers[row].append(logits)
        return np.concatenate([part for parts in answers for part in parts])


class _Pool:
    """The answer for a whole sequence after each of its steps, however those are divided up."""

    def __init__(self, pooling: str | None) -> None:
        self._pooling, self._n_steps = pooling, 0
        self._so_far: Any = -np.inf if pooling == "max" else 0.0

    def add(self, logits: np.ndarray) -> np.ndarray:
        if self._pooling is None:
            return logits
        join = np.maximum if self._pooling == "max" else np.add
        running = logits.astype(float)
        running[0] = join(self._so_far, running[0])
        running = join.accumulate(running)
        self._so_far, self._n_steps = running[-1].copy(), self._n_steps + len(logits)
        if self._pooling == "mean":
            running /= np.arange(self._n_steps - len(logits), self._n_steps)[:, None] + 1
        return running.astype(np.float32)


class Stream:
    """One sequence, taken step by step in constant memory. It starts from rest."""

    def __init__(self, runner: Runner, thresholds: np.ndarray) -> None:
        self._runner, self._thresholds = runner, thresholds
        self._state, self._pool = runner.rest(1), _Pool(runner.pooling)

    def push(self, steps: ArrayLike) -> np.ndarray:
        """Take the next steps. After an error the stream is as it was.

        Parameters
        ----------
        steps : array-like of shape (steps, channels)

        Returns
        -------
        ndarray of shape (steps, labels)
            The scores of `decision_function`. With one answer for each sequence, they are those
            of the sequence up to that step.
        """
        steps, n_channels = checked_steps(steps, "What is pushed"), len(self._runner.scaler.scale)
        if steps.shape[1] != n_channels:
            raise InputError(f"push takes (steps, {n_channels}), not {steps.shape}.")
        scores = np.empty((len(steps), len(self._thresholds)), np.float32)
        for first in range(0, len(steps), _CELLS):
            some = slice(first, first + _CELLS)
            logits, self._state, _ = self._runner.advance(steps[some, None], self._state)
            scores[some] = self._pool.add(logits[:, 0]) - self._thresholds
        return scores
