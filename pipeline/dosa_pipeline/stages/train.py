"""Run the fits that the store lacks. Ray starts only if there are any."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from dosa._utils.errors import InputError
from dosa_pipeline import tracking
from dosa_pipeline.config import read_settings
from dosa_pipeline.execution.cluster.connection import cluster_address, connect, report_odd_nodes
from dosa_pipeline.execution.companion import companion
from dosa_pipeline.execution.in_process import InProcessSweep
from dosa_pipeline.execution.machine import commit
from dosa_pipeline.execution.progress import SweepProgress
from dosa_pipeline.execution.rehearsal import try_foreign_code
from dosa_pipeline.planning import keys
from dosa_pipeline.planning.fits import Fits
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.storage.formats import write_json
from dosa_pipeline.storage.store import Store

if TYPE_CHECKING:
    from dosa_pipeline.execution.cluster.sweep import Sweep


def run(root: Path, *, refit: bool = False) -> None:
    plan, store = Plan.read(root), Store(root)
    with _alone_in(store):
        plan.check_sources(root)
        store.remove_leftovers()
        store.write_failures({})
        fits, progress = Fits(root, plan.studies, plan.datasets), SweepProgress(store)

        def final_jobs() -> list[Job]:
            done = progress.saved if refit else store.finished(with_model=plan.log_models)
            return fits.jobs(chosen(root, plan), done | progress.causes.keys())

        folds = fits.fold_jobs(plan.combinations, set() if refit else store.finished())
        if jobs := folds + final_jobs():
            with _sweep(root, plan, fits, jobs, progress) as sweep:
                sweep.run(folds, "Cross-validating")
                sweep.run(final_jobs(), "Training")
        if progress.causes:
            raise InputError(progress.failure_summary())
        # Whatever Tune made of it, a sweep is finished only if the store has every fit.
        if left := final_jobs():
            raise InputError(f"The sweep ended with {len(left)} trial(s) unfinished. Run it again.")
        wanted = sorted({key for each in chosen(root, plan) for key in each.keys})
        write_json(
            root / "data" / "trained.json", {"fits": len(wanted), "hash": keys.digest(wanted)}
        )
        print(f"Trained {len(progress.saved)} fit(s); all {len(wanted)} are in the store.")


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


@contextmanager
def _sweep(
    root: Path, plan: Plan, fits: Fits, jobs: list[Job], progress: SweepProgress
) -> Iterator["Sweep | InProcessSweep"]:
    settings = read_settings(root).ray
    if settings.in_process:
        yield InProcessSweep(
            settings, fits.data, progress, commit=commit(root), keep_models=plan.log_models
        )
        return
    try_foreign_code(jobs, fits.data, settings.time_limit)
    data = {job.dataset: fits.data[job.dataset] for job in jobs}
    modules = {module.partition(".")[0] for module in plan.sources}
    data_bytes = sum(path.stat().st_size for path in (root / "data" / "splits").iterdir())
    warm_up: AbstractContextManager[None] = nullcontext()
    if any(job.recipe.compiles for job in jobs):
        warm_up = companion("dosa_pipeline.execution.warm_up", quiet=False)
    with warm_up, connect(settings, modules, data_bytes) as scratch:
        from dosa_pipeline.execution.cluster.sweep import (
            Sweep,  # imports Ray, so only after `connect`
        )

        sweep = Sweep(
            settings, data, progress, scratch, commit=commit(root), keep_models=plan.log_models
        )
        if cluster_address(settings):
            report_odd_nodes()
        with tracking.follow(root):
            yield sweep
