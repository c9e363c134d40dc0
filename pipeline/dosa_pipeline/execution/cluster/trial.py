"""A Tune trial, as a worker runs it."""

import time
from typing import Any, Self

import ray
from ray import tune

from dosa_pipeline.execution.fit_process import FitProcess
from dosa_pipeline.execution.fitting import run_job
from dosa_pipeline.planning.jobs import Job

_IDLE_SECONDS = 0.05


class JobParcel:
    """A job in a trial's config, which Tune would otherwise copy and print, rows and all."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class FitTrial(tune.Trainable):
    """Runs the job of its config, then idles until it is stopped. The actor lives on."""

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        self._runner, self._data = shared["runner"], shared["data"]
        self._limited = FitProcess()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        if "parcel" not in self.config:
            time.sleep(_IDLE_SECONDS)
            return {"outcomes": None}
        job = self.config.pop("parcel").job  # or it would travel back with the result
        # A node fetches a data set when it first needs it, and its workers share that copy.
        data = ray.get(self._data[job.dataset])
        node = ray.get_runtime_context().get_node_id()
        how = self._limited.run if job.limits else run_job
        return {"outcomes": self._runner.run(job, data, self.config["device"], node, how)}

    def cleanup(self) -> None:
        self._limited.close()
