"""Where a method stands among others, in one sentence that says no more than the tests do."""

from dosa_pipeline.planning.metrics import direction
from dosa_pipeline.report.render import cells
from dosa_pipeline.report.render.cells import counted, listed, metric_name, number, record
from dosa_pipeline.report.render.document import Finding
from dosa_pipeline.report.stats.arms import Arm, difference
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.significance import Contest, contests

MOST_NAMED = 2


def finding(comparison: Comparison, *, of_variants: bool = False) -> list[Finding]:
    """The subject against its rivals, or against its own variants. None if it has no score."""
    subject, metric = comparison.subject, comparison.headline
    if not subject or (mean := subject.mean(metric, subject.having(metric))) is None:
        return []
    datasets, others = subject.having(metric), comparison.variants
    score = f"scores {number(mean)} in {metric_name(metric)} {cells.over(datasets)}"
    if not comparison.under_test and datasets == comparison.scored:
        best = "highest" if direction(metric) > 0 else "lowest"
        score = f"has the {best} {metric_name(metric)}, {number(mean)} {cells.over(datasets)}"
    if not comparison.under_test and others:
        n_variants = sum(arm.method == subject.method for arm in comparison.arms)
        score += f", as the best of {n_variants} variants picked on these test rows"
    lead = f"{comparison.title}: {subject.name} {score}"
    others = others if of_variants else comparison.rivals
    tested = contests([difference(subject, other, metric) for other in others])
    found = {arm: each for arm, each in zip(others, tested, strict=True) if each.gap.per_set}
    if not found:
        return [] if of_variants else [Finding(f"{lead}.")]
    hardest = sorted(found, key=lambda arm: found[arm].gap.gains.mean())
    said = _summary({arm: found[arm] for arm in hardest}, "variant" if of_variants else "rival")
    has_few_sets = any(each.within_sets is not None for each in found.values())
    where = f"on {'these sets' if datasets[1:] else 'this set'} " * has_few_sets
    gaps = (f"{cells.with_interval(found[arm].gap.mean)} against {arm.name}" for arm in hardest[:2])
    return [Finding(f"{lead}; {where}it {said}.", f"Its mean Δ is {listed(gaps)}.")]


def _summary(found: dict[Arm, Contest], noun: str) -> str:
    """`found` has the hardest first. Of many with one outcome, only the first is named."""
    outcomes = [each.outcome for each in found.values()]
    unclear = "consistently significant" if "mixed" in outcomes else "significant"
    better, worse = ["higher", "lower"][:: next(iter(found.values())).gap.sign]
    groups = {
        "is significantly better than": [better],
        "is significantly worse than": [worse],
        f"shows no {unclear} difference from": ["mixed", "no difference"],
    }
    has_several_sets = any(len(each.gap.per_set) > 1 for each in found.values())
    clauses: list[str] = []
    for words, kinds in groups.items():
        own = {arm: each.gap for arm, each in found.items() if each.outcome in kinds}
        names = [arm.name + f" ({record(gap)})" * has_several_sets for arm, gap in own.items()]
        if len(own) > MOST_NAMED:
            share = "all" if len(own) == len(found) else f"{len(own)} of its"
            many = f"{share} {len(found)} {noun}s"
            n_wins = {(gap.gains > 0).sum() for gap in own.values()}
            wins = "at least " * (len(n_wins) > 1) + counted(min(n_wins), "win")
            least = f" ({wins} against each)" * has_several_sets
            others = f"{len(own)} others" if clauses else many
            names = [many + least if kinds == [better] else f"{others}, such as {names[0]}"]
        if own:
            clauses.append(f"{words} {listed(names)}")
    return ", and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
