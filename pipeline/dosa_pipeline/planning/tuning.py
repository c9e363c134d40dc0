"""The plan's combinations, with each tuned grid or space reduced to its winner."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from dosa_pipeline.planning.limits import left_out
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.planning.search import Search
from dosa_pipeline.planning.spaces import competes
from dosa_pipeline.storage.splits import SplitData
from dosa_pipeline.storage.store import Store

SEARCHES = "searches"  # the store's records of adaptive searches that are over


def entries(
    plan: Plan, store: Store, data_of: Callable[[str], SplitData]
) -> list[Combination | Search]:
    """The plan's combinations, with a search in place of those that compete."""
    grids = defaultdict(list)
    for index, each in enumerate(plan.combinations):
        grids[each.grid if plan.studies[each.study]["tune"] else index].append(each)
    found: list[Combination | Search] = []
    for rivals in grids.values():
        study = plan.studies[rivals[0].study]
        if competes(study, rivals[0].method, len(rivals)):
            found.append(Search(rivals, study, store, data_of))
        else:
            found += rivals
    return found


def chosen(root: Path, plan: Plan) -> list[Combination]:
    """The combinations whose fits are scored on the test rows.

    A search's winner has an empty `varied`, since it differs between data sets, and `tuning` holds
    `Search.outcome`. A search that is not over is one combination without keys.
    """
    store = Store(root)
    finished, lost = store.finished(), left_out(plan, store)

    def settle(search: Search) -> Combination:
        if not search.first.keys:  # its data set is missing
            return search.winner(None)
        if search.is_adaptive:
            return search.winner(store.read_record(SEARCHES, search.key))
        search.advance(finished, lost)
        return search.winner(search.outcome())

    found = entries(plan, store, cache(partial(SplitData.read, root)))
    return [settle(each) if isinstance(each, Search) else each for each in found]
