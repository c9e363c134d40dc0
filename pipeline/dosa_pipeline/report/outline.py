"""The pages of a report: a short front page, the leaderboards, the paper, each study."""

from collections import defaultdict
from dataclasses import dataclass, replace

from dosa_pipeline.report import front
from dosa_pipeline.report.paper import pages as paper
from dosa_pipeline.report.render.document import Finding, Link, Page, Section, slug, slugs
from dosa_pipeline.report.sections import leaderboard, provenance, study
from dosa_pipeline.report.stats.comparisons import Comparison, comparisons
from dosa_pipeline.report.stats.runs import Evidence
from dosa_pipeline.storage.results import Results


@dataclass(frozen=True)
class Report:
    front: Page
    leaderboards: Page
    others: list[Page]
    menu: list[Link]
    findings: list[Finding]  # the weightiest first

    @property
    def pages(self) -> list[Page]:
        return [self.front, self.leaderboards, *self.others]


def outline(results: Results) -> Report:
    evidence = Evidence(results)
    compared = comparisons(evidence)
    ours, studies = paper.pages(compared, evidence.missing), _studies(compared)
    of_paper = next((page for page in ours if page.path == paper.PATH), None)
    boards = _boards(evidence, compared)
    lead = "" if boards else leaderboard.HOW_TO_NAME
    ranked = Page("leaderboard.html", "Leaderboards", lead, list(boards.values()))
    origin = provenance.page(evidence, compared)
    evidence.progress.close()

    # Built-in data only shows that all works, so it comes last.
    scored = sorted((each for each in compared if each.scored), key=lambda each: each.is_built_in)
    rankings = ranked.findings
    if not boards:
        names = dict.fromkeys(each.name for each in scored)
        rankings = [finding for name in names for finding in studies[name].findings]
    claims = of_paper.findings if of_paper else []
    findings = claims[:2] + rankings[:2] + claims[2:] + rankings[2:]
    links = {
        "The paper's tables and figures": paper.links(of_paper) if of_paper else [],
        "Leaderboards": [
            Link(f"{ranked.path}#{slug(each.title)}", each.title) for each in ranked.sections
        ],
        "Studies": [_link(page, evidence) for page in studies.values()],
    }
    drawn = next((each for each in (*boards, *scored) if each.scored), None)
    first = front.page(evidence, findings, drawn, bool(of_paper), links)

    menu = [Link(page.path, page.title) for page in (*ours, ranked)]
    menu += [Link("index.html#studies", "Studies"), Link(origin.path, origin.title)]
    warnings = provenance.warnings(evidence)
    first, ranked, *others = (
        replace(page, warnings=warnings)
        for page in (first, ranked, *ours, *studies.values(), origin)
    )
    return Report(first, ranked, others, [Link(first.path, "Overview"), *menu], findings)


def _boards(evidence: Evidence, compared: list[Comparison]) -> dict[Comparison, Section]:
    named, found = evidence.settings.leaderboards, dict[Comparison, Section]()
    for key, file in zip(named, slugs(named), strict=True):
        found |= leaderboard.sections(key, f"leaderboard_{file}", named[key], compared)
    return found


def _studies(compared: list[Comparison]) -> dict[str, Page]:
    stems: dict[str, dict[Comparison, str]] = defaultdict(dict)
    names = slugs(f"{each.name} {each.order or ''}" for each in compared)
    for each, name in zip(compared, names, strict=True):
        stems[each.name][each] = f"study_{name}"
    pages = {}
    for file, (name, own) in zip(slugs(stems), stems.items(), strict=True):
        is_drawn = all(map(paper.has_own_figures, own))
        pages[name] = study.page(f"studies/{file}.html", own, few_figures=is_drawn)
    return pages


def _link(page: Page, evidence: Evidence) -> Link:
    """A study that names a method under test says here what became of it."""
    found = page.findings[:1] if evidence.study(page.title).under_test else []
    leads = (finding.lead.removeprefix(f"{page.title}: ") for finding in found)
    return Link(page.path, page.title, " ".join([page.lead, *leads]).strip())
