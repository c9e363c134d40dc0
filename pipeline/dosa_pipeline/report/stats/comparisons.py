"""A comparison holds the arms of one study, or of one leaderboard, in one order of tasks."""

from collections import defaultdict
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dosa_pipeline.planning.metrics import direction
from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.runs import Evidence, Runs, differing, name_of

ORDERS = {"file": "file order", "shuffled": "shuffled rows", "labels_shuffled": "shuffled labels"}
MOST_SHOWN, MOST_RIVALS = 40, 15


@dataclass(eq=False)
class Comparison:
    name: str  # of the study, or the leaderboard's title
    order: str | None
    runs: list[Runs]
    under_test: str | None = None  # a method

    def __post_init__(self) -> None:
        facts = self.runs[0].facts if self.runs else {}
        self.protocol: str = facts.get("protocol", "plain")
        self.headline: str = facts.get("headline", "macro_f1")
        self.description: str = facts.get("description") or ""
        self.has_all_labels = facts.get("labels") != "paper"
        self.datasets = list(dict.fromkeys(runs.dataset for runs in self.runs))
        finished = {runs.dataset for runs in self.runs if runs.finished}
        self.scored = [dataset for dataset in self.datasets if dataset in finished]
        wanted: dict[str, dict[str, Runs]] = defaultdict(dict)
        for runs in self.runs:
            wanted[runs.name].setdefault(runs.dataset, runs)
        self.arms = [Arm(name, by_dataset) for name, by_dataset in wanted.items()]
        self.trivial = self.with_role("trivial")

    @property
    def title(self) -> str:
        return f"{self.name}, {self.order_name}" if self.order_name else self.name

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
                    return tier, -direction(self.headline) * mean
            return 2, 0

        return sorted((arm for arm in self.arms if arm.is_ranked), key=place)

    @cached_property
    def subject(self) -> Arm | None:
        """The first point of the grid of the method under test, or else the leader."""
        named = [arm for arm in self.arms if arm.method == self.under_test]
        return next(iter(named or self.ranked), None)

    @cached_property
    def shown(self) -> list[Arm]:
        """Best first, and the unranked last. Of a large sweep the top, and each method's best."""
        kept = {self.subject, *self.ranked[:MOST_SHOWN], *_best_of_each(self.ranked)}
        unranked = [arm for arm in self.arms if not arm.is_ranked]
        return [arm for arm in self.ranked if arm in kept] + unranked

    @property
    def rivals(self) -> list[Arm]:
        """The subject's. A method's own variants are none; of too many, each method's best."""
        others = [arm for arm in self.ranked if self.subject and arm.method != self.subject.method]
        return others if len(others) <= MOST_RIVALS else _best_of_each(others)

    @property
    def variants(self) -> list[Arm]:
        """The other points of the subject's grid."""
        others = [arm for arm in self.shown if arm is not self.subject]
        return [arm for arm in others if self.subject and arm.method == self.subject.method]

    def with_role(self, *roles: str) -> list[Arm]:
        return [arm for arm in self.arms if arm.role in roles]

    def arm(self, method: str, **arguments: Any) -> Arm:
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
        name = name_of(found[0].method_name if found else method, variant)
        return Arm(name, wanted).on(self.datasets)

    def trivial_score(self, dataset: str, metric: str) -> float | None:
        means = (arm.mean(metric, [dataset]) for arm in self.trivial)
        known = (mean for mean in means if mean is not None)
        return max(known, key=lambda mean: direction(metric) * mean, default=None)


def _best_of_each(ranked: list[Arm]) -> list[Arm]:
    best: dict[str, Arm] = {}
    for arm in ranked:
        best.setdefault(arm.method, arm)
    return list(best.values())


def comparisons(evidence: Evidence) -> list[Comparison]:
    """In the order of params.yaml."""
    grouped = defaultdict(list)
    for runs in evidence.runs:
        grouped[runs.facts["study"], runs.facts["order"]].append(runs)
    return [
        Comparison(study, order, runs, evidence.study(study).under_test)
        for (study, order), runs in grouped.items()
    ]


def pooled(
    title: str, studies: list[Comparison], under_test: str | None
) -> tuple[Comparison, list[Arm]]:
    """The arms that these studies run on all of their data sets, and the arms that they do not."""
    pool: list[Runs] = []
    arguments: dict[tuple[str, str], str] = {}
    for study in studies:
        for arm in (arm for arm in study.arms if arm.role != "contrast"):
            own = {(arm.name, name): runs.facts["arguments"] for name, runs in arm.wanted.items()}
            # Two searches of one method are both called "tuned".
            is_another = any(arguments.setdefault(key, each) != each for key, each in own.items())
            for runs in map(copy, arm.wanted.values()):
                runs.name += f" in {study.name}" * is_another
                pool.append(runs)
    everything = Comparison(title, studies[0].order, pool)
    lacking = [arm for arm in everything.arms if set(everything.scored) - arm.wanted.keys()]
    whole = runs_of(arm for arm in everything.arms if arm not in lacking)
    is_there = any(runs.facts["method"] == under_test for runs in whole)
    return Comparison(title, everything.order, whole, under_test if is_there else None), lacking
