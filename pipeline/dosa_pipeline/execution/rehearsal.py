"""Trying users' code on a few rows before the sweep, so that a mistake shows in seconds."""

import sys
from contextlib import closing
from dataclasses import replace

import numpy as np

from dosa._utils.errors import InputError
from dosa_pipeline.execution.fit_process import FitProcess
from dosa_pipeline.execution.fitting import Outcome
from dosa_pipeline.planning.jobs import DIVERGED, Job
from dosa_pipeline.planning.keys import is_ours, is_users
from dosa_pipeline.storage.splits import Cut, SplitData

_ROWS_PER_TASK = 40
_PATIENCE_SECONDS = 60.0


def try_foreign_code(jobs: list[Job], data: dict[str, SplitData], time_limit: float | None) -> None:
    """Fit once with each estimator, loss or other part that is not ours, and stop at a mistake."""
    firsts: dict[tuple[object, ...], Job] = {}
    for job in jobs:
        paths = job.recipe.import_paths()
        if not is_ours(paths[0]) or any(map(is_users, paths)):
            firsts.setdefault((*paths, job.continual), job)
    with closing(FitProcess(warn=False)) as process:
        for job in firsts.values():
            seconds = min(filter(None, (_PATIENCE_SECONDS, time_limit, job.limits.get("seconds"))))
            seed = next(iter(job.fits))
            brief = replace(
                job, fits={seed: job.fits[seed]}, limits=job.limits | {"seconds": seconds}
            )
            own = data[job.dataset]
            # Sound code may need more rows than a few, so a failure counts only if all confirm it.
            if _mistake(process, replace(brief, cut=_few_rows(job.cut)), own) and (
                mistake := _mistake(process, brief, own)
            ):
                if not mistake.cause.startswith(InputError.__name__):
                    print(mistake.traceback, file=sys.stderr)
                raise InputError(
                    f"{job.name} failed when tried before the sweep, so nothing was trained. "
                    f"{mistake.cause}"
                )


def _few_rows(cut: Cut) -> Cut:
    """Evenly spaced rows of the first two tasks. They serve as test rows too."""
    tasks = []
    for task in cut.tasks[:2]:
        picks = np.unique(np.linspace(0, len(task.rows) - 1, _ROWS_PER_TASK).astype(int))
        tasks.append(replace(task, rows=task.rows[picks], test_rows=None))
    return Cut(tasks, held_out=Cut(tasks).rows)


def _mistake(process: FitProcess, job: Job, data: SplitData) -> Outcome | None:
    """Slowness, divergence and crashes are for the sweep to judge, fit by fit."""
    try:
        (outcome,) = process.run(job, data.take(job.cut), {"device": "cpu", "threads": 1}, False)
    except ChildProcessError:
        return None
    return outcome if outcome.traceback and not outcome.cause.startswith(DIVERGED) else None
