"""What each ingredient of our own methods adds."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper.lookup import PaperStudies
from dosa_pipeline.report.render import plots
from dosa_pipeline.report.render.cells import counted
from dosa_pipeline.report.render.document import Facts, Figure, Section
from dosa_pipeline.report.sections import leaderboard, pairs
from dosa_pipeline.report.stats.arms import Arm, Difference, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.resampling import MAP

OF_PLUS = {
    "n_neurons": "The number of coincidence neurons; with 0, the threshold cells alone.",
    "n_levels": "The most threshold cells that a task gives a feature.",
    "spacing": "How those cells' thresholds are placed.",
    "normalise_words": "Rare words weigh more, and each row is divided by its length.",
    "weigh_features": "Features that tell more about the labels weigh more.",
    "tune_thresholds": "Each label's threshold is set on leave-one-out training scores.",
    "contrast_tasks": "A task's labels are taken to be rarer on rows like other tasks'.",
    "other_rows": "With unknown, other tasks' rows never count as negatives of a task's labels.",
}


def sections(studies: PaperStudies) -> list[Section | None]:
    of_plus, of_recipe = studies.ablations("plus"), studies.ablations("recipe")
    return [
        _section("ablation", "DOSA+", "dosa.DOSAPlusClassifier", of_plus, OF_PLUS),
        _section("recipe_ablation", "our recipe", "dosa.DOSAClassifier.recommended", of_recipe, {}),
    ]


def _pairs(name: str, estimator: str, studies: list[Comparison]) -> Iterator[tuple[Arm, Arm]]:
    """Each other method or variant of a study, against the estimator with its own arguments."""
    for each in studies:
        arms = each.with_role("method")
        own = (arm for arm in arms if arm.estimator.replace(":", ".") == estimator)
        if not (base := next(own, None)):
            continue
        default = each.arm(base.method, name)
        where = f"; {leaderboard.title(each).lower()}" * (each.protocol != "plain")
        where += f"; {counted(len(each.scored), 'set')}" * (len(studies) > 1)
        for arm in arms:
            if arm.first is not default.first:
                label = arm.variant if arm.method == base.method else arm.name
                yield arm.named(label + where), default


def _section(
    file: str, name: str, estimator: str, studies: list[Comparison], meanings: dict[str, str]
) -> Section | None:
    compared = list(_pairs(name, estimator, studies))
    found = {pair[0].name: gain for pair in compared if (gain := difference(*pair)).per_set}
    if not found:
        return None
    lead = "Each row names what it changes. Below 0, the default is better."
    metrics = ("macro_f1", "micro_f1", MAP)
    table = pairs.table(file, f"Ablation of {name}", compared, metrics, lead)
    title, caption = (
        "The same differences, with their intervals",
        "Left of the line, the default is better.",
    )
    figure = Figure(file, title, caption, partial(_draw, found), runs_of(found.values()))
    changed = {argument for arm, _ in compared for argument in arm.varied}
    facts = Facts({argument: text for argument, text in meanings.items() if argument in changed})
    return Section(f"What each ingredient of {name} adds", [facts, table, figure])


def _draw(found: dict[str, Difference], canvas: Canvas) -> None:
    (axes,) = plots.panels(canvas, 1, 1, 0.1 + 0.19 * len(found))
    plots.differences(axes, list(found), [each.mean for each in found.values()])
    axes.set_xlabel("macro F1, changed − default")
