"""A small process that ends a private Ray when its driver cannot.

After a SIGKILL of the driver most of Ray dies with it, but its agents linger for a minute. They
have lost their parent by then, so they are known by a mark in the environment that they inherit.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_MARK = "DOSA_SWEEP_SCRATCH"


@contextmanager
def watching(scratch: str) -> Iterator[None]:
    """When the block ends, or this process does, kill what it started and delete `scratch`."""
    command = [sys.executable, "-P", "-m", __name__, scratch]
    # In a session of its own, it gets no signal that is sent to this process's whole group.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        # Without SPT_NOENV, Ray writes its processes' titles over their environment.
        os.environ.update({_MARK: scratch, "SPT_NOENV": "1"})
        try:
            yield
        finally:
            del os.environ[_MARK]


def _kill_marked(scratch: str) -> bool:
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_MARK) == scratch:
                process.kill()
                found = True
    return found


def _keep_watch(scratch: str) -> None:
    sys.stdin.read()
    while _kill_marked(scratch):  # one of them may just have started another
        time.sleep(0.1)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    _keep_watch(sys.argv[1])
