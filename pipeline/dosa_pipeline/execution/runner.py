"""What every job of a sweep has in common, wherever it runs."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dosa_pipeline.execution.fitting import Fitted, run_job
from dosa_pipeline.execution.machine import describe_machine
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.storage.failures import Failure
from dosa_pipeline.storage.splits import Split, SplitData
from dosa_pipeline.storage.store import FitResult

Outcomes = dict[str, tuple[bytes, bytes | None] | Failure]  # by key; what `Store.write` takes


@dataclass(frozen=True)
class JobRunner:
    """Runs a job, and makes its results ready for the store, so that the driver need not."""

    commit: str | None
    threads: int
    keep_models: bool
    started: float = 0.0  # by the driver's clock; no fit is dated earlier
    score: Callable[[FitResult, Split, bool], dict[str, Any]] | None = None  # FitResult.scored

    def run(
        self,
        job: Job,
        data: SplitData,
        device: str,
        node: str,
        how: Callable[..., dict[str, Fitted | Failure]] = run_job,
    ) -> Outcomes:
        split, is_fold = data.take(job.cut), job.cut.held_out is not None
        ends = how(job, split, device, self.threads, self.keep_models and not is_fold)
        provenance = describe_machine() | {
            "commit": self.commit,
            "threads": self.threads,
            "device": device,
            "node": node,
            "engine": job.spec.engine,
            "finished_at": max(time.time(), self.started),
        }

        def packed(result: FitResult, model: bytes | None) -> tuple[bytes, bytes | None]:
            scored = self.score(result, split, job.by_task) if self.score and not is_fold else {}
            return replace(result, provenance=provenance, scored=scored).pack(), model

        return {key: end if isinstance(end, Failure) else packed(*end) for key, end in ends.items()}
