"""Numbers as text, and the cells that most tables share."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from dosa_pipeline.report.render.document import FEWER_SEEDS, IGNORES_INPUT, NOT_ABOVE_TRIVIAL, Cell
from dosa_pipeline.report.stats.bootstrap import Estimate
from dosa_pipeline.report.stats.runs import Arm, Comparison, Difference, Runs
from dosa_pipeline.report.stats.significance import SMALLEST_GAIN, verdict

METRIC_NAMES = {
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "inverse_weighted_f1": "F_iw",
    "rarest_label_f1": "rarest label's F1",
    "example_f1": "example-based F1",
    "mean_average_precision": "mean average precision",
    "roc_auc": "ROC AUC",
    "subset_accuracy": "subset accuracy",
    "hamming_loss": "Hamming loss",
    "ranking_loss": "ranking loss",
}
NOTHING = Cell("–", kind="absent")
TIE = 1e-12  # equal scores may differ by this much once averaged over seeds


def direction(metric: str) -> int:
    """Of a built-in metric: 1 if higher is better, else −1."""
    return -1 if metric.endswith("_loss") else 1


def number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """As papers print scores: no zero before the point, and a true minus sign.

    >>> number(0.4567), number(-0.02, signed=True), number(-0.0001, signed=True), number(12345.6)
    ('.457', '−.020', '.000', '12,346')
    """
    size = f"{abs(value):,.{digits if abs(value) < 100 else 0}f}"
    sign = "" if not size.strip("0.") else "−" if value < 0 else "+" if signed else ""
    return sign + size.removeprefix("0")


def interval(estimate: Estimate) -> str:
    """An end that would round onto a line of the verdict rule gets a fourth decimal.

    >>> interval(Estimate(np.array([0, -0.0003, -0.0003, 0.0096, 0.0096])))
    '[−.0003, +.0096]'
    """
    ends = [
        number(end, 4 if end and round(end, 3) in (0, SMALLEST_GAIN) else 3, signed=True)
        for end in estimate.interval
    ]
    return f"[{ends[0]}, {ends[1]}]"


def with_interval(estimate: Estimate) -> str:
    return f"{number(estimate.value, signed=True)} {interval(estimate)}"


def p_value(p: float) -> str:
    return "< .001" if p < 0.001 else number(p)


def listed(names: Iterable[str]) -> str:
    *most, last = list(names) or ["none"]
    return f"{', '.join(most)} and {last}" if most else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def arm_cell(arm: Arm) -> Cell:
    return Cell(arm.name, "" if arm.role == "method" else arm.role)


def value_cell(value: float | None, digits: int = 3, *, signed: bool = False) -> Cell:
    if value is None:
        return NOTHING
    return Cell(number(value, digits, signed=signed), kind="number", numbers={"": value})


def count_cell(count: float) -> Cell:
    return Cell(f"{count:,.0f}", kind="number", numbers={"": count})


def p_cell(p: float | None) -> Cell:
    return NOTHING if p is None else Cell(p_value(p), kind="number", numbers={"": p})


def absent_cell(runs: Runs | None) -> Cell:
    """Why there is no score."""
    if runs is None or runs.finished:
        return NOTHING
    return Cell("unfinished" if runs.is_short else "missing", kind="absent")


def spread_cell(runs: Runs | None, values: np.ndarray) -> Cell:
    """Mean ± sample standard deviation of one value a seed."""
    if runs is None or not len(values):
        return absent_cell(runs)
    numbers = {"": float(values.mean()), "seeds": len(values)}
    if len(values) > 1:
        numbers["sd"] = float(values.std(ddof=1))
    aside = f"± {number(numbers['sd'])}" if "sd" in numbers else ""
    marks = FEWER_SEEDS if len(values) < len(runs.rows) else ""
    return Cell(number(numbers[""]), aside, marks, kind="number", numbers=numbers)


def score_cell(comparison: Comparison, arm: Arm, dataset: str, metric: str) -> Cell:
    """A spread, marked where the score says little. Higher must be better."""
    runs = arm.wanted.get(dataset)
    cell = spread_cell(runs, runs.values(metric) if runs else np.empty(0))
    if runs is None or not cell.numbers or arm.role == "trivial":
        return cell
    marks = _trivial_mark(cell.numbers[""], comparison.trivial_score(dataset, metric))
    marks += IGNORES_INPUT if runs.values("ignores_input").any() else ""
    return replace(cell, marks=marks + cell.marks)


def mean_cell(arm: Arm, metric: str, datasets: list[str], trivial: Sequence[Arm] = ()) -> Cell:
    """The mean over data sets, marked if it does not beat that of the `trivial` arms."""
    cell = value_cell(arm.mean(metric, datasets), signed=metric == "backward_transfer")
    if not cell.numbers:
        return cell
    sign = direction(metric)
    bars = [each.mean(metric, datasets) for each in trivial if arm.role != "trivial"]
    bar = max((sign * each for each in bars if each is not None), default=None)
    short = any(
        len(runs.values(metric)) < len(runs.rows) for runs in arm.on(datasets).runs.values()
    )
    return replace(cell, marks=_trivial_mark(sign * cell.numbers[""], bar) + FEWER_SEEDS * short)


def estimate_cell(estimate: Estimate, runs: Iterable[Runs] = ()) -> Cell:
    low, high = estimate.interval
    return Cell(
        number(estimate.value, signed=True),
        interval(estimate),
        FEWER_SEEDS * any(each.is_short for each in runs),
        kind="number",
        numbers={"": estimate.value, "low": low, "high": high},
    )


def difference_cell(found: Difference) -> Cell:
    return estimate_cell(found.mean, found.runs) if found.per_set else NOTHING


def verdict_cell(found: Difference, smallest: float = SMALLEST_GAIN) -> Cell:
    word = verdict(*found.mean.interval, smallest) if found.per_set else "not tested"
    return Cell(word, kind=word)


def wins_cell(differences: np.ndarray) -> Cell:
    counts = {"wins": differences > 0, "ties": differences == 0, "losses": differences < 0}
    numbers = {name: int(cases.sum()) for name, cases in counts.items()}
    return Cell(" / ".join(map(str, numbers.values())), kind="number", numbers=numbers)


def bold_best(cells: list[Cell], eligible: list[bool] | None = None, sign: int = 1) -> list[Cell]:
    """Set the highest of the eligible cells in bold; with `sign` −1, the lowest."""
    values = {
        index: sign * round(cell.numbers[""], 12)
        for index, cell in enumerate(cells)
        if "" in cell.numbers and (eligible is None or eligible[index])
    }
    best = max(values.values()) if len(values) > 1 else None
    return [
        replace(cell, bold=True) if index in values and values[index] == best else cell
        for index, cell in enumerate(cells)
    ]


def _trivial_mark(score: float, trivial: float | None) -> str:
    return NOT_ABOVE_TRIVIAL if trivial is not None and score <= trivial + TIE else ""
