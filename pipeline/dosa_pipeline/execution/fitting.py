"""One job -> its results. This is what a worker runs; it touches no file and knows no Ray."""

import inspect
import random
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pickle import PickleBuffer, PicklingError
from typing import Any

import cloudpickle
import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa_pipeline.execution.stopwatch import Stopwatch
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.recipes import Recipe
from dosa_pipeline.storage.splits import Split
from dosa_pipeline.storage.store import FitResult


@dataclass(frozen=True)
class Outcome:
    """A fit's packed result, or why there is none."""

    key: str
    result: bytes | None = None
    model: bytes | None = None
    cause: str = ""
    traceback: str = ""


def run_job(job: Job, split: Split, provenance: dict[str, Any], keep_models: bool) -> list[Outcome]:
    """An outcome for each seed. `provenance` names the device and the threads to use."""

    def attempt(seeds: Sequence[int]) -> list[Outcome]:
        try:
            fitted = fit(job, split, seeds, provenance["device"], provenance["threads"])
            stamp = provenance | {"engine": job.recipe.engine, "finished_at": time.time()}
            return [
                Outcome(
                    job.fits[seed],
                    replace(result, provenance=stamp).pack(),
                    cloudpickle.dumps(model) if keep_models else None,
                )
                for seed, (model, result) in zip(seeds, fitted, strict=True)
            ]
        except (Exception, SystemExit) as error:
            cause, details = _cause(error), traceback.format_exc()
        if provenance["device"] == "cuda" and "torch" in sys.modules:
            sys.modules["torch"].cuda.empty_cache()  # other trials share this GPU
        if len(seeds) > 1:  # one seed must not fail the others, and alone each needs less memory
            return [outcome for seed in seeds for outcome in attempt([seed])]
        return [Outcome(job.fits[seeds[0]], cause=cause, traceback=details)]

    seeds = list(job.fits)
    batches = [seeds] if job.recipe.seeds_together else [[seed] for seed in seeds]
    return [outcome for batch in batches for outcome in attempt(batch)]


def fit(
    job: Job, split: Split, seeds: Sequence[int], device: str = "cpu", threads: int = 1
) -> list[tuple[Any, FitResult]]:
    """Train a model for each seed, and predict the test rows after each task."""
    import_object(job.recipe.estimator)  # first, since it may bring torch, which needs seeding
    models = []
    for seed in seeds:
        _seed_globals(seed)
        models.append(job.recipe.build(seed, device, threads))
    by_task = job.continual and job.recipe.sees != "all_tasks"
    history: list[list[tuple[np.ndarray, np.ndarray | None, int | None]]] = [[] for _ in models]
    training, predicting = Stopwatch(), [Stopwatch() for _ in models]
    for X, Y, names, n_known in _tasks(split, job.recipe):
        _seed_globals(seeds[0] + len(history[0]) * 2**20)
        with training.running():
            _learn(models, X, Y, names, by_task, job.recipe.seeds_together)
        for model, answers, stopwatch in zip(models, history, predicting, strict=True):
            size, stopwatch.seconds = _pickled_size(model), 0.0
            answers.append((*_answer(model, split.X_test, n_known, stopwatch), size))
    fitted = []
    for model, answers, stopwatch in zip(models, history, predicting, strict=True):
        predictions, scores, sizes = map(list, zip(*answers, strict=True))
        result = FitResult(
            predictions=predictions,
            scores=None if any(each is None for each in scores) else scores,
            loss_curve=_curve(model, "loss_curve_", ndim=1),
            margins=_curve(model, "margins_", ndim=1),
            margin_curve=_curve(model, "margin_curve_", ndim=2),
            seconds=training.seconds / len(models),
            predict_seconds=stopwatch.seconds,
            cost=_cost(model, split.X_test),
            model_bytes=[] if None in sizes else sizes,
        )
        if result.loss_curve is not None and not np.isfinite(result.loss_curve).all():
            raise FloatingPointError("training diverged: the loss is not finite.")
        fitted.append((model, result))
    return fitted


def _seed_globals(seed: int) -> None:
    """A reused worker keeps its generators, and users' code may draw from them."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _tasks(split: Split, recipe: Recipe) -> Iterator[tuple[Any, np.ndarray, list[str], int]]:
    """Each task's rows, the labels that it shows, their names, and the count of labels so far."""
    n_known = 0
    for task in split.tasks:
        n_known += len(task.labels)
        shown = np.arange(n_known) if recipe.sees == "old_labels" else task.labels
        Y = split.Y_train[np.ix_(task.rows, shown)]
        if not (recipe.takes_unknown_cells and np.isnan(Y).any()):
            Y = (Y == 1).astype(int)
        yield split.X_train[task.rows], Y, [split.label_names[at] for at in shown], n_known


def _learn(
    models: list[Any], X: Any, Y: np.ndarray, names: list[str], by_task: bool, together: bool
) -> None:
    if together:
        return models[0].fit_together(models, X, Y, labels=names, afresh=not by_task)
    for model in models:
        learn = model.fit_task if by_task else model.fit
        learn(X, Y, **({"labels": names} if _takes_labels(learn) else {}))


def _takes_labels(learn: Any) -> bool:
    return "labels" in list(inspect.signature(learn).parameters)[2:]  # not Y under that name


def _answer(
    model: Any, X: Any, n_labels: int, stopwatch: Stopwatch
) -> tuple[np.ndarray, np.ndarray | None]:
    """Predictions and scores. Each call gets a copy of `X`, since a model may scale it in place."""
    shape = (X.shape[0], n_labels)
    is_signed = hasattr(model, "capabilities") and model.capabilities().signed_scores
    rows = X.copy()
    with stopwatch.running() if is_signed else nullcontext():
        scores = _scores(model, rows, shape)
    if scores is not None and np.isnan(scores).any():
        raise FloatingPointError("training diverged: the scores hold NaN.")
    if scores is not None and is_signed:
        return scores > 0, scores.astype(np.float32)
    rows = X.copy()
    with stopwatch.running():
        predicted = _matrix(model.predict(rows))
    if np.isnan(predicted).any():
        raise FloatingPointError("training diverged: the predictions hold NaN.")
    if predicted.shape != shape or not np.isin(predicted, (0, 1)).all():
        raise InputError(
            f"predict must give 0 or 1 for each of {shape[0]} rows and {n_labels} label(s), but it "
            f"gave the shape {predicted.shape} and values such as {np.unique(predicted)[:3]}."
        )
    return predicted == 1, None if scores is None else scores.astype(np.float32)


def _scores(model: Any, X: Any, shape: tuple[int, int]) -> np.ndarray | None:
    if hasattr(model, "decision_function"):
        scores = _matrix(model.decision_function(X))
    elif hasattr(model, "predict_proba"):
        chances = model.predict_proba(X)
        if isinstance(chances, list):  # a (rows, classes) array for each label
            # A label that had one class in training ranks no row above another.
            chances = np.column_stack([each[:, -1] * (each.shape[1] - 1) for each in chances])
        scores = _matrix(chances)[:, -shape[1] :]
    else:
        return None
    return scores if scores.shape == shape else None


def _matrix(values: Any) -> np.ndarray:
    array = np.asarray(values.toarray() if sparse.issparse(values) else values, float)
    return array[:, None] if array.ndim == 1 else array


def _curve(model: Any, attribute: str, *, ndim: int) -> np.ndarray | None:
    values: Any = getattr(model, attribute, None)
    return np.asarray(values, np.float32) if np.ndim(values) == ndim else None


def _pickled_size(model: Any) -> int | None:
    arrays: list[PickleBuffer] = []  # counted where they lie, without a copy
    try:
        rest = cloudpickle.dumps(model, protocol=5, buffer_callback=arrays.append)
    except (PicklingError, RuntimeError, TypeError):
        return None
    return len(rest) + sum(array.raw().nbytes for array in arrays)


def _cost(model: Any, X: Any) -> dict[str, float]:
    counts = model.count_operations(X.copy()) if hasattr(model, "count_operations") else {}
    return {name: float(count) for name, count in counts.items()}


def _cause(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if type(error).__name__ == "OutOfMemoryError":  # torch's, named so as not to import torch
        return (
            "out of GPU memory. Raise ray.gpus_per_trial, so that fewer trials share a GPU, "
            f"or make the model smaller. {first_line}"
        )
    return f"{type(error).__name__}: {first_line}"
