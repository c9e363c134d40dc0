"""Whether the verdicts depend on what the paper leaves open, and whether its design matters."""

from functools import partial

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.paper.lookup import PaperStudies, dosa, sea
from dosa_pipeline.report.paper.printed import printed_with
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import counted, listed
from dosa_pipeline.report.render.document import (
    Block,
    Cell,
    Columns,
    Figure,
    Finding,
    Row,
    Section,
    Table,
)
from dosa_pipeline.report.sections import pairs
from dosa_pipeline.report.stats.arms import Arm, Difference, counterpart, difference, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.significance import contests

# Each margin loss, which needs two outputs, and the cross-entropy that weighs labels as it does.
AKIN = {"mm": "bce", "fmm": "focal", "fmm_balanced": "bce_weighted"}


def section(studies: PaperStudies) -> Section | None:
    blocks, findings = _settings(studies("choices"))
    blocks += [*_orders(studies), *_outputs(studies("outputs"))]
    return Section("Do the verdicts depend on our choices?", blocks, findings) if blocks else None


def _open_choices(choices: Comparison) -> dict[str, tuple[Arm, Arm]]:
    """For each setting, fmm (or its row-wise reading) and the mm that shares the setting."""
    rivals = [arm for arm in choices.arms if arm.varied.get("loss") == "mm"]
    found = {}
    for arm in choices.arms:
        if arm.varied.get("loss") in ("fmm", "fmm_row") and (mm := counterpart(arm, rivals)):
            changes = [f"{key}={value}" for key, value in arm.varied.items() if value != "fmm"]
            if arm.runs.keys() & mm.runs.keys() & set(printed_with("mm", "fmm")):
                found[", ".join(changes) or "our defaults"] = arm, mm
    return found


def _settings(choices: Comparison) -> tuple[list[Block], list[Finding]]:
    if not (settings := _open_choices(choices)):
        return [], []
    datasets = printed_with("mm", "fmm")
    claimed = {name: difference(fmm.on(datasets), mm) for name, (fmm, mm) in settings.items()}
    everywhere = {name: difference(*pair) for name, pair in settings.items()}
    rows, winners = [], []
    for name, contest in zip(claimed, contests([*claimed.values()]), strict=True):
        fmm, mm = settings[name]
        shared, verdict = list(contest.gap.per_set), contest.verdict()
        row = [cells.mean_cell(arm, "macro_f1", shared, choices.trivial) for arm in (mm, fmm)]
        row += [cells.difference_cell(contest.gap), Cell(verdict, kind=verdict)]
        row += [cells.difference_cell(everywhere[name]), cells.wins_cell(everywhere[name].values)]
        rows.append(Row([name, *row], everywhere[name].runs))
        winners += [f"{name} ({cells.record(contest.gap)})"] * (verdict == "reproduced")
    columns: Columns = [
        "setting",
        *(("the claim's data sets", name) for name in ("mm", "fmm", "fmm − mm", "verdict")),
        *(("every set", name) for name in ("fmm − mm", "wins / ties / losses")),
    ]
    title = "fmm against mm, by setting"
    caption = "Macro F1 with each open choice changed alone, with 95% intervals."
    details = "The verdicts are corrected for the number of settings."
    draw = partial(_draw, {"the claim's data sets": claimed, "every set": everywhere})
    lead = (
        f"The focal loss beats the plain margin loss under {len(winners) or 'none'} of "
        f"{counted(len(settings), 'setting')} of the choices that the paper leaves open."
    )
    blocks: list[Block] = [
        Table("choices", title, caption, columns, rows, details),
        Figure("choices", title, caption, draw, runs_of(everywhere.values())),
        _two_by_two(choices),
    ]
    return blocks, [Finding(lead, f"It does with {listed(winners)}." * bool(winners))]


def _draw(panels: dict[str, dict[str, Difference]], canvas: Canvas) -> None:
    height = 0.3 + 0.18 * max(map(len, panels.values()))
    grid = plots.panels(canvas, 2, 2, height, sharey=True, sharex=True)
    for axes, (title, found) in zip(grid, panels.items(), strict=True):
        plots.differences(axes, {name: gap.mean for name, gap in found.items()})
        axes.locator_params(axis="x", nbins=5)
        axes.set(title=title, xlabel="macro F1, fmm − mm")


def _two_by_two(choices: Comparison) -> Table:
    losses = ("mm", "mm_trained", "fmm_fixed", "fmm")
    mm, trained, factor, fmm = (dosa(choices, loss) for loss in losses)
    lead = (
        "fmm changes two things in mm. mm_trained has only the trained margin, and fmm_fixed only "
        "the importance factor. The first two rows add the factor; the last two train the margin."
    )
    compared = [(factor, mm), (fmm, trained), (trained, mm), (fmm, factor)]
    title = "The importance factor and the trained margin"
    return pairs.table("two_by_two", title, compared, lead=lead)


def _orders(studies: PaperStudies) -> list[Block]:
    if not (studies.orders("label_order") or studies.orders("more_tasks")):
        return []
    own = studies.orders("cmll") + studies.orders("label_order")
    settings = {each.order_name: each for each in own}
    for more in studies.orders("more_tasks"):
        pooled = studies("cmll", more.order).runs + more.runs
        settings[f"{more.order_name}, more sets"] = Comparison(more.name, more.order, pooled)
    compared = [
        (sea(each, "fmm").under(name), rival)
        for name, each in settings.items()
        for rival in (sea(each, "mm"), each.arm("cifdm"))
    ]
    return [pairs.table("continual_choices", "The continual claims in each order", compared)]


def _outputs(study: Comparison) -> list[Block]:
    """The premise of the paper's design, which none of its tables or figures tests."""

    def arm(loss: str, is_dual: bool) -> Arm:
        return dosa(study, loss, dual_output=is_dual)

    compared = [(arm(loss, True), arm(loss, False)) for loss in AKIN.values()]
    compared += [(dosa(study, two), arm(one, False)) for two, one in AKIN.items()]
    compared += [(dosa(study, loss), dosa(study, loss, neuron="relu")) for loss in ("fmm", "mm")]
    lead = (
        "Two output layers against one, first under the same loss, then under a margin loss and "
        "the cross-entropy akin to it. Last, spikes against none."
    )
    title = "Do two outputs beat one?"
    return [pairs.table("outputs", title, compared, lead=lead)] if study.scored else []
