"""The folder results/: written by the collect stage, and all that the report reads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write
from dosa_pipeline.storage.formats import read_json, write_json
from dosa_pipeline.storage.splits import read_split
from dosa_pipeline.storage.store import FitResult, Store

__all__ = ["FitResult", "Results", "SplitFacts"]

VERSION = 1
COMBINATION = ["study", "dataset", "order", "method", "variant"]


def _schema(columns: str) -> pl.Schema:
    numeric = {"seed": pl.Int64, "after_task": pl.Int64, "task": pl.Int64, "value": pl.Float64}
    return pl.Schema({name: numeric.get(name, pl.String) for name in columns.split()})


SCORES = _schema(
    "study dataset labels order method variant arguments seed after_task task label metric value "
    "fit_key run_id"
)
FITS = _schema(
    "study description protocol dataset labels order method role sees estimator variant varied "
    "arguments base tuning seed fit_key run_id summary_run_id failure"
)


@dataclass(frozen=True)
class SplitFacts:
    """A split without its features. In a plain study there is one task."""

    n_features: int
    label_names: list[str]  # in order of arrival
    Y_train: np.ndarray
    Y_test: np.ndarray
    task_rows: list[int]
    task_labels: list[int]

    @classmethod
    def read(cls, root: Path, dataset: str, labels: str, order: str | None) -> Self:
        split = read_split(root, dataset, labels, order)
        return cls(**{name: getattr(split, name) for name in cls.__dataclass_fields__})


@dataclass(frozen=True)
class Results:
    """`scores` has a row for each measured value, `fits` one for each fit that a study wants.

    In `fits`, `failure` is null if the fit is finished. These columns hold JSON: `varied` (the
    point of the grid, which `variant` spells out), `arguments` (all of them), `base` (all of them
    before the grid) and `tuning` (what cross-validation found, else null).
    """

    scores: pl.DataFrame
    fits: pl.DataFrame
    datasets: dict[str, dict[str, Any]]  # name -> kind, credit, checksums, missing
    provenance: dict[str, Any]
    root: Path = Path()

    @classmethod
    def read(cls, root: Path) -> Self:
        provenance = read_json(root / "results" / "provenance.json")
        scores, fits = (_read_table(root / "results" / f"{name}.parquet") for name in _TABLES)
        return cls(scores, fits, provenance.pop("datasets"), provenance, root)

    def write(self) -> None:
        folder = self.root / "results"
        for name in _TABLES:
            with atomic_write(folder / f"{name}.parquet") as file:
                getattr(self, name).write_parquet(file, metadata={"dosa_version": str(VERSION)})
        write_json(folder / "provenance.json", self.provenance | {"datasets": self.datasets})
        write_json(folder / "metrics.json", self._headlines())

    def split(self, study: str, dataset: str, order: str | None) -> SplitFacts:
        labels = self.fits.filter(study=study)["labels"][0]
        return SplitFacts.read(self.root, dataset, labels, order)

    def fit(self, fit_key: str) -> FitResult:
        return Store(self.root).read(fit_key)

    def _headlines(self) -> dict[str, Any]:
        """For `dvc metrics show`: macro F1 averaged over seeds, then over a study's data sets.

        A variant with an unfinished fit is left out, since its mean would not be comparable.
        """
        variant = [name for name in COMBINATION if name != "dataset"]
        present = [name for name, facts in self.datasets.items() if not facts["missing"]]
        wanted = self.fits.filter(pl.col("dataset").is_in(present))
        unfinished = wanted.drop_nulls("failure")
        means = (
            self.scores.filter(metric="macro_f1")
            .join(unfinished, variant, "anti", nulls_equal=True, maintain_order="left")
            .group_by(COMBINATION, maintain_order=True)
            .agg(pl.mean("value"))
            .group_by(variant, maintain_order=True)
            .agg(pl.mean("value").round(4))
        )
        macro_f1: dict[str, dict[str, float]] = {}
        for study, *parts, value in means.rows():
            macro_f1.setdefault(study, {})[" ".join(filter(None, parts))] = value
        counts = {"finished": len(wanted) - len(unfinished), "unfinished": len(unfinished)}
        return {"fits": counts, "macro_f1": macro_f1}


_TABLES = ("scores", "fits")


def _read_table(path: Path) -> pl.DataFrame:
    try:
        content = path.read_bytes()  # polars would take some characters of a path for a pattern
        version = int(pl.read_parquet_metadata(content)["dosa_version"])
    except (FileNotFoundError, KeyError, pl.exceptions.PolarsError):
        raise InputError(f"{path} is missing or damaged. `dvc repro` writes it anew.") from None
    if version > VERSION:
        raise InputError(
            f"{path} has format {version}, but this DOSA reads up to {VERSION}. Upgrade dosa-snn."
        )
    return pl.read_parquet(content)
