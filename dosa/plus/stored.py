"""A model as named arrays, and back."""

from dataclasses import fields, is_dataclass
from typing import Any, get_args

import numpy as np

from dosa._numerics.features import FEATURE_KINDS
from dosa._utils.state import Arrays, group_of, join_groups
from dosa.plus.learning import PlusModel
from dosa.plus.running import MOST_TERMS


def to_arrays(part: Any) -> Arrays:
    """The keys are the paths of the fields, such as "layers.cells.step", and part of the format."""
    arrays = {name: value for name, value in vars(part).items() if isinstance(value, np.ndarray)}
    inner = {name: to_arrays(value) for name, value in vars(part).items() if is_dataclass(value)}
    return arrays | join_groups(**inner)


def from_arrays(arrays: Arrays, kind: Any = PlusModel) -> Any:
    parts: dict[str, Any] = {}
    for field in fields(kind):
        inner, *optional = get_args(field.type) or [field.type]
        if not is_dataclass(inner):
            parts[field.name] = arrays[field.name]
        else:
            group = group_of(arrays, field.name)
            parts[field.name] = from_arrays(group, inner) if group or not optional else None
    return kind(**parts)


def check(model: PlusModel, n_features: int) -> None:
    """Raise ValueError unless the arrays fit each other. The kernels trust their indices."""
    layers, state, n_labels = model.layers, model.state, len(model.readout.bias)
    for_labels = [model.readout.unit, *vars(model.calibration).values()]
    sound = {
        "cells": _have_length(vars(layers.cells).values(), len(layers.cells))
        and _index(layers.cells.feature, n_features),
        "gains": _have_length([layers.normaliser.gain, layers.kinds, *layers.edges], n_features),
        "kinds": _index(layers.kinds, len(FEATURE_KINDS)),
        "synapses": layers.wiring.ndim == 2 and _index(layers.wiring, len(layers.cells)),
        "weights": model.readout.weights.shape == (layers.n_hidden, n_labels)
        and _have_length(for_labels, n_labels),
    }
    if state:
        for_labels = [*vars(state.held_out).values(), state.tasks.task, state.tasks.prevalence]
        sound["counts"] = _have_length(for_labels, n_labels)
        sound["rates"] = state.tasks.rates.shape == (layers.n_hidden, len(state.tasks.sizes))
    if state and state.running:
        terms, size = state.running.terms, min(len(state.running.terms), MOST_TERMS)
        sound["sums"] = (
            _have_length([terms.ramp, terms.slope], len(layers.cells))
            and _index(terms.ramp, size + len(state.running.tail))
            and state.running.factor.shape == (size * (size + 1) // 2,)
        )
    for name in (name for name, fits in sound.items() if not fits):
        raise ValueError(f"its {name} do not fit the rest")


def _have_length(arrays: Any, length: int) -> bool:
    return all(len(array) == length for array in arrays)


def _index(indices: np.ndarray, length: int) -> bool:
    return indices.dtype.kind == "i" and bool(((indices >= 0) & (indices < length)).all())
