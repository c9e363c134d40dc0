"""The look that all figures share.

Colours are Okabe and Ito's, and never carry a meaning alone: a marker or a dash goes with each.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from dosa_pipeline.report.stats.arms import Difference
from dosa_pipeline.report.stats.bootstrap import Estimate

WIDTH = 7.0  # inches: the text of a two-column page
BLUE, ORANGE, GREEN, PURPLE, SKY, AMBER = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
)
INK, GREY, PALE = "#1a1a1a", "#6b6b6b", "#e4e4e4"
TRIVIAL: dict[str, Any] = {"color": GREY, "linestyle": (0, (1, 1.5)), "linewidth": 1.1}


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
        columns = max(
            1, min(columns, int(15 * canvas.get_figwidth()) // (max(map(len, handles)) + 8))
        )
        canvas.legend(handles.values(), handles, loc="outside upper center", ncols=columns)
        canvas.set_figheight(
            canvas.get_figheight() + 0.17 * (math.ceil(len(handles) / columns) - 1)
        )


def say(axes: Axes, text: str) -> None:
    """Fill a panel that has nothing to plot."""
    axes.set_axis_off()
    if axes.yaxis.get_tick_params()["labelleft"]:  # the next panel must show the shared scale
        for following in axes.figure.axes[axes.figure.axes.index(axes) + 1 :][:1]:
            following.tick_params(labelleft=True)
    box = {"facecolor": "#f3f3f3", "edgecolor": "none", "pad": 8}
    axes.text(
        0.5, 0.5, text, ha="center", va="center", color=GREY, bbox=box, transform=axes.transAxes
    )


def from_zero(axes: Axes) -> None:
    """Start the y axis at 0, leaving room for the highest marker."""
    axes.set_ylim(0, 1.04 * max(axes.get_ylim()[1], 1e-3))
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])


def curve(axes: Axes, x: Sequence[int], values: list[np.ndarray], name: str, index: int) -> None:
    """The mean over seeds at each x, with a bar of one standard deviation each way."""
    means = np.array([each.mean() for each in values])
    spreads = np.array([each.std(ddof=1) if len(each) > 1 else 0 for each in values])
    look = series(index)
    axes.plot(x, means, label=name, clip_on=False, **look)
    axes.vlines(x, means - spreads, means + spreads, color=look["color"], linewidth=0.7)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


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
    axes.set_yticks(rows, [shortened(name) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))


def differences(
    axes: Axes,
    names: list[str],
    estimates: Sequence[Estimate],
    looks: Sequence[tuple[str, str]] = (),
) -> None:
    """A forest of paired differences around a line at 0."""
    axes.update_datalim([(-0.005, 0), (0.005, 0)])  # a scale even where all are 0
    forest(axes, names, estimates, looks or [(BLUE, "o")] * len(names))
    axes.axvline(0, color=GREY, linewidth=0.7, zorder=0)


def by_data_set(axes: Axes, found: Difference) -> None:
    shown = dict(found.per_set) | ({"mean": found.mean} if len(found.per_set) > 1 else {})
    looks = [(BLUE, "o")] * (len(shown) - 1) + [(INK, "D")]
    differences(axes, list(shown), list(shown.values()), looks)
    axes.locator_params(axis="x", nbins=3)  # these panels are narrow


def shortened(name: str, most: int = 56) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"
