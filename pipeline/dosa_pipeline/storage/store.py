"""Finished fits on disk. A fit is done when its file is here."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dosa._utils.files import atomic_write
from dosa_pipeline.storage.failures import Failure, FailureKind, kind_in_format_1
from dosa_pipeline.storage.formats import (
    DamagedFileError,
    pack_arrays,
    read_arrays,
    read_json,
    write_json,
)
from dosa_pipeline.storage.refit import Refit
from dosa_pipeline.storage.workspace import workspace

_CURVES = ("loss_curve", "margins", "margin_curve")
_REAL_ANSWERS = ("scores", "probabilities")
_NOTES = ("seconds", "cost", "provenance", "model_bytes", "predict_seconds", "no_ranking", "scored")


@dataclass(frozen=True)
class FitResult:
    """What one fit leaves. The lists have an entry for each task; joint training has one.

    With labels at each step, the answers have a row for each step of all test sequences.
    """

    predictions: list[np.ndarray]  # (test rows, labels so far), bool
    scores: list[np.ndarray] | None  # the same shapes; None if the estimator gives none
    loss_curve: np.ndarray | None
    margins: np.ndarray | None
    margin_curve: np.ndarray | None  # (epochs, labels)
    seconds: float  # training alone; seeds that train as one batch share its time evenly
    cost: dict[str, float] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    model_bytes: list[int] = field(default_factory=list)  # pickled size after each task
    predict_seconds: float | None = None  # for all test rows, after the last task
    no_ranking: str | None = None  # why `scores` is None
    scored: dict[str, list[Any]] = field(default_factory=dict)  # by its worker; see `Scorer`
    probabilities: list[np.ndarray] | None = None  # as `scores`, from `predict_proba`
    spikes: np.ndarray | None = None  # (steps, neurons), bool, for `split_facts.shown_sequence`

    def pack(self) -> bytes:
        whole = (*_CURVES, "spikes")
        arrays = {name: array for name in whole if (array := getattr(self, name)) is not None}
        arrays["predictions"] = np.hstack(self.predictions)
        for name in (name for name in _REAL_ANSWERS if getattr(self, name) is not None):
            scores = np.hstack(getattr(self, name))
            with np.errstate(over="ignore"):  # half the bytes, but only if no value changes
                short = scores.astype(np.float32)
            arrays[name] = short if np.array_equal(short, scores) else scores
        note = {name: getattr(self, name) for name in _NOTES}
        return pack_arrays(arrays, note | {"widths": [p.shape[1] for p in self.predictions]})


def made_at(path: Path, content: bytes | None = None) -> float:
    """When a fit or a record was made, in seconds since 1970. A damaged one is older than all."""
    try:
        if path.suffix == ".json":
            return read_json(path, content).get("written_at", 0.0)
        return read_arrays(path, content, only=())[1]["provenance"].get("finished_at", 0.0)
    except DamagedFileError:
        return -math.inf


class Store:
    """The folder store/ of a study. It loses no fit, and workers never write to it."""

    def __init__(self, root: Path) -> None:
        self.folder = root / "store"
        self.fits = self.folder / "fits"
        self._models = self.folder / "models"
        self._failures = self.folder / "failures.json"
        # A queued experiment's own store is deleted with it, so it fills the workspace's too.
        self._destinations = dict.fromkeys([workspace(root) / "store", self.folder])
        self._refit_file = workspace(root) / "store" / "refit.json"
        self._refit = Refit.read(self._refit_file)

    def finished(self, *, with_model: bool = False) -> set[str]:
        """The keys of all finished fits, but for those that a refit has yet to replace."""
        keys = {path.stem for path in self.fits.glob("*.npz")}
        if with_model:
            keys &= {path.stem for path in self._models.glob("*.pkl")}
        return keys - {key for key in filter(self._refit.covers, keys) if self._is_outdated(key)}

    def path(self, key: str) -> Path:
        return self.fits / f"{key}.npz"

    def model_path(self, key: str) -> Path:
        """The pickled estimator, which is kept only under `mlflow.log_models`."""
        return self._models / f"{key}.pkl"

    def read(self, key: str, *, with_answers: bool = True) -> FitResult:
        """Without its answers, which are most of the file, it has no predictions and no scores."""
        arrays, note = read_arrays(self.path(key), only=None if with_answers else _CURVES)
        edges = np.cumsum(note.pop("widths"))[:-1]
        note |= {name: arrays.get(name) for name in (*_CURVES, "spikes")}
        for name in _REAL_ANSWERS:
            note[name] = np.hsplit(arrays[name], edges) if name in arrays else None
        return FitResult(np.hsplit(arrays["predictions"], edges) if with_answers else [], **note)

    def write(self, key: str, packed: bytes, model: bytes | None = None) -> None:
        """Save what `FitResult.pack` gave. The model of an earlier fit of this key goes."""
        for folder in self._destinations:
            (folder / "models" / f"{key}.pkl").unlink(missing_ok=True)
            for name, content in {f"fits/{key}.npz": packed, f"models/{key}.pkl": model}.items():
                if content is not None:
                    with atomic_write(folder / name) as file:
                        file.write(content)

    def read_record(self, kind: str, key: str) -> dict[str, Any] | None:
        """A small note that is shared like a fit, such as a search's course. None if absent."""
        if not (path := self.folder / kind / f"{key}.json").is_file():
            return None
        record = read_json(path)
        is_earlier = record.pop("written_at", 0.0) < self._refit.since
        return None if is_earlier and self._refit.covers(key) else record

    def write_record(self, kind: str, key: str, content: dict[str, Any]) -> None:
        for folder in self._destinations:
            write_json(folder / kind / f"{key}.json", content | {"written_at": self.now()})

    def failures(self) -> dict[str, Failure]:
        """Why each fit or search failed in the latest sweep, by its key."""
        note = read_json(self._failures) if self._failures.is_file() else {"causes": {}}
        kinds = note.get("kinds", {})
        return {
            key: Failure(FailureKind(kinds.get(key) or kind_in_format_1(cause)), cause)
            for key, cause in note["causes"].items()
        }

    def write_failures(self, failures: Mapping[str, Failure]) -> None:
        causes = {key: each.cause for key, each in failures.items()}
        kinds = {key: each.kind for key, each in failures.items()}
        write_json(self._failures, {"causes": causes, "kinds": kinds})

    def now(self) -> float:
        """The time, but never before the start of a refit."""
        return max(time.time(), self._refit.since)

    def begin_refit(self, studies: Iterable[str], keys: Iterable[str]) -> None:
        """What is made from now on is later than all that is here, whoever's clock was wrong."""
        files = [*self.fits.glob("*.npz"), *self.folder.glob("*/*.json")]
        since = max([time.time(), *map(made_at, files)]) + 0.001
        self._refit = Refit(since, {*self._refit.studies, *studies}, {*self._refit.keys, *keys})
        self._refit.write(self._refit_file)

    def end_refit(self, *, waiting: set[str]) -> None:
        """All studies are whole again, but for those `waiting`. Fits not repeated stay outdated."""
        keys = {key for key in self._refit.keys if self._is_outdated(key)}
        self._refit = Refit(self._refit.since, self._refit.studies & waiting, keys)
        self._refit.write(self._refit_file)

    def remove_leftovers(self) -> None:
        """Delete the half-written files of a driver that was killed."""
        for path in self.folder.rglob(".*.partial"):
            path.unlink()

    def _is_outdated(self, key: str) -> bool:
        return (path := self.path(key)).is_file() and made_at(path) < self._refit.since
