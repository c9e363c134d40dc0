"""The front page: five sentences, one figure, the terms, and links to all the rest."""

from dosa_pipeline.report.paper import pages as paper
from dosa_pipeline.report.render.cells import counted
from dosa_pipeline.report.render.document import Finding, Link, Page, Section
from dosa_pipeline.report.sections import scores
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import Evidence

N_SENTENCES = 5
# Each is explained if the page uses it.
TERMS = {
    "macro F1": "how well the labels are predicted, from 0 to 1, with each counting the same.",
    "mAP": "mean average precision: how well each label's rows are ranked, from 0 to 1.",
    "top-label accuracy": "how often the likeliest label is a true one, from 0 to 1.",
    "NLL": "negative log-likelihood of a row's or a step's labels, in nats. Lower is better.",
    "all-positive baseline": "says yes to every label, without looking at its input.",
    "class-incremental": "new labels arrive task by task, and rows may come back.",
    "continual": "each task brings new labels and new rows, and the old rows are gone.",
    "wins": "the data sets on which a method has the better mean. Losses are the reverse.",
    "significant": "p < .05, corrected for the number of rivals. The test runs across the data "
    "sets or, if they are too few, within each of them (“on these sets”).",
}


def page(
    evidence: Evidence,
    findings: list[Finding],
    shown: Comparison | None,
    is_of_paper: bool,
    links: dict[str, list[Link]],
) -> Page:
    """`shown` is the comparison to draw, and `links` holds a list of them under each heading."""
    said = [_what_ran(evidence), *findings][:N_SENTENCES]
    figure = scores.means_figure(shown, "overview", shown.headline) if shown else []
    names = [arm.name for arm in shown.shown] if shown else []
    text = " ".join([*(each.lead for each in said), *(each.caption for each in figure), *names])
    terms = {term: meaning for term, meaning in TERMS.items() if term.lower() in text.lower()}
    sections = [Section("Summary", figure, [each._replace(text="") for each in said])]
    sections += [Section(title, [own]) for title, own in links.items() if own]
    explained = [Link("", *each) for each in ((paper.TERMS if is_of_paper else {}) | terms).items()]
    sections.insert(1 + is_of_paper, Section("Terms", [explained]))
    title, lead = (paper.TITLE, paper.SOURCE) if is_of_paper else ("Study report", "")
    return Page("index.html", title, lead, sections)


def _what_ran(evidence: Evidence) -> Finding:
    rows = [row for runs in evidence.runs for row in runs.finished]
    columns = ("fit_key", "method", "dataset")
    models, methods, datasets = (len({row[column] for row in rows}) for column in columns)
    return Finding(
        f"We trained {counted(models, 'model')} with {counted(methods, 'method')} on "
        f"{counted(datasets, 'data set')}, and scored each on separate test rows.",
        path="provenance.html",
    )
