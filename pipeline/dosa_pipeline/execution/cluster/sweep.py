"""Running jobs on CPUs and GPUs. A Tune trial is one worker, and each of its steps runs jobs."""

import logging
import os
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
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
from dosa_pipeline.execution.job_queue import DEVICES, JobQueue
from dosa_pipeline.execution.runner import JobRunner, Outcomes
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.storage.failures import Failure, FailureKind

_IDLE_STEPS_A_SECOND = 80  # of all idle workers together, since each costs the driver time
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
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = "1000000"  # the crew keeps count instead
    queue = JobQueue(device, agenda.data)
    for job in jobs:
        queue.add(job)
    crew = _Crew(queue, agenda, settings, most_pending)
    groups = {each: tune.PlacementGroupFactory([_needs(settings, each)]) for each in DEVICES}
    datasets = {job.dataset for job in jobs} | agenda.searched_datasets
    data = {name: ray.put(agenda.data[name]) for name in datasets}
    trainable = tune.with_parameters(
        FitTrial, runner=runner, data=data, time_limit=settings.time_limit
    )
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are summed up at the end
    with agenda.progress.show(), warnings.catch_warnings(action="ignore"), suppress(_AllSettled):
        tune.run(
            tune.with_resources(trainable, lambda config: groups[config["device"]]),
            name="sweep",
            num_samples=-1,
            search_alg=_Feed(crew),
            scheduler=_Dismissal(crew),
            callbacks=[crew],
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
    """Makes a trial for each worker that the waiting jobs could use. Trials start without a job."""

    def __init__(self, crew: "_Crew") -> None:
        super().__init__()
        self._crew = crew

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        device = self._crew.hire(trial_id)
        return None if device is None else {"device": device}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        """The store is the only state worth keeping."""


class _Dismissal(FIFOScheduler):
    """Lets the crew say whether a trial goes on."""

    def __init__(self, crew: "_Crew") -> None:
        super().__init__()
        self._crew = crew

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts the pending ones anyway, without this search through all that are over."""

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        return self.CONTINUE if self._crew.serve(trial, result) else self.STOP


@dataclass
class _Worker:
    handle: Any
    jobs: list[Job] = field(default_factory=list)


class _Crew(tune.Callback):
    """Gives the trials their jobs, settles those, and queues again the ones whose worker died."""

    def __init__(
        self, queue: JobQueue, agenda: Agenda, settings: RaySettings, most_pending: int
    ) -> None:
        self._queue, self._agenda, self._settings = queue, agenda, settings
        self._most_pending = most_pending
        # These three go by the trial's id.
        self._workers: dict[str, _Worker] = {}
        self._pending: dict[str, set[str]] = {device: set() for device in DEVICES}
        self._idle_since: dict[str, dict[str, float]] = {device: {} for device in DEVICES}
        self._arrived: list[tuple[Job, Outcomes]] = []
        self._last_held = dict.fromkeys(DEVICES, time.monotonic())

    def hire(self, trial_id: str) -> str | None:
        """The device of a new trial, if one is needed."""
        for device in DEVICES:
            unserved = self._queue.length(device) - len(self._idle_since[device])
            if len(self._pending[device]) < min(unserved, self._most_pending):
                self._pending[device].add(trial_id)
                return device
        return None

    def serve(self, trial: Trial, result: dict[str, Any]) -> bool:
        """Take in a step's outcomes and assign the next jobs. Says whether the trial goes on."""
        name, device, now = trial.trial_id, trial.config["device"], time.monotonic()
        self._pending[device].discard(name)
        worker = self._workers.setdefault(name, _Worker(result.get("worker")))
        for job, (outcomes, seconds) in zip(worker.jobs, result["ended"], strict=False):
            self._queue.note_time(job, seconds)
            self._arrived.append((job, self._queue.retry(job, device, outcomes)))
        for job in worker.jobs[len(result["ended"]) :]:
            self._queue.add(job)
        worker.jobs, idle = self._queue.take(device, len(self._workers)), self._idle_since[device]
        if worker.jobs:
            idle.pop(name, None)
        elif not self._is_worth_keeping(now - idle.setdefault(name, now)):
            del idle[name], self._workers[name]
            return False
        # It arrives before Tune asks for the next step.
        worker.handle.assign.remote(worker.jobs, max(4, len(idle)) / _IDLE_STEPS_A_SECOND)
        return True

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        for name in ("ended", "worker"):  # or Tune keeps them
            result.pop(name, None)

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        name, device = trial.trial_id, trial.config["device"]
        self._pending[device].discard(name)
        self._idle_since[device].pop(name, None)
        worker = self._workers.pop(name, None)
        last_word = str(trial.get_error() or "unknown").strip().splitlines()[-1].strip()
        failure = Failure(FailureKind.CRASHED, f"its worker died. Ray's last word: {last_word}")
        # A worker that cannot even start must not be replaced for ever, so it costs a job a try.
        for job in worker.jobs if worker else self._queue.take(device, n_workers=1):
            outcomes: Outcomes = dict.fromkeys(job.fits.values(), failure)
            self._arrived.append((job, self._queue.retry(job, device, outcomes)))

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        # Saving happens here, because Tune would blame an error in the other hooks on the trial.
        while self._arrived:
            for job in self._agenda.settle(*self._arrived.pop(0)):
                self._queue.add(job)
        self._agenda.write_failures(at_once=False)
        if not self._has_waiting_jobs() and not any(each.jobs for each in self._workers.values()):
            raise _AllSettled
        self._notice_lost_nodes(time.monotonic())

    def _has_waiting_jobs(self) -> bool:
        return any(map(self._queue.length, DEVICES))

    def _is_worth_keeping(self, idle_seconds: float) -> bool:
        """A search's next fits may be a moment away, and a new worker spends seconds on imports.

        But jobs for the other device may need this worker's CPU.
        """
        is_patient = idle_seconds < _WORKER_PATIENCE_SECONDS
        return self._agenda.may_grow and is_patient and not self._has_waiting_jobs()

    def _notice_lost_nodes(self, now: float) -> None:
        for device in DEVICES:
            if not self._queue.length(device) or self._settings.wait_for_nodes:
                self._last_held[device] = now
            elif now - self._last_held[device] > _NODE_PATIENCE_SECONDS:
                _require(self._settings, device)
                self._last_held[device] = now
