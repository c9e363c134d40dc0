"""Running a fitted network. The network alone picks the routine, not the engine that trained it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dosa._numerics.rows import ScaledRows
from dosa.snn.job import NetworkSettings, State

Block = tuple[NetworkSettings, State, ScaledRows, int]  # the last is the seed


def scores(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """y⁺ − y⁻ for dense rows, or for sparse ones where `takes_sparse_rows`."""
    return _routines(settings).scores(settings, weights, rows, seed)


def takes_sparse_rows(settings: NetworkSettings, background: np.ndarray) -> bool:
    """Currents are summed in the same order, so their zeros can be skipped."""
    return settings.fits_kernels and settings.encoder == "direct" and not background.any()


def encode(settings: NetworkSettings, weights: State, rows: ScaledRows, seed: int) -> np.ndarray:
    """The input from which `scores` starts: (steps, rows, features)."""
    return _routines(settings).inputs(settings, weights, rows, seed)


def count_operations(blocks: Iterable[Block]) -> dict[str, float]:
    """The counts of `dosa.cost`. The encoder scales each feature once and compares each draw."""
    totals, n_rows = np.zeros(4), 0
    for settings, weights, rows, seed in blocks:
        totals += _routines(settings).count_synapses(settings, weights, rows, seed)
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


def _routines(settings: NetworkSettings) -> Any:
    if settings.fits_kernels:
        from dosa.snn.fused import prediction as with_kernels

        return with_kernels
    from dosa.snn.torch import prediction as with_torch

    return with_torch
