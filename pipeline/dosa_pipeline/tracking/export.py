"""Scored combinations and their MLflow runs as `Results`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from dosa_pipeline.evaluation.scorer import ScoredCombination
from dosa_pipeline.evaluation.scoring import Score
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.storage.failures import Failure
from dosa_pipeline.storage.results import FITS, SCORES, Results
from dosa_pipeline.storage.store import Store
from dosa_pipeline.tracking import server_uri, without_passwords

if TYPE_CHECKING:
    from dosa_pipeline.tracking.sync import Logged


def export(
    root: Path,
    plan: Plan,
    combinations: Sequence[ScoredCombination],
    runs: "dict[int, Logged]",
    experiments: dict[str, str],
) -> Results:
    """`runs` holds those of the combinations that MLflow has, by position."""
    failures = Store(root).failures()
    fits: list[dict[str, Any]] = []
    scores, owners = [], []
    for position, scored in enumerate(combinations):
        finished = {fit.seed: fit.scores for fit in scored.fits}
        for row in _fit_rows(plan, scored, runs.get(position), failures):
            own = finished.get(row["seed"], [])
            scores += own
            owners += [len(fits)] * len(own)
            fits.append(row)
    fit_table = pl.DataFrame(fits, FITS)
    values = pl.DataFrame(scores, {name: SCORES[name] for name in Score._fields}, orient="row")
    shared = fit_table.select(name for name in SCORES if name in FITS)
    score_table = shared[pl.Series(owners, dtype=pl.UInt32)].hstack(values).select(*SCORES)
    provenance = _provenance(root, combinations) | {
        "experiments": experiments,
        "studies": plan.studies,
    }
    return Results(score_table, fit_table, plan.datasets, provenance, root)


def _fit_rows(
    plan: Plan, scored: ScoredCombination, logged: "Logged | None", failures: dict[str, Failure]
) -> Iterator[dict[str, Any]]:
    each = scored.combination
    place = ("study", "protocol", "dataset", "labels", "order", "label_order", "method", "role")
    shared = {name: getattr(each, name) for name in place} | {
        "description": plan.studies[each.study]["description"],
        "headline": plan.studies[each.study]["headline"],
        "tasks": each.tasks and json.dumps(each.tasks),
        "takes_seed": each.spec.takes_seed,
        "takes_unknown_cells": each.spec.takes_unknown_cells,
        "per_task": each.spec.per_task,
        "sees": each.spec.sees,
        "estimator": each.spec.estimator,
        "variant": scored.variant,
        "varied": json.dumps(each.varied),
        "arguments": json.dumps(each.arguments, sort_keys=True),
        "base": json.dumps(each.method_arguments, sort_keys=True),
        "tuning": each.tuning and json.dumps(each.tuning),
        "summary_run_id": logged and logged.summary,
    }
    keys, no_ranking = each.fits, {fit.key: fit.no_ranking for fit in scored.fits}
    failed = plan.failures_of(each, no_ranking.keys(), failures)
    for seed in each.seeds:
        failure = failed.get(seed)
        yield shared | {
            "seed": seed,
            "fit_key": keys.get(seed),
            "run_id": logged and logged.seeds.get(seed),
            "no_ranking": no_ranking.get(keys.get(seed, "")),
            "failure": failure and failure.cause,
            "failure_kind": failure and failure.kind.value,
        }


def _provenance(root: Path, combinations: Sequence[ScoredCombination]) -> dict[str, Any]:
    """Where the fits were made, which need not be here or now. Mixed values are all listed."""
    origins = [fit.provenance for scored in combinations for fit in scored.fits]
    versions = [origin.get("versions", {}) for origin in origins]

    def listed(records: list[dict[str, Any]], name: str) -> str:
        return ", ".join(sorted({str(each[name]) for each in records if each.get(name)}))

    return {
        "commit": listed(origins, "commit"),
        "parameters": (root / "params.yaml").read_text("utf-8"),
        "versions": {name: listed(versions, name) for name in sorted(set().union(*versions))},
        "hardware": {name: listed(origins, name) for name in ("cpu", "device", "threads")},
        "tracking_uri": without_passwords(server_uri() or "sqlite:///mlflow.db"),
    }
