"""What a search tried, and what it chose. Only the winner's score comes from test rows."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from dosa_pipeline.planning.metrics import direction
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import metric_name
from dosa_pipeline.report.render.document import Block, Cell, Columns, Figure, Row, Table
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import Runs

MOST_PANELS, MOST_ROWS = 24, 600
SEARCHERS = {"grid": "a grid search", "random": "a random search", "optuna": "Optuna"}
LOOKS: dict[str, dict[str, Any]] = {
    "complete": {"color": plots.BLUE, "marker": "o", "label": "scored in full"},
    "stopped": {"color": plots.GREY, "marker": "x", "label": "stopped early"},
}
Searches = dict[str, dict[str, Any]]  # by their places


def blocks(comparison: Comparison, stem: str) -> list[Block]:
    by_dataset = sorted(comparison.runs, key=lambda runs: comparison.datasets.index(runs.dataset))
    searches = {place: search for runs in by_dataset for place, search in _read(runs)}
    if not searches:
        return []
    first = next(iter(searches.values()))
    metric = metric_name(first["metric"])
    drawn = dict(list(searches.items())[:MOST_PANELS])
    caption = f"Each candidate's {metric} on held-out training rows, in the order of the search."
    if len(drawn) < len(searches):
        caption += f" These are the first {len(drawn)} of {len(searches)} searches."
    figure = Figure(f"{stem}_search", "The search", caption, partial(_draw, drawn, metric))
    return [_winners(searches, stem), figure, _candidates(searches, stem, metric)]


def _read(runs: Runs) -> Iterator[tuple[str, dict[str, Any]]]:
    """A search for each label order. Results of format 1 hold grids alone, with no states."""
    texts = {row["label_order"]: row["tuning"] for row in runs.rows if row["tuning"]}
    for order, text in texts.items():
        where = runs.dataset if order is None else f"{runs.dataset}, label order {order}"
        search = {"search": "grid", "scheduler": None} | json.loads(text)
        for number, candidate in enumerate(search["candidates"], 1):
            candidate.setdefault("number", number)
            candidate.setdefault("state", "complete")
            if candidate["varied"] == search["chosen"]:
                search.setdefault("winner", number)
        search |= {"runs": runs.in_label_order(order), "where": where}
        search["sign"] = direction(search["metric"])
        yield f"{where}, {runs.method_name}", search


def _spelt(varied: dict[str, Any]) -> Cell:
    values = (f"{value:.3g}" if isinstance(value, float) else value for value in varied.values())
    return Cell(", ".join(map("{}={}".format, varied, values)), kind="prose")


def _scored(search: dict[str, Any], state: str) -> list[dict[str, Any]]:
    own = (each for each in search["candidates"] if each["state"] == state)
    return [each for each in own if each["score"] is not None]


def _winners(searches: Searches, stem: str) -> Table:
    rows = []
    for search in searches.values():
        runs = search["runs"]
        states = [candidate["state"] for candidate in search["candidates"]]
        counts = map(
            cells.count_cell, [len(states), states.count("stopped"), states.count("failed")]
        )
        ends = sorted(each["score"] for each in _scored(search, "complete")) or [None]
        worst = ends[:: search["sign"]][0]
        scores = map(cells.value_cell, (worst, search["score"]))
        test = cells.spread_cell(runs, runs.values(search["metric"]))
        place = [search["where"], runs.method_name]
        rows.append(Row([*place, _spelt(search["chosen"]), *counts, *scores, test], [runs]))
    columns: Columns = [
        *("data set", "method", "chosen"),
        *(("candidates", name) for name in ("all", "stopped", "failed")),
        *(("validation", name) for name in ("worst", "chosen")),
        ("test", "chosen"),
    ]
    folds = search["folds"]
    how = f"{folds}-fold cross-validation on" if folds else f"{search['validation']:.0%} of"
    stopping = " ASHA stopped weak candidates early." if search["scheduler"] else ""
    caption = (
        f"Arguments chosen by {SEARCHERS[search['search']]}, by {metric_name(search['metric'])} in "
        f"{how} the training rows."
    )
    details = (
        "Only the choice was scored on the test set. Its validation score is the best of several, "
        f"so it tends to be too good.{stopping}"
    )
    return Table(f"{stem}_tuning", "What tuning chose", caption, columns, rows, details)


def _candidates(searches: Searches, stem: str, metric: str) -> Table:
    rows, most = [], max(MOST_ROWS // len(searches), 1)
    for place, search in searches.items():
        best_first = sorted(
            search["candidates"],
            key=lambda each: (
                each["state"] != "complete",
                each["score"] is None,
                -search["sign"] * (each["score"] or 0),
            ),
        )
        for each in best_first[:most]:
            wins = search["score"] is not None and each["number"] == search["winner"]
            state = Cell("chosen" if wins else each["state"], each.get("failure") or "", bold=wins)
            number, score = cells.count_cell(each["number"]), cells.value_cell(each["score"])
            rows.append(Row([place, number, _spelt(each["varied"]), score, state]))
    caption = f"The {metric} on held-out training rows, best first."
    details = "A stopped candidate has met fewer folds, and cannot win."
    if any(len(search["candidates"]) > most for search in searches.values()):
        details += f" Each search shows its best {most}; MLflow has them all."
    columns = ["search", "number", "arguments", metric, "state"]
    return Table(f"{stem}_candidates", "Candidates", caption, columns, rows, details, folded=True)


def _draw(searches: Searches, metric: str, canvas: Canvas) -> None:
    grid = plots.panels(canvas, len(searches), 3, 1.6 if len(searches) > 1 else 2.4)
    for axes, (place, search) in zip(grid, searches.items(), strict=True):
        for state, look in LOOKS.items():
            if own := _scored(search, state):
                numbers, scores = zip(*((e["number"], e["score"]) for e in own), strict=True)
                axes.plot(numbers, scores, linestyle="", markersize=3, **look)
                if state == "complete":
                    best = (np.maximum if search["sign"] > 0 else np.minimum).accumulate(scores)
                    axes.step(
                        numbers, best, where="post", color=plots.BLUE, lw=0.7, label="best so far"
                    )
        if search["score"] is not None:
            winner = search["winner"], search["score"]
            axes.plot(*winner, "*", color=plots.ORANGE, markersize=10, label="chosen")
        axes.set_title(plots.label(place, 32))
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    canvas.supxlabel("candidate")
    canvas.supylabel(plots.label(f"validation {metric}"))
    plots.legend(canvas)
