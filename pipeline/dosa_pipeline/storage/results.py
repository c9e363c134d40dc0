"""The folder results/: written by the collect stage, and the report's way to all that it reads."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write
from dosa_pipeline.storage.failures import Tally, kind_in_format_1
from dosa_pipeline.storage.formats import read_json, write_json
from dosa_pipeline.storage.headlines import write_headlines
from dosa_pipeline.storage.split_facts import SplitFacts
from dosa_pipeline.storage.splits import read_split
from dosa_pipeline.storage.store import FitResult, Store

__all__ = ["FitResult", "Results", "SplitFacts"]

VERSION = 1
COMBINATION = ["study", "dataset", "order", "method", "variant"]


def _schema(columns: str) -> pl.Schema:
    types: dict[str, Any] = {"value": pl.Float64}
    types |= dict.fromkeys(("seed", "after_task", "task", "label_order"), pl.Int64)
    types |= dict.fromkeys(("takes_seed", "takes_unknown_cells", "per_task"), pl.Boolean)
    return pl.Schema({name: types.get(name, pl.String) for name in columns.split()})


SCORES = _schema(
    "study dataset labels order method variant arguments seed after_task task label metric value "
    "fit_key run_id label_order"
)
FITS = _schema(
    "study description protocol dataset labels order method role sees estimator variant varied "
    "arguments base tuning seed fit_key run_id summary_run_id failure label_order tasks headline "
    "takes_seed takes_unknown_cells per_task no_ranking failure_kind"
)
# For tables written before these columns came. The rest of them are null.
_EARLIER = {
    "headline": "macro_f1",
    "takes_seed": True,
    "takes_unknown_cells": False,
    "per_task": False,
}


@dataclass(frozen=True)
class Results:
    """`scores` has a row for each measured value, `fits` one for each fit that a study wants.

    In `fits`, `failure` and its `failure_kind` are null if the fit is finished. `no_ranking` says
    why a finished fit has no ranking scores. These columns hold JSON: `varied` (the point of the
    grid, which `variant` spells out), `arguments` (all of them), `base` (all of them before the
    grid) and `tuning` (what cross-validation found, else null).
    """

    scores: pl.DataFrame
    fits: pl.DataFrame
    datasets: dict[str, dict[str, Any]]  # name -> kind, credit, checksums, missing
    provenance: dict[str, Any]
    root: Path = Path()

    @classmethod
    def read(cls, root: Path) -> Self:
        provenance = read_json(root / "results" / "provenance.json")
        scores, fits = (
            _read_table(root / "results" / f"{name}.parquet", schema)
            for name, schema in _TABLES.items()
        )
        provenance.setdefault("studies", {})
        if fits["failure_kind"].is_null().all():
            kinds = [cause and kind_in_format_1(cause).value for cause in fits["failure"]]
            fits = fits.with_columns(failure_kind=pl.Series(kinds, dtype=pl.String))
        return cls(scores, fits, provenance.pop("datasets"), provenance, root)

    @property
    def tally(self) -> Tally:
        return Tally.of(self.fits["fit_key", "failure_kind"].iter_rows())

    def write(self) -> None:
        folder = self.root / "results"
        for name in _TABLES:
            with atomic_write(folder / f"{name}.parquet") as file:
                getattr(self, name).write_parquet(file, metadata={"dosa_version": str(VERSION)})
        write_json(folder / "provenance.json", self.provenance | {"datasets": self.datasets})
        at_hand = [name for name, facts in self.datasets.items() if not facts["missing"]]
        wanted = self.fits.filter(pl.col("dataset").is_in(at_hand))
        write_headlines(folder, self.scores, wanted, self.tally)

    def split(
        self, study: str, dataset: str, order: str | None, label_order: int | None = None
    ) -> SplitFacts:
        labels, tasks = self.fits.filter(study=study, dataset=dataset)["labels", "tasks"].row(0)
        cut = (labels, order, tasks and json.loads(tasks), label_order)
        return SplitFacts.of(read_split(self.root, dataset, *cut))

    def fit(self, fit_key: str) -> FitResult:
        return Store(self.root).read(fit_key)


_TABLES = {"scores": SCORES, "fits": FITS}


def _read_table(path: Path, schema: pl.Schema) -> pl.DataFrame:
    try:
        content = path.read_bytes()  # polars would take some characters of a path for a pattern
        version = int(pl.read_parquet_metadata(io.BytesIO(content))["dosa_version"])
    except (FileNotFoundError, KeyError, pl.exceptions.PolarsError):
        raise InputError(f"{path} is missing or damaged. `dvc repro` writes it anew.") from None
    if version > VERSION:
        raise InputError(
            f"{path} has format {version}, but this DOSA reads up to {VERSION}. Upgrade dosa-snn."
        )
    table = pl.read_parquet(content)
    later = (name for name in schema if name not in table.columns)
    return table.with_columns(
        pl.lit(_EARLIER.get(name), schema[name]).alias(name) for name in later
    )
