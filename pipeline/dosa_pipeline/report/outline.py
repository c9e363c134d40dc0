"""The pages of a report: a short front page, the leaderboards, the paper, each study."""

from collections import defaultdict
from dataclasses import dataclass, replace

from dosa_pipeline.report.paper import pages as paper
from dosa_pipeline.report.paper.names import plain
from dosa_pipeline.report.render.document import Block, Finding, Link, Links, Page, Section, slug
from dosa_pipeline.report.sections import (
    data,
    incremental,
    leaderboard,
    provenance,
    standings,
    study,
)
from dosa_pipeline.report.stats.comparisons import Comparison, comparisons
from dosa_pipeline.report.stats.runs import Evidence
from dosa_pipeline.storage.results import Results

NOT_RANKED = "A method that ran on only some of a leaderboard's data sets is ranked in its study."


@dataclass(frozen=True)
class Report:
    front: Page
    leaderboards: Page
    others: list[Page]
    menu: list[Link]

    @property
    def pages(self) -> list[Page]:
        return [self.front, self.leaderboards, *self.others]


def outline(results: Results) -> Report:
    evidence = Evidence(results)
    compared = comparisons(evidence)
    of_paper, of_studies = paper.pages(compared, evidence.missing), _studies(compared)
    boards = leaderboard.boards(compared)
    both = [_board(board) for board in boards]
    full = [whole for _, whole in both]
    leaderboards = Page("leaderboard.html", "Leaderboards", paper.caveat(boards), full)
    origin = provenance.page(evidence, compared)

    findings = [finding for page in of_paper for finding in page.findings]
    for board, section in zip(boards, full, strict=True):
        findings += () if paper.tells_of(board) else section.findings
    links = Links([Link(page.path, page.title, _gist(page, bool(of_paper))) for page in of_studies])
    sections = [*(brief for brief, _ in both), Section("Studies", [NOT_RANKED, links], findings)]
    title, lead = "Study report", ""
    if any(page.path == "paper.html" for page in of_paper):
        title, lead = paper.TITLE, paper.SOURCE
    front = Page("index.html", title, f"{lead} {leaderboards.lead}".strip(), sections)

    menu = [Link(page.path, page.title) for page in (leaderboards, *of_paper, origin)]
    menu.insert(-1, Link("index.html#studies", "Studies"))
    warnings = provenance.warnings(evidence)
    front, leaderboards, *others = (
        replace(page, warnings=warnings)
        for page in (front, leaderboards, *of_paper, *of_studies, origin)
    )
    return Report(front, leaderboards, others, [Link(front.path, "Overview"), *menu])


def _gist(page: Page, has_other_findings: bool) -> str:
    """What a study found, unless the page is full enough and a description will do."""
    found = " ".join(lead for lead, _ in page.findings)
    return page.lead if page.lead and has_other_findings else f"{page.lead} {found}".strip()


def _board(board: Comparison) -> tuple[Section, Section]:
    """For the front page, and in full."""
    title, arms = leaderboard.title(board), leaderboard.shown(board)
    stem = "leaderboard_" + slug(f"{board.protocol} {board.order if board.order_name else ''}")
    brief: list[Block] = [leaderboard.table(board, arms, stem, "Leaderboard", plain)]
    brief += filter(None, [data.caution(board)])
    whole = [*brief, leaderboard.by_data_set(board, arms, f"{stem}_scores")]
    if board.protocol == "class_incremental":
        whole += [incremental.table(board, stem), *incremental.curves(board, stem)]
    found = standings.leader(board, plain)
    findings = [Finding(f"{title}, {found.lead}", found.text)] if found else []
    return Section(title, brief), Section(title, whole, findings)


def _studies(compared: list[Comparison]) -> list[Page]:
    """Two names may have one slug, so the later one's files get a number."""
    stems: dict[str, dict[Comparison, str]] = defaultdict(dict)
    taken: list[str] = []
    for each in compared:
        taken.append(_unused("study_" + slug(f"{each.study} {each.order or ''}"), taken))
        stems[each.study][each] = taken[-1]
    files: list[str] = []
    for name in stems:
        files.append(_unused(slug(name), files))
    return [
        study.page(f"studies/{file}.html", own, few_figures=all(map(paper.has_own_figures, own)))
        for file, own in zip(files, stems.values(), strict=True)
    ]


def _unused(name: str, taken: list[str]) -> str:
    return f"{name}__{len(taken) + 1}" if name in taken else name
