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
    provenance = {name: value for name, value in fit.provenance.items() if name != "finished_at"}
    return RunRecord(
        identity=_hash(_identity(scored), fit.key, fit.seed),
        name=f"{_name(scored)} / seed {fit.seed}",
        params=_params(scored, scored.combination.arguments, seed=fit.seed),
        tags=_tags(scored, level="seed", fit_key=fit.key, **provenance),
        metrics=_points(filter(is_logged, fit.scores)) | _loss_points(fit.loss_curve),
        started=_started(fit),
        ended=_ended(fit),
        model=fit.model,
    )


def summary_record(scored: ScoredCombination) -> RunRecord:
    """Each metric's mean under its own name, so that runs compare; overall ones add `_std`."""
    samples, n_seeds = defaultdict(list), len(scored.fits)
    for fit in scored.fits:
        for point, value in (_points(fit.scores) | _loss_points(fit.loss_curve)).items():
            samples[point].append(value)
    full = {point: values for point, values in samples.items() if len(values) == n_seeds}
    metrics = {point: math.fsum(values) / len(values) for point, values in full.items()}
    if n_seeds > 1:
        overall = _points(score for score in scored.fits[0].scores if score.is_overall)
        for key, step in (point for point in overall if point in full):
            metrics[f"{key}_std", step] = float(np.std(full[key, step], ddof=1))
    finished = [fit.seed for fit in scored.fits]
    missing = [seed for seed in scored.combination.seeds if seed not in finished]
    warning = f" ({n_seeds} of {n_seeds + len(missing)} seeds)" if missing else ""
    return RunRecord(
        identity=_identity(scored),
        name=_name(scored) + warning,
        params=_params(scored, scored.combination.arguments, n_seeds=n_seeds),
        tags=_tags(scored, level="summary", seeds=finished, missing_seeds=missing or None),
        metrics=metrics,
        started=min(map(_started, scored.fits)),
        ended=max(map(_ended, scored.fits)),
    )


def candidate_records(scored: ScoredCombination) -> Iterator[RunRecord]:
    """A run for each candidate of the search that chose this combination, if one did.

    A candidate is scored on held-out training rows, so its metric has a name of its own.
    """
    tuning, ended = scored.combination.tuning or {}, min(map(_started, scored.fits))
    for number, candidate in enumerate(tuning.get("candidates", []), 1):
        scores = candidate["scores"]
        metrics = {
            (validation_key(tuning["metric"]), fold): score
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


def is_logged(score: Score) -> bool:
    """Whether a fit's own run holds this score."""
    return score.label is None


def point_of(score: Score) -> Point:
    """A label, or a task that has a history, joins the key; a task's number is the step."""
    key = safe_key(score.metric)
    if score.label is not None:
        key = f"{key}/{safe_key(score.label)}"
    elif score.task and score.metric.startswith("task_"):
        return f"{key}/task {score.task}", score.after_task or 0
    return key, score.task or score.after_task or 0


def validation_key(metric: str) -> str:
    return safe_key(f"validation_{metric}")


def _ended(fit: ScoredFit) -> int:
    return round(1000 * fit.provenance["finished_at"])


def _started(fit: ScoredFit) -> int:
    return _ended(fit) - round(1000 * fit.seconds)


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
        key = prefix + param_key(name)
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{key}.")
        else:
            yield key, spell(value)[:_LONGEST_VALUE]


def param_key(name: Any) -> str:
    return ".".join(map(safe_key, str(name).split(".")))


def _points(scores: Iterable[Score]) -> dict[Point, float]:
    return {point_of(score): score.value for score in scores}


def _loss_points(curve: np.ndarray | None) -> dict[Point, float]:
    losses = [] if curve is None else curve.ravel().tolist()
    marks = np.linspace(0, len(losses), _CURVE_POINTS).round().astype(int)
    epochs = np.unique(marks.clip(min=1)).tolist() if losses else []
    return {("loss", at): losses[at - 1] for at in epochs if math.isfinite(losses[at - 1])}


@cache
def safe_key(name: str) -> str:
    """`name` in the characters that MLflow takes. A changed name gets a mark that keeps it apart.

    >>> safe_key("sea lion"), safe_key("a&b"), safe_key("a%b")
    ('sea lion', 'a_b-78ff33', 'a_b-0d0dde')
    """
    safe = re.sub(r"[^\w -]", "_", name)[:100]
    return name if name and safe == name else f"{safe}-{_hash(name)[:6]}"


def _hash(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]
