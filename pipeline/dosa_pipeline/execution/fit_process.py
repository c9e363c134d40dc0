"""A process for fits that can be ended at their limits of time and memory."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection, Pipe
from typing import Any

import psutil

from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa_pipeline.execution.companion import end_with_parent
from dosa_pipeline.execution.fitting import Outcome, run_job
from dosa_pipeline.execution.warm_up import compile_kernels
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.limits import verdict
from dosa_pipeline.storage.splits import Split

_SECONDS_BETWEEN_LOOKS = 0.05


class FitProcess:
    """Runs fits in a child process, which lives on until one of them passes a limit.

    No thread or signal could stop code that holds the GIL, or give its memory back.
    """

    def __init__(self, *, warn: bool = True) -> None:
        self._options = ["-P"] if warn else ["-P", "-Wignore"]
        self._child: subprocess.Popen[bytes] | None = None

    def run(
        self, job: Job, split: Split, provenance: dict[str, Any], keep_models: bool
    ) -> list[Outcome]:
        """`run_job` within `job.limits`. A seed that passes one spares the later seeds the try.

        Raises `ChildProcessError` if the process dies.
        """
        outcomes: list[Outcome] = []
        for batch in job.batches():
            answer = self._ask(batch, split, provenance, keep_models)
            if isinstance(answer, str):
                self.close()
                left, cause = list(job.fits.values())[len(outcomes) :], verdict(job.limits, answer)
                return outcomes + [Outcome(key, cause=cause) for key in left]
            outcomes += answer
        return outcomes

    def close(self) -> None:
        if self._child:
            for process in self._family():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._child.communicate()
            self._line.close()
            self._child = None

    def _ask(self, job: Job, *rest: Any) -> list[Outcome] | str:
        """The outcomes, or the unit of the limit that was passed."""
        child = self._child or self._start()
        try:
            self._line.send((job, *rest))
            self._line.recv()  # it is ready, so its imports and its copy of the data do not count
            answer = self._watch(job) or self._line.recv()
        except (EOFError, ConnectionError):
            self.close()
            raise ChildProcessError(f"its process ended with status {child.returncode}.") from None
        if "gigabytes" in job.limits and not isinstance(answer, str):
            refused = any(each.cause.startswith("MemoryError") for each in answer)
            return "gigabytes" if refused else answer
        return answer

    def _start(self) -> subprocess.Popen[bytes]:
        self._line, theirs = Pipe()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, *self._options, "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        return self._child

    def _watch(self, job: Job) -> str | None:
        family = self._family()
        started, held = time.monotonic(), _gigabytes(family)
        for look in count(1):
            if self._line.poll(_SECONDS_BETWEEN_LOOKS):
                break
            if look % 20 == 0:  # finding children means reading every process of the machine
                family = self._family()
            used = {"seconds": time.monotonic() - started, "gigabytes": _gigabytes(family) - held}
            for unit, amount in job.limits.items():
                if used[unit] > amount * len(job.fits):
                    return unit
        return None

    def _family(self) -> list[psutil.Process]:
        assert self._child
        with suppress(psutil.NoSuchProcess):
            child = psutil.Process(self._child.pid)
            return [child, *child.children(recursive=True)]
        return []


def _gigabytes(processes: list[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e9


def _refuse_to_debug(*args: Any, **kwargs: Any) -> None:
    raise InputError("breakpoint() needs 'ray: {in_process: true}' in params.yaml.")


def _serve(line: Connection) -> None:
    end_with_parent()
    sys.breakpointhook = _refuse_to_debug  # it has no terminal
    while True:
        job, *rest = line.recv()
        with suppress(Exception):  # the fit will meet the same error, and report it
            import_object(job.recipe.estimator)
            if job.recipe.compiles:
                compile_kernels()
        line.send("ready")
        line.send(run_job(job, *rest))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
