"""Where a method stands among its rivals, in words that say no more than the intervals do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter

from dosa_pipeline.report.render.cells import counted, listed, metric_name, number, with_interval
from dosa_pipeline.report.render.document import Finding
from dosa_pipeline.report.stats.arms import Arm, Difference, difference
from dosa_pipeline.report.stats.comparisons import Comparison

Namer = Callable[[Arm], str]
by_name: Namer = attrgetter("name")
MOST_NAMED = 3


@dataclass(frozen=True)
class Standing:
    """An arm against each rival that shares a data set with it, the hardest first."""

    gaps: dict[Arm, Difference]
    n_sets: int  # of the arm itself

    @classmethod
    def of(cls, arm: Arm, rivals: Iterable[Arm], metric: str = "macro_f1") -> "Standing":
        gaps = {rival: gap for rival in rivals if (gap := difference(arm, rival, metric)).per_set}
        hardest_first = sorted(gaps, key=lambda rival: gaps[rival].mean.value)
        return cls({rival: gaps[rival] for rival in hardest_first}, len(arm.having(metric)))

    def summary(self, name: Namer = by_name) -> str:
        """As in "behind a; not told apart from b and c; ahead of the other 6 rivals"."""
        groups: dict[str, list[str]] = {"behind": [], "not told apart from": [], "ahead of": []}
        for rival, gap in self.gaps.items():
            low, high = gap.mean.interval
            word = "ahead of" if low > 0 else "behind" if high < 0 else "not told apart from"
            groups[word].append(name(rival) + self._where(gap))
        said = {word: listed(names, MOST_NAMED + 1) for word, names in groups.items() if names}
        if (beaten := len(groups["ahead of"])) > MOST_NAMED:
            said["ahead of"] = f"{'the other' if len(said) > 1 else 'all'} {beaten} rivals"
        return "; ".join(f"{word} {names}" for word, names in said.items())

    def evidence(self, name: Namer = by_name) -> str:
        """The gaps to the hardest rivals, and how often each of them wins."""
        hardest = list(self.gaps.items())[:MOST_NAMED]
        gaps = listed(
            f"by {with_interval(gap.mean)} from {name(rival)}{self._where(gap)}"
            for rival, gap in hardest
        )
        losses = [
            f"{name(rival)} on {lost} of {len(gap.per_set)}"
            for rival, gap in hardest
            if (lost := (gap.values < 0).sum()) and self.n_sets > 1
        ]
        return f"It differs {gaps}." + f" It scores below {listed(losses)} data sets." * bool(
            losses
        )

    def _where(self, gap: Difference) -> str:
        shared = len(gap.per_set)
        return f" (on {shared} of the data sets)" if shared < self.n_sets else ""


def leader(comparison: Comparison, name: Namer = by_name) -> Finding | None:
    """The arm with the best mean, against every other method."""
    metric, datasets = comparison.headline, comparison.scored
    best = next(iter(comparison.ranked), None)
    if best is None or (mean := best.mean(metric, datasets)) is None:
        return None
    variants = comparison.variants(best.method)
    rivals = [arm for arm in comparison.ranked if arm not in variants] or variants[1:]
    standing = Standing.of(best, rivals, metric)
    where = f"over {counted(len(datasets), 'data set')}" if datasets[1:] else f"on {datasets[0]}"
    lead = f"{name(best)} has the highest {metric_name(metric)}, {number(mean)} {where}"
    if variants[1:]:
        lead += f", as the best of {len(variants)} variants picked on these test rows"
    if not standing.gaps:
        return Finding(f"{lead}.")
    return Finding(f"{lead}: {standing.summary(name)}.", standing.evidence(name))
