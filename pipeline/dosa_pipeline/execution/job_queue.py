"""Which job runs next, and on what device."""

import heapq
import sys
from itertools import count
from math import prod

from tqdm import tqdm

from dosa_pipeline.planning.jobs import DIVERGED, Job
from dosa_pipeline.planning.recipes import construct
from dosa_pipeline.storage.splits import SplitData

DEVICES = ("cuda", "cpu")


class JobQueue:
    """Jobs, longest first. Each device has its own line, so that neither starves the other.

    `device` is the setting `ray.device`, but `cpu` where `auto` has found no GPU.
    """

    def __init__(self, device: str, data: dict[str, SplitData]) -> None:
        self._wish, self._data = device, data
        self._lines: dict[str, list[tuple[int, int, Job]]] = {each: [] for each in DEVICES}
        self._arrivals = count()
        self._failed_on_gpu: set[str] = set()

    def add(self, job: Job) -> None:
        entry = (-job.work_per_fit * len(job.fits), next(self._arrivals), job)
        heapq.heappush(self._lines["cuda" if self._wants_gpu(job) else "cpu"], entry)

    def has(self, device: str) -> bool:
        return bool(self._lines[device])

    def take(self, device: str) -> Job:
        return heapq.heappop(self._lines[device])[-1]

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
            waiting, self._lines["cuda"] = sorted(self._lines["cuda"]), []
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
