"""Which jobs run next, and on what device."""

import sys
from bisect import insort
from collections import Counter
from itertools import count
from math import inf

from tqdm import tqdm

from dosa_pipeline.execution.runner import Outcomes
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.specs import construct
from dosa_pipeline.storage.failures import Failure, FailureKind
from dosa_pipeline.storage.splits import SplitData, count_features

DEVICES = ("cuda", "cpu")
BUNDLE_SECONDS = 2.0  # of short jobs that a worker gets at once, to spare it the waits between
_SHORT_PER_LONG = 0.25  # in estimated work
_ATTEMPTS = 3  # for a fit whose process dies under it
_NOT_THE_GPUS_FAULT = (
    FailureKind.OUT_OF_GPU_MEMORY,
    FailureKind.DIVERGED,
    FailureKind.OVER_LIMIT,
    FailureKind.TIMED_OUT,
)


class JobQueue:
    """Jobs in a line for each device, so that neither starves the other.

    The longest go first, or one of them would keep the other workers waiting at the end. The
    shortest slip in between: they are most of the fits, and MLflow could not log them all at once.

    `device` is the setting `ray.device`, but `cpu` where `auto` has found no GPU.
    """

    def __init__(self, device: str, data: dict[str, SplitData]) -> None:
        self._wish, self._data = device, data
        self._lines: dict[str, list[tuple[int, int, Job]]] = {each: [] for each in DEVICES}
        self._arrivals = count()
        self._credit = dict.fromkeys(DEVICES, 0.0)  # the work of short jobs that may slip in
        self._seconds_per_work: dict[str, float] = {}  # in each estimator's latest job
        self._deaths: Counter[str] = Counter()  # by key
        self._failed_on_gpu: set[str] = set()

    def add(self, job: Job) -> None:
        device = "cuda" if self._wants_gpu(job) else "cpu"
        insort(self._lines[device], (-job.work, next(self._arrivals), job))

    def length(self, device: str) -> int:
        return len(self._lines[device])

    def take(self, device: str, n_workers: int) -> list[Job]:
        """The next job, or several short ones, but few enough to leave every worker some."""
        bundle: list[Job] = []
        line, seconds = self._lines[device], 0.0
        for _ in range(len(line) and max(1, len(line) // (4 * n_workers))):
            longest, shortest = -line[0][0], -line[-1][0]
            slips_in = shortest < longest and shortest <= self._credit[device]
            seconds += self._seconds_for(line[-1 if slips_in else 0][-1])
            if bundle and seconds > BUNDLE_SECONDS:
                break
            self._credit[device] += -shortest if slips_in else _SHORT_PER_LONG * longest
            bundle.append(line.pop(-1 if slips_in else 0)[-1])
        return bundle

    def note_time(self, job: Job, seconds: float) -> None:
        self._seconds_per_work[job.spec.estimator] = seconds / job.work

    def retry(self, job: Job, device: str, outcomes: Outcomes) -> Outcomes:
        """Queue those fits again that deserve another try. Returns the outcomes that are final.

        After a death a job runs in no bundle, and after a second one its seeds run apart.
        """
        final = dict(outcomes)
        for key, end in outcomes.items():
            if not isinstance(end, Failure):
                continue
            if end.kind == FailureKind.CRASHED:
                self._deaths[key] += 1
                final[key] = Failure(end.kind, f"it crashed {_ATTEMPTS} times: {end.cause}")
            may_live = end.kind == FailureKind.CRASHED and self._deaths[key] < _ATTEMPTS
            if may_live or (device == "cuda" and self._falls_back(job, end)):
                del final[key]
        if (again := job.only(outcomes.keys() - final.keys())).fits:
            for each in again.seed_by_seed() if self._n_deaths(again) > 1 else [again]:
                self.add(each)
        return final

    def _n_deaths(self, job: Job) -> int:
        return max(self._deaths[key] for key in job.fits.values())

    def _seconds_for(self, job: Job) -> float:
        pace = inf if self._n_deaths(job) else self._seconds_per_work.get(job.spec.estimator, inf)
        return pace * job.work

    def _falls_back(self, job: Job, failure: Failure) -> bool:
        """After a failure on a GPU that `auto` chose, give the estimator CPUs from now on.

        Ray counts any card as a GPU, be it Apple's, AMD's or too old for the installed torch.
        Only a fit shows whether it works.
        """
        if self._wish != "auto" or failure.kind in _NOT_THE_GPUS_FAULT:
            return False
        if (estimator := job.spec.estimator) not in self._failed_on_gpu:
            self._failed_on_gpu.add(estimator)
            note = f"warning: {estimator} runs on the CPU instead, since it failed on the GPU:"
            tqdm.write(f"{note} {failure.cause}", file=sys.stderr)
            waiting, self._lines["cuda"] = self._lines["cuda"], []
            for *_, each in waiting:
                self.add(each)
        return True

    def _wants_gpu(self, job: Job) -> bool:
        if self._wish == "cpu" or not job.spec.takes_gpu:
            return False
        if self._wish == "cuda":
            return True
        if job.spec.estimator in self._failed_on_gpu:
            return False
        model = construct(job.spec.estimator, job.spec.args, seed=0)
        if not hasattr(model, "gains_from_gpu"):
            return True
        n_features = count_features(self._data[job.dataset].X_train)
        n_rows = max(len(task.rows) for task in job.cut.tasks)
        return bool(model.gains_from_gpu(n_rows, n_features, len(job.cut.labels), len(job.fits)))
