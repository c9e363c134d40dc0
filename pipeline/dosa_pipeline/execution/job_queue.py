"""Which job runs next, and on what device."""

import sys
from bisect import insort
from itertools import count
from math import prod

from tqdm import tqdm

from dosa_pipeline.planning.jobs import DIVERGED, Job
from dosa_pipeline.planning.recipes import construct
from dosa_pipeline.storage.splits import SplitData

DEVICES = ("cuda", "cpu")
_SHORT_PER_LONG = 0.25  # in estimated work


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
        self._failed_on_gpu: set[str] = set()

    def add(self, job: Job) -> None:
        entry = (-job.work_per_fit * len(job.fits), next(self._arrivals), job)
        insort(self._lines["cuda" if self._wants_gpu(job) else "cpu"], entry)

    def length(self, device: str) -> int:
        return len(self._lines[device])

    def take(self, device: str) -> Job:
        line = self._lines[device]
        longest, shortest = -line[0][0], -line[-1][0]
        if shortest < longest and shortest <= self._credit[device]:
            self._credit[device] -= shortest
            return line.pop()[-1]
        self._credit[device] += _SHORT_PER_LONG * longest
        return line.pop(0)[-1]

    def fall_back(self, job: Job, cause: str) -> bool:
        """After a failure on a GPU that `auto` chose, give the estimator CPUs from now on.

        Ray counts any card as a GPU, be it Apple's, AMD's or too old for the installed torch.
        Only a fit shows whether it works.
        """
        if self._wish != "auto" or cause.startswith(("out of GPU memory", DIVERGED)):
            return False
        if (estimator := job.recipe.estimator) not in self._failed_on_gpu:
            self._failed_on_gpu.add(estimator)
            note = (
                f"warning: {estimator} runs on the CPU instead, since it failed on the GPU: {cause}"
            )
            tqdm.write(note, file=sys.stderr)
            waiting, self._lines["cuda"] = self._lines["cuda"], []
            for *_, each in waiting:
                self.add(each)
        return True

    def _wants_gpu(self, job: Job) -> bool:
        if self._wish == "cpu" or not job.recipe.takes_gpu:
            return False
        if self._wish == "cuda":
            return True
        if job.recipe.estimator in self._failed_on_gpu:
            return False
        model = construct(job.recipe.estimator, job.recipe.args, seed=0)
        if not hasattr(model, "gains_from_gpu"):
            return True
        n_features = prod(self._data[job.dataset].X_train.shape[1:])
        n_rows = max(len(task.rows) for task in job.cut.tasks)
        return bool(model.gains_from_gpu(n_rows, n_features, len(job.cut.labels), len(job.fits)))
