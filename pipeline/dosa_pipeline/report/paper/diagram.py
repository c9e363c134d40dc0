"""Figure 1: the network above, and the steps of SEA below. The canvas is 100 by 62 units."""

from itertools import pairwise, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Circle, FancyBboxPatch, Rectangle

from dosa_pipeline.report.render.plots import BLUE, GREY, INK, ORANGE, PALE, WIDTH

Point = tuple[float, float]
MIDDLE = 45.0  # the height of the network's axis
FILLS = {INK: "white", GREY: PALE, BLUE: "#d6e9f5", ORANGE: "#fae3d2"}


def draw(canvas: Canvas) -> None:
    canvas.set_size_inches(WIDTH, WIDTH * 0.62)
    axes = canvas.subplots()
    axes.set(xlim=(0, 100), ylim=(0, 62), aspect="equal")
    axes.set_axis_off()
    _text(axes, 1, 60, "(a) DOSA: two accumulators for each label", ha="left", weight="bold")
    _network(axes)
    _text(axes, 1, 24, "(b) SEA: learning a new task without old rows", ha="left", weight="bold")
    _sea(axes)


def _network(axes: Axes) -> None:
    rows = MIDDLE + np.array([6.0, 2, -2, -6])
    values = [0.8, 0.3, 0.6, 0.1]
    trains = ["1101110111", "0100010010", "1011001101", "0000001000"]
    for y, value, train in zip(rows, values, trains, strict=True):
        axes.add_patch(Rectangle((3, y - 1.2), 6, 2.4, facecolor="white", edgecolor=GREY, lw=0.6))
        axes.add_patch(Rectangle((3, y - 1.2), 6 * value, 2.4, facecolor=GREY, lw=0))
        axes.plot([15, 26], [y - 1, y - 1], color=GREY, lw=0.6)
        times = [15.6 + 1.09 * step for step, spike in enumerate(train) if spike == "1"]
        axes.vlines(times, y - 1, y + 1.2, color=INK, lw=1)
    _arrow(axes, (10, MIDDLE), (14, MIDDLE))

    inputs = [(27.0, y) for y in rows]
    hidden = [[(x, MIDDLE + dy) for dy in (8, 4, 0, -4, -8)] for x in (35.0, 45.0)]
    for left, right in pairwise([inputs, *hidden]):
        _connect(axes, left, right, GREY)
    for point in hidden[0] + hidden[1]:
        _neuron(axes, point, INK)
    for side, colour, name in ((1, BLUE, "y⁺"), (-1, ORANGE, "y⁻")):
        centre = MIDDLE + 5.8 * side
        outputs = [(58.0, centre + dy) for dy in (3.2, 0, -3.2)]
        _connect(axes, hidden[1], outputs, colour)
        for point in outputs:
            _neuron(axes, point, colour)
            _text(axes, *point, "+" if side > 0 else "−", zorder=4)
        _arrow(axes, (60.2, centre), (63.6, centre))
        _box(axes, 64, centre - 3, 14, 6, colour, "mean over steps\nof tanh(sum)")
        _arrow(axes, (78.4, centre), (84.6, MIDDLE + 1.6 * side))
        _text(axes, 82.4, centre - 0.4 * side, name, color=colour, size=9, weight="bold")
    _box(axes, 85, MIDDLE - 3.2, 13.5, 6.4, INK, "label is on if\ny⁺ > y⁻")

    captions = {
        6.0: "features\nin [0, 1]",
        20.5: "Poisson spikes,\nT steps",
        40.0: "hidden layers of\nPLIF neurons",
        66.0: "positive and negative outputs:\nthey add up and never spike",
        91.5: "decision",
    }
    for x, caption in captions.items():
        _text(axes, x, 32.8, caption, va="top")


def _sea(axes: Axes) -> None:
    steps = [
        ("1  First task", "Train on its rows\nand its labels."),
        ("2  Predict", "The model fills in the old\nlabels of the new rows."),
        ("3  Grow", "Both output layers gain\nthe new labels."),
        ("4  Train", "Predicted old labels and\ntrue new ones are targets."),
    ]
    for index, (title, caption) in enumerate(steps):
        x = 1.5 + 25 * index
        _box(axes, x, 5, 22, 16, GREY, "", facecolor="white")
        _text(axes, x + 1.2, 19, title, ha="left", weight="bold")
        _text(axes, x + 11, 7.8, caption, size=7)
        if index:
            _arrow(axes, (x - 2.8, 13), (x - 0.2, 13))
    _targets(axes, 8.5, "TT")
    _targets(axes, 31, "PPNN")
    _targets(axes, 81, "PPTT")
    for y, colour in ((15.6, BLUE), (12.4, ORANGE)):
        for column in range(4):
            is_new = column >= 2
            _neuron(
                axes, (57.4 + 3.4 * column, y), colour, linestyle=(0, (2, 1)) if is_new else "-"
            )
            _text(axes, 57.4 + 3.4 * column, y, "+" if colour == BLUE else "−", zorder=4)
    axes.plot([87.5, 87.5, 37.5], [4.7, 2, 2], color=INK, lw=0.8)
    _arrow(axes, (37.5, 2), (37.5, 4.9))
    _text(axes, 62.5, 2, "next task", size=7, backgroundcolor="white")
    for y, kind, name in ((3.3, "T", "true label"), (1.3, "P", "predicted label")):
        _cell(axes, 2, y - 0.7, kind)
        _text(axes, 6, y, name, ha="left", size=7)


def _targets(axes: Axes, x: float, columns: str) -> None:
    """A matrix of rows by labels, whose columns are True, Predicted or Not in use."""
    for (column, kind), row in product(enumerate(columns), range(4)):
        _cell(axes, x + 3.25 * column, 11.2 + 1.45 * row, kind)


def _cell(axes: Axes, x: float, y: float, kind: str) -> None:
    fill, hatch = {"T": ("#a9a9a9", None), "P": ("white", "//////"), "N": ("white", None)}[kind]
    axes.add_patch(Rectangle((x, y), 3.25, 1.45, facecolor=fill, hatch=hatch, ec=INK, lw=0.4))


def _connect(axes: Axes, left: list[Point], right: list[Point], colour: str) -> None:
    axes.add_collection(
        LineCollection(list(product(left, right)), colors=colour, lw=0.35, alpha=0.6)
    )


def _neuron(axes: Axes, point: Point, colour: str, **look: Any) -> None:
    axes.add_patch(Circle(point, 1.35, fc=FILLS[colour], ec=colour, lw=0.9, zorder=3, **look))


def _box(
    axes: Axes, x: float, y: float, width: float, height: float, colour: str, text: str, **look: Any
) -> None:
    look.setdefault("facecolor", FILLS[colour])
    look.update(edgecolor=colour, linewidth=0.8)
    axes.add_patch(FancyBboxPatch((x, y), width, height, "round,pad=0,rounding_size=0.8", **look))
    _text(axes, x + width / 2, y + height / 2, text, size=7.5)


def _arrow(axes: Axes, start: Point, end: Point) -> None:
    look = {"arrowstyle": "-|>", "color": INK, "lw": 0.8, "shrinkA": 0, "shrinkB": 0}
    axes.annotate("", end, start, arrowprops=look)


def _text(axes: Axes, x: float, y: float, text: str, **look: Any) -> None:
    centred: dict[str, Any] = {"ha": "center", "va": "center", "color": INK}
    axes.text(x, y, text, **centred | look)
