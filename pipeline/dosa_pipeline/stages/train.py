"""Run the fits that the store lacks. Ray starts only if there are any."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from dosa._utils.errors import InputError
from dosa_pipeline import tracking
from dosa_pipeline.config import RaySettings, read_settings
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
from dosa_pipeline.storage.formats import write_json
from dosa_pipeline.storage.packs import pack_store
from dosa_pipeline.storage.store import Store


def run(root: Path, *, refit: bool = False) -> None:
    plan, store = Plan.read(root), Store(root)
    settings = read_settings(root).ray
    with _alone_in(store):
        plan.check_sources(root)
        store.remove_leftovers()
        store.write_failures({})
        agenda = Agenda(plan, Fits(root, plan.studies, plan.datasets), store, _advise, refit=refit)
        try:
            if jobs := agenda.due():
                _sweep(root, plan, settings, jobs, agenda)
        except KeyboardInterrupt:
            kept = f"{len(agenda.saved)} fit(s) of this sweep are kept, as are all earlier ones."
            print(f"{kept} `dvc repro` goes on with the rest.", file=sys.stderr)
            raise
        for line in agenda.warnings():
            print(line, file=sys.stderr)
        if summary := agenda.failure_summary():
            raise InputError(summary)
        # Whatever Tune made of it, a sweep is finished only if the store has every fit.
        wanted = sorted(agenda.wanted - agenda.causes.keys())
        if agenda.may_grow or not store.finished().issuperset(wanted):
            raise InputError("The sweep ended with trials unfinished. Run it again.")
        pack_store(root)
        write_json(
            root / "data" / "trained.json", {"fits": len(wanted), "hash": keys.digest(wanted)}
        )
        held = "all" if len(wanted) == len(agenda.wanted) else "the other"
        print(f"Trained {len(agenda.saved)} fit(s); {held} {len(wanted)} are in the store.")


@contextmanager
def _alone_in(store: Store) -> Iterator[None]:
    store.fits.mkdir(parents=True, exist_ok=True)
    lock = FileLock(store.folder / "sweep.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another sweep is running in {store.folder.parent}. Wait for it, or stop it."
        ) from None
    try:
        yield
    finally:
        lock.release()


def _advise(search: Search) -> None:
    from dosa_pipeline.execution.cluster.advisers import advise  # it imports Tune

    advise(search)


def _sweep(root: Path, plan: Plan, settings: RaySettings, jobs: list[Job], agenda: Agenda) -> None:
    runner = JobRunner(commit(root), settings.cpus_per_trial, plan.log_models)
    if settings.in_process:
        return sweep_in_process(jobs, agenda, runner, cuda=settings.device == "cuda")
    try_foreign_code(jobs, agenda.data, settings.time_limit)
    with ExitStack() as stack:
        stack.enter_context(tracking.follow(root))
        if any(job.recipe.compiles for job in jobs):
            stack.enter_context(companion("dosa_pipeline.execution.warm_up", quiet=False))
        scratch = stack.enter_context(connect(settings, root, plan))
        with tracking.lasting_imports():
            from dosa_pipeline.execution.cluster.sweep import sweep_on_ray  # it imports Tune

        sweep_on_ray(jobs, agenda, runner, settings, scratch)
