"""One job -> its results. This is what a worker runs; it touches no file and knows no Ray."""

import random
import re
import sys
import traceback
from bdb import BdbQuit
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from copy import deepcopy
from inspect import Parameter, signature
from pickle import PickleBuffer, PicklingError
from typing import Any

import cloudpickle
import numpy as np

from dosa._numerics.sequences import has_steps, map_steps, pool_steps, take_labels
from dosa._utils import foreign
from dosa._utils.errors import InputError
from dosa._utils.imports import import_object
from dosa_pipeline.execution.stopwatch import Stopwatch
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.specs import EstimatorSpec
from dosa_pipeline.storage.failures import Failure, FailureKind
from dosa_pipeline.storage.split_facts import shown_sequence
from dosa_pipeline.storage.splits import Split
from dosa_pipeline.storage.store import FitResult

Fitted = tuple[FitResult, bytes | None]  # with the pickled estimator, if it is to be kept
# torch has a class for some of these errors, but those of CUDA's libraries are plain ones.
_GPU_IS_FULL = re.compile(r"CUDA (error: )?out of memory|_STATUS_ALLOC_FAILED")


def run_job(
    job: Job, split: Split, device: str = "cpu", threads: int = 1, keep_models: bool = False
) -> dict[str, Fitted | Failure]:
    """What has become of each seed's fit, by its key."""
    ends: dict[str, Fitted | Failure] = {}
    waiting = job.batches()
    while waiting:
        batch = waiting.pop(0)
        try:
            fitted = fit(batch, split, list(batch.fits), device, threads)
            for key, (model, result) in zip(batch.fits.values(), fitted, strict=True):
                ends[key] = result, cloudpickle.dumps(model) if keep_models else None
            continue
        except BdbQuit:  # `quit` in the debugger means the whole sweep
            raise KeyboardInterrupt from None
        except (Exception, SystemExit) as error:
            ends |= dict.fromkeys(batch.fits.values(), _failure(error))
        if device == "cuda" and "torch" in sys.modules:
            with suppress(RuntimeError):  # CUDA may repeat its error
                sys.modules["torch"].cuda.empty_cache()  # other trials share this GPU
        if len(batch.fits) > 1:  # one seed must not fail the others, and alone it needs less memory
            waiting += batch.seed_by_seed()
    return ends


def fit(
    job: Job, split: Split, seeds: Sequence[int], device: str = "cpu", threads: int = 1
) -> list[tuple[Any, FitResult]]:
    """Train a model for each seed, and predict the test rows after each task."""
    import_object(job.spec.estimator)  # first, since it may bring torch, which needs seeding
    models = []
    for seed in seeds:
        _seed_globals(seed)
        models.append(job.spec.build(seed, device, threads))
    history: list[list[tuple[Any, ...]]] = [[] for _ in models]
    training, predicting = Stopwatch(), [Stopwatch() for _ in models]
    for X, Y, facts, n_known in _tasks(split, job.spec, job.by_task):
        _seed_globals(seeds[0] + len(history[0]) * 2**20)
        with training.running():
            _learn(models, X, Y, facts, job.by_task, job.spec.seeds_together)
        for model, answers, stopwatch in zip(models, history, predicting, strict=True):
            size, stopwatch.seconds = _pickled_size(model), 0.0
            answers.append((*_answer(model, split, n_known, stopwatch), size))
    fitted = []
    for model, answers, stopwatch in zip(models, history, predicting, strict=True):
        predictions, scores, reasons, shares, sizes = map(list, zip(*answers, strict=True))
        result = FitResult(
            predictions=predictions,
            scores=None if any(reasons) else scores,
            no_ranking=next(filter(None, reasons), None),
            probabilities=None if any(each is None for each in shares) else shares,
            spikes=_spikes(model, split),
            loss_curve=_curve(model, "loss_curve_", ndim=1),
            margins=_curve(model, "margins_", ndim=1),
            margin_curve=_curve(model, "margin_curve_", ndim=2),
            seconds=training.seconds / len(models),
            predict_seconds=stopwatch.seconds,
            cost=_cost(model, split.X_test),
            model_bytes=[] if None in sizes else sizes,
        )
        if result.loss_curve is not None and not np.isfinite(result.loss_curve).all():
            raise FloatingPointError("Training diverged: the loss is not finite.")
        fitted.append((model, result))
    return fitted


def _seed_globals(seed: int) -> None:
    """A reused worker keeps its generators, and users' code may draw from them."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _tasks(
    split: Split, spec: EstimatorSpec, by_task: bool
) -> Iterator[tuple[Any, Any, dict[str, Any], int]]:
    """Each task's rows, the labels that it shows, what is known of both, and the labels so far."""
    n_known = 0
    for task in split.tasks:
        n_known += len(task.labels)
        shown = np.arange(n_known) if spec.sees == "old_labels" else task.labels
        Y = take_labels(split.Y_train[task.rows], shown)
        if not (spec.takes_unknown_cells and np.isnan(pool_steps(Y)).any()):
            Y = map_steps(lambda cells: (cells == 1).astype(int), Y)
        facts = {
            "labels": [split.label_names[at] for at in shown],
            "feature_kinds": split.feature_kinds,
            "groups": None if split.groups_train is None else split.groups_train[task.rows],
            "other_rows": split.other_rows if by_task else None,
        }
        X = split.X_train[task.rows]  # a copy, but not of the sequences in an object array
        yield deepcopy(X) if X.dtype == object else X, Y, facts, n_known


def _learn(
    models: list[Any], X: Any, Y: Any, facts: dict[str, Any], by_task: bool, together: bool
) -> None:
    alone = [model.fit_task if by_task else model.fit for model in models]
    if not together:
        for learn in alone:
            learn(X, Y, **foreign.accepted(learn, **facts))
        return
    learn = models[0].fit_together
    told = {"labels": facts["labels"]} | foreign.accepted(learn, **facts)
    if any(each.kind is Parameter.VAR_KEYWORD for each in signature(learn).parameters.values()):
        told |= foreign.accepted(alone[0], **facts)  # its further keywords are those of one fit
    learn(models, X, Y, afresh=not by_task, **told)


def _answer(
    model: Any, split: Split, n_labels: int, stopwatch: Stopwatch
) -> tuple[np.ndarray, np.ndarray | None, str | None, np.ndarray | None]:
    """Predictions, ranking scores or else the reason why there are none, and any probabilities."""
    question, per_step = (model, split.X_test, n_labels), has_steps(split.Y_test)
    is_signed = hasattr(model, "capabilities") and model.capabilities().signed_scores
    scores = reason = shares = None
    try:
        with stopwatch.running() if is_signed else nullcontext():
            scores = foreign.ranking_scores(*question, per_step=per_step)
    except foreign.NoRankingError as error:
        reason = str(error)
    with suppress(foreign.NoRankingError):
        shares = foreign.probabilities(*question, per_step=per_step)
    if scores is not None and is_signed:
        return scores > 0, scores, None, shares
    with stopwatch.running():
        return foreign.predictions(*question, per_step=per_step), scores, reason, shares


def _spikes(model: Any, split: Split) -> np.ndarray | None:
    if not (has_steps(split.X_test) and callable(getattr(model, "hidden_spikes", None))):
        return None
    return np.asarray(model.hidden_spikes(shown_sequence(split)[None].copy())[0], bool)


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
    counts = model.count_operations(deepcopy(X)) if hasattr(model, "count_operations") else {}
    return {name: float(count) for name, count in counts.items()}


def _failure(error: BaseException) -> Failure:
    first_line = str(error).strip().partition("\n")[0]
    kinds = {
        FloatingPointError: FailureKind.DIVERGED,
        MemoryError: FailureKind.OUT_OF_MEMORY,
        InputError: FailureKind.REFUSED,
    }
    kind = next((kinds[each] for each in kinds if isinstance(error, each)), FailureKind.RAISED)
    cause = f"{type(error).__name__}: {first_line}"
    if _GPU_IS_FULL.search(first_line):
        kind, cause = (
            FailureKind.OUT_OF_GPU_MEMORY,
            (
                "out of GPU memory. Raise ray.gpus_per_trial, so that fewer trials share a GPU, "
                f"or make the model smaller. {first_line}"
            ),
        )
    return Failure(kind, cause, traceback.format_exc())
