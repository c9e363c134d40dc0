"""The metrics that a study asks for: the built-in ones and a user's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from dosa import metrics
from dosa._utils.errors import InputError
from dosa._utils.imports import import_object

_SCORE_ARGUMENTS = ("scores", "y_score", "y_scores", "y_prob", "y_proba")


@dataclass(frozen=True)
class Metric:
    """``function(Y_true, Y_pred)``, or ``function(Y_true, scores)`` if it names that argument."""

    name: str
    function: Callable[[np.ndarray, np.ndarray], Any]
    takes_scores: bool

    @classmethod
    def of(cls, name: str, function: Any) -> "Metric":
        arguments = list(signature(function).parameters) if callable(function) else []
        if len(arguments) < 2:
            raise InputError(
                f"The metric {name!r} must be a function of (Y_true, Y_pred) or (Y_true, scores)."
            )
        return cls(name, function, arguments[1].lower() in _SCORE_ARGUMENTS)

    def measure(self, truth: np.ndarray, answers: np.ndarray) -> float:
        value = self.function(truth, answers)
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise InputError(f"The metric {self.name!r} must return one number, not {value!r}.")
        return float(value)


BUILT_IN = [
    Metric.of(name, getattr(metrics, name)) for name in metrics.__all__ if name != "label_f1"
]


def import_metrics(paths: Mapping[str, str]) -> list[Metric]:
    """A study's own metrics, from their names and import paths."""
    return [Metric.of(name, import_object(path)) for name, path in paths.items()]
