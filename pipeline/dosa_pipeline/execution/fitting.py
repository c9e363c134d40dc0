"""One job -> its results. This is what a worker runs; it touches no file and knows no Ray."""

import random
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pickle import PickleBuffer, PicklingError
from typing import Any

import cloudpickle
import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa_pipeline.planning.jobs import Job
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
    batches = [seeds] if job.recipe.engine == "torch" else [[seed] for seed in seeds]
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
    seconds = 0.0
    for X, Y, names, n_known in _tasks(split, job.recipe.sees):
        _seed_globals(seeds[0] + len(history[0]) * 2**20)
        started = time.perf_counter()
        _learn(models, X, Y, names, by_task, job.recipe.sees)
        seconds += time.perf_counter() - started
        for model, answers in zip(models, history, strict=True):
            size = _pickled_size(model)
            answers.append((*_answer(model, split.X_test, n_known), size))
    fitted = []
    for model, answers in zip(models, history, strict=True):
        predictions, scores, sizes = map(list, zip(*answers, strict=True))
        result = FitResult(
            predictions=predictions,
            scores=None if any(each is None for each in scores) else scores,
            loss_curve=_curve(model, "loss_curve_", ndim=1),
            margins=_curve(model, "margins_", ndim=1),
            margin_curve=_curve(model, "margin_curve_", ndim=2),
            seconds=seconds / len(models),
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


def _tasks(split: Split, sees: str) -> Iterator[tuple[Any, np.ndarray, list[str], int]]:
    row_runs = pairwise([0, *accumulate(split.task_rows)])
    label_runs = pairwise([0, *accumulate(split.task_labels)])
    for (start, stop), (first, last) in zip(row_runs, label_runs, strict=True):
        shown = slice(0 if sees == "old_labels" else first, last)
        X, Y = split.X_train[start:stop].copy(), split.Y_train[start:stop, shown].astype(int)
        yield X, Y, split.label_names[shown], last


def _is_ours(model: Any) -> bool:
    """Whether it is one of our classifiers, with no public method replaced by a subclass."""
    methods = [getattr(type(model), name, None) for name in ("fit", "fit_task", "predict")]
    return all(each.__module__ == "dosa.base" for each in methods if each)


def _learn(
    models: list[Any], X: Any, Y: np.ndarray, names: list[str], by_task: bool, sees: str
) -> None:
    if _is_ours(models[0]):
        from dosa.base import MultiLabelClassifier

        return MultiLabelClassifier.fit_together(models, X, Y, labels=names, afresh=not by_task)
    for model in models:
        if by_task:
            model.fit_task(X, Y, **({"labels": names} if sees == "old_labels" else {}))
        else:
            model.fit(X, Y)


def _answer(model: Any, X: Any, n_labels: int) -> tuple[np.ndarray, np.ndarray | None]:
    shape = (X.shape[0], n_labels)
    scores = _scores(model, X, shape)
    if scores is not None and np.isnan(scores).any():
        raise FloatingPointError("training diverged: the scores hold NaN.")
    if scores is not None and _is_ours(model):
        return scores > 0, scores.astype(np.float32)
    predicted = _matrix(model.predict(X))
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
    counts = model.count_operations(X) if hasattr(model, "count_operations") else {}
    return {name: float(count) for name, count in counts.items()}


def _cause(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if type(error).__name__ == "OutOfMemoryError":  # torch's, named so as not to import torch
        return (
            "out of GPU memory. Raise ray.gpus_per_trial, so that fewer trials share a GPU, "
            f"or make the model smaller. {first_line}"
        )
    return f"{type(error).__name__}: {first_line}"
