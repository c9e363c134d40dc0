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
    """The study folder's Git commit, with "-dirty" if tracked files have changed since."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    with suppress(OSError):
        return (
            subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None
        )
    return None
