"""All that touches MLflow. Importing this package does not import MLflow."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock

from dosa_pipeline.execution.companion import companion
from dosa_pipeline.storage.workspace import workspace

# MLflow reads some of these at import. Its own retries would wait minutes for an absent server.
_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
for _name, _value in _DEFAULTS.items():
    os.environ.setdefault(_name, _value)

UI_COMMAND = "mlflow ui --backend-store-uri sqlite:///mlflow.db"


class ServerAway(Exception):
    """The tracking server did not do as asked. Nothing is lost, since the store has it all."""


def server_uri() -> str | None:
    """The address that stands in for the study's own mlflow.db, if there is one."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def without_passwords(text: str) -> str:
    """
    >>> without_passwords("https://ada:secret@mlflow.example/")
    'https://mlflow.example/'
    """
    return re.sub(r"://[^/\s]*@", "://", text)


def scratch_folder(root: Path) -> Path:
    """For files that belong to neither Git nor DVC."""
    folder = root / ".dosa"
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


def writer_lock(root: Path) -> FileLock:
    """Held by the one process that writes a study folder's runs."""
    return FileLock(scratch_folder(workspace(root)) / "mlflow.lock")


@contextmanager
def lasting_imports() -> Iterator[None]:
    """Hide what the block imports from the garbage collector, and let that run seldom after it.

    MLflow's client makes so many objects that collecting them would take a twelfth of its time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


def follow(root: Path) -> AbstractContextManager[None]:
    """Log fits as they reach the store, from a process that cannot disturb the sweep.

    Whatever it leaves undone, or fails at, the collect stage does or reports.
    """
    return companion(f"{__name__}.follower", str(root), quiet=True)
