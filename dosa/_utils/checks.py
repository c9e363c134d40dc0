"""Checks of an estimator's arguments, with errors that name the argument and what it takes."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from dosa._utils.errors import InputError, suggest


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise InputError(f"{name}={value!r} is not known. {suggest(value, choices)}")


def check_count(name: str, value: Any, *, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(
    name: str, value: Any, *, least: float = -math.inf, most: float = math.inf
) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and least <= value <= most):
        raise InputError(f"{name} must be a finite number from {least} to {most}, not {value!r}.")


def check_positive(name: str, value: Any) -> None:
    check_number(name, value, least=0)
    if value == 0:
        raise InputError(f"{name} must be above 0.")
