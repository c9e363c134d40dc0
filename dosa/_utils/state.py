"""Several groups of named arrays in the one dictionary that a saved model holds."""

import numpy as np

Arrays = dict[str, np.ndarray]


def join_groups(**groups: Arrays) -> Arrays:
    return {f"{group}.{name}": a for group, arrays in groups.items() for name, a in arrays.items()}


def group_of(state: Arrays, group: str) -> Arrays:
    prefix = f"{group}."
    return {name.removeprefix(prefix): a for name, a in state.items() if name.startswith(prefix)}
