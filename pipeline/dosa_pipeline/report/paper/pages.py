"""The page of the paper, and that of what this project adds to it."""

from dosa_pipeline.report.paper import beyond, choices, constants, margins, tables, verdicts
from dosa_pipeline.report.paper.lookup import PaperStudies, is_ours
from dosa_pipeline.report.paper.printed import PAPER
from dosa_pipeline.report.render.document import Figure, Link, Page, Table, walk
from dosa_pipeline.report.stats.comparisons import Comparison

PATH, TITLE = "paper.html", "DOSA: a replication study"
SOURCE = f"An independent implementation of {PAPER['source']}."
TERMS = {
    "DOSA": "the paper's spiking network, with a positive and a negative output for each label.",
    "mm, fmm": "its plain margin loss, and the focal one that the paper proposes.",
    "SEA": "the paper's way to learn new labels from new rows. Its rival there is CIFDM.",
    "DOSA+": f"this project's own spiking learner. {beyond.CAVEAT}",
}


def pages(comparisons: list[Comparison], missing: list[str]) -> list[Page]:
    """Those for which anything ran."""
    studies = PaperStudies(comparisons, missing)
    is_repeated = studies.orders("mll") or studies.orders("cmll")
    parts = [*([tables, verdicts, constants, margins] if is_repeated else []), choices]
    of_paper = list(filter(None, (part.section(studies) for part in parts)))
    lead = "This project's own methods and losses, and what a prediction costs."
    found = [
        Page(PATH, "The paper", SOURCE, of_paper),
        Page("beyond.html", "Beyond the paper", lead, beyond.sections(studies)),
    ]
    return [page for page in found if page.sections]


def links(page: Page) -> list[Link]:
    """To Tables I to IV, and then Figures 1 to 4."""
    return [
        Link(f"{page.path}#{word}-{block.name}", block.title, block.caption)
        for word in ("table", "figure")
        for block in walk(page.sections)
        if isinstance(block, Table | Figure) and block.name[:-1] == word
    ]


def has_own_figures(comparison: Comparison) -> bool:
    """Whether these pages draw that study, so that its own page can do with fewer figures."""
    return is_ours(comparison) and comparison.name not in ("all_labels", "forgetting")
