"""What every job of a sweep has in common, wherever it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dosa_pipeline.execution.fitting import Outcome, run_job
from dosa_pipeline.execution.machine import describe_machine
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.storage.splits import Split, SplitData


@dataclass(frozen=True)
class JobRunner:
    commit: str | None
    threads: int
    keep_models: bool

    def run(
        self,
        job: Job,
        data: SplitData,
        device: str,
        node: str,
        how: Callable[[Job, Split, dict[str, Any], bool], list[Outcome]] = run_job,
    ) -> list[Outcome]:
        place = {"commit": self.commit, "threads": self.threads, "device": device, "node": node}
        keep_models = self.keep_models and job.cut.held_out is None  # not a fold's
        return how(job, data.take(job.cut), describe_machine() | place, keep_models)
