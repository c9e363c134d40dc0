"""What each ingredient of our own methods adds."""

from functools import partial

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper.lookup import PaperStudies
from dosa_pipeline.report.render import plots
from dosa_pipeline.report.render.document import Figure, Section
from dosa_pipeline.report.sections import pairs
from dosa_pipeline.report.stats.arms import Difference, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison


def sections(studies: PaperStudies) -> list[Section | None]:
    of_plus = studies.orders("plus_ablation") + studies.orders("plus_task_ablation")
    return [_one_at_a_time("ablation", "plus", "DOSA+", of_plus)]


def _one_at_a_time(file: str, method: str, name: str, studies: list[Comparison]) -> Section | None:
    compared = []
    for each in studies:
        default = each.arm(method, name)
        where = f", in tasks with {each.order_name}" if each.order_name else ""
        compared += [
            (arm.named(arm.variant + where), default)
            for arm in each.arms
            if arm.method == method and arm.first is not default.first
        ]
    found = {pair[0].name: gain for pair in compared if (gain := difference(*pair)).per_set}
    if not found:
        return None
    lead = "One ingredient changed at a time. Below 0, the default is better."
    table = pairs.table(file, f"Ablation of {name}", compared, lead=lead)
    title, caption = (
        "The same differences, with their intervals",
        "Left of the line, the default is better.",
    )
    figure = Figure(file, title, caption, partial(_draw, found), runs_of(found.values()))
    return Section(f"What each ingredient of {name} adds", [table, figure])


def _draw(found: dict[str, Difference], canvas: Canvas) -> None:
    (axes,) = plots.panels(canvas, 1, 1, 0.1 + 0.19 * len(found))
    plots.differences(axes, list(found), [each.mean for each in found.values()])
    axes.set_xlabel("macro F1, changed − default")
