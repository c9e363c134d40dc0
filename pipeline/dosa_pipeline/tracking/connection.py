"""MLflow's client for a study folder, and plain words for the ways in which it fails."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import NoSuchModuleError, SQLAlchemyError
from tqdm import tqdm

from dosa._utils.errors import InputError
from dosa_pipeline.tracking import ServerAway, server_uri, without_passwords
from dosa_pipeline.tracking.database import Database

_SQL_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql")
_SERVER_CONNECTIONS = 8  # MLflow's client keeps up to ten open

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class TrackingConnection:
    """Opens the folder's own mlflow.db, or what MLFLOW_TRACKING_URI names.

    Attributes
    ----------
    client : MlflowClient
    database : Database or None
        The folder's own database, if that is where the runs go.
    """

    def __init__(self, root: Path) -> None:
        own, uri = Database(root), server_uri()
        self.database = None
        with self.explained():
            if uri is None or _sqlite_file(uri) == own.path:
                self.database, uri = own, _sqlite_uri(own.path)
                own.prepare(lambda path: MlflowClient(_sqlite_uri(path)).search_experiments())
            elif uri.startswith(_SQL_SCHEMES):
                _try_database(uri)
            self.client = MlflowClient(uri)
        self._n_connections = 1 if uri.startswith("sqlite") else _SERVER_CONNECTIONS

    def search(self, experiment_ids: list[str], query: str = "") -> dict[str, Run]:
        """The runs that match by their id, but for deleted ones.

        MLflow pages by offset, so a run comes twice if another is logged between two pages.
        """
        pages = [self.client.search_runs(experiment_ids, query)]
        while token := pages[-1].token:
            pages.append(self.client.search_runs(experiment_ids, query, page_token=token))
        return {run.info.run_id: run for page in pages for run in page}

    def map(self, ask: Callable[[Item], Answer], items: Sequence[Item], title: str) -> list[Answer]:
        """Call `ask` on each item, on a server over several connections. An error ends it all."""
        pool = ThreadPoolExecutor(self._n_connections)
        try:
            with self.explained():
                answers = pool.map(ask, items)
                return list(tqdm(answers, title, len(items), unit="", delay=2, disable=None))
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure into `ServerAway`, or for the folder's own database into advice."""
        try:
            yield
        except (MlflowException, RequestException, SQLAlchemyError, sqlite3.Error) as error:
            cause = without_passwords(str(error).strip().partition("\n")[0])[:300]
            if self.database is None:
                raise ServerAway(cause) from None
            raise InputError(
                f"Cannot use {self.database.path}: {cause}\nIf the disk has room and no other "
                "program holds the file, delete it: `dvc repro` rebuilds it with no refit."
            ) from None


@contextmanager
def if_permitted() -> Iterator[None]:
    """Leave the block at the first call for which the server says that this user lacks a right."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "PERMISSION_DENIED":
            raise


@sqlalchemy.event.listens_for(sqlalchemy.Engine, "connect")
def _spare_the_disk(connection: Any, _: Any) -> None:
    """A run takes five commits, and by default each waits for the disk.

    With SQLite's write-ahead log, a power cut then costs the last runs, which the store gives back.
    """
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = NORMAL")


def _sqlite_uri(path: Path) -> str:
    # SQLAlchemy 2.1 unquotes the path and 2.0 does not, so each must write its own URI.
    return sqlalchemy.URL.create("sqlite", database=path.as_posix()).render_as_string()


def _sqlite_file(uri: str) -> Path | None:
    is_file = uri.startswith("sqlite:///")
    return Path(sqlalchemy.make_url(uri).database or "").resolve() if is_file else None


def _try_database(uri: str) -> None:
    """MLflow would meet a missing driver with a traceback, and wait minutes for an absent host."""
    try:
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    except (ImportError, NoSuchModuleError, ValueError) as error:
        raise InputError(
            f"Cannot open MLFLOW_TRACKING_URI={without_passwords(uri)}: {error}. Install the "
            "database's driver, correct the address, or unset it to use the folder's mlflow.db. "
            "Finished fits are kept."
        ) from None
    if engine.name != "sqlite":
        engine.connect().close()
