"""A comparison holds the arms of one study in one order of tasks, or of all that ran alike."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.runs import Evidence, Runs, differing

ORDERS = {"file": "file order", "shuffled": "shuffled rows", "labels_shuffled": "shuffled labels"}


@dataclass(eq=False)
class Comparison:
    study: str
    order: str | None
    runs: list[Runs]
    headline: str = ""  # the metric that ranks; by default that of the first runs

    def __post_init__(self) -> None:
        facts = self.runs[0].facts if self.runs else {}
        self.protocol: str = facts.get("protocol", "plain")
        self.headline = self.headline or facts.get("headline", "macro_f1")
        self.description: str = facts.get("description") or ""
        self.has_all_labels = facts.get("labels") != "paper"
        self.datasets = list(dict.fromkeys(runs.dataset for runs in self.runs))
        finished = {runs.dataset for runs in self.runs if runs.finished}
        self.scored = [dataset for dataset in self.datasets if dataset in finished]
        wanted: dict[str, dict[str, Runs]] = defaultdict(dict)
        for runs in self.runs:
            wanted[runs.name].setdefault(runs.dataset, runs)
        self.arms = [Arm(name, by_dataset) for name, by_dataset in wanted.items()]

    @property
    def title(self) -> str:
        return f"{self.study}, {self.order_name}" if self.order_name else self.study

    @property
    def order_name(self) -> str:
        return ORDERS[self.order] if self.order and self.protocol != "class_incremental" else ""

    @property
    def labels(self) -> str:
        return "all labels" if self.has_all_labels else "the paper's labels"

    @property
    def is_built_in(self) -> bool:
        """Whether all its data is of the small kind that needs no download."""
        kinds = {runs.evidence.results.datasets[runs.dataset]["kind"] for runs in self.runs}
        return kinds == {"builtin"}

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].evidence.settings(self.study) if self.runs else {}

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        """Equal for two comparisons whose methods meet the same rows, labels and tasks."""
        tasks = json.dumps([*map(self.settings.get, ("tasks", "label_orders"))], sort_keys=True)
        return self.protocol, self.order, self.has_all_labels, tasks

    @cached_property
    def common(self) -> list[str]:
        """The data sets that all ranked arms finished, leaving aside arms that lack most."""
        each = [arm.having(self.headline) for arm in self.arms if arm.is_ranked]
        most = [set(own) for own in each if 2 * len(own) >= len(self.scored)]
        return [dataset for dataset in self.scored if all(dataset in own for own in most)]

    @cached_property
    def ranked(self) -> list[Arm]:
        """Best first. Those that lack a data set come last, by their mean on the common ones."""

        def place(arm: Arm) -> tuple[int, float]:
            for tier, datasets in enumerate([self.scored, self.common]):
                if (mean := arm.mean(self.headline, datasets)) is not None:
                    return tier, -mean
            return 2, 0

        return sorted((arm for arm in self.arms if arm.is_ranked), key=place)

    def with_role(self, *roles: str) -> list[Arm]:
        return [arm for arm in self.arms if arm.role in roles]

    def variants(self, method: str) -> list[Arm]:
        return [arm for arm in self.ranked if arm.method == method]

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
        name = name or (f"{method} ({variant})" if variant else method)
        return Arm(name, wanted).on(self.datasets)

    def trivial_score(self, dataset: str, metric: str) -> float | None:
        means = (arm.mean(metric, [dataset]) for arm in self.with_role("trivial"))
        return max((mean for mean in means if mean is not None), default=None)


def comparisons(evidence: Evidence) -> list[Comparison]:
    """In the order of params.yaml."""
    grouped = defaultdict(list)
    for runs in evidence.runs:
        grouped[runs.facts["study"], runs.facts["order"]].append(runs)
    return [Comparison(study, order, runs) for (study, order), runs in grouped.items()]


def pooled(first: Comparison, others: Iterable[Comparison]) -> Comparison:
    """`first` with all else that ran under its conditions, and no fit under a second name."""

    def terms(each: Comparison) -> tuple[Any, ...]:
        """A user's headline is comparable only where the same function bears its name."""
        return each.conditions, each.settings.get("metrics", {}).get(first.headline)

    alike = [runs for each in others if terms(each) == terms(first) for runs in each.runs]
    arms, seen = [], set[str]()
    for arm in Comparison(first.study, first.order, [*_searches_apart(first.runs + alike)]).arms:
        keys = {runs.finished[0]["fit_key"] for runs in arm.runs.values()}
        if not keys or not keys <= seen or arm.first in first.runs:
            arms.append(arm)
            seen |= keys
    return Comparison(first.study, first.order, runs_of(arms))


def _searches_apart(pool: Iterable[Runs]) -> Iterator[Runs]:
    """Every winner is called "tuned", so that of a method's further search names its study."""
    firsts: dict[str, Any] = {}
    for runs in pool:
        study, method = runs.facts["study"], runs.facts["method"]
        if runs.facts["variant"] == "tuned" and (settings := runs.evidence.settings(study)):
            search = settings["tune"], settings["compare"][method]
            if firsts.setdefault(method, search) != search:
                named = {"variant": f"tuned in {study}"}
                runs = replace(runs, rows=[row | named for row in runs.rows])
        yield runs
