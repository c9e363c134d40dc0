"""Finished fits on disk. A fit is done when its file is here."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write
from dosa_pipeline.storage.formats import pack_arrays, read_arrays, read_json, write_json
from dosa_pipeline.storage.workspace import workspace

_CURVES = ("loss_curve", "margins", "margin_curve")
_NOTES = ("seconds", "cost", "provenance", "model_bytes", "predict_seconds", "no_ranking")


@dataclass(frozen=True)
class FitResult:
    """What one fit leaves. The lists have an entry for each task; joint training has one."""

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

    def pack(self) -> bytes:
        arrays = {name: curve for name in _CURVES if (curve := getattr(self, name)) is not None}
        arrays["predictions"] = np.hstack(self.predictions)
        if self.scores is not None:
            scores = np.hstack(self.scores)
            with np.errstate(over="ignore"):  # half the bytes, but only if no value changes
                short = scores.astype(np.float32)
            arrays["scores"] = short if np.array_equal(short, scores) else scores
        note = {name: getattr(self, name) for name in _NOTES}
        return pack_arrays(arrays, note | {"widths": [p.shape[1] for p in self.predictions]})


class Store:
    """The folder store/ of a study. It only grows, and workers never write to it."""

    def __init__(self, root: Path) -> None:
        self.folder = root / "store"
        self.fits = self.folder / "fits"
        self._models = self.folder / "models"
        self._failures = self.folder / "failures.json"
        # A queued experiment's own store is deleted with it, so it fills the workspace's too.
        self._destinations = dict.fromkeys([workspace(root) / "store", self.folder])

    def finished(self, *, with_model: bool = False) -> set[str]:
        """The keys of all finished fits."""
        keys = {path.stem for path in self.fits.glob("*.npz")}
        return keys & {path.stem for path in self._models.glob("*.pkl")} if with_model else keys

    def path(self, key: str) -> Path:
        return self.fits / f"{key}.npz"

    def model_path(self, key: str) -> Path:
        """The pickled estimator, which is kept only under `mlflow.log_models`."""
        return self._models / f"{key}.pkl"

    def read(self, key: str) -> FitResult:
        try:
            arrays, note = read_arrays(self.path(key))
        except InputError:
            raise
        except (BadZipFile, EOFError, KeyError, ValueError):
            raise InputError(
                f"{self.path(key)} is damaged. Delete it: `dvc repro` restores or repeats that fit."
            ) from None
        edges = np.cumsum(note.pop("widths"))[:-1]
        note.update({name: arrays.get(name) for name in _CURVES})
        return FitResult(
            predictions=np.hsplit(arrays["predictions"], edges),
            scores=np.hsplit(arrays["scores"], edges) if "scores" in arrays else None,
            **note,
        )

    def write(self, key: str, packed: bytes, model: bytes | None = None) -> None:
        """Save what `FitResult.pack` gave."""
        if model is not None:
            self._save(self.model_path(key), model)
        self._save(self.path(key), packed)

    def read_record(self, kind: str, key: str) -> dict[str, Any] | None:
        """A small note that is shared like a fit, such as a search's course. None if absent."""
        path = self.folder / kind / f"{key}.json"
        return read_json(path) if path.is_file() else None

    def write_record(self, kind: str, key: str, content: dict[str, Any]) -> None:
        for folder in self._destinations:
            write_json(folder / kind / f"{key}.json", content)

    def failures(self) -> dict[str, str]:
        """The cause for each fit that failed in the latest sweep."""
        return read_json(self._failures)["causes"] if self._failures.is_file() else {}

    def write_failures(self, causes: dict[str, str]) -> None:
        write_json(self._failures, {"causes": causes})

    def remove_leftovers(self) -> None:
        """Delete the half-written files of a driver that was killed."""
        for path in self.folder.rglob(".*.partial"):
            path.unlink()

    def _save(self, path: Path, content: bytes) -> None:
        for folder in self._destinations:
            with atomic_write(folder / path.relative_to(self.folder)) as file:
                file.write(content)
