"""Trying users' code on a few rows before the sweep, so that a mistake shows in seconds."""

import sys
from contextlib import closing
from dataclasses import replace

import numpy as np

from dosa._utils.errors import InputError
from dosa_pipeline.execution.fit_process import FitProcess
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.keys import is_ours, is_users
from dosa_pipeline.storage.failures import Failure, FailureKind
from dosa_pipeline.storage.splits import Cut, SplitData

_ROWS_PER_TASK = 40
_PATIENCE_SECONDS = 60.0
_MISTAKES = (FailureKind.RAISED, FailureKind.REFUSED)


def try_foreign_code(jobs: list[Job], data: dict[str, SplitData], time_limit: float | None) -> None:
    """Fit once with each estimator, loss or other part that is not ours, and stop at a mistake."""
    firsts: dict[tuple[object, ...], Job] = {}
    for job in jobs:
        paths = job.spec.import_paths()
        if not is_ours(paths[0]) or any(map(is_users, paths)):
            firsts.setdefault((*paths, job.continual), job)
    patience = min(_PATIENCE_SECONDS, time_limit or _PATIENCE_SECONDS)
    with closing(FitProcess(patience, warn=False)) as process:
        for whole in firsts.values():
            job, own = whole.seed_by_seed()[0], data[whole.dataset]
            # Sound code may need more rows than a few, so a failure counts only if all confirm it.
            if _mistake(process, replace(job, cut=_few_rows(job.cut)), own) and (
                mistake := _mistake(process, job, own)
            ):
                if mistake.kind != FailureKind.REFUSED:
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
    return replace(cut, tasks=tasks, held_out=Cut(tasks).rows)


def _mistake(process: FitProcess, job: Job, data: SplitData) -> Failure | None:
    """Slowness, divergence and crashes are for the sweep to judge, fit by fit."""
    (end,) = process.run(job, data.take(job.cut)).values()
    return end if isinstance(end, Failure) and end.kind in _MISTAKES else None
