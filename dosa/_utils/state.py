"""Learned state as the one dictionary of named arrays that a saved model holds."""

from dataclasses import is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np
from scipy import sparse

Arrays = dict[str, np.ndarray]


def join_groups(**groups: Arrays) -> Arrays:
    return {f"{group}.{name}": a for group, arrays in groups.items() for name, a in arrays.items()}


def check_shapes(arrays: Arrays, expected: Arrays, *, exactly: bool = True) -> None:
    """Raise ValueError unless `arrays` has the expected shapes, and if `exactly` no more."""
    for name, array in expected.items():
        if name not in arrays:
            raise ValueError(f"{name} is missing")
        if arrays[name].shape != array.shape:
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {array.shape}")
    for name in sorted(arrays.keys() - expected.keys()) if exactly else ():
        raise ValueError(f"{name} does not fit the arguments")


def group_of(state: Arrays, group: str) -> Arrays:
    prefix = f"{group}."
    return {name.removeprefix(prefix): a for name, a in state.items() if name.startswith(prefix)}


def flatten(value: Any, name: str) -> Arrays:
    """An array, a text, a sparse matrix, sequences, None, or a dictionary or dataclass of those.

    NaN is stored as a mask, since in any other array it is a sign of damage.
    """
    if sparse.issparse(value):
        value = {part: getattr(value, part) for part in ("data", "indices", "indptr", "shape")}
    elif isinstance(value, np.ndarray) and value.dtype == object and np.ndim(value[0]) == 2:
        value = {"steps": np.concatenate(list(value)), "ends": np.cumsum(list(map(len, value)))}
    elif isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isnan(value).any():
        value = {"values": np.nan_to_num(value), "unknown": np.isnan(value)}
    elif is_dataclass(value):
        value = vars(value)
    if not isinstance(value, dict):
        return {} if value is None else {name: np.asarray(value)}
    return {k: a for key, part in value.items() for k, a in flatten(part, f"{name}/{key}").items()}


def unflatten(arrays: Arrays, name: str, owner: type | None = None) -> Any:
    """The inverse of `flatten`. What `owner` annotates as a dataclass becomes one."""
    if name in arrays:
        return arrays[name].item() if arrays[name].dtype.kind == "U" else arrays[name]
    keys = (key.removeprefix(f"{name}/") for key in arrays if key.startswith(f"{name}/"))
    parts = {key: unflatten(arrays, f"{name}/{key}") for key in {k.split("/")[0] for k in keys}}
    if "indptr" in parts:
        matrix = sparse.csr_array(
            (parts["data"], parts["indices"], parts["indptr"]), parts["shape"]
        )
        matrix.check_format()
        return matrix
    if "ends" in parts:
        return np.fromiter(np.split(parts["steps"], parts["ends"][:-1]), object)
    if "unknown" in parts:
        return np.where(parts["unknown"], np.nan, parts["values"])
    hint = get_type_hints(owner)[name] if owner else None
    kind = next((each for each in (hint, *get_args(hint)) if is_dataclass(each)), dict)
    return kind(**parts) if parts else None  # type: ignore[operator]
