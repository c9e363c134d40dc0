"""The study's own mlflow.db, for the few things that MLflow's client cannot do, or not quickly."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote
from uuid import uuid4

from dosa_pipeline.tracking import scratch_folder

if TYPE_CHECKING:
    from dosa_pipeline.tracking.records import Record

_ARTIFACTS = "mlartifacts"
_ADD_RUN = """
    INSERT INTO runs (run_uuid, name, user_id, start_time, end_time, experiment_id, artifact_uri,
        status, lifecycle_stage, source_type, source_name, entry_point_name, source_version)
    SELECT :id, :name, :user, :started, :ended, experiment_id,
        artifact_location || '/' || :id || '/artifacts', 'FINISHED', 'active', 'UNKNOWN', '', '', ''
    FROM experiments WHERE experiment_id = :experiment
"""


class Database:
    def __init__(self, root: Path) -> None:
        self.path = root.resolve() / "mlflow.db"
        self.uri = _uri(self.path)
        self.artifacts = (self.path.parent / _ARTIFACTS).as_uri()

    def prepare(self, create: Callable[[str], object]) -> None:
        """Make it ready for writing. `create` builds MLflow's tables at a URI."""
        if not self.path.is_file():
            # Built aside, since MLflow cannot open a database whose creation was cut short.
            draft = scratch_folder(self.path.parent) / self.path.name
            for folder in draft.parent, self.path.parent:
                for suffix in "", "-journal", "-wal", "-shm":
                    (folder / f"{self.path.name}{suffix}").unlink(missing_ok=True)
            create(_uri(draft))
            draft.replace(self.path)
        with self._connect() as connection:
            connection.execute("PRAGMA journal_mode = WAL")  # so that the UI never blocks a write
            self._follow_move(connection)

    def add_run(self, experiment_id: str, record: "Record", user: str) -> str:
        """Write a finished run as MLflow's client would, but in one step and many times as fast."""
        run_id = uuid4().hex
        run = {"id": run_id, "experiment": experiment_id, "user": user, **vars(record)}
        pairs = {"params": record.params, "tags": record.tags | {"mlflow.runName": record.name}}
        history = [(key, value, step) for (key, step), value in sorted(record.metrics.items())]
        latest = {point[0]: point for point in history}.values()
        with self._connect() as connection:
            # A power cut may then cost the last runs, which the store gives back.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(_ADD_RUN, run)
            for table, values in pairs.items():
                insert = f"INSERT INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)"
                connection.executemany(insert, [(*pair, run_id) for pair in values.items()])
            for table, points in ("metrics", history), ("latest_metrics", latest):
                columns = "key, value, step, timestamp, run_uuid, is_nan"
                insert = f"INSERT INTO {table} ({columns}) VALUES (?, ?, ?, ?, ?, 0)"
                connection.executemany(insert, [(*each, record.ended, run_id) for each in points])
        return run_id

    def finished_runs(self) -> list[str]:
        """The ids of the finished runs that are not deleted; none if it cannot be read."""
        query = "SELECT run_uuid FROM runs WHERE status = 'FINISHED' AND lifecycle_stage = 'active'"
        try:
            with self._connect() as connection:
                return sorted(run_id for (run_id,) in connection.execute(query))
        except sqlite3.Error:
            return []

    def checkpoint(self) -> None:
        """Move the journal into the file, so that a copy of mlflow.db alone is complete."""
        with self._connect() as connection:
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def _follow_move(self, connection: sqlite3.Connection) -> None:
        """MLflow keeps absolute paths to artifacts, which a moved checkout leaves behind."""
        query = "SELECT artifact_location FROM experiments WHERE artifact_location LIKE ?"
        for (old,) in connection.execute(query, [f"file:%/{_ARTIFACTS}"]).fetchall():
            if old != self.artifacts:
                for table, column in ("experiments", "artifact_location"), ("runs", "artifact_uri"):
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    connection.execute(update, [old, self.artifacts])

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        existing = f"{self.path.as_uri()}?mode=rw"
        with closing(sqlite3.connect(existing, uri=True, timeout=20)) as connection, connection:
            yield connection


def _uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/: ')}"
