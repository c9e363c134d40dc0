"""What a run holds: a fit, the summary of a combination's seeds, or a candidate of a search."""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dosa_pipeline.evaluation.scorer import ScoredCombination, ScoredFit, spell
from dosa_pipeline.evaluation.scoring import Score

VERSION = 2  # format 1 named no folder
NOTE = "mlflow.note.content"
_CURVE_POINTS = 11  # each point costs a row; the store has the whole curve
_LONGEST_VALUE = 5000
_NAME_COLUMN = "attributes.`Run Name`"
_SETTINGS = ("dataset", "labels", "order", "label_order", "tasks", "method")

Point = tuple[str, int]  # a metric's key and step


@dataclass(frozen=True)
class RunRecord:
    """All that one MLflow run should hold."""

    identity: str  # the same for the same fit of the same combination, whatever it holds
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[Point, float]
    started: int  # milliseconds since 1970
    ended: int
    model: Path | None = None
    status: str = "FINISHED"

    def digest(self) -> str:
        """Changes when the run must be written anew."""
        return _hash(self.name, self.params, self.tags, [*self.metrics.items()], not self.model)


def fit_record(scored: ScoredCombination, fit: ScoredFit) -> RunRecord:
    """A fit's scores, but for those of single labels, which would double the cost of a run."""
    provenance = dict(fit.provenance)
    ended = round(1000 * provenance.pop("finished_at"))
    return RunRecord(
        identity=_hash(_identity(scored), fit.key, fit.seed),
        name=f"{_name(scored)} / seed {fit.seed}",
        params=_params(scored, scored.combination.arguments, seed=fit.seed),
        tags=_tags(scored, level="seed", fit_key=fit.key, **provenance),
        metrics=_points(filter(is_logged, fit.scores)) | _loss_points(fit.loss_curve),
        started=ended - round(1000 * fit.seconds),
        ended=ended,
        model=fit.model,
    )


def summary_record(scored: ScoredCombination, seeds: list[RunRecord]) -> RunRecord:
    """Each metric's mean under its own name, so that runs compare; overall ones add `_std`."""
    samples = defaultdict(list)
    for fit in scored.fits:
        for point, value in (_points(fit.scores) | _loss_points(fit.loss_curve)).items():
            samples[point].append(value)
    full = {point: values for point, values in samples.items() if len(values) == len(seeds)}
    metrics = {point: math.fsum(values) / len(values) for point, values in full.items()}
    if len(seeds) > 1:
        overall = _points(score for score in scored.fits[0].scores if score.is_overall)
        for key, step in (point for point in overall if point in full):
            metrics[f"{key}_std", step] = float(np.std(full[key, step], ddof=1))
    finished = [fit.seed for fit in scored.fits]
    missing = [seed for seed in scored.combination.seeds if seed not in finished]
    warning = f" ({len(finished)} of {len(finished) + len(missing)} seeds)" if missing else ""
    return RunRecord(
        identity=_identity(scored),
        name=_name(scored) + warning,
        params=_params(scored, scored.combination.arguments, n_seeds=len(finished)),
        tags=_tags(scored, level="summary", seeds=finished, missing_seeds=missing or None),
        metrics=metrics,
        started=min(record.started for record in seeds),
        ended=max(record.ended for record in seeds),
    )


def candidate_records(scored: ScoredCombination, ended: int) -> Iterator[RunRecord]:
    """A run for each candidate of the search that chose this combination, if one did.

    A candidate is scored on held-out training rows, so its metric has a name of its own.
    """
    tuning = scored.combination.tuning or {}
    for number, candidate in enumerate(tuning.get("candidates", []), 1):
        scores = candidate["scores"]
        metrics = {
            (_validation_key(tuning["metric"]), fold): score
            for fold, score in enumerate(scores, 1)
            if score is not None and math.isfinite(score)
        }
        state = candidate["state"]
        tags = {
            "level": "candidate",
            "state": state,
            "winner": number == tuning["winner"],
            "failure": candidate["failure"],
        }
        yield RunRecord(
            identity=_hash(_identity(scored), "candidate", number),
            name=f"{_name(scored)} / candidate {number}",
            params=_params(scored, candidate["arguments"]),
            tags=dict(_flat(_stated(tags))),
            metrics=metrics | {("folds", 0): len(scores)},
            started=ended - round(1000 * candidate["seconds"]),
            ended=ended,
            status="FAILED" if state == "failed" else "FINISHED",
        )


def experiment_tags(study: Mapping[str, Any], experiment_id: str) -> dict[str, str]:
    """The UI opens on a page for language models, and hides metrics: link to saved views."""
    headline = _safe(study["headline"])
    metrics = dict.fromkeys([headline, f"{headline}_std", "micro_f1", "fit_seconds"])
    views = {"scores": _view("tags.level != 'candidate'", metrics, [])}
    if study["tune"]:
        views["search"] = _view(
            "tags.level = 'candidate'",
            [_validation_key(study["tune"]["metric"]), "folds"],
            [name for grids in study["compare"].values() for name in _varied_names(grids)],
        )
    page = f"#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    links = [f"[Show the {name}]({page}&viewStateShareKey={name})" for name in views]
    return {
        "mlflow.experimentKind": "custom_model_development",
        NOTE: f"{study['description'][:2000]} {' · '.join(links)}".strip(),
        **{f"mlflow.sharedViewState.{name}": view for name, view in views.items()},
    }


def is_logged(score: Score) -> bool:
    """Whether a fit's own run holds this score."""
    return score.label is None


def point_of(score: Score) -> Point:
    """A label, or a task that has a history, joins the key; a task's number is the step."""
    key = _safe(score.metric)
    if score.label is not None:
        key = f"{key}/{_safe(score.label)}"
    elif score.task and score.metric.startswith("task_"):
        return f"{key}/task {score.task}", score.after_task or 0
    return key, score.task or score.after_task or 0


def _view(query: str, metrics: Iterable[str], params: Iterable[str]) -> str:
    columns = [f"metrics.`{name}`" for name in metrics]
    columns += [f"params.`{_key(name)}`" for name in dict.fromkeys(params)]
    layout = {"columnOrder": [_NAME_COLUMN], "columnWidths": {_NAME_COLUMN: 460}}
    query = f"tags.current = 'true' and {query}"
    return json.dumps({"searchFilter": query, "selectedColumns": columns, **layout})


def _varied_names(grids: list[dict[str, Any]]) -> Iterator[str]:
    for grid in grids:
        yield from (name for name in grid if name != "one_at_a_time")
        yield from grid.get("one_at_a_time", ())


def _validation_key(metric: str) -> str:
    return _safe(f"validation_{metric}")


def _identity(scored: ScoredCombination) -> str:
    each = scored.combination
    return _hash(_name(scored), each.arguments, each.data_hash, each.code_hash)


def _name(scored: ScoredCombination) -> str:
    each = scored.combination
    order = each.order if each.label_order is None else f"label order {each.label_order}"
    parts = each.dataset, order, f"{each.method} {scored.variant}".strip()
    return " / ".join(filter(None, parts))[:200]


def _params(scored: ScoredCombination, arguments: dict[str, Any], **more: Any) -> dict[str, str]:
    each = scored.combination
    own = {name: getattr(each, name) for name in _SETTINGS}
    own |= {"estimator": each.spec.estimator, **more}
    taken = {*own, "seed", "n_seeds"}
    # An argument of None is a value like any other; in a parameter of ours it means "not here".
    given = {f"args.{name}" if name in taken else name: arguments[name] for name in arguments}
    return dict(_flat(_stated(own) | given))


def _tags(scored: ScoredCombination, **more: Any) -> dict[str, str]:
    each = scored.combination
    tags = {
        "role": each.role,
        "variant": scored.variant or None,
        "sees": each.spec.sees if each.order else None,
        "data_hash": each.data_hash,
        "code_hash": each.code_hash,
        "tuning": each.tuning and {name: each.tuning[name] for name in ("metric", "score")},
        **more,
    }
    return dict(_flat(_stated(tags)))


def _stated(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        key = prefix + _key(name)
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{key}.")
        else:
            yield key, spell(value)[:_LONGEST_VALUE]


def _key(name: Any) -> str:
    return ".".join(map(_safe, str(name).split(".")))


def _points(scores: Iterable[Score]) -> dict[Point, float]:
    return {point_of(score): score.value for score in scores}


def _loss_points(curve: np.ndarray | None) -> dict[Point, float]:
    losses = [] if curve is None else curve.ravel().tolist()
    marks = np.linspace(0, len(losses), _CURVE_POINTS).round().astype(int)
    epochs = np.unique(marks.clip(min=1)).tolist() if losses else []
    return {("loss", at): losses[at - 1] for at in epochs if math.isfinite(losses[at - 1])}


@cache
def _safe(name: str) -> str:
    """`name` in the characters that MLflow takes. A changed name gets a mark that keeps it apart.

    >>> _safe("sea lion"), _safe("a&b"), _safe("a%b")
    ('sea lion', 'a_b-78ff33', 'a_b-0d0dde')
    """
    safe = re.sub(r"[^\w -]", "_", name)[:100]
    return name if name and safe == name else f"{safe}-{_hash(name)[:6]}"


def _hash(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]
