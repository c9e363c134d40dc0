"""The rows that a strategy keeps."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from dosa._numerics.sequences import map_steps, sequence_labels
from dosa._utils.checks import check_choice, check_count
from dosa.base import Matrix
from dosa.continual.strategy import Strategy


def _no_cells() -> np.ndarray:
    return np.empty((0, 0), np.float32)


def _as_float32(cells: np.ndarray) -> np.ndarray:
    return np.asarray(cells, np.float32)


@dataclass(frozen=True, eq=False)
class Memory:
    """Kept rows. ``Memory()`` is empty, and each method returns a new one.

    Attributes
    ----------
    X : ndarray or CSR matrix of shape (rows, features)
    Y, logits : ndarray of shape (rows, labels)
        The labels that a row was shown with and the outputs that it got, and NaN for all others.
        Sequences, and their labels at each step, are 1-D object arrays.
    n_offered : int
        The rows that have been added, kept or not.

    Examples
    --------
    >>> rng, X = np.random.default_rng(0), np.arange(100.0)[:, None]
    >>> memory = Memory().sample(X, X > 50, 10, rng).sample(X, np.ones((100, 2)), 10, rng)
    >>> len(memory), memory.Y.shape, memory.n_offered
    (10, (10, 2), 200)
    """

    X: Matrix = field(default_factory=_no_cells)
    Y: np.ndarray = field(default_factory=_no_cells)
    logits: np.ndarray = field(default_factory=_no_cells)
    n_offered: int = 0

    def __len__(self) -> int:
        return len(self.Y)

    def add(self, X: Matrix, Y: np.ndarray, logits: np.ndarray | None = None) -> Self:
        """With all these rows after its own. `Y` has a column for each label so far."""
        Y, n_labels = map_steps(_as_float32, Y), sequence_labels(Y).shape[1]
        old = self.widened(n_labels)
        logits = _as_float32(np.full((len(Y), n_labels), np.nan) if logits is None else logits)
        X, Y, logits = stack(old.X, X), stack(old.Y, Y), stack(old.logits, logits)
        return type(self)(X, Y, logits, self.n_offered + len(Y) - len(old))

    def take(self, rows: np.ndarray) -> Self:
        """With only these of its rows."""
        return type(self)(self.X[rows], self.Y[rows], self.logits[rows], self.n_offered)

    def sample(
        self,
        X: Matrix,
        Y: np.ndarray,
        max_rows: int,
        rng: np.random.Generator,
        logits: np.ndarray | None = None,
    ) -> Self:
        """`add`, as a reservoir of `max_rows`: each row so far is equally likely to be in it."""
        both = self.add(X, Y, logits)
        size = min(max_rows, len(both))
        n_old = min(rng.hypergeometric(self.n_offered, len(Y), size), len(self))
        old, new = rng.permutation(len(self))[:n_old], rng.permutation(len(Y))[: size - n_old]
        return both.take(np.sort(np.concatenate([old, len(self) + new])))

    def widened(self, n_labels: int) -> Self:
        """With NaN columns for the labels that have come since."""
        padding = [(0, 0), (0, n_labels - self.logits.shape[1])]
        widen = partial(np.pad, pad_width=padding, constant_values=np.nan)
        return type(self)(self.X, map_steps(widen, self.Y), widen(self.logits), self.n_offered)


class KeepsRows(Strategy):
    """What the strategies with a memory share: its budget, and what an unshown cell means."""

    _stored: ClassVar[tuple[str, ...]] = ("memory_",)

    rows_per_label: int
    max_rows: int | None
    unshown: str
    memory_: Memory = Memory()

    def check_arguments(self) -> None:
        super().check_arguments()
        check_count("rows_per_label", self.rows_per_label)
        check_count("max_rows", 1 if self.max_rows is None else self.max_rows)
        check_choice("unshown", self.unshown, ("ignore", "negative"))

    def _budget(self) -> int:
        return self.max_rows or self.rows_per_label * len(self.label_names_)

    def _taught(self, Y: Any) -> Any:
        """The targets for labels with NaN where they were not shown, as an array or a tensor."""
        if self.unshown == "ignore":
            return Y
        return map_steps(np.nan_to_num, Y) if isinstance(Y, np.ndarray) else Y.nan_to_num()


def stack(*blocks: Matrix) -> Matrix:
    """Dense or sparse rows, one block after another. An empty block may have any width."""
    blocks = tuple(block for block in blocks if block.shape[0]) or blocks[-1:]
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], "csr")
    return np.concatenate(blocks)
