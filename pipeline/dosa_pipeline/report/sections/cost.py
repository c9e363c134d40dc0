"""F1 against the operations and the estimated energy of a prediction."""

from functools import partial

from matplotlib.figure import Figure as Canvas

from dosa._numerics.cost import ACCUMULATE_PJ, MULTIPLY_ACCUMULATE_PJ, READ_PJ
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import NOTHING, counted
from dosa_pipeline.report.render.document import Columns, Figure, Row, Table
from dosa_pipeline.report.stats.arms import Arm, runs_of

COUNTS = {
    "spikes": "spikes",
    "accumulates": "accumulates",
    "multiply_accumulates": "multiply-accumulates",
    "dense_operations": "dense operations",
}
MARKERS = "so^DvPX*<>pd"
ENERGIES = {"energy_pj": "arithmetic alone", "energy_with_memory_pj": "with memory traffic"}
CONSTANTS = (
    f"The energy is an estimate, not a measurement: {ACCUMULATE_PJ} pJ for an accumulate, "
    f"{MULTIPLY_ACCUMULATE_PJ} pJ for a multiply-accumulate and, with memory traffic, {READ_PJ:g} "
    "pJ more for each, to read its weight. The constants are SpikingJelly's defaults."
)


def table(arms: list[Arm], datasets: list[str], stem: str, metric: str) -> Table | None:
    """For the arms that count their operations."""
    if not (arms := _counting(arms, datasets)):
        return None
    rows = []
    for arm in arms:
        counts = [arm.mean(count, datasets) for count in ("parameters", *COUNTS)]
        row = [cells.arm_cell(arm), cells.mean_cell(arm, metric, datasets)]
        row += [NOTHING if count is None else cells.count_cell(count) for count in counts]
        row += [cells.value_cell(_nanojoules(arm, each, datasets), 1) for each in ENERGIES]
        rows.append(Row(row, arm.wanted.values()))
    columns: Columns = [
        *("method", cells.metric_name(metric), "parameters"),
        *(("for each row", name) for name in COUNTS.values()),
        *(("nJ for each row", name) for name in ENERGIES.values()),
    ]
    caption = f"{_means(datasets)} {CONSTANTS}"
    return Table(f"{stem}_cost", "The cost of a prediction", caption, columns, rows)


def figure(arms: list[Arm], datasets: list[str], stem: str) -> Figure:
    arms = _counting(arms, datasets)
    caption = (
        f"{_means(datasets)} The energy is an estimate from counted operations. Up and left is "
        "better."
    )
    draw = partial(_draw, arms, datasets)
    return Figure(f"{stem}_cost", "F1 against cost", caption, draw, runs_of(arms))


def _counting(arms: list[Arm], datasets: list[str]) -> list[Arm]:
    """With the variants of a method side by side."""
    arms = [arm for arm in arms if arm.is_ranked and arm.mean("energy_pj", datasets)]
    methods = [arm.method for arm in arms]
    return sorted(arms, key=lambda arm: methods.index(arm.method))


def _means(datasets: list[str]) -> str:
    return f"Means over seeds and {counted(len(datasets), 'data set')}, the encoder included."


def _nanojoules(arm: Arm, metric: str, datasets: list[str]) -> float:
    return (arm.mean(metric, datasets) or 0) / 1000


def _draw(arms: list[Arm], datasets: list[str], canvas: Canvas) -> None:
    """A method has a colour, and each of its variants a marker."""
    methods = list(dict.fromkeys(arm.method for arm in arms))
    grid = plots.panels(canvas, 2, 2, 2.5, sharey=True)
    for axes, (metric, title) in zip(grid, ENERGIES.items(), strict=True):
        for index, arm in enumerate(arms):
            axes.plot(
                _nanojoules(arm, metric, datasets),
                arm.mean("macro_f1", datasets) or 0,
                MARKERS[index % len(MARKERS)],
                color=plots.series(methods.index(arm.method))["color"],
                markersize=6.5,
                markeredgecolor="white",
                markeredgewidth=0.4,
                label=plots.shortened(arm.name),
            )
        axes.set(title=title, xlabel="estimated nJ for each row", xscale="log")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axes.xaxis.set_minor_formatter("")
        axes.margins(x=0.15, y=0.1)
    grid[0].set_ylabel("mean macro F1")
    plots.legend(canvas)
