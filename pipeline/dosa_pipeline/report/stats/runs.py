"""The runs of one combination on one data set: their scores, and an estimate of each mean."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from itertools import compress, groupby
from operator import itemgetter
from statistics import fmean
from typing import Any

import numpy as np
from tqdm import tqdm

from dosa_pipeline.config import Study, parse_settings
from dosa_pipeline.planning.metrics import (
    BUILT_IN,
    OF_PROBABILITIES,
    Metric,
    direction,
    import_metrics,
)
from dosa_pipeline.report.stats import resampling
from dosa_pipeline.report.stats.bootstrap import Estimate, over_runs, row_picks
from dosa_pipeline.report.stats.resampling import F1_SCORES, MAP, measured
from dosa_pipeline.storage.results import COMBINATION, FitResult, Results, SplitFacts

MEASURE = ("metric", "after_task", "task", "label")
OVER_THE_LIMIT = "over the limit"  # how the failure of such a fit starts


class Evidence:
    """The results as `Runs`, with what these share: splits, fits, metrics and estimates."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.settings = parse_settings(results.provenance["parameters"])
        self.names = {key: method.name or key for key, method in self.settings.methods.items()}
        self.split, self.fit = cache(results.split), lru_cache(32)(results.fit)
        self.metrics = cache(self._metrics)
        self.estimates: dict[tuple[Any, ...], Estimate] = {}  # studies share fits
        self.progress = tqdm(desc="intervals", unit=" fits", delay=5, leave=False, disable=None)
        self.missing = [name for name, facts in results.datasets.items() if facts["missing"]]
        scores: dict[tuple[Any, ...], dict[tuple[Any, ...], list[float]]] = defaultdict(dict)
        grouped = results.scores.sort("label_order", "seed", maintain_order=True).group_by(
            *COMBINATION, *MEASURE, maintain_order=True
        )
        for row in grouped.agg("value").iter_rows():
            scores[row[: len(COMBINATION)]][row[len(COMBINATION) : -1]] = row[-1]
        rows = defaultdict(list)
        for fit in results.fits.iter_rows(named=True):
            rows[tuple(fit[column] for column in COMBINATION)].append(fit)
        self.runs = [Runs(self, sorted(own, key=_place), scores[key]) for key, own in rows.items()]

    def study(self, name: str) -> Study:
        """With the defaults, if params.yaml has lost it since the plan was made."""
        return self.settings.studies.get(name) or Study.model_construct()

    @cached_property
    def trivial_baseline(self) -> str:
        """What the methods with the role `trivial` are called together."""
        trivial = (each for each in self.settings.methods.values() if each.role == "trivial")
        says_yes = all(each.estimator.endswith("EveryLabel") for each in trivial)
        return f"the {'all-positive' if says_yes else 'trivial'} baseline"

    def _metrics(self, study: str) -> dict[str, Metric]:
        own = {name: metric.model_dump() for name, metric in self.study(study).metrics.items()}
        return {metric.name: metric for metric in [*BUILT_IN, *import_metrics(own)]}


def name_of(method: str, variant: str) -> str:
    """The one name by which the report knows a method with some arguments."""
    return f"{method} ({variant})" if variant else method


def _place(row: dict[str, Any]) -> tuple[int, int]:
    return -1 if row["label_order"] is None else row["label_order"], row["seed"]


@dataclass(eq=False)
class Runs:
    """A run is a seed in one label order. Scores and fits are of those that finished, if any."""

    evidence: Evidence = field(repr=False)
    rows: list[dict[str, Any]]  # of `results.fits`, one for each wanted run
    scores: dict[tuple[Any, ...], list[float]]  # by MEASURE

    def __post_init__(self) -> None:
        self.facts = self.rows[0]
        self.dataset: str = self.facts["dataset"]
        self.finished = [row for row in self.rows if row["failure"] is None]
        self.causes: list[str] = [row["failure"] for row in self.rows if row["failure"] is not None]
        self.method_name = self.evidence.names.get(self.facts["method"], self.facts["method"])
        self.no_ranking: str | None = self.finished[0]["no_ranking"] if self.finished else None
        self.name = name_of(self.method_name, self.facts["variant"])

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return json.loads(self.facts["arguments"])

    @property
    def changed(self) -> dict[str, Any]:
        """What the study changed in the method as params.yaml defines it for this data set."""
        return differing(self.arguments, json.loads(self.facts["base"]))

    @property
    def is_missing(self) -> bool:
        return self.dataset in self.evidence.missing

    @property
    def is_over_the_limit(self) -> bool:
        """Whether all that did not finish took more time or memory than the study allows."""
        return bool(self.causes) and all(cause.startswith(OVER_THE_LIMIT) for cause in self.causes)

    @property
    def is_short(self) -> bool:
        """Whether some runs failed or were not made, although the data set is there."""
        return bool(self.causes) and not self.is_missing and not self.is_over_the_limit

    @cached_property
    def ignores_seed(self) -> bool:
        """Whether it has several seeds, but took none or scored exactly the same with each."""
        if len(self.finished) <= (n_orders := len({row["label_order"] for row in self.finished})):
            return False
        scores = zip(*(self.values(metric) for metric in F1_SCORES[:3]), strict=True)
        are_equal = max(len(set(scores)), len(set(self.values(MAP)))) <= n_orders
        return are_equal or not self.facts["takes_seed"]

    @property
    def split(self) -> SplitFacts:
        """In the first label order."""
        return self._split_of(self.facts)

    @property
    def n_tasks(self) -> int:
        return len(self.split.task_labels)

    @property
    def rarest_label(self) -> int:
        return int((self.split.Y_train == 1).sum(axis=0).argmin())

    def in_label_order(self, order: int | None) -> "Runs":
        """These runs alone, with the scores that every run has."""
        is_own = [row["label_order"] == order for row in self.finished]
        whole = {key: each for key, each in self.scores.items() if len(each) == len(is_own)}
        scores = {key: list(compress(each, is_own)) for key, each in whole.items()}
        return Runs(self.evidence, [r for r in self.rows if r["label_order"] == order], scores)

    def fits(self) -> list[FitResult]:
        return [self.evidence.fit(row["fit_key"]) for row in self.finished]

    def values(
        self,
        metric: str,
        *,
        after_task: int | None = None,
        task: int | None = None,
        label: str | None = None,
    ) -> np.ndarray:
        """One value for each run that has it."""
        return np.array(self.scores.get((metric, after_task, task, label), []))

    def mean(self, metric: str) -> float | None:
        values = self.scores.get((metric, None, None, None))
        return fmean(values) if values else None

    def estimate(self, metric: str, after_task: int | None = None) -> Estimate:
        """The mean over the runs, at the end or after a task on all labels so far.

        Its value is that of the recorded scores. The stored predictions give only the spread.
        """
        after_task = None if after_task == self.n_tasks else after_task
        values = self.values(f"seen_{metric}" if after_task else metric, after_task=after_task)
        function = self.evidence.metrics(self.facts["study"]).get(metric)
        limits = (0, 1) if metric in F1_SCORES or function in BUILT_IN else (-math.inf, math.inf)
        limits = (0, math.inf) if metric == "negative_log_likelihood" else limits
        if len(values) < len(self.finished) or not (function or metric in F1_SCORES):
            return over_runs(self.dataset, values).around(fmean(values), limits)
        fits = tuple((row["fit_key"], row["label_order"]) for row in self.finished)
        known, place = self.evidence.estimates, (fits, self.facts["protocol"], after_task)
        key = metric if metric in (*F1_SCORES, MAP) else function
        if (key, *place) not in known:
            by_order = groupby(self.finished, itemgetter("label_order"))
            drawn = [self._resample(list(seeds), metric, after_task) for _, seeds in by_order]
            for name in drawn[0]:
                samples = np.vstack([each[name] for each in drawn])
                estimate = over_runs(self.dataset, samples, [order for _, order in fits])
                known[(key if name == metric else name, *place)] = estimate
            self.evidence.progress.update(len(fits))
        return known[(key, *place)].around(fmean(values), limits)

    @cached_property
    def forgetting(self) -> float:
        """How far the earlier tasks' headline scores fell from their best; NaN if undefined.

        All are taken on the final test rows, or new rows alone would look like forgetting.
        """
        metric, falls = self.evidence.metrics(self.facts["study"])[self.facts["headline"]], []
        for row, fit in zip(self.finished, self.fits(), strict=True):
            answers = getattr(fit, metric.takes) or []
            split = self._split_of(row)
            ends = np.cumsum([0, *split.task_labels])
            for task in range(len(answers) - 1):
                own = split.test_rows[-1], slice(ends[task], ends[task + 1])
                course = [measured(metric, split.Y_test[own], each[own]) for each in answers[task:]]
                gains = direction(metric.name) * np.array(course)
                falls.append(max(gains[:-1]) - gains[-1])
        return fmean([fall for fall in falls if math.isfinite(fall)] or [math.nan])

    def _resample(
        self, seeds: list[dict[str, Any]], metric: str, after_task: int | None
    ) -> dict[str, np.ndarray]:
        """(seeds, 1 + draws) of the metric in one label order, and of any that come with it."""
        fits, split = [self.evidence.fit(row["fit_key"]) for row in seeds], self._split_of(seeds[0])
        task = after_task - 1 if after_task else -1
        rows = split.test_rows[task]
        n_draws = resampling.affordable_draws(metric, split.Y_test.size)
        picks = row_picks(self.dataset, len(split.Y_test), n_draws, split.groups_test)
        picks = picks.take(rows, axis=1) if len(rows) < len(split.Y_test) else picks
        answers = np.array([fit.predictions[task][rows] for fit in fits])
        n_labels = answers.shape[2]
        truth = split.Y_test[rows, :n_labels]
        if metric in F1_SCORES:
            rarest = int((split.Y_train[:, :n_labels] == 1).sum(axis=0).argmin())
            return resampling.f1_scores(picks, truth, answers, rarest)
        function = self.evidence.metrics(self.facts["study"])[metric]
        answers = np.array([getattr(fit, function.takes)[task][rows] for fit in fits])
        measure = partial(resampling.by_calling, function)
        if metric == MAP:
            measure = partial(resampling.mean_average_precision)
        elif metric in OF_PROBABILITIES and split.groups_test is not None:
            measure = partial(resampling.mean_over_rows, function, split.groups_test[rows])
        distinct = {each.tobytes(): each for each in answers}  # many models ignore their seed
        drawn = {key: measure(picks, truth, each) for key, each in distinct.items()}
        return {metric: np.array([drawn[each.tobytes()] for each in answers])}

    def _split_of(self, row: dict[str, Any]) -> SplitFacts:
        return self.evidence.split(row["study"], self.dataset, row["order"], row["label_order"])


def differing(arguments: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """Those of `arguments` that `others` lacks or gives another value."""
    return {key: value for key, value in arguments.items() if others.get(key, ...) != value}
