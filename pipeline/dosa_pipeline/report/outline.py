"""The order of the report: findings, the paper, the rest, provenance."""

from dataclasses import dataclass

from dosa_pipeline.report.paper import choices, constants, losses, margins, plus
from dosa_pipeline.report.paper import printed as paper
from dosa_pipeline.report.paper import tables as paper_tables
from dosa_pipeline.report.paper import verdicts as ledger
from dosa_pipeline.report.render.document import Finding, Section, slug
from dosa_pipeline.report.sections import comparison, cost, provenance
from dosa_pipeline.report.stats.runs import Studies

# Earlier sections give the gist of these studies, so their own parts are brief.
TOLD_ELSEWHERE = {
    *("mll", "cmll", "printed_loss", "choices", "label_order", "outputs", "more_tasks"),
    *("future_work", "plus_ablation", "plus_task_ablation"),
}


@dataclass(frozen=True)
class Report:
    title: str
    lead: str
    warnings: list[Finding]
    findings: list[Finding]
    sections: list[Section]


def outline(studies: Studies) -> Report:
    real, built_in = _each_study(studies)
    apart = "A small set that needs no download. It enters none of the paper's tables or verdicts."
    beyond = [part for part in plus.sections(studies) + losses.sections(studies) if part]
    found_beyond = [finding for part in beyond for finding in part.findings]
    rest = [
        Section("Beyond the paper", beyond, found_beyond) if beyond else None,
        _cost(studies),
        Section("Studies", real) if real else None,
        Section("The built-in digits", [apart, *built_in]) if built_in else None,
    ]
    if paper.comparisons(studies):
        title = "DOSA: a replication study"
        lead = (
            f"An independent implementation of {paper.PAPER['source']}. Every number and verdict "
            "of ours is computed from the runs. The paper trains DOSA with a margin loss (mm) or "
            "its focal form (fmm), learns task by task with SEA, and compares that with CIFDM."
        )
        of_paper = (ledger, paper_tables, constants, margins, choices)
        parts = [part.section(studies) for part in of_paper] + rest
    else:
        title = "Study report"
        lead = (
            "The DOSA paper's tables, figures and ledger are left out: they need its studies, "
            "mll and cmll, which were not run."
        )
        parts = [choices.section(studies), *rest, constants.section(studies)]
    sections = [*filter(None, parts), provenance.section(studies)]
    findings = [finding for part in sections for finding in part.findings]
    if not any(each.scored for each in paper.comparisons(studies)):
        findings += [finding for part in real + built_in for finding in part.findings]
    return Report(title, lead, provenance.warnings(studies), findings, sections)


def _each_study(studies: Studies) -> tuple[list[Section], list[Section]]:
    """Those on real data, and those on built-in data alone."""
    real: list[Section] = []
    built_in: list[Section] = []
    for each, stem in zip(studies.comparisons, _stems(studies), strict=True):
        kinds = {studies.results.datasets[name]["kind"] for name in each.datasets}
        part = comparison.section(each, stem, brief=each.study in TOLD_ELSEWHERE)
        (built_in if kinds == {"builtin"} else real).append(part)
    return real, built_in


def _stems(studies: Studies) -> list[str]:
    """A start of file names for each comparison. Two names may have one slug."""
    stems: list[str] = []
    for each in studies.comparisons:
        stem = "study_" + slug(f"{each.study} {each.order or ''}")
        stems.append(f"{stem}__{len(stems) + 1}" if stem in stems else stem)
    return stems


def _cost(studies: Studies) -> Section | None:
    """The models of all_labels, with whatever further sizes of DOSA+ were run."""
    whole = studies("all_labels")
    sizes = [arm for arm in studies("plus_ablation").arms if list(arm.varied) == ["n_neurons"]]
    names = {arm.name for arm in whole.arms}
    blocks = cost.blocks(
        whole.arms + [arm for arm in sizes if arm.name not in names], whole.scored, "all_labels"
    )
    return Section("What a prediction costs", blocks) if blocks else None
