"""The results, grouped as the report compares them.

`Runs` are the seeds of one combination on one data set. An `Arm` is that combination on every
data set, and a `Comparison` holds the arms of one study in one order of tasks.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from dosa_pipeline.report.stats.bootstrap import Estimate, f1_estimates, mean_of, over_seeds
from dosa_pipeline.storage.results import COMBINATION, FitResult, Results, SplitFacts

MEASURE = ("metric", "after_task", "task", "label")
ORDERS = {"file": "file order", "shuffled": "shuffled rows", "labels_shuffled": "shuffled labels"}


@dataclass(eq=False)
class Runs:
    """Its scores and fits are those of the seeds that finished, which may be none."""

    studies: "Studies" = field(repr=False)
    rows: list[dict[str, Any]]  # of `results.fits`, one for each wanted seed
    scores: dict[tuple[Any, ...], list[float]]  # by MEASURE

    def __post_init__(self) -> None:
        self.facts = self.rows[0]
        self.dataset: str = self.facts["dataset"]
        self.finished = [row for row in self.rows if row["failure"] is None]
        self.arguments: dict[str, Any] = json.loads(self.facts["arguments"])
        self.varied: dict[str, Any] = json.loads(self.facts["varied"])
        # What the study changed in the method as params.yaml defines it for this data set.
        self.changed = differing(self.arguments, json.loads(self.facts["base"]))

    @property
    def name(self) -> str:
        method, variant = self.facts["method"], self.facts["variant"]
        return f"{method} ({variant})" if variant else method

    @property
    def is_short(self) -> bool:
        """Whether some seeds did not finish although the data set is there."""
        return not self.is_missing and len(self.finished) < len(self.rows)

    @property
    def is_missing(self) -> bool:
        return self.dataset in self.studies.missing

    @property
    def split(self) -> SplitFacts:
        return self.studies.split(self.facts["study"], self.dataset, self.facts["order"])

    @property
    def rarest_label(self) -> int:
        return int(self.split.Y_train.sum(axis=0).argmin())

    def fits(self) -> list[FitResult]:
        return [self.studies.results.fit(row["fit_key"]) for row in self.finished]

    def values(
        self,
        metric: str,
        *,
        after_task: int | None = None,
        task: int | None = None,
        label: str | None = None,
    ) -> np.ndarray:
        """One value for each seed that has it."""
        return np.array(self.scores.get((metric, after_task, task, label), []))

    def estimate(self, metric: str) -> Estimate:
        """F1 scores resample test rows and seeds; any other metric resamples the seeds alone."""
        return self._f1.get(metric) or over_seeds(self.dataset, self.values(metric))

    @property
    def _f1(self) -> dict[str, Estimate]:
        known, keys = self.studies.resampled, tuple(row["fit_key"] for row in self.finished)
        if keys not in known:
            final = np.array([fit.predictions[-1] for fit in self.fits()])
            known[keys] = f1_estimates(self.dataset, self.split.Y_test, final, self.rarest_label)
        return known[keys]


@dataclass(eq=False)
class Arm:
    name: str
    wanted: dict[str, Runs]  # by data set

    def __post_init__(self) -> None:
        self.runs = {dataset: runs for dataset, runs in self.wanted.items() if runs.finished}
        self.first: Runs | None = next(iter(self.wanted.values()), None)
        facts = self.first.facts if self.first else {}
        self.method: str = facts.get("method", "")
        self.role: str = facts.get("role", "method")
        self.varied = self.first.varied if self.first else {}

    @property
    def is_ranked(self) -> bool:
        """Contrasts and references are shown more than a method may see, or are diagnostics."""
        return self.role not in ("contrast", "reference")

    def named(self, name: str) -> "Arm":
        return Arm(name, self.wanted)

    def on(self, datasets: Iterable[str]) -> "Arm":
        return Arm(self.name, {name: self.wanted[name] for name in datasets if name in self.wanted})

    def mean(self, metric: str, datasets: list[str]) -> float | None:
        """Over seeds and then data sets; None unless every one of them has the metric."""
        values = [self.runs[name].values(metric) for name in datasets if name in self.runs]
        if not datasets or len(values) < len(datasets) or not all(map(len, values)):
            return None
        return float(np.mean([each.mean() for each in values]))


@dataclass(frozen=True)
class Difference:
    """An estimate for each data set, and their mean."""

    per_set: dict[str, Estimate]
    runs: list[Runs]

    @cached_property
    def mean(self) -> Estimate:
        return mean_of(self.per_set.values())

    @property
    def values(self) -> np.ndarray:
        return np.array([estimate.value for estimate in self.per_set.values()])


def difference(first: Arm, second: Arm, metric: str = "macro_f1") -> Difference:
    """First minus second, on the data sets where both finished."""
    shared = [name for name in first.wanted if name in second.wanted]
    pairs = {name: (first.wanted[name], second.wanted[name]) for name in shared}
    per_set = {
        name: one.estimate(metric) - other.estimate(metric)
        for name, (one, other) in pairs.items()
        if len(one.values(metric)) and len(other.values(metric))
    }
    return Difference(per_set, [runs for pair in pairs.values() for runs in pair])


def runs_of(parts: Iterable[Arm | Difference]) -> list[Runs]:
    """All that a table or figure of these rests on, or would if every fit were there."""
    each = (part.wanted.values() if isinstance(part, Arm) else part.runs for part in parts)
    return [runs for group in each for runs in group]


@dataclass(eq=False)
class Comparison:
    study: str
    order: str | None
    runs: list[Runs]

    def __post_init__(self) -> None:
        self.datasets = list(dict.fromkeys(runs.dataset for runs in self.runs))
        self.scored = list(dict.fromkeys(runs.dataset for runs in self.runs if runs.finished))
        self.scored.sort(key=self.datasets.index)
        wanted: dict[str, dict[str, Runs]] = defaultdict(dict)
        for runs in self.runs:
            wanted[runs.name][runs.dataset] = runs
        self.arms = [Arm(name, by_dataset) for name, by_dataset in wanted.items()]

    @property
    def title(self) -> str:
        return f"{self.study}, {self.order_name}" if self.order else self.study

    @property
    def order_name(self) -> str:
        return ORDERS.get(self.order or "", self.order or "")

    @property
    def labels(self) -> str:
        on_papers = any(runs.facts["labels"] == "paper" for runs in self.runs)
        return "the paper's labels" if on_papers else "all labels"

    def with_role(self, *roles: str) -> list[Arm]:
        return [arm for arm in self.arms if arm.role in roles]

    def arm(self, method: str, name: str | None = None, **arguments: Any) -> Arm:
        """A method with these arguments and, on each data set, its own for the rest."""
        found = [
            runs
            for runs in self.runs
            if runs.facts["method"] == method and not differing(arguments, runs.arguments)
        ]
        wanted: dict[str, Runs] = {}
        for runs in sorted(found, key=lambda runs: len(runs.changed)):
            wanted.setdefault(runs.dataset, runs)
        variant = ", ".join(f"{key}={value}" for key, value in arguments.items())
        return Arm(name or (f"{method} ({variant})" if variant else method), wanted).on(
            self.datasets
        )

    def trivial_score(self, dataset: str, metric: str) -> float | None:
        means = (arm.mean(metric, [dataset]) for arm in self.with_role("trivial"))
        return max((mean for mean in means if mean is not None), default=None)


class Studies:
    """Every comparison, in the order of params.yaml."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.split = cache(results.split)
        self.resampled: dict[tuple[str, ...], dict[str, Estimate]] = {}  # studies share fits
        scores: dict[tuple[Any, ...], dict[tuple[Any, ...], list[float]]] = defaultdict(dict)
        grouped = results.scores.sort("seed", maintain_order=True).group_by(
            *COMBINATION, *MEASURE, maintain_order=True
        )
        for *key, values in grouped.agg("value").iter_rows():
            scores[tuple(key[: len(COMBINATION)])][tuple(key[len(COMBINATION) :])] = values
        rows = defaultdict(list)
        for row in results.fits.iter_rows(named=True):
            rows[tuple(row[column] for column in COMBINATION)].append(row)
        self.runs = [
            Runs(self, sorted(seeds, key=lambda row: row["seed"]), scores[key])
            for key, seeds in rows.items()
        ]
        grouping = defaultdict(list)
        for runs in self.runs:
            grouping[runs.facts["study"], runs.facts["order"]].append(runs)
        self.comparisons = [Comparison(*key, runs) for key, runs in grouping.items()]
        self.missing = [name for name, facts in results.datasets.items() if facts["missing"]]

    def __call__(self, study: str, order: str | None = None) -> Comparison:
        """The comparison of that name, which is empty if it was not run."""
        found = (each for each in self.comparisons if (each.study, each.order) == (study, order))
        return next(found, None) or Comparison(study, order, [])

    def orders(self, study: str) -> list[Comparison]:
        return [each for each in self.comparisons if each.study == study]


def differing(arguments: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """Those of `arguments` that `others` lacks or gives another value."""
    return {key: value for key, value in arguments.items() if others.get(key, ...) != value}


def counterpart(arm: Arm, candidates: list[Arm]) -> Arm | None:
    """The candidate with the same estimator whose arguments are nearest to the arm's."""
    distances = {
        other: len(differing(arm.first.arguments, other.first.arguments))
        for other in candidates
        if arm.first and other.first
        if other.first.facts["estimator"] == arm.first.facts["estimator"]
    }
    return min(distances, key=distances.__getitem__, default=None)
