"""The look that all figures share.

Colours are Okabe and Ito's, and never carry a meaning alone: a marker or a dash goes with each.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from dosa_pipeline.report.render.cells import shortened
from dosa_pipeline.report.render.fonts import drawable
from dosa_pipeline.report.stats.arms import Arm, Difference
from dosa_pipeline.report.stats.bootstrap import Estimate
from dosa_pipeline.report.stats.runs import Runs

WIDTH = 7.0  # inches: the text of a two-column page
BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"
PURPLE, SKY, AMBER = "#CC79A7", "#56B4E9", "#E69F00"
INK, GREY, PALE = "#1a1a1a", "#6b6b6b", "#e4e4e4"
TRIVIAL: dict[str, Any] = {"color": GREY, "linestyle": (0, (1, 1.5)), "linewidth": 1.1}
JOINT: dict[str, Any] = {"marker": "*", "markersize": 8, "linestyle": "", "zorder": 3}
Curve = Mapping[int, tuple[float, float, float]]  # at each x, a value and the ends of its bar


def series(index: int) -> dict[str, Any]:
    """How to draw the line of that number."""
    colours = [BLUE, ORANGE, GREEN, PURPLE, AMBER, SKY, INK]
    dashes = ["--", "-", "-.", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1))]
    markers = "so^DvPX*"
    return {
        "color": colours[index % len(colours)],
        "linestyle": dashes[index % len(dashes)],
        "marker": markers[index % len(markers)],
    }


def panels(canvas: Canvas, count: int, columns: int, height: float, **shared: Any) -> list[Axes]:
    """A grid of `count` axes, each row `height` inches tall."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    canvas.set_size_inches(WIDTH if columns > 1 else 0.7 * WIDTH, rows * height + 0.5)
    grid = list(canvas.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def legend(canvas: Canvas, columns: int = 4) -> None:
    """One legend above the panels, naming each line once."""
    handles = {
        name: handle
        for axes in canvas.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if handles:
        fitting = int(17 * canvas.get_figwidth()) // (max(map(len, handles)) + 8)
        columns = max(1, min(columns, fitting))
        canvas.legend(handles.values(), handles, loc="outside upper center", ncols=columns)
        further_rows = math.ceil(len(handles) / columns) - 1
        canvas.set_figheight(canvas.get_figheight() + 0.17 * further_rows)


def say_empty(axes: Axes) -> None:
    axes.tick_params(length=0, labelleft=False, labelbottom=False)
    axes.text(0.5, 0.5, "no result", ha="center", color=GREY, transform=axes.transAxes)


def from_zero(axes: Axes) -> None:
    """Start the y axis at 0, leaving room for the highest marker."""
    axes.set_ylim(0, 1.04 * max(axes.get_ylim()[1], 1e-3))
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])


def over_seeds(values: Iterable[tuple[int, np.ndarray]]) -> Curve:
    """The mean at each x that has values, with a bar of one standard deviation each way."""
    spreads = ((x, v.mean(), v.std(ddof=1) if len(v) > 1 else 0) for x, v in values if len(v))
    return {x: (mean, mean - spread, mean + spread) for x, mean, spread in spreads}


def for_each_data_set(
    datasets: list[str], arms: list[Arm], curve: Callable[[Runs], Curve]
) -> list[tuple[str, dict[Arm, Curve]]]:
    return [(name, {a: curve(a.runs[name]) for a in arms if name in a.runs}) for name in datasets]


def curves(
    canvas: Canvas,
    found: Sequence[tuple[str, Mapping[Arm, Curve]]],
    quantities: tuple[str, str],
    columns: int,
    height: float = 1.7,
    **shared: Any,
) -> list[Axes]:
    """A titled panel for each of `found`. `quantities` names the x axis and the y axis."""
    names = list(dict.fromkeys(arm.name for _, own in found for arm in own))
    grid = panels(canvas, len(found), columns, height if found[1:] else 2.8, **shared)
    for axes, (title, own) in zip(grid, found, strict=True):
        axes.set_title(label(title, 26))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.locator_params(axis="y", nbins=5)
        if not any(own.values()):
            say_empty(axes)
        for arm, curve in (each for each in own.items() if each[1]):
            index, (values, lows, highs) = names.index(arm.name), np.transpose([*curve.values()])
            look = series(index) | {"markersize": 3, "markevery": 1 + len(curve) // 12 * 4}
            look = {"trivial": TRIVIAL, "reference": look | JOINT}.get(arm.role, look)
            x = np.add([*curve], 0.2 * ((index + 0.5) / len(names) - 0.5))  # side by side
            axes.vlines(x, lows, highs, color=look["color"], alpha=0.6, linewidth=0.6)
            axes.plot(x, values, label=label(arm.name), **look)
    for axes in grid[-columns:]:
        axes.set_xlabel(quantities[0])
    canvas.supylabel(label(quantities[1]))
    legend(canvas)
    return grid


def forest(
    axes: Axes, names: list[str], estimates: Sequence[Estimate], looks: Sequence[tuple[str, str]]
) -> None:
    """A row for each estimate, with its interval. A look is a colour and a marker."""
    rows = range(len(names))
    lows, highs = np.reshape([estimate.interval for estimate in estimates], (-1, 2)).T
    axes.hlines(rows, lows, highs, colors=[colour for colour, _ in looks], linewidth=1.3)
    for look in dict.fromkeys(looks):
        own = [row for row in rows if looks[row] == look]
        axes.plot([estimates[row].value for row in own], own, look[1], color=look[0])
    axes.set_yticks(rows, [label(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))


def differences(
    axes: Axes, found: dict[str, Estimate], looks: Sequence[tuple[str, str]] = ()
) -> None:
    """A forest of paired differences around a line at 0."""
    axes.update_datalim([(-0.005, 0), (0.005, 0)])  # a scale even where all are 0
    forest(axes, list(found), list(found.values()), looks or [(BLUE, "o")] * len(found))
    axes.axvline(0, color=GREY, linewidth=0.7, zorder=0)


def by_data_set(canvas: Canvas, found: dict[str, Difference], **shared: Any) -> None:
    """A titled panel for each difference, with a row for each data set and one for the mean."""
    sizes = [1 + len(gap.per_set) for gap in found.values()]
    heights = [max(sizes[start : start + 3]) for start in range(0, len(sizes), 3)]
    height = 0.6 + 0.14 * np.mean(heights)
    grid = panels(canvas, len(found), 3, height, height_ratios=heights, **shared)
    for axes, (title, gap) in zip(grid, found.items(), strict=True):
        shown = gap.per_set | ({"mean": gap.mean} if len(gap.per_set) > 1 else {})
        differences(axes, shown, [(BLUE, "o")] * (len(shown) - 1) + [(INK, "D")])
        axes.set_title(fill(drawable(title), 30), size=7.5)
        axes.locator_params(axis="x", nbins=3)  # these panels are narrow


def label(name: str, most: int = 56) -> str:
    """A user's name as a figure can show it. A legend would skip one that starts with "_"."""
    return "\N{ZERO WIDTH SPACE}" * name.startswith("_") + shortened(drawable(name), most)
