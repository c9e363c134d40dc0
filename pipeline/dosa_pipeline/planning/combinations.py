"""Settings -> the combinations that the studies want, each checked. No data is needed."""

import inspect
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

from dosa._utils.errors import InputError, suggest
from dosa._utils.imports import import_object
from dosa.datasets.catalogue import catalogue
from dosa_pipeline.config import Grid, Method, Settings, Study, check_known, refusal
from dosa_pipeline.planning.metrics import Metric
from dosa_pipeline.planning.plan import Combination
from dosa_pipeline.planning.recipes import Recipe, construct, is_nested
from dosa_pipeline.planning.tuning import METRICS

_REQUIRED = inspect.Parameter.empty
_SET_ELSEWHERE = {"random_state": "seeds", "device": "ray.device"}


def combinations(settings: Settings) -> list[Combination]:
    """All combinations of the studies to run, in the order of params.yaml, still without keys."""
    _check_references(settings)
    found = []
    for name, study in settings.active.items():
        orders: list[str | None] = [*study.order] if study.protocol == "continual" else [None]
        entries = list(_entries(settings, study))
        for dataset, order, (method_name, varied, seeds) in product(
            study.datasets, orders, entries
        ):
            method = settings.methods[method_name]
            own = method.args | method.per_dataset.get(dataset, {})
            context = (order is not None, settings.ray.device == "cuda")
            with _blaming(f"methods.{method_name}"):
                defaults = _defaults(method.estimator)
                if all(defaults.get(name) is not _REQUIRED for name in varied):
                    _recipe(method, own, *context)
            with _blaming(f"studies.{name}.compare.{method_name}"):
                recipe, arguments = _recipe(method, own | varied, *context)
            before_grid = {name: (defaults | own).get(name) for name in varied}
            method_arguments = arguments | _plain(before_grid)
            where = (name, dataset, study.labels, order, method_name, method.role)
            found.append(Combination(*where, varied, arguments, method_arguments, recipe, seeds))
    return found


def grid_points(grids: list[Grid]) -> list[dict[str, Any]]:
    """Each grid's full product, then that product with each lone change; no point twice.

    >>> grid_points([Grid(loss=["mm", "fmm"], one_at_a_time={"n_steps": [5]})])[1:3]
    [{'loss': 'fmm'}, {'loss': 'mm', 'n_steps': 5}]
    """
    points = {}
    for grid in grids:
        axes = grid.model_extra or {}
        lone = [{name: value} for name, values in grid.one_at_a_time.items() for value in values]
        for change, values in product([{}, *lone], product(*axes.values())):
            point = dict(zip(axes, values, strict=True)) | change
            points[json.dumps(point, sort_keys=True, default=str)] = point
    return list(points.values())


def _entries(settings: Settings, study: Study) -> Iterator[tuple[str, dict[str, Any], list[int]]]:
    """A study's methods, grid points and seeds. Baselines join with the first seed alone."""
    seeds = study.seeds or settings.seeds
    for name, grids in study.compare.items():
        for point in grid_points(grids):
            yield name, point, seeds
    for name in settings.baselines if study.baselines is None else study.baselines:
        needs_tasks = settings.methods[name].sees != "task"
        if name not in study.compare and (study.protocol == "continual" or not needs_tasks):
            yield name, {}, seeds[:1]


def _check_references(settings: Settings) -> None:
    named = catalogue()
    for name in settings.datasets:
        if name in named:
            raise refusal(f"datasets.{name}", "a built-in data set has this name. Choose another.")
    known = [*settings.datasets, *named]
    for name, method in settings.methods.items():
        check_known(f"methods.{name}.per_dataset", method.per_dataset, known)
    for name, study in settings.studies.items():
        check_known(f"studies.{name}.datasets", study.datasets, known)
        for dataset in settings.datasets.keys() & study.datasets:
            if study.protocol == "continual" and settings.datasets[dataset].tasks is None:
                reason = f"the continual study {name!r} needs its 'tasks', as in 'tasks: 3'."
                raise refusal(f"datasets.{dataset}", reason)
    for name, study in settings.active.items():
        for metric, path in study.metrics.items():
            with _blaming(f"studies.{name}.metrics.{metric}"):
                Metric.of(metric, _callable(path))
        if study.tune:
            check_known(
                f"studies.{name}.tune.metric", [study.tune.metric], [*METRICS, *study.metrics]
            )


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise refusal(key, str(error)) from None


def _recipe(
    method: Method, args: dict[str, Any], continual: bool, cuda: bool
) -> tuple[Recipe, dict[str, Any]]:
    try:
        text = json.dumps(args)
    except TypeError as error:
        raise InputError(f"an argument is no number, text, list or mapping: {error}.") from None
    return _checked_recipe(method.estimator, text, method.sees, continual, cuda)


@cache
def _checked_recipe(
    estimator: str, args_text: str, sees: str, continual: bool, cuda: bool
) -> tuple[Recipe, dict[str, Any]]:
    args = json.loads(args_text)
    arguments = _all_arguments(estimator, args)
    model = construct(estimator, args, seed=0)
    learns_tasks = hasattr(model, "fit_task")
    if not hasattr(model, "predict") or not (hasattr(model, "fit") or (continual and learns_tasks)):
        raise InputError(f"{estimator} needs the methods fit(X, Y) and predict(X).")
    if sees != "task" and not continual:
        raise InputError(f"'sees: {sees}' is for a study with 'protocol: continual'.")
    if sees == "old_labels" and not learns_tasks:
        raise InputError(
            f"'sees: old_labels' needs fit_task(X, Y, labels), which {estimator} lacks."
        )
    recipe = Recipe(estimator, args, sees, continual and sees == "task" and not learns_tasks)
    if not hasattr(model, "capabilities"):
        has_device = "device" in inspect.signature(import_object(estimator)).parameters
        return replace(recipe, takes_gpu=has_device), arguments
    model.check_arguments()
    if estimator.startswith("dosa."):  # in our classifiers, any text with a dot names code
        for path in recipe.import_paths():
            import_object(path)
    engine = model.capabilities().engine
    if cuda and engine == "fused":
        return _checked_recipe(
            estimator, json.dumps(args | {"engine": "torch"}), sees, continual, cuda
        )
    return replace(recipe, engine=engine, takes_gpu=engine == "torch"), arguments


def _callable(path: str) -> Any:
    if not re.fullmatch(r"\w+([.:]\w+)+", path) or not callable(found := import_object(path)):
        raise InputError(
            f"{path!r} is not the import path of a class or function, like 'mine.Model'."
        )
    return found


@cache
def _defaults(estimator: str) -> dict[str, Any]:
    parameters = inspect.signature(_callable(estimator)).parameters.values()
    return {
        each.name: each.default
        for each in parameters
        if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        and each.name not in _SET_ELSEWHERE
    }


def _all_arguments(estimator: str, args: dict[str, Any]) -> dict[str, Any]:
    """The given arguments and the defaults of the rest, as JSON holds them."""
    defaults = _defaults(estimator)
    parameters = inspect.signature(import_object(estimator)).parameters.values()
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters)
    for name, value in args.items():
        if name in _SET_ELSEWHERE:
            raise InputError(f"{name!r} is not given here: '{_SET_ELSEWHERE[name]}' sets it.")
        if name not in defaults and not takes_any:
            raise InputError(f"{estimator} has no argument {name!r}. {suggest(name, defaults)}")
        if is_nested(value):
            _all_arguments(value["estimator"], value.get("args") or {})
    for name, value in (defaults | args).items():
        if value is _REQUIRED:
            raise InputError(f"{estimator} needs the argument {name!r}.")
    return _plain(dict(sorted((defaults | args).items())))


def _plain(value: Any) -> Any:
    if value is _REQUIRED:
        return None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
