"""An arm is one method with one set of arguments, on every data set. Two have a difference."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from dosa_pipeline.planning.metrics import direction
from dosa_pipeline.report.stats.bootstrap import Estimate, mean_of
from dosa_pipeline.report.stats.runs import Runs, differing


@dataclass(eq=False)
class Arm:
    name: str
    wanted: dict[str, Runs]  # by data set

    def __post_init__(self) -> None:
        self.runs = {dataset: runs for dataset, runs in self.wanted.items() if runs.finished}
        self.first: Runs | None = next(iter(self.wanted.values()), None)
        facts = self.first.facts if self.first else {}
        self.method: str = facts.get("method", "")
        self.estimator: str = facts.get("estimator", "")
        self.role: str = facts.get("role", "method")
        self.is_per_task: bool = bool(facts.get("per_task"))

    @cached_property
    def varied(self) -> dict[str, Any]:
        """Its point of the grid."""
        return json.loads(self.first.facts["varied"]) if self.first else {}

    @property
    def is_ranked(self) -> bool:
        """Contrasts and references are shown more than a method may see, or are diagnostics."""
        return self.role not in ("contrast", "reference")

    def under(self, conditions: str) -> "Arm":
        """For a table that holds the same arm several times."""
        return Arm(f"{self.name}, {conditions}", self.wanted) if conditions else self

    def on(self, datasets: Iterable[str]) -> "Arm":
        return Arm(self.name, {name: self.wanted[name] for name in datasets if name in self.wanted})

    def having(self, metric: str) -> list[str]:
        """The data sets on which it has that score."""
        return [name for name, runs in self.runs.items() if runs.mean(metric) is not None]

    def mean(self, metric: str, datasets: list[str]) -> float | None:
        """Over runs and then data sets; None unless every one of them has the metric."""
        means = (self.runs[name].mean(metric) for name in datasets if name in self.runs)
        known = [mean for mean in means if mean is not None]
        return fmean(known) if known and len(known) == len(datasets) else None

    def estimate(self, metric: str, datasets: list[str]) -> Estimate | None:
        """That mean with its draws."""
        if self.mean(metric, datasets) is None:
            return None
        return mean_of(self.runs[name].estimate(metric) for name in datasets)


@dataclass(frozen=True)
class Difference:
    """An estimate for each data set, and their mean."""

    per_set: dict[str, Estimate]
    runs: list[Runs]
    sign: int = 1  # −1 where lower is better

    @cached_property
    def mean(self) -> Estimate:
        return mean_of(self.per_set.values())

    @property
    def values(self) -> np.ndarray:
        return np.array([estimate.value for estimate in self.per_set.values()])

    @property
    def gains(self) -> np.ndarray:
        """Above 0 on the data sets where the first is better."""
        return self.sign * self.values


def difference(first: Arm, second: Arm, metric: str = "macro_f1") -> Difference:
    """First minus second, on the data sets where both finished."""
    shared = [name for name in first.wanted if name in second.wanted]
    pairs = {name: (first.wanted[name], second.wanted[name]) for name in shared}
    per_set = {
        name: one.estimate(metric) - other.estimate(metric)
        for name, (one, other) in pairs.items()
        if len(one.values(metric)) and len(other.values(metric))
    }
    return Difference(
        per_set, [runs for pair in pairs.values() for runs in pair], direction(metric)
    )


def runs_of(parts: Iterable[Arm | Difference]) -> list[Runs]:
    """All that a table or figure of these rests on, or would if every fit were there."""
    each = (part.wanted.values() if isinstance(part, Arm) else part.runs for part in parts)
    return [runs for group in each for runs in group]


def counterpart(arm: Arm, candidates: list[Arm]) -> Arm | None:
    """The candidate with the same estimator whose arguments are nearest to the arm's."""
    distances = {
        other: len(differing(arm.first.arguments, other.first.arguments))
        for other in candidates
        if arm.first and other.first and other.estimator == arm.estimator
    }
    return min(distances, key=distances.__getitem__, default=None)
