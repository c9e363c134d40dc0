"""F1 against the operations and the estimated energy of a prediction."""

from functools import partial

from matplotlib.figure import Figure as Canvas

from dosa._numerics.cost import ACCUMULATE_PJ, MULTIPLY_ACCUMULATE_PJ, READ_PJ
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.document import Cell, Figure, Heading, Table
from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.comparisons import Comparison

COUNTS: dict[str, Heading] = {
    "parameters": "parameters",
    "spikes": ("for each row", "spikes"),
    "accumulates": ("for each row", "accumulates"),
    "multiply_accumulates": ("for each row", "multiply-accumulates"),
    "dense_operations": ("for each row", "dense operations"),
}
MARKERS = "so^DvPX*<>pd"
ENERGIES = {"energy_pj": "arithmetic alone", "energy_with_memory_pj": "with memory traffic"}
CONSTANTS = (
    f"The energy is an estimate, not a measurement: {ACCUMULATE_PJ} pJ for an accumulate, "
    f"{MULTIPLY_ACCUMULATE_PJ} pJ for a multiply-accumulate and, with memory traffic, {READ_PJ:g} "
    "pJ more for each, to read its weight. The constants are SpikingJelly's defaults."
)


def table(comparison: Comparison, stem: str) -> list[Table]:
    """For the arms that count their operations, if any."""
    arms, datasets, metric = _counting(comparison), comparison.scored, comparison.headline
    columns: dict[Heading, list[Cell]] = {
        cells.metric_name(metric): [cells.mean_cell(arm, metric, datasets) for arm in arms]
    }
    for count, heading in COUNTS.items():
        columns[heading] = [cells.count_cell(arm.mean(count, datasets)) for arm in arms]
    for energy, name in ENERGIES.items():
        nanojoules = (_nanojoules(arm, energy, datasets) for arm in arms)
        columns["nJ for each row", name] = [cells.value_cell(each, 1) for each in nanojoules]
    title = "The cost of a prediction"
    caption = f"Operations, the encoder's included, and estimated energy {cells.over(datasets)}."
    return [cells.arm_table(f"{stem}_cost", title, caption, arms, columns, CONSTANTS)] * bool(arms)


def figure(comparison: Comparison, stem: str) -> Figure:
    arms, datasets = _counting(comparison), comparison.scored
    caption = f"Means {cells.over(datasets)}. The energy is an estimate. Up and left is better."
    draw = partial(_draw, arms, datasets)
    return Figure(f"{stem}_cost", "F1 against cost", caption, draw, runs_of(arms))


def _counting(comparison: Comparison) -> list[Arm]:
    """In the order of params.yaml, so that a method's variants stand side by side."""
    shown, datasets = set(comparison.shown).intersection(comparison.ranked), comparison.scored
    return [arm for arm in comparison.arms if arm in shown and arm.mean("energy_pj", datasets)]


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
                label=plots.label(arm.name),
            )
        axes.set(title=title, xlabel="estimated nJ for each row", xscale="log")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axes.xaxis.set_minor_formatter("")
        axes.margins(x=0.15, y=0.1)
    grid[0].set_ylabel("mean macro F1")
    plots.legend(canvas)
