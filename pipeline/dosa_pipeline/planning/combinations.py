"""Settings -> the combinations that the studies want, each checked. No data is needed."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from dosa._utils.errors import InputError
from dosa.datasets.catalogue import catalogue
from dosa_pipeline.config import Grid, Increments, Settings, Study, check_known, refusal
from dosa_pipeline.planning.methods import (
    REQUIRED,
    checked_spec,
    defaults,
    import_callable,
    plain,
)
from dosa_pipeline.planning.metrics import LESS_IS_BETTER, MORE_IS_BETTER, import_metrics
from dosa_pipeline.planning.plan import Combination
from dosa_pipeline.planning.spaces import at_bound, with_point


def combinations(settings: Settings) -> list[Combination]:
    """All combinations of the studies to run, in the order of params.yaml, still without keys."""
    _check_references(settings)
    found = []
    for name, study in settings.active.items():
        entries = list(_entries(settings, study))
        for dataset in study.datasets:
            for cut, entry in product(_cuts(settings, study, dataset), entries):
                found.append(_combination(settings, name, dataset, cut, *entry))
    return found


def _combination(
    settings: Settings,
    study: str,
    dataset: str,
    cut: dict[str, Any],
    method_name: str,
    point: dict[str, Any],
    seeds: list[int],
    start: tuple[int, dict[str, Any]] | None = None,
) -> Combination:
    """One point of a method's grid, checked. `cut` holds `order`, `tasks` and `label_order`.

    A distribution is checked at both ends, and stays at the lower one until a search draws.
    `start` is the number and the point of a tuned grid, on top of which `point` goes.
    """
    method, varied = settings.methods[method_name], at_bound(point, upper=False)
    own = method.args | method.per_dataset.get(dataset, {})
    own = with_point(own, at_bound(start[1], upper=False)) if start else own
    context = (settings.studies[study].protocol != "plain", settings.ray.device == "cuda")
    with _blaming(f"methods.{method_name}"):
        before_grid = defaults(method.estimator) | own
        if all(before_grid.get(name) is not REQUIRED for name in varied):
            before_grid = checked_spec(method, own, *context)[1]
        else:
            before_grid = plain(before_grid)
    with _blaming(f"studies.{study}.compare.{method_name}"):
        checked_spec(method, with_point(own, at_bound(point, upper=True)), *context)
        spec, arguments = checked_spec(method, with_point(own, varied), *context)
    changed = [name if name in arguments else name.partition("__")[0] for name in varied]
    return Combination(
        study=study,
        dataset=dataset,
        labels=settings.studies[study].labels,
        method=method_name,
        role=method.role,
        varied=varied,
        arguments=arguments,
        method_arguments=arguments | {name: before_grid.get(name) for name in changed},
        spec=spec,
        seeds=seeds,
        start=start[0] if start else None,
        **cut,
    )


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
            points[json.dumps(plain(point), sort_keys=True)] = point
    return list(points.values())


def _cuts(settings: Settings, study: Study, dataset: str) -> list[dict[str, Any]]:
    """The ways in which a study cuts a data set into tasks."""
    if study.protocol != "class_incremental":
        return [
            {"order": order} for order in (study.order if study.protocol != "plain" else [None])
        ]
    source = settings.datasets.get(dataset)
    tasks = (source and source.tasks) or study.tasks
    if isinstance(tasks, int | Increments):
        sizes = {"tasks": tasks} if isinstance(tasks, int) else tasks.model_dump()
    else:
        sizes = {"tasks": tasks.labels}
    seeds = [None] if study.label_orders is None else list(range(study.label_orders))
    order = "file" if study.label_orders is None else "labels_shuffled"
    return [{"order": order, "tasks": sizes, "label_order": seed} for seed in seeds]


def _entries(settings: Settings, study: Study) -> Iterator[tuple[Any, ...]]:
    """A study's methods, grid points, seeds and starts. Baselines join with the first seed alone.

    Under `start_from` a point comes once for each start that the search may choose.
    """
    seeds = study.seeds or settings.seeds
    tuned = settings.studies[study.start_from].compare if study.start_from else {}
    for name, grids in study.compare.items():
        starts = [*enumerate(grid_points(tuned[name]))] if name in tuned else [None]
        for point, start in product(grid_points(grids), starts):
            yield name, point, seeds, start
    for name in settings.baselines if study.baselines is None else study.baselines:
        needs_tasks = settings.methods[name].sees != "task"
        if name not in study.compare and (study.protocol != "plain" or not needs_tasks):
            yield name, {}, seeds[:1]


def _check_references(settings: Settings) -> None:
    named = catalogue()
    for name, source in settings.datasets.items():
        # The other sets came later, so a user's own set may have one of their names.
        is_taken = name in named and named[name].kind in ("paper", "builtin")
        if is_taken and (source.path or source.loader):
            raise refusal(f"datasets.{name}", "a built-in data set has this name. Choose another.")
        if name not in named and not (source.path or source.loader):
            raise refusal(f"datasets.{name}", "it needs a 'path' or a 'loader'.")
    known = list(dict.fromkeys([*settings.datasets, *named]))
    for name, method in settings.methods.items():
        check_known(f"methods.{name}.per_dataset", method.per_dataset, known)
    for name, study in settings.studies.items():
        check_known(f"studies.{name}.datasets", study.datasets, known)
        for dataset in settings.datasets.keys() & study.datasets:
            source = settings.datasets[dataset]
            lacks_tasks = isinstance(source.tasks, Increments | None)
            if study.protocol == "continual" and lacks_tasks and (source.path or source.loader):
                reason = f"the continual study {name!r} needs its 'tasks', as in 'tasks: 3'."
                raise refusal(f"datasets.{dataset}", reason)
    for name, study in settings.active.items():
        for metric, own in study.metrics.items():
            with _blaming(f"studies.{name}.metrics.{metric}"):
                import_callable(own.function)
                import_metrics({metric: own.model_dump()})
        ranking = [*MORE_IS_BETTER, *LESS_IS_BETTER, *study.metrics]
        check_known(f"studies.{name}.headline", [study.headline], ranking)
        if study.tune:
            check_known(f"studies.{name}.tune.metric", [study.tune.metric], ranking)


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise refusal(key, str(error)) from None
