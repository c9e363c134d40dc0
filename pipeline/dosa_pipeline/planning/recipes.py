"""Making an estimator from its import path and arguments."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dosa._utils.imports import import_object


@dataclass(frozen=True)
class Recipe:
    """How to make an estimator, and what to show it."""

    estimator: str  # import path
    args: dict[str, Any]  # as params.yaml gives them
    sees: str = "task"
    per_task: bool = False  # it has no fit_task, so PerTask wraps it
    engine: str | None = None
    takes_gpu: bool = False

    def build(self, seed: int, device: str = "cpu", threads: int = 1) -> Any:
        model = construct(self.estimator, self.args, seed, device if self.takes_gpu else None)
        if self.engine and hasattr(model, "n_jobs") and "n_jobs" not in self.args:
            model.n_jobs = threads
        return import_object(_PER_TASK)(model) if self.per_task else model

    def import_paths(self) -> list[str]:
        """The estimator, and each argument that may name code."""
        dotted = (text for text in _strings(self.args) if "." in text or ":" in text)
        return [self.estimator, *dotted, *[_PER_TASK] * self.per_task]


_PER_TASK = "dosa.baselines.PerTask"


def construct(estimator: str, args: dict[str, Any], seed: int, device: str | None = None) -> Any:
    factory = import_object(estimator)
    given = {name: _resolve(value, seed) for name, value in args.items()}
    if "random_state" in inspect.signature(factory).parameters:
        given["random_state"] = seed
    return factory(**given, **({"device": device} if device else {}))


def is_nested(value: Any) -> bool:
    """Whether an argument is itself an estimator: ``{estimator: PATH, args: {...}}``."""
    return isinstance(value, dict) and "estimator" in value and set(value) <= {"estimator", "args"}


def _resolve(value: Any, seed: int) -> Any:
    if is_nested(value):
        return construct(value["estimator"], value.get("args") or {}, seed)
    return [_resolve(item, seed) for item in value] if isinstance(value, list) else value


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
