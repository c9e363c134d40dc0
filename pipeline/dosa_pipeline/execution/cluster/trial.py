"""A Tune trial, as a worker runs it."""

import os
import time
from typing import Any

import ray
from ray import tune

from dosa_pipeline.execution.fit_process import FitProcess
from dosa_pipeline.execution.job_queue import BUNDLE_SECONDS
from dosa_pipeline.planning.jobs import Job


class FitTrial(tune.Trainable):
    """Each step runs the jobs that the driver has assigned, until the trial is stopped.

    The first step has none, and answers with the handle through which they are assigned.
    """

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        if config["device"] == "cpu":  # or torch's Adam would start CUDA, and take a GPU's memory
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._runner, self._data = shared["runner"], shared["data"]
        self._process = FitProcess(shared["time_limit"])
        self.assign([])

    def assign(self, jobs: list[Job], idle_seconds: float = 0.0) -> None:
        self._jobs, self._idle_seconds = jobs, idle_seconds

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.assign([])
        return True

    def step(self) -> dict[str, Any]:
        context, ended = ray.get_runtime_context(), []
        if not self._jobs:
            time.sleep(self._idle_seconds)
            return {"worker": None if self.iteration else context.current_actor, "ended": []}
        for job in self._jobs:
            started = time.monotonic()
            # A node fetches a data set when it first needs it, and its workers share that copy.
            place = ray.get(self._data[job.dataset]), self.config["device"], context.get_node_id()
            outcomes = self._runner.run(job, *place, self._process.run)
            ended.append((outcomes, time.monotonic() - started))
            if sum(seconds for _, seconds in ended) > 2 * BUNDLE_SECONDS:
                break  # they are not as short as the driver thought, so the rest go back
        return {"ended": ended}

    def cleanup(self) -> None:
        self._process.close()
