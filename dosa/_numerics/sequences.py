"""The layout of sequences, and of labels or scores at each of their steps.

Sequences are an array (rows, steps, columns), or a list or 1-D object array of (steps, columns)
arrays. Labels and scores with one answer for each sequence are a plain (rows, labels) table.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dosa._utils.errors import InputError

FOR_SEQUENCES = (
    "For (rows, steps, channels), use dosa.DOSASequenceClassifier, or wrap this classifier in "
    "dosa.baselines.OnTraces."
)
_LAYOUT = "(rows, steps, channels), or a list of (steps, channels) arrays"
_SWAP = "If it is (rows, channels, steps), swap the last two axes, as X.transpose(0, 2, 1) does."


def has_steps(cells: Any) -> bool:
    """Whether these are sequences, and not a table.

    >>> has_steps(np.zeros((2, 5, 3))), has_steps([np.zeros((5, 3))]), has_steps([[0, 1]])
    (True, True, False)
    """
    is_list = isinstance(cells, list | tuple) or (
        isinstance(cells, np.ndarray) and cells.dtype == object and cells.ndim == 1
    )
    if is_list:
        first: Any = cells[0] if len(cells) else ()
        return (first.ndim if hasattr(first, "ndim") else np.asarray(first, object).ndim) == 2
    return getattr(cells, "ndim", None) == 3


def lengths(sequences: Any) -> np.ndarray:
    """The steps of each sequence."""
    return np.array([len(sequence) for sequence in sequences], np.int64)


def as_rows(sequences: Sequence[np.ndarray]) -> np.ndarray:
    """A 1-D object array of the sequences, from which an array of indices can take rows."""
    return np.fromiter(sequences, object, len(sequences))


def pool_steps(cells: Any, name: str = "Y") -> Any:
    """The steps of all sequences as the rows of one table. A table stays as it is."""
    if not has_steps(cells):
        return cells
    if isinstance(cells, np.ndarray) and cells.ndim == 3:
        return cells.reshape(cells.shape[0] * cells.shape[1], cells.shape[2])
    try:
        return np.concatenate([np.asarray(sequence) for sequence in cells])
    except ValueError:
        raise InputError(
            f"Each sequence of {name} must be (steps, columns), with the same columns in all."
        ) from None


def laid_out_as(sequences: Any, pooled: np.ndarray) -> Any:
    """The inverse of `pool_steps`: a row of `pooled` for each step, in the form of `sequences`."""
    if getattr(sequences, "ndim", None) == 3:
        return pooled.reshape(*sequences.shape[:2], *pooled.shape[1:])
    parts = np.split(pooled, lengths(sequences).cumsum()[:-1])
    return as_rows(parts) if isinstance(sequences, np.ndarray) else parts


def map_steps(function: Callable[[np.ndarray], np.ndarray], cells: Any) -> Any:
    """Apply a function of a table, which keeps its rows, to a table or to all steps."""
    return laid_out_as(cells, function(pool_steps(cells))) if has_steps(cells) else function(cells)


def take_labels(Y: Any, columns: Any) -> Any:
    """``Y[..., columns]`` in any layout."""
    return map_steps(lambda table: table[:, columns], Y)


def sequence_labels(Y: Any) -> np.ndarray:
    """(rows, labels): 1 if a label is on at any step, NaN if it is unknown at all, else 0.

    >>> sequence_labels([np.array([[0, 0, np.nan], [1, np.nan, np.nan]])]).tolist()
    [[1.0, 0.0, nan]]
    """
    return np.array([np.fmax.reduce(steps) for steps in Y]) if has_steps(Y) else Y


def check_same_steps(first: Any, second: Any, names: tuple[str, str]) -> None:
    """Refuse two sets of sequences whose steps do not pair up."""
    own, other = lengths(first), lengths(second)
    if len(own) != len(other):
        raise InputError(f"{names[0]} has {len(own)} sequences, but {names[1]} has {len(other)}.")
    for row in np.flatnonzero(own != other)[:1]:
        raise InputError(
            f"Sequence {row} has {own[row]} steps in {names[0]}, but {other[row]} in {names[1]}. "
            "Both must be laid out as (rows, steps, columns), not (rows, columns, steps)."
        )


def checked_sequences(X: Any, n_channels: int | None = None) -> np.ndarray:
    """A 1-D object array of finite (steps, channels) arrays, with `n_channels` if that is given."""
    if not has_steps(X) or not len(X):
        found = f"has shape {X.shape}" if hasattr(X, "shape") else "is not"
        raise InputError(
            f"X must be {_LAYOUT}, but it {found}. Give one sequence as [X], a single channel as "
            "X[..., None], and a table to DOSAClassifier."
        )
    rows = [checked_steps(steps, f"Sequence {row} of X") for row, steps in enumerate(X)]
    expected = n_channels or rows[0].shape[1]
    for row, steps in enumerate(rows):
        if not len(steps):
            raise InputError(f"Sequence {row} of X has no steps. Drop it.")
        if steps.shape[1] != expected:
            other = "the model was fitted on" if n_channels else "sequence 0 has"
            raise InputError(
                f"Sequence {row} of X has {steps.shape[1]} channels, but {other} {expected}. "
                f"X must be {_LAYOUT}. {_SWAP}"
            )
    return as_rows(rows)


def checked_steps(steps: Any, name: str) -> np.ndarray:
    """One sequence, as finite numbers. Spikes keep their small type."""
    try:
        array = np.asarray(steps)
        array = array if array.dtype.kind in "biufc" else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a (steps, channels) array of numbers: {error}") from None
    if array.ndim != 2 or not array.shape[1] or array.dtype.kind == "c":
        raise InputError(
            f"{name} must be a (steps, channels) array of real numbers, but it has shape "
            f"{array.shape} and type {array.dtype}."
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        step, channel = np.argwhere(~np.isfinite(array))[0]
        raise InputError(
            f"{name} holds NaN or infinity, first at step {step} of channel {channel}. Fill a gap "
            "in a signal, for example with the last known value. Do not pad: sequences in a list "
            "may differ in length."
        )
    return array


def warn_if_transposed(sequences: np.ndarray) -> None:
    """Warn of far more channels than steps, or of more that also change as smoothly as time."""
    n_steps, n_channels = sequences[0].shape
    if np.ptp(lengths(sequences)) or not 1 < n_steps < n_channels:
        return
    sample = np.array(list(sequences[:32]), float)
    down, across = (np.square(np.diff(sample, axis=axis)).mean() for axis in (1, 2))
    if n_channels >= 10 * n_steps or 2 * across < down:
        warnings.warn(
            f"X is read as (rows, steps, channels), with {n_steps} steps of {n_channels} channels. "
            f"{_SWAP}",
            stacklevel=7,
        )
