"""A sweep in the calling process, one fit after another, where `breakpoint()` and `print` work."""

from collections import deque

from dosa_pipeline.execution.agenda import Agenda
from dosa_pipeline.execution.runner import JobRunner
from dosa_pipeline.planning.jobs import Job


def sweep_in_process(jobs: list[Job], agenda: Agenda, runner: JobRunner, *, cuda: bool) -> None:
    waiting = deque(jobs)
    with agenda.progress.show():
        while waiting:
            for job in waiting.popleft().batches():
                device = "cuda" if cuda and job.spec.takes_gpu else "cpu"
                outcomes = runner.run(job, agenda.data[job.dataset], device, node="driver")
                waiting += agenda.settle(job, outcomes)
