"""From a stored fit to its scores. Nothing here trains, so a new metric costs no refit."""

import hashlib
import math
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from dosa import metrics
from dosa._numerics.cost import energy_pj
from dosa._utils.errors import InputError
from dosa_pipeline.planning.keys import digest
from dosa_pipeline.planning.metrics import BUILT_IN, Metric, as_truth
from dosa_pipeline.storage.split_facts import SplitFacts
from dosa_pipeline.storage.splits import Split
from dosa_pipeline.storage.store import FitResult


class Score(NamedTuple):
    """With no task and no label, it is of the final model on all labels. Tasks count from 1."""

    metric: str
    value: float
    after_task: int | None = None
    task: int | None = None
    label: str | None = None

    @property
    def is_overall(self) -> bool:
        return self.after_task is None and self.label is None


def score_fit(
    fit: FitResult, split: SplitFacts, *, continual: bool, own_metrics: list[Metric]
) -> list[Score]:
    """All that is defined for this fit."""
    truth, answers = final = _answers(fit, split, len(split.task_labels))
    predicted = answers["predictions"]
    label_f1 = metrics.label_f1(truth, predicted)
    overall = list(_measure(BUILT_IN, *final))
    scores = [
        *overall,
        Score("rarest_label_f1", label_f1[(split.Y_train == 1).sum(axis=0).argmin()]),
        Score("ignores_input", (predicted == predicted[0]).all()),
        *_by_label("label_f1", label_f1, split),
        *_of_training(fit, split),
    ]
    if continual:
        scores += _by_task(fit, split)
        scores += _seen(fit, split, overall, partial(_measure, BUILT_IN))
    return add_own_scores(_defined(scores), fit, split, continual, own_metrics)


def add_own_scores(
    built_in: list[Score], fit: FitResult, split: SplitFacts, continual: bool, own: list[Metric]
) -> list[Score]:
    """The built-in scores, followed by those of a user's metrics."""
    if not own:
        return built_in
    for name in {each.name for each in own} & {each.metric for each in built_in}:
        raise InputError(f"The metric {name!r} is built in. Give yours another name.")
    scores = list(_measure(own, *_answers(fit, split, len(split.task_labels))))
    if continual:
        scores = [*scores, *_seen(fit, split, scores, partial(_where_defined, own))]
    return built_in + _defined(scores)


def scores_to_keep(code: str, fit: FitResult, split: Split, continual: bool) -> dict[str, Any]:
    """`FitResult.scored`: the built-in scores, under a name for all else that they depend on."""
    facts = SplitFacts.of(split, count_repeats=False)
    return {
        context(code, facts, continual): score_fit(fit, facts, continual=continual, own_metrics=[])
    }


def context(code: str, split: SplitFacts, continual: bool) -> str:
    """Studies that share a fit may score it on other tasks or rows. `code` hashes this module."""
    rows = hashlib.sha256(np.concatenate(split.test_rows).astype(np.int64).data).hexdigest()
    return digest(code, continual, split.task_labels, rows)


def _defined(scores: list[Score]) -> list[Score]:
    return [
        Score(each[0], float(each.value), *each[2:]) for each in scores if math.isfinite(each.value)
    ]


def _seen(
    fit: FitResult, split: SplitFacts, final: list[Score], measure: Callable[..., Iterator[Score]]
) -> Iterator[Score]:
    """Metrics on all labels so far, after each task. Those after the last one are known."""
    found = {at: measure(*_answers(fit, split, at)) for at in _scored_tasks(fit, split)[:-1]}
    for after, scores in (found | {len(split.task_labels): iter(final)}).items():
        yield from (Score(f"seen_{each.metric}", each.value, after) for each in scores)


def _scored_tasks(fit: FitResult, split: SplitFacts) -> list[int]:
    """Joint training leaves one prediction, which counts as the one after the last task."""
    afters = range(1, len(split.task_labels) + 1)[-len(fit.predictions) :]
    return [after for after in afters if len(split.test_rows[after - 1])]


def _answers(
    fit: FitResult, split: SplitFacts, after: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The truth and each kind of answer after a task, on the labels so far and its test rows."""
    rows, at = split.test_rows[after - 1], after - 1 - len(split.task_labels)
    kinds = ("predictions", "scores", "probabilities")
    found = {kind: each[at][rows] for kind in kinds if (each := getattr(fit, kind))}
    return split.Y_test[rows, : found["predictions"].shape[1]], found


def _measure(
    chosen: list[Metric], truth: np.ndarray, found: dict[str, np.ndarray]
) -> Iterator[Score]:
    for metric in chosen:
        if (answers := found.get(metric.takes)) is None:
            continue
        if metric in BUILT_IN:
            yield Score(metric.name, metric.measure(truth, answers))
        else:  # copies, in the types that users' code expects
            copy = answers.copy() if metric.takes_scores else answers.astype(int)
            yield Score(metric.name, metric.measure(as_truth(truth).copy(), copy))


def _where_defined(own_metrics: list[Metric], *answers: Any) -> Iterator[Score]:
    """A user's metric may be written for all labels, and fail on those of the first tasks."""
    for metric in own_metrics:
        try:
            yield from _measure([metric], *answers)
        except Exception as error:
            _warn_once(
                f"The metric {metric.name!r} raised {type(error).__name__} on the labels of the "
                f"first tasks, so seen_{metric.name} has no value there."
            )


@cache
def _warn_once(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def _by_label(metric: str, values: np.ndarray, split: SplitFacts) -> Iterator[Score]:
    for label, value in zip(split.label_names, values.tolist(), strict=True):
        yield Score(metric, value, label=label)


def _of_training(fit: FitResult, split: SplitFacts) -> Iterator[Score]:
    yield Score("fit_seconds", fit.seconds)
    if fit.predict_seconds is not None:
        yield Score("predict_seconds", fit.predict_seconds)
    if fit.loss_curve is not None and fit.loss_curve.size:
        yield Score("final_loss", fit.loss_curve.ravel()[-1])
    if fit.margins is not None and fit.margins.shape == (len(split.label_names),):
        yield from _by_label("margin", fit.margins, split)
        if total := np.abs(fit.margins).sum():
            yield from _by_label("normalised_margin", np.abs(fit.margins) / total, split)
    if fit.model_bytes:
        yield Score("model_bytes", fit.model_bytes[-1])
    yield from (Score(name, count) for name, count in fit.cost.items())
    if {"parameters", "accumulates", "multiply_accumulates"} <= fit.cost.keys():
        yield Score("energy_pj", energy_pj(fit.cost))
        yield Score("energy_with_memory_pj", energy_pj(fit.cost, memory=True))
        if split.sequences:
            operations = fit.cost["accumulates"] + fit.cost["multiply_accumulates"]
            yield Score("operations_per_step", operations / split.sequences.mean_steps)


def _by_task(fit: FitResult, split: SplitFacts) -> Iterator[Score]:
    last, ends = len(split.task_labels), np.cumsum(split.task_labels)
    first = last + 1 - len(fit.predictions)
    table = np.full((last, last), np.nan)  # [after task, task]
    for after in _scored_tasks(fit, split):
        truth, answers = _answers(fit, split, after)
        f1 = metrics.label_f1(truth, answers["predictions"])
        for task, own in enumerate(np.split(f1, ends[: after - 1]), 1):
            table[after - 1, task - 1] = own.mean()
            yield Score("task_macro_f1", own.mean(), after, task)
    for task, end in enumerate(ends, 1):
        yield Score("combined_macro_f1", f1[:end].mean(), last, task)
    for after, size in enumerate(fit.model_bytes, first):
        yield Score("task_model_bytes", size, after)
    yield Score("average_macro_f1", table[-1].mean())
    if first < last:
        final, earlier = table[-1, :-1], table[:-1, :-1]
        yield Score("forgetting", (np.fmax.reduce(earlier) - final).mean())
        yield Score("backward_transfer", (final - earlier.diagonal()).mean())
