"""What a search may vary: for each argument, a list of values or a distribution."""

from collections.abc import Mapping
from typing import Any

from dosa_pipeline.config import is_distribution
from dosa_pipeline.planning.specs import is_nested

Space = dict[str, list[Any] | dict[str, list[float]]]


def sampled_space(study: Mapping[str, Any], method: str) -> Space:
    """A method's space in a study of the plan. It is empty unless candidates are drawn."""
    if not study["tune"] or not study["tune"].get("num_samples") or method not in study["compare"]:
        return {}
    return {
        name: values[0] if is_distribution(values[0]) else values
        for name, values in study["compare"][method][0].items()
        if name != "one_at_a_time"
    }


def is_adaptive(study: Mapping[str, Any]) -> bool:
    """Whether the plan alone cannot tell which fits the study's searches need."""
    return any((study["tune"] or {}).get(key) for key in ("num_samples", "scheduler"))


def competes(study: Mapping[str, Any], method: str, n_points: int) -> bool:
    """Whether a method whose lists make that many points has more than one candidate."""
    is_drawn = any(map(is_distribution, sampled_space(study, method).values()))
    return bool(study["tune"]) and (n_points > 1 or is_drawn)


def at_bound(point: dict[str, Any], *, upper: bool) -> dict[str, Any]:
    """The point with each distribution replaced by its least or greatest value.

    >>> at_bound({"a": {"randint": [1, 4]}, "b": {"uniform": [0, 1]}, "c": "mm"}, upper=True)
    {'a': 3, 'b': 1.0, 'c': 'mm'}
    """
    bounds = {}
    for name, value in point.items():
        if is_distribution(value):
            ((kind, ends),) = value.items()
            bounds[name] = ends[upper] - upper if kind == "randint" else float(ends[upper])
    return point | bounds


def with_point(args: dict[str, Any], point: dict[str, Any]) -> dict[str, Any]:
    """Arguments changed to a point's. As in scikit-learn, ``part__name`` is a nested estimator's.

    >>> with_point({"part": {"estimator": "a.B"}}, {"part__depth": 2})
    {'part': {'estimator': 'a.B', 'args': {'depth': 2}}}
    """
    changed = dict(args)
    for name in sorted(point, key=lambda name: name.count("__")):  # a part before its arguments
        part, _, inner = name.partition("__")
        if inner and is_nested(nested := changed.get(part, {})):
            changed[part] = nested | {
                "args": with_point(nested.get("args") or {}, {inner: point[name]})
            }
        else:
            changed[name] = point[name]
    return changed
