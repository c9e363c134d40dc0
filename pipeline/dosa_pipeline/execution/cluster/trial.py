"""A Tune trial, as a worker runs it."""

import time
from typing import Any

import ray
from ray import tune

from dosa_pipeline.execution.fit_process import FitProcess
from dosa_pipeline.execution.fitting import run_job
from dosa_pipeline.planning.jobs import Job

_IDLE_SECONDS = 0.05


class FitTrial(tune.Trainable):
    """Runs the job that it is assigned, then idles until it is stopped. The actor lives on."""

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        self._runner, self._data = shared["runner"], shared["data"]
        self._limited = FitProcess()
        self._job: Job | None = None

    def assign(self, job: Job) -> None:
        self._job = job

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        job, self._job = self._job, None
        if job is None:
            time.sleep(_IDLE_SECONDS)
            return {"outcomes": None}
        # A node fetches a data set when it first needs it, and its workers share that copy.
        data = ray.get(self._data[job.dataset])
        node = ray.get_runtime_context().get_node_id()
        how = self._limited.run if job.limits else run_job
        return {"outcomes": self._runner.run(job, data, self.config["device"], node, how)}

    def cleanup(self) -> None:
        self._limited.close()
