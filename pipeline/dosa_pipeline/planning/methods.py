"""A method of params.yaml -> its checked spec, from what the estimator says in public."""

import inspect
import json
import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from dosa._utils.errors import InputError, suggest
from dosa._utils.imports import import_object
from dosa_pipeline.config import Method
from dosa_pipeline.planning.keys import is_ours
from dosa_pipeline.planning.specs import EstimatorSpec, construct, is_nested, parameters
from dosa_pipeline.storage.formats import from_json, to_json

REQUIRED = inspect.Parameter.empty
_SET_ELSEWHERE = {"random_state": "seeds", "device": "ray.device"}


def checked_spec(
    method: Method, args: dict[str, Any], by_task: bool, cuda: bool
) -> tuple[EstimatorSpec, dict[str, Any]]:
    """The spec, and all of the estimator's arguments with the defaults filled in."""
    try:
        text = json.dumps(to_json(args))
    except TypeError as error:
        raise InputError(f"an argument is no number, text, list or mapping: {error}.") from None
    return _checked_spec(method.estimator, text, method.sees, by_task, cuda)


@cache
def _checked_spec(
    estimator: str, args_text: str, sees: str, by_task: bool, cuda: bool
) -> tuple[EstimatorSpec, dict[str, Any]]:
    args = from_json(json.loads(args_text))
    _check_names(estimator, args)
    model = construct(estimator, args, seed=0)
    learns_tasks = hasattr(model, "fit_task")
    if not hasattr(model, "predict") or not (hasattr(model, "fit") or (by_task and learns_tasks)):
        raise InputError(f"{estimator} needs the methods fit(X, Y) and predict(X).")
    if sees != "task" and not by_task:
        raise InputError(
            f"'sees: {sees}' is for a study with 'protocol: continual' or 'class_incremental'."
        )
    if sees == "old_labels" and not learns_tasks:
        raise InputError(
            f"'sees: old_labels' needs fit_task(X, Y, labels), which {estimator} lacks."
        )
    if hasattr(model, "check_arguments"):
        model.check_arguments()
    takes = {*_named_arguments(estimator, args)}
    takes |= {path.rpartition("__")[2] for path in parameters(model)}
    per_task = by_task and sees == "task" and not learns_tasks
    facts: dict[str, Any] = {"takes_gpu": "device" in takes, "takes_seed": "random_state" in takes}
    if hasattr(model, "capabilities"):
        can = (_on_gpu(estimator, args) or model if cuda else model).capabilities()
        facts |= {
            "engine": can.engine,
            "takes_gpu": can.gpu,
            "takes_unknown_cells": can.unknown_cells and not per_task,
            "seeds_together": can.seeds_together and not per_task,
            "compiles": can.compiles,
        }
    spec = EstimatorSpec(estimator, args, sees, per_task, **facts)
    if all(map(is_ours, _estimators(estimator, args))):  # no trial run will find a wrong path
        for path in spec.import_paths():
            import_object(path)
    return spec, plain(
        dict(sorted((defaults(estimator) | _chosen(estimator, model) | args).items()))
    )


def _on_gpu(estimator: str, args: dict[str, Any]) -> Any:
    """The estimator set up for a GPU, unless its arguments rule that out."""
    model = construct(estimator, args, seed=0, device="cuda")
    try:
        return model if model.capabilities().gpu else None
    except InputError:
        return None


def _chosen(estimator: str, model: Any) -> dict[str, Any]:
    """What a factory has set, which its signature does not show."""
    if inspect.isclass(import_object(estimator)):
        return {}
    return {
        name: value
        for name, value in parameters(model).items()
        if "__" not in name and name not in _SET_ELSEWHERE
    }


def import_callable(path: str) -> Any:
    if not re.fullmatch(r"\w+([.:]\w+)+", path) or not callable(found := import_object(path)):
        raise InputError(
            f"{path!r} is not the import path of a class or function, like 'mine.Model'."
        )
    return found


@cache
def defaults(estimator: str) -> dict[str, Any]:
    """The default of each named argument; `REQUIRED` where it has none."""
    return {
        each.name: each.default
        for each in _signature(estimator).values()
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        and each.name not in _SET_ELSEWHERE
    }


def _signature(estimator: str) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(import_callable(estimator)).parameters)


def _nested(value: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if is_nested(value):
        yield value["estimator"], value.get("args") or {}
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _nested(item)


def _estimators(estimator: str, args: dict[str, Any]) -> Iterator[str]:
    yield estimator
    for inner in _nested(list(args.values())):
        yield from _estimators(*inner)


def _named_arguments(estimator: str, args: dict[str, Any]) -> Iterator[str]:
    for each in _estimators(estimator, args):
        yield from _signature(each)


def _check_names(estimator: str, args: dict[str, Any]) -> None:
    known = defaults(estimator)
    takes_any = any(each.kind == each.VAR_KEYWORD for each in _signature(estimator).values())
    if takes_any and inspect.isclass(owner := getattr(import_object(estimator), "__self__", None)):
        # A class method such as `recommended` hands its keywords to the class.
        passed_on = inspect.signature(owner).parameters
        takes_any = any(each.kind == each.VAR_KEYWORD for each in passed_on.values())
        known = dict.fromkeys(passed_on) | known
    for name in args:
        if name in _SET_ELSEWHERE:
            raise InputError(f"{name!r} is not given here: '{_SET_ELSEWHERE[name]}' sets it.")
        if name not in known and not takes_any:
            raise InputError(f"{estimator} has no argument {name!r}. {suggest(name, known)}")
    for name, value in (known | args).items():
        if value is REQUIRED:
            raise InputError(f"{estimator} needs the argument {name!r}.")
    for inner in _nested(list(args.values())):
        _check_names(*inner)


def plain(value: Any) -> Any:
    """An argument as JSON can hold it, for keys and records."""
    if value is REQUIRED:
        return None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        # A key that is text but reads like a number is quoted, so that 1 and "1" stay apart.
        names = (repr(name) if isinstance(name, str) and name.isdigit() else name for name in value)
        return dict(zip(map(str, names), map(plain, value.values()), strict=True))
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
