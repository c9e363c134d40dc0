"""Each study's headline score, as `dvc metrics`, `dvc exp show` and `dvc plots` take it."""

from pathlib import Path
from typing import Any

import polars as pl

from dosa_pipeline.storage.failures import Tally
from dosa_pipeline.storage.formats import write_json

_VARIANT = ["study", "order", "method", "variant"]


def write_headlines(folder: Path, scores: pl.DataFrame, wanted: pl.DataFrame, tally: Tally) -> None:
    """Write metrics.json and plots.json.

    A final score is averaged over seeds and label orders, then over a study's data sets. A variant
    with an unfinished fit is left out, since its mean would not be comparable.
    `wanted` holds the rows of `Results.fits` whose data set is at hand.
    """
    unfinished = wanted.drop_nulls("failure")
    means = (
        scores.join(wanted.select("study", "headline").unique(), "study", maintain_order="left")
        .filter(pl.col("metric").str.strip_prefix("seen_") == pl.col("headline"))
        .join(unfinished, _VARIANT, "anti", nulls_equal=True, maintain_order="left")
        .group_by(*_VARIANT, "headline", "dataset", "after_task", maintain_order=True)
        .agg(score=pl.mean("value"))
    )
    is_final, score = pl.col("after_task").is_null(), pl.col("score").round(4)
    by_method = (
        means.filter(is_final)
        .group_by(*_VARIANT, "headline", maintain_order=True)
        .agg(pl.mean("score"))
        .select("study", score, metric="headline", method=_words("order", "method", "variant"))
    )
    by_task = means.filter(~is_final).select(
        "study",
        "after_task",
        score,
        metric="headline",
        method=_words("method", "variant"),
        dataset=_words("dataset", "order"),
    )
    metrics: dict[str, Any] = {"fits": dict(vars(tally))}
    for study, value, metric, method in by_method.rows():
        metrics.setdefault(metric, {}).setdefault(study, {})[method] = value
    write_json(folder / "metrics.json", metrics)
    points = pl.concat([by_method, by_task], how="diagonal")
    write_json(folder / "plots.json", {"points": points.to_dicts()})


def _words(*columns: str) -> pl.Expr:
    return pl.concat_str(columns, separator=" ", ignore_nulls=True).str.strip_chars_end()
