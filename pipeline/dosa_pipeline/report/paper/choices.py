"""Whether fmm's verdict depends on the choices that the paper leaves open."""

from functools import partial

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper.lookup import (
    PaperStudies,
    cifdm,
    dosa,
    open_choices,
    sea,
)
from dosa_pipeline.report.paper.names import in_words
from dosa_pipeline.report.paper.printed import (
    printed_with,
)
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import counted, listed
from dosa_pipeline.report.render.document import (
    NOT_ABOVE_TRIVIAL,
    Block,
    Columns,
    Figure,
    Finding,
    Row,
    Section,
    Table,
)
from dosa_pipeline.report.sections import pairs
from dosa_pipeline.report.stats.arms import Arm, Difference, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.significance import verdict


def section(studies: PaperStudies) -> Section | None:
    choices = studies("choices")
    settings = open_choices(choices)
    blocks: list[Block] = []
    findings = []
    if settings:
        table, figure, finding = _sensitivity(settings, choices.with_role("trivial"))
        blocks += [table, figure, _two_by_two(choices)]
        findings.append(finding)
    blocks += _continual(studies)
    return Section("Do the verdicts depend on our choices?", blocks, findings) if blocks else None


def _sensitivity(
    settings: dict[str, tuple[Arm, Arm]], trivial: list[Arm]
) -> tuple[Table, Figure, Finding]:
    datasets = printed_with("mm", "fmm")
    claimed = {name: difference(fmm.on(datasets), mm) for name, (fmm, mm) in settings.items()}
    everywhere = {name: difference(*pair) for name, pair in settings.items()}
    rows = []
    below_trivial: list[str] = []
    for name, (fmm, mm) in settings.items():
        found = claimed[name]
        means = [
            cells.mean_cell(arm, "macro_f1", list(found.per_set), trivial) for arm in (mm, fmm)
        ]
        below_trivial += [name] if NOT_ABOVE_TRIVIAL in means[1].marks else []
        on_claimed = [*means, cells.difference_cell(found), cells.verdict_cell(found)]
        on_all = [cells.difference_cell(everywhere[name]), cells.wins_cell(everywhere[name].values)]
        rows.append(Row([name, *on_claimed, *on_all], everywhere[name].runs))
    columns: Columns = [
        "setting",
        *(("the claim's data sets", name) for name in ("mm", "fmm", "fmm − mm", "verdict")),
        *(("every set", name) for name in ("fmm − mm", "wins / ties / losses")),
    ]
    caption = (
        "The claim that fmm beats mm in macro F1, with each open choice changed alone for both "
        "losses. The 95% intervals are not corrected for the number of settings."
    )
    runs = runs_of(everywhere.values())
    table = Table("choices", "fmm against mm, by setting", caption, columns, rows)
    draw, reading = partial(_draw, claimed, everywhere), "Right of the line, fmm is ahead."
    figure = Figure("choices", "The same differences, with their intervals", reading, draw, runs)

    winners = [
        name for name, found in claimed.items() if verdict(*found.mean.interval) == "reproduced"
    ]
    tried = counted(len(settings), "setting")
    if not winners:
        return (
            table,
            figure,
            Finding(
                in_words(
                    f"None of {tried} of the choices that the paper leaves open makes fmm beat mm."
                )
            ),
        )
    gains = [f"{name} ({cells.with_interval(claimed[name].mean)})" for name in winners]
    lead = (
        f"Under {len(winners)} of {tried} of the choices that the paper leaves open, fmm beats mm."
    )
    text = f"It does with {listed(gains)}."
    if weak := [name for name in winners if name in below_trivial]:
        where = "There" if weak == winners else f"With {listed(weak)},"
        text += f" {where} fmm still does not beat saying every label."
    return table, figure, Finding(in_words(lead), in_words(text))


def _draw(
    claimed: dict[str, Difference], everywhere: dict[str, Difference], canvas: Canvas
) -> None:
    grid = plots.panels(canvas, 2, 2, 0.3 + 0.18 * len(claimed), sharey=True, sharex=True)
    titles = ("the claim's data sets", "every set")
    for axes, title, found in zip(grid, titles, (claimed, everywhere), strict=True):
        plots.differences(axes, list(found), [each.mean for each in found.values()])
        axes.locator_params(axis="x", nbins=5)
        axes.set(title=title, xlabel="macro F1, fmm − mm")


def _two_by_two(choices: Comparison) -> Table:
    mm, trained, factor, fmm = (
        dosa(choices, loss) for loss in ("mm", "mm_trained", "fmm_fixed", "fmm")
    )
    lead = (
        "fmm changes two things in mm. mm_trained has only the trained margin, and fmm_fixed only "
        "the importance factor. The first two rows add the factor; the last two train the margin."
    )
    compared = [(factor, mm), (fmm, trained), (trained, mm), (fmm, factor)]
    return pairs.table(
        "two_by_two", "The importance factor and the trained margin", compared, lead=lead
    )


def _continual(studies: PaperStudies) -> list[Block]:
    if not (studies.orders("label_order") or studies.orders("more_tasks")):
        return []
    settings = {each.order_name: each for each in studies.orders("cmll")}
    settings |= {each.order_name: each for each in studies.orders("label_order")}
    for more in studies.orders("more_tasks"):
        pooled = studies("cmll", more.order).runs + more.runs
        settings[f"{more.order_name}, more sets"] = Comparison(more.study, more.order, pooled)
    compared = [
        (sea(each, "fmm").named(f"SEA with fmm, {name}"), rival)
        for name, each in settings.items()
        for rival in (sea(each, "mm"), cifdm(each))
    ]
    lead = "The continual claims in each order of rows and labels, and on more data sets."
    return [pairs.table("continual_choices", "SEA with fmm, by order", compared, lead=lead)]
