"""Running a fitted network. The network alone picks the routine, not the engine that trained it."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dosa._numerics.rows import ScaledRows
from dosa.base import block_size
from dosa.snn.job import NetworkSettings, State


def scores(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """y⁺ − y⁻."""
    score = _routines(settings).scores
    return np.concatenate(
        [score(settings, weights, some, seed) for some in _blocks(settings, rows)]
    )


def features(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """What enters the head, pooled over the steps: (rows, neurons)."""
    pool = _routines(settings).features
    return np.concatenate([pool(settings, weights, some, seed) for some in _blocks(settings, rows)])


def encode(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """The input from which `scores` starts: (steps, rows, features)."""
    return _routines(settings).inputs(settings, weights, rows.dense(), seed)


def count_operations(
    settings: NetworkSettings, weights: State, blocks: Iterable[ScaledRows], seed: int
) -> dict[str, float]:
    """The counts of docs/cost.md. The encoder scales each feature once and compares each draw."""
    totals, n_rows = np.zeros(4), 0
    for rows in blocks:
        totals += _routines(settings).count_synapses(settings, weights, rows.dense(), seed)
        n_rows += rows.n_rows
    scalings = len(rows.background) * (settings.encoder != "spikes")
    comparisons = len(rows.background) * settings.n_steps * (settings.encoder == "poisson")
    spikes, accumulates, multiply_accumulates, dense = (totals / n_rows).tolist()
    return {
        "parameters": float(sum(array.size for array in weights.values()) + 2 * scalings),
        "spikes": spikes,
        "accumulates": accumulates + comparisons,
        "multiply_accumulates": multiply_accumulates + scalings,
        "dense_operations": dense + comparisons + scalings,
    }


def first_width(settings: NetworkSettings, n_features: int) -> int:
    """How many values reach the first linear map that is not the user's own."""
    width = n_features // settings.n_steps if settings.encoder == "spikes" else n_features
    if not settings.has_own_modules:
        return width
    from dosa.snn.torch import building

    return building.first_width(settings, width)


def _blocks(settings: NetworkSettings, rows: ScaledRows) -> Iterator[ScaledRows]:
    """Dense blocks. But the kernels sum currents in one order, so their zeros can be skipped."""
    if settings.fits_kernels and settings.encoder == "direct" and not rows.background.any():
        yield rows
        return
    size = block_size(len(rows.background))
    for first in range(0, rows.n_rows, size):
        yield rows.take(slice(first, first + size)).dense()


def _routines(settings: NetworkSettings) -> Any:
    if settings.fits_kernels:
        from dosa.snn.fused import prediction as with_kernels

        return with_kernels
    from dosa.snn.torch import prediction as with_torch

    return with_torch
