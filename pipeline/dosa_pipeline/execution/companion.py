"""Processes that end together: a stage with DVC, and a helper with its stage."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def companion(module: str, *arguments: str, quiet: bool) -> Iterator[None]:
    """Run a module in a process that cannot disturb this one. It calls `end_with_parent` first."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,  # closes when this process dies
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL if quiet else None,
    ) as process:
        try:
            yield
        finally:
            process.kill()


def end_with_parent() -> None:
    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    threading.Thread(target=wait, daemon=True).start()


def stop_on_sigterm() -> None:
    """Make SIGTERM act as Ctrl-C does. A second one would only disturb the clean-up."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)


def end_with_dvc() -> None:
    """Stop this stage when the DVC that runs it dies. DVC passes no SIGTERM on."""

    def watch(dvc: psutil.Process) -> None:
        with suppress(psutil.NoSuchProcess):
            while dvc.is_running() and dvc.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    if stage := os.environ.get("DVC_STAGE"):
        with suppress(psutil.Error, StopIteration):  # any shell in between has the variable too
            ancestors = psutil.Process().parents()
            dvc = next(each for each in ancestors if each.environ().get("DVC_STAGE") != stage)
            threading.Thread(target=watch, args=[dvc], daemon=True).start()
