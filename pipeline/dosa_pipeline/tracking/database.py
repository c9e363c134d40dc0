"""The study's own mlflow.db as a file. What is in it is left to MLflow's client."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from dosa_pipeline.storage.workspace import workspace
from dosa_pipeline.tracking import scratch_folder

ARTIFACTS = "mlartifacts"


class Database:
    """The SQLite file of a study folder, and the folder of its artifacts."""

    def __init__(self, root: Path) -> None:
        self.path = workspace(root).resolve() / "mlflow.db"
        self.artifacts = self.path.with_name(ARTIFACTS).as_uri()

    def prepare(self, create: Callable[[Path], object]) -> None:
        """Make it ready for writing. `create` builds MLflow's tables in a file."""
        if not self.path.is_file():
            # Built aside, since MLflow cannot open a database whose creation was cut short.
            draft = scratch_folder(self.path.parent) / self.path.name
            for folder in draft.parent, self.path.parent:
                for suffix in "", "-journal", "-wal", "-shm":
                    (folder / f"{self.path.name}{suffix}").unlink(missing_ok=True)
            create(draft)
            draft.replace(self.path)
        self._pragma("journal_mode = WAL")  # so that the UI never blocks a write

    def checkpoint(self) -> None:
        """Move the journal into the file, so that a copy of mlflow.db alone is complete."""
        self._pragma("wal_checkpoint(TRUNCATE)")

    def state(self) -> list[tuple[int, int]]:
        """Changes with every write, such as one through the UI."""
        files = [self.path, self.path.with_name(f"{self.path.name}-wal")]
        stats = [file.stat() for file in files if file.is_file()]
        return [(stat.st_size, stat.st_mtime_ns) for stat in stats if stat.st_size]

    def _pragma(self, setting: str) -> None:
        existing = f"{self.path.as_uri()}?mode=rw"
        with closing(sqlite3.connect(existing, uri=True, timeout=5)) as connection:
            connection.execute(f"PRAGMA {setting}")
