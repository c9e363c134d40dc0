"""Checks of an estimator's arguments, with errors that name the argument and what it takes."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np

from dosa._utils.errors import InputError, suggest


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise InputError(f"{name}={value!r} is not known. {suggest(value, choices)}")


def check_count(name: str, value: Any, *, least: int = 1) -> None:
    _check(name, value, Integral, f"a whole number of at least {least}", min_val=least)


def check_number(
    name: str, value: Any, *, least: float = -math.inf, most: float = math.inf
) -> None:
    _check(
        name, value, Real, f"a finite number from {least} to {most}", min_val=least, max_val=most
    )


def check_positive(name: str, value: Any) -> None:
    _check(name, value, Real, "a finite number above 0", min_val=0, include_boundaries="neither")


def check_seed(value: Any) -> None:
    if not (value is None or isinstance(value, np.random.RandomState)):
        wanted = "0 or more: a whole number, a RandomState or None"
        _check("random_state", value, Integral, wanted, min_val=0)


def check_sample_weight(weights: Any, n_rows: int) -> np.ndarray | None:
    """A copy as floats, (rows,), or None."""
    if weights is None:
        return None
    try:
        weights = np.asarray(weights).astype(float)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold a number for each row.") from None
    weights = weights if weights.ndim else np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},), not {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError("sample_weight must hold finite numbers of 0 or more.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is no row to learn from.")
    return weights


def check_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """A number for each row's group, or None."""
    if groups is None:
        return None
    names = np.asarray(groups)
    if names.shape != (n_rows,):
        raise InputError(f"groups must have shape ({n_rows},), not {names.shape}.")
    return np.unique(names.astype(str) if names.dtype == object else names, return_inverse=True)[1]


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse what cannot fit, before the system would kill the process for it."""
    import psutil

    if n_bytes > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{what} need at least {n_bytes / 1e9:,.1f} GB of memory, but {free / 1e9:,.1f} GB are "
            f"free. {remedy}"
        )


def is_same_argument(first: Any, second: Any) -> bool:
    """Whether two values mean the same. A copy of a module is not equal to it, but prints alike."""
    if isinstance(first, Real) and isinstance(second, Real):
        return first == second
    return first is second or _plain_repr(first) == _plain_repr(second)


def _plain_repr(value: Any) -> str:
    return str(value) if isinstance(value, str) else re.sub(r" at 0x\w+", "", repr(value))


def _check(name: str, value: Any, kind: type, wanted: str, **bounds: Any) -> None:
    """`check_scalar`, which lets booleans, NaN and infinities pass and words its errors tersely."""
    from sklearn.utils import check_scalar  # slow to import, and some stages check nothing

    with suppress(TypeError, ValueError):
        check_scalar(value, name, kind, **bounds)
        if not isinstance(value, bool) and abs(value) < math.inf:
            return
    raise InputError(f"{name} must be {wanted}, not {value!r}.")
