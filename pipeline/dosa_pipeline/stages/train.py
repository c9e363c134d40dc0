"""Run the fits that the store lacks. Ray starts only if there are any."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from dosa._utils.errors import InputError
from dosa_pipeline import tracking
from dosa_pipeline.config import RaySettings, read_settings
from dosa_pipeline.evaluation.scorer import scoring_code
from dosa_pipeline.evaluation.scoring import scores_to_keep
from dosa_pipeline.execution.agenda import Agenda
from dosa_pipeline.execution.cluster.connection import connect
from dosa_pipeline.execution.companion import companion
from dosa_pipeline.execution.in_process import sweep_in_process
from dosa_pipeline.execution.machine import commit
from dosa_pipeline.execution.rehearsal import try_foreign_code
from dosa_pipeline.execution.runner import JobRunner
from dosa_pipeline.planning import keys
from dosa_pipeline.planning.fits import Fits
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.search import Search
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.storage.failures import Tally
from dosa_pipeline.storage.formats import write_json
from dosa_pipeline.storage.packs import pack_store
from dosa_pipeline.storage.store import Store


def run(root: Path, *, refit: bool = False) -> None:
    plan, settings = Plan.read(root), read_settings(root)
    with _alone_in(root) as store:
        plan.check_sources(root)
        store.remove_leftovers()
        if refit:
            winners = (key for each in chosen(root, plan) for key in each.keys)
            store.begin_refit(plan.studies, {*plan.keys, *winners})
        store.write_failures({})
        agenda = Agenda(plan, Fits(root, plan.studies, plan.datasets), store, _advise)
        try:
            if jobs := agenda.due():
                _sweep(root, plan, settings.ray, jobs, agenda, store.now())
        except KeyboardInterrupt:
            kept = f"{agenda.n_saved + agenda.n_saved_of_folds} fit(s) of this sweep are kept"
            print(f"{kept}. `dvc repro` goes on with the rest.", file=sys.stderr)
            raise
        finally:
            agenda.write_failures(at_once=True)
        # Whatever Tune made of it, a sweep is finished only if the store has every fit.
        finished, combinations = store.finished(), agenda.chosen
        _sum_up(agenda, plan.tally(combinations, finished, agenda.failures))
        store.end_refit(waiting=settings.studies.keys() - plan.studies.keys())
        pack_store(root)
        held = sorted(finished.intersection(key for each in combinations for key in each.keys))
        write_json(root / "data" / "trained.json", {"fits": len(held), "hash": keys.digest(held)})


def _sum_up(agenda: Agenda, tally: Tally) -> None:
    """Say what became of the fits, and raise unless the study is whole."""
    for line in agenda.warnings():
        print(line, file=sys.stderr)
    folds = f", and {agenda.n_saved_of_folds} more on folds" if agenda.n_saved_of_folds else ""
    print(f"Trained {agenda.n_saved} fit(s){folds}. {tally}")
    if lines := agenda.failure_summary():
        advice = "`dvc repro` retries only these. For a partial report, run"
        raise InputError("\n".join([*lines, f"{advice} `dosa stage collect report`."]))
    if tally.unfinished:
        raise InputError("The sweep ended with trials unfinished. Run it again.")


@contextmanager
def _alone_in(root: Path) -> Iterator[Store]:
    (root / "store" / "fits").mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / "store" / "sweep.lock", timeout=0)
    holder = tracking.scratch_folder(root) / "sweep"
    try:
        lock.acquire()
    except Timeout:
        who = holder.read_text() if holder.is_file() else "an earlier version of DOSA"
        raise InputError(
            f"Another sweep is running in {root}: {who}. Wait for it, or stop it."
        ) from None
    try:
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()}")
        yield Store(root)
    finally:
        lock.release()


def _advise(search: Search) -> None:
    from dosa_pipeline.execution.cluster.advisers import advise  # it imports Tune

    advise(search)


def _sweep(
    root: Path, plan: Plan, settings: RaySettings, jobs: list[Job], agenda: Agenda, now: float
) -> None:
    score = partial(scores_to_keep, scoring_code(root))
    runner = JobRunner(commit(root), settings.cpus_per_trial, plan.log_models, now, score)
    if settings.in_process:
        return sweep_in_process(jobs, agenda, runner, cuda=settings.device == "cuda")
    try_foreign_code(jobs, agenda.data, settings.time_limit)
    with ExitStack() as stack:
        stack.enter_context(tracking.follow(root))
        if any(job.spec.compiles for job in jobs):
            stack.enter_context(companion("dosa_pipeline.execution.warm_up", quiet=False))
        scratch = stack.enter_context(connect(settings, root, plan))
        with tracking.lasting_imports():
            from dosa_pipeline.execution.cluster.sweep import sweep_on_ray  # it imports Tune

        sweep_on_ray(jobs, agenda, runner, settings, scratch)
