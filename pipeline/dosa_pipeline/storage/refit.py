"""What `--refit` has asked for. It is kept in the store, so an interrupted refit goes on."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dosa_pipeline.storage.formats import read_json, write_json


@dataclass(frozen=True)
class Refit:
    """Files from before `since` are outdated: all while `studies` wait, and then those of `keys`.

    It takes all of them at first, because nobody knows which fits a search will draw.
    """

    since: float = 0.0  # seconds since 1970
    studies: set[str] = field(default_factory=set)
    keys: set[str] = field(default_factory=set)

    def covers(self, key: str) -> bool:
        return bool(self.studies) or key in self.keys

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            return cls()
        note = read_json(path)
        return cls(note["since"], set(note["studies"]), set(note["keys"]))

    def write(self, path: Path) -> None:
        if not (self.studies or self.keys):
            return path.unlink(missing_ok=True)
        note = {"since": self.since, "studies": sorted(self.studies), "keys": sorted(self.keys)}
        write_json(path, note)
