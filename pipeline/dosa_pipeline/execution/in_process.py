"""A sweep in the calling process, one fit after another, where `breakpoint()` and `print` work."""

from dosa_pipeline.config import RaySettings
from dosa_pipeline.execution.fitting import run_job
from dosa_pipeline.execution.machine import describe_machine
from dosa_pipeline.execution.progress import SweepProgress
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.storage.splits import SplitData


class InProcessSweep:
    def __init__(
        self,
        settings: RaySettings,
        data: dict[str, SplitData],
        progress: SweepProgress,
        *,
        commit: str | None,
        keep_models: bool,
    ) -> None:
        self._data, self._progress, self._keep_models = data, progress, keep_models
        self._device = "cuda" if settings.device == "cuda" else "cpu"
        self._provenance = {"commit": commit, "threads": settings.cpus_per_trial, "node": "driver"}

    def run(self, jobs: list[Job], title: str) -> None:
        if not jobs:
            return
        self._progress.begin(jobs, title)
        try:
            for job in jobs:
                device = self._device if job.recipe.takes_gpu else "cpu"
                provenance = describe_machine() | self._provenance | {"device": device}
                keep_models = self._keep_models and job.cut.held_out is None  # not a fold's
                split = self._data[job.dataset].take(job.cut)
                self._progress.record(job, run_job(job, split, provenance, keep_models))
        finally:
            self._progress.end()
