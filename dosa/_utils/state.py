"""Several groups of named arrays in the one dictionary that a saved model holds."""

import numpy as np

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
