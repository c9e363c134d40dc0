"""The process behind `follow`: logs each combination once all its seeds are in the store."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from dosa_pipeline.execution.companion import end_with_parent
from dosa_pipeline.tracking import writer_lock

_QUIET_START = 15  # seconds: a shorter sweep is over before anyone looks
_PAUSE = 5


def main(root: Path) -> None:
    end_with_parent()
    if hasattr(os, "nice"):
        os.nice(10)  # above Ray's workers, at 15: what is left for collect runs on one core
    sys.path.append(str(root))  # for users' metrics
    time.sleep(_QUIET_START)
    with writer_lock(root):
        _log_for_ever(root)


def _log_for_ever(root: Path) -> None:
    from dosa_pipeline.evaluation.outcomes import Scorer
    from dosa_pipeline.planning.plan import Plan
    from dosa_pipeline.storage.store import Store
    from dosa_pipeline.tracking.sync import ServerAway, Tracker

    plan = Plan.read(root)
    scorer = Scorer(root, plan)
    # A tuned study's candidates wait for collect, which knows the winner.
    waiting = [each for each in plan.combinations if each.keys and not each.fold_keys]
    while True:
        with suppress(ServerAway):
            tracker = Tracker(root, plan)
            while True:
                finished = Store(root).finished()
                for combination in [each for each in waiting if finished.issuperset(each.keys)]:
                    tracker.log(scorer.outcome(combination))
                    waiting.remove(combination)
                time.sleep(_PAUSE)
        time.sleep(_PAUSE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
