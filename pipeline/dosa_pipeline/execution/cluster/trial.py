"""A Tune trial, as a worker runs it."""

from typing import Any

import ray
from ray import tune

from dosa_pipeline.execution.fitting import run_job
from dosa_pipeline.execution.machine import describe_machine


class FitTrial(tune.Trainable):
    """Runs the job that its config numbers. The actor lives on, for job after job."""

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        self.shared = shared

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        job = self.shared["jobs"][self.config["job"]]
        # A node fetches a data set when it first needs it, and its workers share that copy.
        split = ray.get(self.shared["data"][job.dataset]).take(job.cut)
        provenance = describe_machine() | self.shared["provenance"]
        provenance |= {
            "device": self.config["device"],
            "node": ray.get_runtime_context().get_node_id(),
        }
        keep_models = self.shared["keep_models"] and job.cut.held_out is None  # not a fold's
        return {"outcomes": run_job(job, split, provenance, keep_models), "done": True}
