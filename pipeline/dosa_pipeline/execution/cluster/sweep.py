"""Running jobs as Tune trials on CPUs and GPUs: workers are reused, watched and replaced."""

import logging
import os
import time
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dosa._utils.errors import InputError
from dosa_pipeline.config import RaySettings
from dosa_pipeline.execution.agenda import Agenda
from dosa_pipeline.execution.cluster.connection import can_hold, cluster_address
from dosa_pipeline.execution.cluster.trial import FitTrial
from dosa_pipeline.execution.fitting import Outcome
from dosa_pipeline.execution.job_queue import DEVICES, JobQueue
from dosa_pipeline.execution.runner import JobRunner
from dosa_pipeline.planning.jobs import Job

_ATTEMPTS = 3  # for a job whose worker or node dies under it
_PENDING_FOR_AUTOSCALER = 200
_NODE_PATIENCE_SECONDS = 60
_WORKER_PATIENCE_SECONDS = 60


def sweep_on_ray(
    jobs: list[Job], agenda: Agenda, runner: JobRunner, settings: RaySettings, scratch: Path
) -> None:
    """Run these jobs, and all that the agenda adds, in one Tune run on the connected Ray."""
    device = settings.device
    if not settings.wait_for_nodes:
        _require(settings, "cuda" if device == "cuda" else "cpu")
    if device == "auto" and not can_hold(_needs(settings, "cuda")):
        device = "cpu"
    # Each pending trial costs the driver time, so a private Ray gets only enough to stay fed.
    most_pending = int(ray.cluster_resources().get("CPU", 0)) + 1
    if cluster_address(settings):
        most_pending = max(most_pending, _PENDING_FOR_AUTOSCALER)
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = "1000000"  # the feed keeps count instead
    feed = _Feed(JobQueue(device, agenda.data), most_pending)
    groups = {each: tune.PlacementGroupFactory([_needs(settings, each)]) for each in DEVICES}
    datasets = {job.dataset for job in jobs} | agenda.searched_datasets
    data = {name: ray.put(agenda.data[name]) for name in datasets}
    trainable = tune.with_parameters(FitTrial, runner=runner, data=data)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are summed up at the end
    with agenda.progress.show(), warnings.catch_warnings(action="ignore"), suppress(_AllSettled):
        tune.run(
            tune.with_resources(trainable, lambda config: groups[config["device"]]),
            name="sweep",
            num_samples=-1,
            search_alg=feed,
            scheduler=_Handover(feed, agenda),
            callbacks=[_Watch(jobs, feed, agenda, settings)],
            reuse_actors=True,
            storage_path=str(scratch),
            trial_dirname_creator=lambda trial: "trials",  # they write nothing
            verbose=0,
        )


def _needs(settings: RaySettings, device: str) -> dict[str, float]:
    gpus = {"GPU": settings.gpus_per_trial} if device == "cuda" else {}
    return {"CPU": settings.cpus_per_trial} | gpus


def _require(settings: RaySettings, device: str) -> None:
    """Tune would wait for ever for resources that no node has."""
    if not can_hold(_needs(settings, device)):
        lack, remedy = f"{settings.cpus_per_trial} CPU(s)", "Lower ray.cpus_per_trial"
        if device == "cuda":
            lack, remedy = f"a GPU and {lack}", "Set ray.device to auto or cpu"
        raise InputError(
            f"No Ray node has {lack} for a trial. {remedy}, add a node, or set "
            "ray.wait_for_nodes to wait for the autoscaler."
        )


class _AllSettled(Exception):
    """Leaves Tune before its closing snapshot and analysis, which read every trial again."""


class _Feed(Searcher):
    """Makes trials: one for each worker that has become free, and some that wait for new workers.

    A trial gets its job only when it starts. Tune would otherwise give a free worker to the oldest
    pending trial, and so kill the worker that is just starting for that one.
    """

    def __init__(self, queue: JobQueue, most_pending: int) -> None:
        super().__init__()
        self.queue, self._most_pending = queue, most_pending
        self.pending: dict[str, set[str]] = {device: set() for device in DEVICES}
        self.idle_since: dict[str, dict[str, float]] = {device: {} for device in DEVICES}
        self.freed: list[str] = []  # the devices of the workers that wait for a trial

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        device = (
            self.freed.pop() if self.freed else next(filter(self._lacks_workers, DEVICES), None)
        )
        if device is None:
            return None
        self.pending[device].add(trial_id)
        return {"device": device}

    def _lacks_workers(self, device: str) -> bool:
        unserved = self.queue.length(device) - len(self.idle_since[device])
        return len(self.pending[device]) < min(unserved, self._most_pending)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        """The store is the only state worth keeping."""


class _Handover(FIFOScheduler):
    """Ends a finished trial when there is a job for its worker, or none is to be expected.

    Tune kills a worker that no trial needs. A search's next fits may be a moment away, and a new
    worker would spend seconds on imports.
    """

    def __init__(self, feed: _Feed, agenda: Agenda) -> None:
        super().__init__()
        self._feed, self._agenda = feed, agenda

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts the pending ones anyway, without this search through all that are over."""

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        feed, device, now = self._feed, trial.config["device"], time.monotonic()
        idle = now - feed.idle_since[device].setdefault(trial.trial_id, now)
        others_wait = any(map(feed.queue.length, DEVICES))  # the other device may need its CPU
        if feed.queue.length(device):
            feed.freed.append(device)
        elif self._agenda.may_grow and not others_wait and idle < _WORKER_PATIENCE_SECONDS:
            return self.CONTINUE
        del feed.idle_since[device][trial.trial_id]
        return self.STOP


class _Watch(tune.Callback):
    """Settles jobs, ends trials that pass their time limit, and requeues the jobs that died."""

    def __init__(self, jobs: list[Job], feed: _Feed, agenda: Agenda, settings: RaySettings) -> None:
        self._feed, self._queue, self._agenda, self._settings = feed, feed.queue, agenda, settings
        self._running: dict[Trial, Job] = {}
        self._deaths: Counter[Job] = Counter()
        self._deadlines: dict[Trial, float] = {}
        self._arrived: list[tuple[Job, list[Outcome]]] = []
        self._next_look = 0.0
        self._last_held = dict.fromkeys(DEVICES, time.monotonic())
        for job in jobs:
            self._queue.add(job)

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        if job := self._claim(trial):
            worker: Any = trial.temporary_state.ray_actor
            worker.assign.remote(job)  # it arrives before the first step
            if limit := self._settings.time_limit:
                self._deadlines[trial] = time.monotonic() + limit * len(job.fits)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        outcomes = result.pop("outcomes")  # or Tune keeps them
        if not (job := self._release(trial)):
            return
        failed = {each.key: each.cause for each in outcomes if each.traceback}
        if failed and self._falls_back(trial, job, next(iter(failed.values()))):
            again = {seed: key for seed, key in job.fits.items() if key in failed}
            self._queue.add(replace(job, fits=again))
            outcomes = [each for each in outcomes if each.key not in failed]
        self._arrived.append((job, outcomes))

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._feed.idle_since[trial.config["device"]].pop(trial.trial_id, None)
        self._claim(trial)  # a worker that cannot even start must not be replaced for ever
        if not (job := self._release(trial)):
            return
        self._deaths[job] += 1
        last_word = str(trial.get_error() or "unknown").strip().splitlines()[-1].strip()
        cause = f"its worker died {_ATTEMPTS} times. Ray's last word: {last_word}"
        if self._deaths[job] < _ATTEMPTS or self._falls_back(trial, job, cause):
            self._queue.add(job)
        else:
            self._fail(job, cause)

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        # Saving happens here, because Tune would blame an error in the other hooks on the trial.
        while self._arrived:
            for job in self._agenda.settle(*self._arrived.pop()):
                self._queue.add(job)
        if not self._running and not any(map(self._queue.length, DEVICES)):
            raise _AllSettled
        if (now := time.monotonic()) > self._next_look:
            self._next_look = now + 1
            self._notice_lost_nodes(now)
            self._end_overdue_trials(now)

    def _claim(self, trial: Trial) -> Job | None:
        """Give a trial that was pending the next job, if one is left."""
        device = trial.config["device"]
        if trial.trial_id in self._feed.pending[device]:
            self._feed.pending[device].remove(trial.trial_id)
            if self._queue.length(device):
                self._running[trial] = self._queue.take(device)
        return self._running.get(trial)

    def _release(self, trial: Trial) -> Job | None:
        self._deadlines.pop(trial, None)
        return self._running.pop(trial, None)

    def _falls_back(self, trial: Trial, job: Job, cause: str) -> bool:
        return trial.config["device"] == "cuda" and self._queue.fall_back(job, cause)

    def _end_overdue_trials(self, now: float) -> None:
        for trial in [trial for trial, deadline in self._deadlines.items() if deadline < now]:
            if job := self._release(trial):
                self._fail(job, f"it passed ray.time_limit, {self._settings.time_limit:g} s a fit.")
            if actor := trial.temporary_state.ray_actor:
                ray.kill(actor)  # works even on code that holds the GIL

    def _notice_lost_nodes(self, now: float) -> None:
        for device in DEVICES:
            if not self._queue.length(device) or self._settings.wait_for_nodes:
                self._last_held[device] = now
            elif now - self._last_held[device] > _NODE_PATIENCE_SECONDS:
                _require(self._settings, device)
                self._last_held[device] = now

    def _fail(self, job: Job, cause: str) -> None:
        self._arrived.append((job, [Outcome(key, cause=cause) for key in job.fits.values()]))
