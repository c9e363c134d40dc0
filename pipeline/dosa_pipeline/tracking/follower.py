"""The process behind `follow`: logs each combination once all its seeds are in the store."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from dosa_pipeline.execution.companion import end_with_parent
from dosa_pipeline.tracking import ServerAway, lasting_imports, writer_lock

# A small sweep may be over before MLflow is even imported, so it is followed only if it lasts.
_SMALL_SWEEP = 100  # fits
_QUIET_START = 15  # seconds
_PAUSE = 1
_BATCH = 64  # combinations that are scored, and then logged together


def main(root: Path) -> None:
    end_with_parent()
    if hasattr(os, "nice"):
        os.nice(10)  # above Ray's workers, at 15: what is left for collect runs on one core
    sys.path.append(str(root))  # for users' metrics
    from dosa_pipeline.planning.plan import Plan
    from dosa_pipeline.storage.store import Store

    plan, store = Plan.read(root), Store(root)
    # What a search decides waits for collect, which knows the winner.
    plain = (each for each in plan.combinations if each.start is None and each.keys)
    waiting = [each for each in plain if not plan.studies[each.study]["tune"]]
    if len({key for each in waiting for key in each.keys} - store.finished()) < _SMALL_SWEEP:
        time.sleep(_QUIET_START)
    with lasting_imports():
        from dosa_pipeline.evaluation.scorer import Scorer
        from dosa_pipeline.tracking.sync import Tracker

    scorer = Scorer(root, plan)
    with writer_lock(root):
        while waiting:
            with suppress(ServerAway):
                tracker = Tracker(root, plan)
                while waiting:
                    finished = store.finished()
                    ready = [each for each in waiting if finished.issuperset(each.keys)]
                    for start in range(0, len(ready), _BATCH):
                        batch = ready[start : start + _BATCH]
                        tracker.log([scorer.score(each, finished) for each in batch])
                    waiting = [each for each in waiting if not finished.issuperset(each.keys)]
                    time.sleep(_PAUSE)
            time.sleep(_PAUSE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
