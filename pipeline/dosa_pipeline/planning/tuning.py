"""The plan's combinations, with each tuned grid or space reduced to its winner."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from dosa_pipeline.planning.limits import left_out
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.planning.search import Search
from dosa_pipeline.planning.spaces import competes
from dosa_pipeline.storage.splits import SplitData
from dosa_pipeline.storage.store import Store

SEARCHES = "searches"  # the store's records of adaptive searches that are over


@dataclass(frozen=True)
class Entry:
    """One combination to be scored. If a search decides it, it has a version for each rival."""

    versions: list[Combination]
    search: Search | None = None

    def settled(self, outcome: dict[str, Any] | None) -> Combination:
        """The combination that `Search.outcome` leads to. Without an outcome it has no keys.

        A winner has an empty `varied`, since that differs between data sets.
        """
        first = self.versions[0]
        if self.search is None:
            return first
        if first.start is None:
            first = replace(first, varied={}, arguments=first.method_arguments)
        if outcome is None:
            return replace(first, keys=[], search_key=self.search.key)
        rival, numbers = self.search.choice(outcome)
        if first.start is None:
            return replace(self.versions[rival].at(numbers), varied={}, tuning=outcome)
        return self.versions[rival].starting_at(numbers)


def entries(plan: Plan, store: Store, data_of: Callable[[str], SplitData]) -> list[Entry]:
    """In the order of the plan."""
    groups: dict[Any, list[Combination]] = defaultdict(list)
    for index, each in enumerate(plan.combinations):
        is_tuned = plan.studies[each.study]["tune"]
        groups[each.grid if is_tuned else index - (each.start or 0)].append(each)
    searches = {
        rivals[0].grid: Search(rivals, study, store, data_of)
        for rivals in groups.values()
        if competes(study := plan.studies[rivals[0].study], rivals[0].method, len(rivals))
    }

    def search_of(each: Combination) -> Search | None:
        study = each.study if each.start is None else plan.studies[each.study]["start_from"]
        return searches.get((study, *each.grid[1:]))

    return [Entry(versions, search_of(versions[0])) for versions in groups.values()]


def chosen(root: Path, plan: Plan) -> list[Combination]:
    """The combinations whose fits are scored on the test rows, as far as the store decides."""
    store = Store(root)
    finished, failures = store.finished(), left_out(plan, store)

    @cache
    def outcome(search: Search | None) -> dict[str, Any] | None:
        if search is None or not search.first.keys:  # its data set is missing
            return None
        if search.is_adaptive:
            return store.read_record(SEARCHES, search.key)
        search.advance(finished, failures)
        return search.outcome()

    found = entries(plan, store, cache(partial(SplitData.read, root)))
    return [each.settled(outcome(each.search)) for each in found]
