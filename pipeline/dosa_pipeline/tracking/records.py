"""What a run holds: a fit's run, and the summary run above a combination's seeds."""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dosa_pipeline.evaluation.outcomes import Outcome, ScoredFit, spell
from dosa_pipeline.evaluation.scoring import Score

VERSION = 1
_CURVE_POINTS = 21  # points are most of a run's cost; the store has the whole curve
_LONGEST_VALUE = 5000
_NAME_COLUMN = "attributes.`Run Name`"
_SCORE_COLUMNS = [
    f"metrics.`{name}`" for name in ("macro_f1", "macro_f1_std", "micro_f1", "fit_seconds")
]

Point = tuple[str, int]  # a metric's key and step


@dataclass(frozen=True)
class Record:
    identity: str  # the same for the same fit of the same combination, whatever it holds
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[Point, float]
    started: int  # milliseconds since 1970
    ended: int
    model: Path | None = None

    def digest(self) -> str:
        """Changes when the run must be written anew."""
        content = self.name, self.params, self.tags, [*self.metrics.items()], self.ended
        return _hash(*content, self.model is None)


def fit_record(outcome: Outcome, fit: ScoredFit) -> Record:
    provenance = dict(fit.provenance)
    ended = round(1000 * provenance.pop("finished_at"))
    return Record(
        identity=_hash(_identity(outcome), fit.key, fit.seed),
        name=f"{_name(outcome)} / seed {fit.seed}",
        params=_params(outcome, seed=fit.seed),
        tags=_tags(outcome, level="seed", fit_key=fit.key, **provenance),
        metrics=_points(fit.scores) | _loss_points(fit.loss_curve),
        started=ended - round(1000 * fit.seconds),
        ended=ended,
        model=fit.model,
    )


def summary_record(outcome: Outcome, seeds: list[Record]) -> Record:
    """Each metric's mean under its own name, so that runs compare; overall ones add `_std`."""
    samples = defaultdict(list)
    for record in seeds:
        for point, value in record.metrics.items():
            samples[point].append(value)
    full = {point: values for point, values in samples.items() if len(values) == len(seeds)}
    metrics = {point: math.fsum(values) / len(values) for point, values in full.items()}
    if len(seeds) > 1:
        overall = _points(score for score in outcome.fits[0].scores if score.is_overall)
        for key, step in (point for point in overall if point in full):
            metrics[f"{key}_std", step] = float(np.std(full[key, step], ddof=1))
    finished = [fit.seed for fit in outcome.fits]
    missing = [seed for seed in outcome.combination.seeds if seed not in finished]
    warning = f" ({len(finished)} of {len(finished) + len(missing)} seeds)" if missing else ""
    return Record(
        identity=_identity(outcome),
        name=_name(outcome) + warning,
        params=_params(outcome, n_seeds=len(finished)),
        tags=_tags(outcome, level="summary", seeds=finished, missing_seeds=missing or None),
        metrics=metrics,
        started=min(record.started for record in seeds),
        ended=max(record.ended for record in seeds),
    )


def experiment_tags(description: str, experiment_id: str) -> dict[str, str]:
    """The UI opens on a page for language models, and hides metrics: link to a saved view."""
    view = {
        "searchFilter": "tags.current = 'true'",
        "selectedColumns": _SCORE_COLUMNS,
        "columnOrder": [_NAME_COLUMN],
        "columnWidths": {_NAME_COLUMN: 460},
    }
    link = f"#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    note = f"{description[:2000]} [Show the scores]({link}&viewStateShareKey=scores)"
    return {
        "mlflow.experimentKind": "custom_model_development",
        "mlflow.note.content": note.strip(),
        "mlflow.sharedViewState.scores": json.dumps(view),
    }


def _identity(outcome: Outcome) -> str:
    each = outcome.combination
    return _hash(_name(outcome), each.arguments, each.data_hash, each.code_hash)


def _name(outcome: Outcome) -> str:
    each = outcome.combination
    parts = each.dataset, each.order, f"{each.method} {outcome.variant}".strip()
    return " / ".join(filter(None, parts))[:200]


def _params(outcome: Outcome, **more: Any) -> dict[str, str]:
    each = outcome.combination
    own = {name: getattr(each, name) for name in ("dataset", "labels", "order", "method")}
    own |= {"estimator": each.recipe.estimator, **more}
    taken = {*own, "seed", "n_seeds"}
    arguments = {
        f"args.{name}" if name in taken else name: value for name, value in each.arguments.items()
    }
    return dict(
        _flat({name: value for name, value in own.items() if value is not None} | arguments)
    )


def _tags(outcome: Outcome, **more: Any) -> dict[str, str]:
    each = outcome.combination
    tags = {
        "role": each.role,
        "variant": outcome.variant or None,
        "sees": each.recipe.sees if each.order else None,
        "data_hash": each.data_hash,
        "code_hash": each.code_hash,
        "tuning": each.tuning and {name: each.tuning[name] for name in ("metric", "score")},
        **more,
    }
    return dict(_flat({name: value for name, value in tags.items() if value is not None}))


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        key = prefix + ".".join(map(_safe, str(name).split(".")))
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{key}.")
        else:
            yield key, spell(value)[:_LONGEST_VALUE]


def _points(scores: Iterable[Score]) -> dict[Point, float]:
    """A label, or a task that has a history, joins the key; a task's number is the step."""
    points = {}
    for score in scores:
        key, step = _safe(score.metric), score.task or score.after_task or 0
        if score.label is not None:
            key = f"{key}/{_safe(score.label)}"
        elif score.metric == "task_macro_f1":
            key, step = f"{key}/task {score.task}", score.after_task or 0
        points[key, step] = score.value
    return points


def _loss_points(curve: np.ndarray | None) -> dict[Point, float]:
    losses = [] if curve is None else curve.ravel().tolist()
    marks = np.linspace(0, len(losses), _CURVE_POINTS).round().astype(int)
    epochs = np.unique(marks.clip(min=1)).tolist() if losses else []
    return {("loss", at): losses[at - 1] for at in epochs if math.isfinite(losses[at - 1])}


def _safe(name: str) -> str:
    """`name` in the characters that MLflow takes. A changed name gets a mark that keeps it apart.

    >>> _safe("sea lion"), _safe("a&b"), _safe("a%b")
    ('sea lion', 'a_b-78ff33', 'a_b-0d0dde')
    """
    safe = re.sub(r"[^\w -]", "_", name)[:100]
    return name if name and safe == name else f"{safe}-{_hash(name)[:6]}"


def _hash(*content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]
