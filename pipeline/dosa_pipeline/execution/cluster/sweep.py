"""Running jobs as Tune trials: longest first, on CPUs and GPUs, watched and retried."""

import logging
import os
import time
import warnings
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dosa._utils.errors import InputError
from dosa_pipeline.config import RaySettings
from dosa_pipeline.execution.cluster.connection import can_hold, cluster_address
from dosa_pipeline.execution.cluster.trial import FitTrial
from dosa_pipeline.execution.progress import SweepProgress
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.storage.splits import SplitData

_ATTEMPTS = 3  # for a job whose worker or node dies under it
_PENDING_FOR_AUTOSCALER = 200
_NODE_PATIENCE_SECONDS = 60


class Sweep:
    """Runs lists of jobs on the connected Ray, and reports every outcome to `progress`."""

    def __init__(
        self,
        settings: RaySettings,
        data: dict[str, SplitData],
        progress: SweepProgress,
        scratch: Path,
        *,
        commit: str | None,
        keep_models: bool,
    ) -> None:
        self.settings, self.progress, self._scratch = settings, progress, scratch
        cpus: dict[str, float] = {"CPU": settings.cpus_per_trial}
        self.needs = {"cpu": cpus, "cuda": cpus | {"GPU": settings.gpus_per_trial}}
        if not settings.wait_for_nodes:
            self.require("cuda" if settings.device == "cuda" else "cpu")
        self._shared = {
            "data": {name: ray.put(each) for name, each in data.items()},
            "provenance": {"commit": commit, "threads": settings.cpus_per_trial},
            "keep_models": keep_models,
        }

    def require(self, device: str) -> None:
        """Tune would wait for ever for resources that no node has."""
        if not can_hold(self.needs[device]):
            lack, remedy = f"{self.settings.cpus_per_trial} CPU(s)", "Lower ray.cpus_per_trial"
            if device == "cuda":
                lack, remedy = f"a GPU and {lack}", "Set ray.device to auto or cpu"
            raise InputError(
                f"No Ray node has {lack} for a trial. {remedy}, add a node, or set "
                "ray.wait_for_nodes to wait for the autoscaler."
            )

    def run(self, jobs: list[Job], title: str) -> None:
        if not jobs:
            return
        wish = self.settings.device
        has_gpu = wish == "cuda" or (wish == "auto" and can_hold(self.needs["cuda"]))
        # Each pending trial costs the driver time, so a private Ray gets only enough to stay fed.
        pending = int(ray.cluster_resources().get("CPU", 0)) + 1
        if cluster_address(self.settings):
            pending = max(pending, _PENDING_FOR_AUTOSCALER)
        os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(2 * pending)
        queue = _Queue(jobs, has_gpu, pending)
        groups = {device: tune.PlacementGroupFactory([need]) for device, need in self.needs.items()}
        trainable = tune.with_parameters(FitTrial, jobs=jobs, **self._shared)
        logging.getLogger("ray.tune").setLevel(
            logging.CRITICAL
        )  # failures are summed up at the end
        self.progress.begin(jobs, title)
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                suppress(_AllRecorded),
            ):
                tune.run(
                    tune.with_resources(trainable, lambda config: groups[config["device"]]),
                    name="sweep",
                    num_samples=-1,
                    search_alg=queue,
                    scheduler=_OldestFirst(),
                    callbacks=[_Watch(self, queue)],
                    reuse_actors=True,
                    storage_path=str(self._scratch),
                    trial_dirname_creator=lambda trial: "trials",  # they write nothing
                    verbose=0,
                )
        finally:
            self.progress.end()


class _AllRecorded(Exception):
    """Leaves Tune before its closing snapshot and analysis, which read every trial again."""


class _Queue(Searcher):
    """Hands out jobs, longest first. Each device has its own line, so neither starves the other."""

    def __init__(self, jobs: list[Job], has_gpu: bool, most_pending: int) -> None:
        super().__init__()
        self.jobs, self._most_pending = jobs, most_pending
        self.lines: dict[str, deque[int]] = {"cuda": deque(), "cpu": deque()}
        self.pending: dict[str, set[str]] = {"cuda": set(), "cpu": set()}
        work = [job.work_per_fit * len(job.fits) for job in jobs]
        for index in sorted(range(len(jobs)), key=lambda index: -work[index]):
            self.lines["cuda" if has_gpu and jobs[index].recipe.takes_gpu else "cpu"].append(index)

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        waiting = [device for device, line in self.lines.items() if line]
        device = min(waiting, key=lambda device: len(self.pending[device]), default=None)
        if device is None or len(self.pending[device]) >= self._most_pending:
            return None
        self.pending[device].add(trial_id)
        return {"job": self.lines[device].popleft(), "device": device}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        """The store is the only state worth keeping."""


class _OldestFirst(FIFOScheduler):
    """Tune's own scheduler, without its search through all finished trials at every step."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[Trial] = deque()

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._waiting.append(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        while self._waiting and self._waiting[0].status != Trial.PENDING:
            self._waiting.popleft()
        return self._waiting[0] if self._waiting else None


class _Watch(tune.Callback):
    """Saves results, ends trials that pass their time limit, and requeues the jobs that died."""

    def __init__(self, sweep: Sweep, queue: _Queue) -> None:
        self._sweep, self._queue = sweep, queue
        self._open = set(range(len(queue.jobs)))
        self._deaths: Counter[int] = Counter()
        self._deadlines: dict[Trial, float] = {}
        self._arrived: list[tuple[int, Any]] = []
        self._next_look = 0.0
        self._last_held = dict.fromkeys(queue.lines, time.monotonic())

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._queue.pending[trial.config["device"]].discard(trial.trial_id)
        if limit := self._sweep.settings.time_limit:
            job = self._queue.jobs[trial.config["job"]]
            self._deadlines[trial] = time.monotonic() + limit * len(job.fits)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        self._deadlines.pop(trial, None)
        self._arrived.append((trial.config["job"], result.pop("outcomes")))  # or Tune keeps them

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        index, device = trial.config["job"], trial.config["device"]
        self._queue.pending[device].discard(trial.trial_id)
        self._deadlines.pop(trial, None)
        self._deaths[index] += 1
        if index in self._open and self._deaths[index] < _ATTEMPTS:
            self._queue.lines[device].appendleft(index)
        elif index in self._open:
            lines = str(trial.get_error() or "unknown").strip().splitlines()
            self._fail(
                index, f"its worker died {_ATTEMPTS} times. Ray's last word: {lines[-1].strip()}"
            )

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        # Saving happens here, because Tune would blame an error in the other hooks on the trial.
        while self._arrived:
            index, outcomes = self._arrived.pop()
            if index in self._open:
                self._open.remove(index)
                self._sweep.progress.record(self._queue.jobs[index], outcomes)
        if not self._open:
            raise _AllRecorded
        if (now := time.monotonic()) > self._next_look:
            self._next_look = now + 1
            self._end_overdue_trials(now)
            self._notice_lost_nodes(now)

    def _end_overdue_trials(self, now: float) -> None:
        for trial in [trial for trial, deadline in self._deadlines.items() if deadline < now]:
            del self._deadlines[trial]
            limit = self._sweep.settings.time_limit
            self._fail(trial.config["job"], f"it passed ray.time_limit, {limit:g} s a fit.")
            if actor := trial.temporary_state.ray_actor:
                ray.kill(actor)  # works even on code that holds the GIL

    def _notice_lost_nodes(self, now: float) -> None:
        for device, pending in self._queue.pending.items():
            if not pending or self._sweep.settings.wait_for_nodes:
                self._last_held[device] = now
            elif now - self._last_held[device] > _NODE_PATIENCE_SECONDS:
                self._sweep.require(device)
                self._last_held[device] = now

    def _fail(self, index: int, cause: str) -> None:
        self._open.discard(index)
        self._sweep.progress.fail(self._queue.jobs[index], cause)
