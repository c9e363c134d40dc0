"""A study's limits on one fit, and the store's memory of the fits that passed them.

Limits are a mapping with `seconds`, `gigabytes`, both or neither.
"""

from collections.abc import Mapping
from typing import Any

from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.storage.failures import Failure, FailureKind
from dosa_pipeline.storage.store import Store

_RECORDS = "over_limit"


def stated_limits(study: Mapping[str, Any]) -> dict[str, float]:
    return {unit: amount for unit, amount in study["limits"].items() if amount}


def verdict(limits: Mapping[str, float], unit: str) -> Failure:
    """
    >>> verdict({"seconds": 90.0}, "seconds").cause
    'over the limit of 90 seconds'
    """
    return Failure(FailureKind.OVER_LIMIT, f"over the limit of {limits[unit]:g} {unit}")


def widest(several: list[dict[str, float]]) -> dict[str, float]:
    """Limits that allow whatever one of these allows.

    >>> widest([{"seconds": 5, "gigabytes": 1}, {"seconds": 9}])
    {'seconds': 9}
    """
    shared = (unit for unit in several[0] if all(unit in each for each in several))
    return {unit: max(each[unit] for each in several) for unit in shared}


def by_fit(plan: Plan) -> dict[str, dict[str, float]]:
    """A fit that several studies share gets the widest of their limits."""
    found: dict[str, dict[str, float]] = {}
    for each in plan.combinations:
        own = stated_limits(plan.studies[each.study])
        for key in each.keys + each.fold_keys:
            found[key] = widest([own, found.get(key, own)])
    return found


def remember(store: Store, key: str, limits: Mapping[str, float], failure: Failure) -> None:
    """Note the limit that the fit has passed, if that is why it failed."""
    for unit, amount in limits.items():
        if failure == verdict(limits, unit):
            known = store.read_record(_RECORDS, key) or {}
            store.write_record(_RECORDS, key, known | {unit: amount})


def recall(store: Store, key: str, limits: Mapping[str, float]) -> Failure | None:
    """The verdict on a fit that has already passed these limits, or higher ones."""
    passed = (store.read_record(_RECORDS, key) if limits else None) or {}
    return next(
        (verdict(limits, unit) for unit in limits if limits[unit] <= passed.get(unit, 0)), None
    )


def left_out(plan: Plan, store: Store) -> dict[str, Failure]:
    """The verdict on each fit of the plan that is known to be over its limits."""
    verdicts = {key: recall(store, key, limits) for key, limits in by_fit(plan).items()}
    return {key: failure for key, failure in verdicts.items() if failure}
