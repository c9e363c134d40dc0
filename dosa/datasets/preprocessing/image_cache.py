"""Pictures' features in the user's cache folder, found by the content of picture and model."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from dosa._utils.errors import InputError
from dosa.datasets.options import model_files

_FILE_NAME = "image-features-1.sqlite"  # count up when pictures are prepared another way


@dataclass(frozen=True)
class FeatureCache:
    database: sqlite3.Connection
    model: str

    def read(self, digests: Iterable[str]) -> dict[str, np.ndarray]:
        query = "SELECT picture, vector FROM features WHERE model = ? AND picture = ?"
        rows = (row for d in set(digests) for row in self.database.execute(query, (self.model, d)))
        return {digest: np.frombuffer(vector, np.float32) for digest, vector in rows}

    def write(self, features: Mapping[str, np.ndarray]) -> None:
        """Each call is committed, so an interrupted run goes on where it stopped."""
        rows = [(self.model, digest, vector.tobytes()) for digest, vector in features.items()]
        with self.database:
            self.database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?, ?)", rows)


@contextmanager
def open_cache(model: str) -> Iterator[FeatureCache]:
    path = user_cache_path("dosa") / _FILE_NAME
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the cache folder {path.parent}: {error.strerror}. Name a folder that "
            "you can write to in XDG_CACHE_HOME."
        ) from None
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS features (model, picture, vector, "
                "PRIMARY KEY (model, picture))"
            )
            yield FeatureCache(database, identity_of(model))
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot use the cache {path}: {error}. Delete it, or name another folder in "
            "XDG_CACHE_HOME."
        ) from None


def identity_of(model: str) -> str:
    """A model's name, or for a folder the digests of its files."""
    return "".join(map(digest_of, model_files(model))) or model


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
