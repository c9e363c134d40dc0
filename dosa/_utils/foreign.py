"""Talking to any estimator, ours or not: what it can be told, and what it answers."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError


class NoRankingError(InputError):
    """An estimator has no score by which to rank the rows for each label. The message says why."""


def accepted(learn: Callable[..., Any], **facts: Any) -> dict[str, Any]:
    """Those of the known `facts` that `learn`, such as ``model.fit``, names after X and y."""
    names = list(signature(learn).parameters)[2:]
    return {name: fact for name, fact in facts.items() if name in names and fact is not None}


def predictions(model: Any, X: Any, n_labels: int) -> np.ndarray:
    """What `predict` says, as booleans of shape (rows, labels)."""
    said = _matrix(model.predict(X.copy()))  # a model may scale its rows in place
    if np.isnan(said).any():
        raise FloatingPointError("Training diverged: the predictions hold NaN.")
    if said.shape != (X.shape[0], n_labels) or not np.isin(said, (0, 1)).all():
        raise InputError(
            f"predict must give 0 or 1 for each of {X.shape[0]} rows and {n_labels} label(s), but "
            f"it gave the shape {said.shape} and values such as {np.unique(said)[:3]}."
        )
    return said == 1


def ranking_scores(model: Any, X: Any, n_labels: int) -> np.ndarray:
    """`decision_function`, or else `predict_proba`, as floats of shape (rows, labels)."""
    kind, method = type(model).__name__, ranking_method(model)
    if method is None:
        raise NoRankingError(f"{kind} has neither decision_function nor predict_proba.")
    found = getattr(model, method)(X.copy())
    if isinstance(found, list) and np.ndim(found[0]) == 2:  # (rows, classes) for each label
        # A label that had one class in training ranks no row above another.
        found = np.column_stack([each[:, -1] * (each.shape[1] - 1) for each in found])
    scores = _matrix(found)
    if method == "predict_proba" and n_labels == 1 and scores.shape[1] == 2:  # its two classes
        scores = scores[:, 1:]
    if scores.shape != (X.shape[0], n_labels):
        raise NoRankingError(
            f"{kind}.{method} gives the shape {scores.shape}, not a score for each of "
            f"{X.shape[0]} rows and {n_labels} label(s)."
        )
    if np.isnan(scores).any():
        raise FloatingPointError("Training diverged: the scores hold NaN.")
    return scores


def ranking_method(model: Any) -> str | None:
    return next((m for m in ("decision_function", "predict_proba") if hasattr(model, m)), None)


def _matrix(values: Any) -> np.ndarray:
    array = np.asarray(values.toarray() if sparse.issparse(values) else values, float)
    return array[:, None] if array.ndim == 1 else array
