"""The page of the paper, and that of what this project adds to it."""

from dosa_pipeline.report.paper import (
    ablations,
    choices,
    constants,
    losses,
    margins,
    outputs,
    plus,
    tables,
    verdicts,
)
from dosa_pipeline.report.paper.lookup import PaperStudies, is_ours
from dosa_pipeline.report.paper.printed import PAPER
from dosa_pipeline.report.render.document import Page, Section
from dosa_pipeline.report.sections import cost
from dosa_pipeline.report.stats.comparisons import Comparison

TITLE = "DOSA: a replication study"
SOURCE = f"An independent implementation of {PAPER['source']}."
TERMS = (
    "The paper trains DOSA with a margin loss (mm) or its focal form (fmm), learns task by task "
    "with SEA, and compares that with CIFDM."
)


def pages(comparisons: list[Comparison], missing: list[str]) -> list[Page]:
    """Those for which anything ran."""
    studies = PaperStudies(comparisons, missing)
    is_repeated = studies.orders("mll") or studies.orders("cmll")
    parts = [*([verdicts, tables, constants, margins] if is_repeated else []), choices, outputs]
    of_paper = [part.section(studies) for part in parts]
    beyond = [each for part in (plus, ablations, losses) for each in part.sections(studies)]
    found = {
        ("paper.html", "The paper", f"{SOURCE} {TERMS}"): of_paper,
        (
            "beyond.html",
            "Beyond the paper",
            "This project's own methods and losses, and what a prediction costs.",
        ): [*beyond, _cost(studies)],
    }
    return [Page(*head, list(filter(None, own))) for head, own in found.items() if any(own)]


def has_own_figures(comparison: Comparison) -> bool:
    """Whether these pages draw that study, so that its own page can do with fewer figures."""
    return is_ours(comparison) and comparison.study not in ("all_labels", "forgetting")


def tells_of(board: Comparison) -> bool:
    """Whether the findings on DOSA+ already say what a leaderboard's finding would."""
    on_its_data = set(board.datasets) <= {*PAPER["plain_sets"], *PAPER["continual_sets"]}
    is_told = is_ours(board) and board.study in ("all_labels", "forgetting")
    return is_told and on_its_data and any(arm.runs for arm in board.variants("plus"))


def caveat(boards: list[Comparison]) -> str:
    """What a reader of these leaderboards must know of our own methods."""
    has_plus = any(
        runs.facts["estimator"] == "dosa.DOSAPlusClassifier" and runs.dataset in PAPER["plain_sets"]
        for board in boards
        for runs in board.runs
    )
    return f"DOSA+ is this project's own spiking learner. {plus.CAVEAT}" * has_plus


def _cost(studies: PaperStudies) -> Section | None:
    """The models of all_labels, and whatever ran beside them as it is or in another size."""
    whole = studies("all_labels")
    arms = [
        arm.on(whole.datasets)
        for arm in studies.with_rivals(whole).arms
        if arm.first in whole.runs or set(arm.varied) <= {"n_neurons"}
    ]
    if not (table := cost.table(arms, whole.scored, "all_labels", "macro_f1")):
        return None
    return Section(
        "What a prediction costs", [cost.figure(arms, whole.scored, "all_labels"), table]
    )
