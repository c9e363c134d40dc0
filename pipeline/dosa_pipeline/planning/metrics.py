"""The metrics that a study asks for: the built-in ones and a user's own."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from dosa import metrics
from dosa._utils.errors import InputError
from dosa._utils.imports import import_object

MORE_IS_BETTER = (
    "macro_f1",
    "micro_f1",
    "weighted_f1",
    "inverse_weighted_f1",
    "example_f1",
    "subset_accuracy",
    "mean_average_precision",
    "roc_auc",
    "top_label_accuracy",
)
LESS_IS_BETTER = ("hamming_loss", "ranking_loss", "negative_log_likelihood")
OF_PROBABILITIES = ("negative_log_likelihood", "top_label_accuracy")
# Names of the second argument that leave no doubt.
_PLAIN_NAMES = ("y_pred", "predictions", "scores", "y_score", "y_scores")
_LIKE_SCORES = re.compile("score|prob|logit|confidence")


@dataclass(frozen=True)
class Metric:
    """``function(Y_true, answers)``. What it `takes` is the name of a field of `FitResult`."""

    name: str
    function: Callable[[np.ndarray, np.ndarray], Any]
    takes: str  # predictions, scores or probabilities
    guessed_from: str | None = None  # the argument's name, if that is all there was to go by

    @classmethod
    def of(cls, name: str, function: Any, takes: str | None = None) -> "Metric":
        arguments = list(signature(function).parameters) if callable(function) else []
        if len(arguments) < 2:
            raise InputError(
                f"The metric {name!r} must be a function of (Y_true, Y_pred) or (Y_true, scores)."
            )
        if takes:
            return cls(name, function, takes)
        second = arguments[1].lower()
        doubt = None if second in _PLAIN_NAMES else arguments[1]
        takes = "scores" if _LIKE_SCORES.search(second) else "predictions"
        return cls(name, function, takes, doubt)

    @property
    def takes_scores(self) -> bool:
        """Whether it takes real numbers, and not 0 and 1."""
        return self.takes != "predictions"

    def measure(self, truth: np.ndarray, answers: np.ndarray) -> float:
        value = self.function(truth, answers)
        if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
            raise InputError(f"The metric {self.name!r} must return one number, not {value!r}.")
        return float(value)


BUILT_IN = [
    Metric.of(name, getattr(metrics, name), "probabilities" if name in OF_PROBABILITIES else None)
    for name in metrics.__all__
    if name != "label_f1"
]


def direction(metric: str) -> int:
    """−1 where lower is better, else 1."""
    return -1 if metric in LESS_IS_BETTER else 1


def import_metrics(own: Mapping[str, Any]) -> list[Metric]:
    """A study's own metrics, each given as its import path or as `function` and `takes`."""
    entries = {
        name: {"function": each} if isinstance(each, str) else each for name, each in own.items()
    }
    return [
        Metric.of(name, import_object(each["function"]), each.get("takes"))
        for name, each in entries.items()
    ]


def as_truth(Y: np.ndarray) -> np.ndarray:
    """Labels as a metric gets them: integers, unless NaN marks unknown cells."""
    return Y if np.isnan(Y).any() else Y.astype(int)


def metric_named(name: str, study: Mapping[str, Any]) -> Metric:
    """A metric of a study, whose settings are as the plan has them."""
    own = {name: study["metrics"][name]} if name in study["metrics"] else {}
    return next(each for each in (*import_metrics(own), *BUILT_IN) if each.name == name)
