"""The study folder that lasts, as opposed to the copy in which DVC runs a queued experiment."""

import os
from pathlib import Path


def workspace(root: Path) -> Path:
    """The folder whose fits, downloads and MLflow records a stage in `root` uses.

    That is `root` itself, except under ``dvc exp run --temp`` or ``--queue``. These run in a copy
    of the files that Git tracks, which DVC deletes afterwards.
    """
    origin = Path(os.environ.get("DVC_ROOT", root)).resolve()
    return origin if root.resolve().is_relative_to(origin / ".dvc" / "tmp") else root
