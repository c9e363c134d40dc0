"""Making an estimator from its import path and arguments."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dosa._utils.imports import import_object

_PER_TASK = "dosa.baselines.PerTask"


@dataclass(frozen=True)
class EstimatorSpec:
    """How to make an estimator, what to show it, and what it says that it can do."""

    estimator: str  # import path of a class or a factory
    args: dict[str, Any]  # as params.yaml gives them
    sees: str = "task"
    per_task: bool = False  # it has no fit_task, so PerTask wraps it
    engine: str | None = None
    takes_gpu: bool = False
    takes_seed: bool = True
    takes_unknown_cells: bool = False
    seeds_together: bool = False
    compiles: bool = False

    def build(self, seed: int, device: str = "cpu", threads: int = 1) -> Any:
        model = construct(self.estimator, self.args, seed, device if self.takes_gpu else None)
        if self.engine and hasattr(model, "n_jobs") and "n_jobs" not in self.args:
            model.n_jobs = threads
        return import_object(_PER_TASK)(model) if self.per_task else model

    def mentions(self) -> list[str]:
        """The estimator, and each text among the arguments: it may name code or a file."""
        return [self.estimator, *texts_in(self.args), *[_PER_TASK] * self.per_task]

    def import_paths(self) -> list[str]:
        """Those of the mentions that are dotted."""
        return [text for text in self.mentions() if "." in text or ":" in text]


def construct(estimator: str, args: dict[str, Any], seed: int, device: str | None = None) -> Any:
    """Call a class or factory. It and every estimator within it get the seed and the device."""
    factory = import_object(estimator)
    given = {name: _resolve(value, seed, device) for name, value in args.items()}
    run = {"random_state": seed} | ({"device": device} if device else {})
    named = inspect.signature(factory).parameters
    model = factory(**given, **{name: value for name, value in run.items() if name in named})
    for path, value in parameters(model).items():
        name = path.rpartition("__")[2]
        if name in run and value != run[name] and (value is None or name == "device"):
            model.set_params(**{path: run[name]})
    return model


def parameters(model: Any) -> dict[str, Any]:
    """A scikit-learn estimator's parameters, with those of its parts as ``part__name``."""
    try:
        return model.get_params() if hasattr(model, "set_params") else {}
    except AttributeError:  # its constructor does not store each argument under its name
        return {}


def is_nested(value: Any) -> bool:
    """Whether an argument is itself an estimator: ``{estimator: PATH, args: {...}}``."""
    return isinstance(value, dict) and "estimator" in value and set(value) <= {"estimator", "args"}


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def _resolve(value: Any, seed: int, device: str | None) -> Any:
    if is_nested(value):
        return construct(value["estimator"], value.get("args") or {}, seed, device)
    if isinstance(value, dict):
        return {name: _resolve(item, seed, device) for name, item in value.items()}
    return [_resolve(item, seed, device) for item in value] if isinstance(value, list) else value
