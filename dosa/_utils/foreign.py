"""Talking to any estimator, ours or not: what it can be told, and what it answers."""

from collections.abc import Callable
from copy import deepcopy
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


def predictions(model: Any, X: Any, n_labels: int, *, per_step: bool = False) -> np.ndarray:
    """What `predict` says, as booleans of shape (rows, labels).

    Here and below, `per_step` expects an answer at each step of the sequences `X`, and pools them.
    """
    answer, n_rows = _ask(model, "predict", X, per_step)
    said = _matrix(answer)
    if np.isnan(said).any():
        raise FloatingPointError("Training diverged: the predictions hold NaN.")
    if said.shape != (n_rows, n_labels) or not np.isin(said, (0, 1)).all():
        raise InputError(
            f"predict must give 0 or 1 for each of {n_rows} {'steps' if per_step else 'rows'} and "
            f"{n_labels} label(s), but it gave the shape {said.shape} and values such as "
            f"{np.unique(said)[:3]}."
        )
    return said == 1


def ranking_scores(model: Any, X: Any, n_labels: int, *, per_step: bool = False) -> np.ndarray:
    """`decision_function`, or else `predict_proba`, as floats of shape (rows, labels)."""
    if (method := ranking_method(model)) is None:
        kind = type(model).__name__
        raise NoRankingError(f"{kind} has neither decision_function nor predict_proba.")
    return _label_scores(model, method, X, n_labels, per_step)


def centred_scores(model: Any, X: Any, n_labels: int, *, per_step: bool = False) -> np.ndarray:
    """`ranking_scores`, less 0.5 where they are probabilities."""
    scores = ranking_scores(model, X, n_labels, per_step=per_step)
    return scores - (ranking_method(model) == "predict_proba") / 2


def probabilities(model: Any, X: Any, n_labels: int, *, per_step: bool = False) -> np.ndarray:
    """What `predict_proba` says of each label, (rows, labels)."""
    kind = type(model).__name__
    if not hasattr(model, "predict_proba"):
        raise NoRankingError(f"{kind} has no predict_proba.")
    shares = _label_scores(model, "predict_proba", X, n_labels, per_step)
    if shares.min() < 0 or shares.max() > 1:
        raise NoRankingError(f"{kind}.predict_proba gives values outside 0 to 1.")
    return shares


def ranking_method(model: Any) -> str | None:
    return next((m for m in ("decision_function", "predict_proba") if hasattr(model, m)), None)


def _label_scores(model: Any, method: str, X: Any, n_labels: int, per_step: bool) -> np.ndarray:
    found, n_rows = _ask(model, method, X, per_step)
    constant = []  # the labels that had one class in training, and have it for certain
    if isinstance(found, list) and np.ndim(found[0]) == 2:  # (rows, classes) for each label
        constant = [label for label, each in enumerate(found) if each.shape[1] == 1]
        found = np.column_stack([each[:, -1] for each in found])
    scores = _matrix(found)
    if method == "predict_proba" and n_labels == 1 and scores.shape[1] == 2:  # its two classes
        scores = scores[:, 1:]
    if scores.shape != (n_rows, n_labels):
        raise NoRankingError(
            f"{type(model).__name__}.{method} gives the shape {scores.shape}, not a score for each "
            f"of {n_rows} rows and {n_labels} label(s)."
        )
    if np.isnan(scores).any():
        raise FloatingPointError("Training diverged: the scores hold NaN.")
    if constant:
        scores[:, constant] = predictions(model, X, n_labels)[:, constant]
    return scores


def _ask(model: Any, method: str, X: Any, per_step: bool) -> tuple[Any, int]:
    """The answer, and the rows that it should have."""
    answer = getattr(model, method)(deepcopy(X))  # a model may scale its rows in place
    if per_step:
        return np.concatenate(list(map(np.atleast_1d, answer))), sum(map(len, X))
    return answer, len(X) if isinstance(X, list) else X.shape[0]


def _matrix(values: Any) -> np.ndarray:
    array = np.asarray(values.toarray() if sparse.issparse(values) else values, float)
    return array[:, None] if array.ndim == 1 else array
