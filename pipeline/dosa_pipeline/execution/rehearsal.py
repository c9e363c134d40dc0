"""Trying users' code on a few rows before the sweep, so that a mistake shows in seconds."""

import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from dosa._utils.errors import InputError
from dosa_pipeline.execution.fitting import fit
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.keys import is_ours, is_users
from dosa_pipeline.storage.splits import Cut, Split, SplitData

_ROWS_PER_TASK = 40
_PATIENCE_SECONDS = 60.0


def few_rows(job: Job, data: SplitData) -> Split:
    """Evenly spaced rows of the first two tasks. They serve as test rows too."""
    tasks = []
    for task in job.cut.tasks[:2]:
        picks = np.unique(np.linspace(0, len(task.rows) - 1, _ROWS_PER_TASK).astype(int))
        tasks.append(replace(task, rows=task.rows[picks], test_rows=None))
    return data.take(Cut(tasks, held_out=Cut(tasks).rows))


def try_foreign_code(jobs: list[Job], data: dict[str, SplitData], time_limit: float | None) -> None:
    """Fit once with each estimator, loss or other part that is not ours, and stop at a mistake."""
    firsts: dict[tuple[object, ...], Job] = {}
    for job in jobs:
        paths = job.recipe.import_paths()
        if not is_ours(paths[0]) or any(map(is_users, paths)):
            firsts.setdefault((*paths, job.continual), job)
    for job in firsts.values():
        own, patience = data[job.dataset], min(time_limit or _PATIENCE_SECONDS, _PATIENCE_SECONDS)
        # Sound code may need more rows than a few, so a failure counts only if all rows confirm it.
        if _mistake(job, few_rows(job, own), patience) and (
            error := _mistake(job, own.take(job.cut), patience)
        ):
            if not isinstance(error, InputError):
                traceback.print_exception(error, file=sys.stderr)
            raise InputError(
                f"{job.name} failed when tried before the sweep, so nothing was trained. "
                f"{type(error).__name__}: {error}"
            )


class _OutOfPatience(BaseException):
    pass


def _mistake(job: Job, split: Split, patience: float) -> BaseException | None:
    try:
        with _giving_up_after(patience), warnings.catch_warnings(action="ignore"):
            fit(job, split, list(job.fits)[:1])
    except (_OutOfPatience, FloatingPointError):
        return None  # slowness and divergence are for the sweep to judge, fit by fit
    except (Exception, SystemExit) as error:
        return error
    return None


@contextmanager
def _giving_up_after(seconds: float) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise _OutOfPatience

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
