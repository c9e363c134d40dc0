"""What is recorded with a fit but is not part of its key: versions, hardware, commit."""

import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import dosa

_LIBRARIES = ("numba", "numpy", "ray", "scikit-learn", "scipy", "spikingjelly", "torch")


@cache
def describe_machine() -> dict[str, Any]:
    versions = {"python": platform.python_version(), "dosa": dosa.__version__}
    for library in _LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            versions[library] = "absent"
    cpu = platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        cpu = next(line for line in lines if line.startswith("model name")).partition(": ")[2]
    return {"host": platform.node(), "cpu": cpu, "versions": versions}


def commit(root: Path) -> str | None:
    """The study folder's Git commit, with "-dirty" if tracked files have changed since.

    dvc.lock does not count, since every run changes it.
    """

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
        return done.stdout.strip()

    with suppress(OSError):
        if head := git("rev-parse", "--quiet", "--verify", "HEAD"):
            return head + "-dirty" * bool(git("diff", "--name-only", "HEAD", "--", ":!dvc.lock"))
    return None
