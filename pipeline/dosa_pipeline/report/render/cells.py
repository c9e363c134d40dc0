"""Numbers as text, and the cells that most tables share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dosa_pipeline.planning.metrics import OF_PROBABILITIES, direction
from dosa_pipeline.report.render.document import (
    FEWER_SEEDS,
    IGNORES_INPUT,
    NO_SEED,
    NOT_ABOVE_TRIVIAL,
    SEEDS_ONLY,
    SEPARATE_COPIES,
    Cell,
    Heading,
    Row,
    Table,
)
from dosa_pipeline.report.stats.arms import Arm, Difference
from dosa_pipeline.report.stats.bootstrap import Estimate
from dosa_pipeline.report.stats.comparisons import Comparison
from dosa_pipeline.report.stats.runs import OVER_THE_LIMIT, Runs
from dosa_pipeline.report.stats.significance import SMALLEST_GAIN

METRIC_NAMES = {
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "weighted_f1": "weighted F1",
    "inverse_weighted_f1": "F_iw",
    "rarest_label_f1": "rarest label's F1",
    "example_f1": "example-based F1",
    "mean_average_precision": "mAP",
    "roc_auc": "ROC AUC",
    "subset_accuracy": "subset accuracy",
    "hamming_loss": "Hamming loss",
    "ranking_loss": "ranking loss",
    "top_label_accuracy": "top-label accuracy",
    "negative_log_likelihood": "NLL",
}
NOTHING = Cell("–", kind="absent")
TIE = 1e-12  # equal scores may differ by this much once averaged over seeds


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric)


def number(value: float, digits: int = 3, *, signed: bool = False) -> str:
    """As papers print scores: no zero before the point, and a true minus sign.

    >>> number(0.4567), number(-0.02, signed=True), number(-0.0001, signed=True), number(12345.6)
    ('.457', '−.020', '.000', '12,346')
    """
    size = f"{abs(value):,.{digits if abs(value) < 100 else 0}f}"
    sign = "" if not size.strip("0.") else "−" if value < 0 else "+" if signed else ""
    return sign + size.removeprefix("0")


def interval(estimate: Estimate, *, signed: bool = True) -> str:
    """An end that would round onto a line of the verdict rule gets a fourth decimal.

    >>> interval(Estimate(np.array([0.00465, -0.0003, -0.0003, 0.0096, 0.0096])))
    '[−.0003, +.0096]'
    """
    ends = [
        number(end, 4 if end and round(end, 3) in (0, SMALLEST_GAIN) else 3, signed=signed)
        for end in estimate.interval
    ]
    return f"[{ends[0]}, {ends[1]}]"


def with_interval(estimate: Estimate) -> str:
    return f"{number(estimate.value, signed=True)} {interval(estimate)}"


def p_value(p: float) -> str:
    return "< .001" if p < 0.001 else number(p)


def listed(names: Iterable[str], most: int | None = None) -> str:
    """
    >>> listed("abc"), listed("abcde", most=3)
    ('a, b and c', 'a, b and 3 more')
    """
    shown = list(names) or ["none"]
    if most and len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1} more"]
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if shown[1:] else shown[0]


def shortened(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-most // 2 :]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def over(datasets: Sequence[str]) -> str:
    return f"over {len(datasets)} data sets" if len(datasets) != 1 else f"on {datasets[0]}"


def record(gap: Difference) -> str:
    """As in "1 win, 10 losses": the data sets with the better and with the worse mean."""
    wins, losses = (gap.gains > 0).sum(), (gap.gains < 0).sum()
    return f"{counted(wins, 'win')}, {losses} {'loss' if losses == 1 else 'losses'}"


def arm_table(
    name: str,
    title: str,
    caption: str,
    arms: Sequence[Arm],
    columns: Mapping[Heading, Sequence[Cell]],
    details: str = "",
) -> Table:
    """A row for each arm."""
    rows = [
        Row([arm_cell(arm), *row], arm.wanted.values())
        for arm, *row in zip(arms, *columns.values(), strict=True)
    ]
    return Table(name, title, caption, ["method", *columns], rows, details)


def arm_cell(arm: Arm) -> Cell:
    role, marks = arm.role * (arm.role != "method"), SEPARATE_COPIES * arm.is_per_task
    return Cell(arm.name, role * (not arm.is_ranked), marks, remark=role)


def value_cell(value: float | None, digits: int = 3, *, signed: bool = False) -> Cell:
    if value is None:
        return NOTHING
    return Cell(number(value, digits, signed=signed), kind="number", numbers={"": value})


def count_cell(count: float | None) -> Cell:
    return NOTHING if count is None else Cell(f"{count:,.0f}", kind="number", numbers={"": count})


def seconds_cell(seconds: float | None) -> Cell:
    return _scaled(seconds, {"s": 1, "ms": 1e-3})


def bytes_cell(size: float | None) -> Cell:
    """
    >>> [bytes_cell(size).text for size in (512, 1234, 999_700, 45_600_000)]
    ['510 B', '1.2 kB', '1 MB', '46 MB']
    """
    return _scaled(size, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def _scaled(value: float | None, units: dict[str, float]) -> Cell:
    """Two significant digits, in the largest unit that fits."""
    if value is None:
        return NOTHING
    rounded = float(f"{value:.2g}")
    unit = next((name for name, size in units.items() if rounded >= size), [*units][-1])
    return Cell(f"{rounded / units[unit]:,g} {unit}", kind="number", numbers={"": value})


def p_cell(p: float | None) -> Cell:
    return NOTHING if p is None else Cell(p_value(p), kind="number", numbers={"": p})


def absent_cell(runs: Runs | None) -> Cell:
    """Why there is no score."""
    if runs is None or runs.finished:
        return NOTHING
    why = "missing" if runs.is_missing else "unfinished" if runs.is_short else OVER_THE_LIMIT
    return Cell(why, kind="absent")


def spread_cell(runs: Runs | None, values: np.ndarray) -> Cell:
    """Mean ± sample standard deviation of one value a run."""
    if runs is None or not len(values):
        return absent_cell(runs)
    numbers = {"": float(values.mean()), "seeds": len(values)}
    if len(values) > 1 and (np.ptp(values) or not runs.ignores_seed):
        numbers["sd"] = float(values.std(ddof=1))
    aside = f"± {number(numbers['sd'])}" if "sd" in numbers else ""
    marks = FEWER_SEEDS * (len(values) < len(runs.rows)) + NO_SEED * runs.ignores_seed
    return Cell(number(numbers[""]), aside, marks, kind="number", numbers=numbers)


def score_cell(comparison: Comparison, arm: Arm, dataset: str, metric: str) -> Cell:
    """A spread, marked where the score says little."""
    runs = arm.wanted.get(dataset)
    cell = spread_cell(runs, runs.values(metric) if runs else np.empty(0))
    if runs is None or not cell.numbers or arm.role == "trivial":
        return cell
    marks = _trivial_mark(metric, cell.numbers[""], [comparison.trivial_score(dataset, metric)])
    marks += IGNORES_INPUT if runs.values("ignores_input").any() else ""
    return replace(cell, marks=marks + cell.marks)


def mean_cell(arm: Arm, metric: str, datasets: list[str], trivial: Sequence[Arm] = ()) -> Cell:
    """The mean over data sets, marked if it does not beat that of the `trivial` arms."""
    if (mean := arm.mean(metric, datasets)) is None:
        return NOTHING
    bars = [each.mean(metric, datasets) for each in trivial if arm.role != "trivial"]
    own = (arm.runs[name] for name in datasets)
    is_short = any(len(runs.values(metric)) < len(runs.rows) for runs in own)
    marks = _trivial_mark(metric, mean, bars) + FEWER_SEEDS * is_short
    text = number(mean, signed=metric == "backward_transfer")
    return Cell(text, marks=marks, kind="number", numbers={"": mean})


def interval_cell(arm: Arm, metric: str, datasets: list[str], trivial: Sequence[Arm] = ()) -> Cell:
    """That mean with its interval, or why there is none."""
    if (estimate := arm.estimate(metric, datasets)) is None:
        return lacking_cell(arm, metric, datasets)
    cell = estimate_cell(estimate, signed=False)
    return replace(cell, marks=mean_cell(arm, metric, datasets, trivial).marks + cell.marks)


def lacking_cell(arm: Arm, metric: str, datasets: list[str]) -> Cell:
    """Why an arm has no mean over these data sets."""
    lacking = [runs for runs in arm.on(datasets).wanted.values() if not runs.finished]
    if not lacking:
        is_unranked = any(runs.no_ranking for runs in arm.on(datasets).runs.values())
        why = "no probabilities" if metric in OF_PROBABILITIES else "no ranking score" * is_unranked
        return Cell(why, kind="absent") if why else NOTHING
    where = f"on {len(lacking)} of {len(datasets)}" if len(datasets) > 1 else ""
    return replace(absent_cell(lacking[0]), aside=where)


def estimate_cell(estimate: Estimate, runs: Iterable[Runs] = (), *, signed: bool = True) -> Cell:
    low, high = estimate.interval
    is_short = any(each.is_short or (each.finished and each.causes) for each in runs)
    return Cell(
        number(estimate.value, signed=signed),
        interval(estimate, signed=signed),
        FEWER_SEEDS * is_short + SEEDS_ONLY * estimate.seeds_only,
        kind="number",
        numbers={"": estimate.value, "low": low, "high": high},
    )


def difference_cell(found: Difference) -> Cell:
    return estimate_cell(found.mean, found.runs) if found.per_set else NOTHING


def wins_cell(differences: np.ndarray) -> Cell:
    counts = {"wins": differences > 0, "ties": differences == 0, "losses": differences < 0}
    numbers = {name: int(cases.sum()) for name, cases in counts.items()}
    return Cell(" / ".join(map(str, numbers.values())), kind="number", numbers=numbers)


def bold_best(cells: Sequence[Cell], arms: Sequence[Arm], metric: str = "") -> list[Cell]:
    """Set the best of the ranked arms' cells in bold, unless all of them read the same."""
    rivals = [cell for cell, arm in zip(cells, arms, strict=True) if arm.is_ranked and cell.numbers]
    if len({cell.text for cell in rivals}) < 2:
        return list(cells)
    best = max(rivals, key=lambda cell: direction(metric) * cell.numbers[""]).text
    return [
        replace(cell, bold=True) if arm.is_ranked and cell.text == best else cell
        for cell, arm in zip(cells, arms, strict=True)
    ]


def _trivial_mark(metric: str, score: float, bars: list[float | None]) -> str:
    gains = (direction(metric) * (score - bar) for bar in bars if bar is not None)
    return NOT_ABOVE_TRIVIAL * any(gain <= TIE for gain in gains)
