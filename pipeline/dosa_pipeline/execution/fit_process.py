"""A process for fits that can be ended at their limits of time and memory."""

import math
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection, Pipe
from typing import Any

import numpy as np
import psutil

from dosa._utils.errors import InputError
from dosa_pipeline.execution.companion import end_with_parent
from dosa_pipeline.execution.fitting import Fitted, run_job
from dosa_pipeline.execution.stopwatch import SetUpListener
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.limits import verdict
from dosa_pipeline.storage.failures import Failure, FailureKind

_SECONDS_BETWEEN_LOOKS = 0.05
_LONGEST_SET_UP = 600  # seconds; an import that takes longer hangs


class FitProcess:
    """Runs fits in a child process, which lives on until one of them passes a limit or crashes.

    No thread or signal could stop code that holds the GIL, or give its memory back.
    `time_limit` is `ray.time_limit`: a fit that passes it has failed, and is not just left out.
    """

    def __init__(self, time_limit: float | None = None, *, warn: bool = True) -> None:
        self._time_limit = time_limit or math.inf
        self._options = ["-P"] if warn else ["-P", "-Wignore"]
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, job: Job, *arguments: Any) -> dict[str, Fitted | Failure]:
        """`run_job` within the limits. A seed that passes one spares the later seeds the try."""
        if not job.limits and self._time_limit == math.inf:
            return run_job(job, *arguments)
        ends: dict[str, Fitted | Failure] = {}
        for batch in job.batches():
            answer = self._ask(batch, *arguments)
            if isinstance(answer, Failure):
                self.close()
                if answer.kind != FailureKind.CRASHED:
                    return dict.fromkeys(job.fits.values(), answer) | ends
                answer = dict.fromkeys(batch.fits.values(), answer)
            ends |= answer
        return ends

    def close(self) -> None:
        if self._child:
            for process in self._family():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._child.communicate()
            self._line.close()
            self._child = None

    def _ask(self, job: Job, *arguments: Any) -> dict[str, Fitted | Failure] | Failure:
        child = self._child or self._start()
        try:
            self._line.send((job, *arguments))
            answer = self._watch(job, start=self._line.recv())
        except (EOFError, ConnectionError):
            self.close()
            return Failure(FailureKind.CRASHED, f"its process ended with status {child.returncode}")
        if "gigabytes" in job.limits and isinstance(answer, dict):
            kinds = (each.kind for each in answer.values() if isinstance(each, Failure))
            return (
                verdict(job.limits, "gigabytes") if FailureKind.OUT_OF_MEMORY in kinds else answer
            )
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

    def _watch(self, job: Job, start: np.ndarray) -> Any:
        """The child's answer, or the failure of a passed limit.

        Usage counts from `start`, which the child moves on by whatever its set-up takes.
        """
        seconds = min(job.limits.get("seconds", math.inf), self._time_limit)
        for look in count():
            if look % 20 == 0:  # finding children means reading every process of the machine
                family = self._family()
            taken, added = _usage(family) - start
            if self._line.poll():  # then `start` may be out of date
                if isinstance(message := self._line.recv(), dict):
                    return message
                start = message
            elif added > job.limits.get("gigabytes", math.inf) * len(job.fits):
                return verdict(job.limits, "gigabytes")
            elif taken <= seconds * len(job.fits):
                self._line.poll(_SECONDS_BETWEEN_LOOKS)
            elif seconds == job.limits.get("seconds"):
                return verdict(job.limits, "seconds")
            else:
                cause = f"it passed ray.time_limit, {seconds:g} s a fit."
                return Failure(FailureKind.TIMED_OUT, cause)

    def _family(self) -> list[psutil.Process]:
        assert self._child
        return _family(self._child.pid)


def _family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


def _usage(processes: list[psutil.Process]) -> np.ndarray:
    """The clock's seconds, which all processes share, and the gigabytes that these hold."""
    resident = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            resident += process.memory_info().rss
    return np.array([time.monotonic(), resident / 1e9])


def _refuse_to_debug(*args: Any, **kwargs: Any) -> None:
    raise InputError("breakpoint() needs 'ray: {in_process: true}' in params.yaml.")


def _serve(line: Connection) -> None:
    end_with_parent()
    sys.breakpointhook = _refuse_to_debug  # it has no terminal
    myself = [psutil.Process()]

    def excuse(begins: bool) -> None:
        if begins:
            line.send(start + np.array([_LONGEST_SET_UP, math.inf]))
            start[:] -= _usage(myself)
        else:
            start[:] += _usage(myself)
            line.send(start)

    while True:
        task = line.recv()
        line.send(start := _usage(_family(os.getpid())))
        with SetUpListener(excuse).listening():
            ends = run_job(*task)
        line.send(ends)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
