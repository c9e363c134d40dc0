"""A study's scores: by data set, by metric and by label."""

from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.planning.metrics import BUILT_IN, MORE_IS_BETTER, direction
from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import METRIC_NAMES, NOTHING, listed, metric_name
from dosa_pipeline.report.render.document import (
    NOT_ABOVE_TRIVIAL,
    Cell,
    Columns,
    Figure,
    Heading,
    Row,
    Table,
)
from dosa_pipeline.report.stats.arms import Arm, runs_of
from dosa_pipeline.report.stats.bootstrap import Estimate
from dosa_pipeline.report.stats.comparisons import Comparison

MOST_ARMS_BY_LABEL, MOST_LABELS = 14, 600
SOURCES = {"predictions": "predicted labels", "scores": "ranking", "probabilities": "probabilities"}
LOOKS = {
    "method": (plots.BLUE, "o"),
    "baseline": (plots.INK, "s"),
    "trivial": (plots.INK, "s"),
    "contrast": (plots.PURPLE, "D"),
    "reference": (plots.GREEN, "^"),
}


def heading(metric: str) -> str:
    return metric_name(metric) + " ↓" * (direction(metric) < 0)


def column(comparison: Comparison, arms: list[Arm], metric: str) -> list[Cell]:
    """Means over the data sets. The best is marked only if the metric is known to have one."""
    if metric not in (comparison.headline, *MORE_IS_BETTER) and direction(metric) > 0:
        return [cells.mean_cell(arm, metric, comparison.scored) for arm in arms]
    means = [cells.mean_cell(arm, metric, comparison.scored, comparison.trivial) for arm in arms]
    return cells.bold_best(means, arms, metric)


def by_data_set(comparison: Comparison, stem: str, metric: str) -> Table:
    arms, is_headline = comparison.arms, metric == comparison.headline
    columns: dict[Heading, list[Cell]] = {}
    if len(comparison.scored) > 1:
        columns[f"mean of {len(comparison.scored)}"] = column(comparison, arms, metric)
    for dataset in comparison.datasets:
        own = [cells.score_cell(comparison, arm, dataset, metric) for arm in arms]
        unmarked = (replace(cell, marks=cell.marks.strip(NOT_ABOVE_TRIVIAL)) for cell in own)
        columns[dataset] = cells.bold_best(own, arms, metric) if is_headline else list(unmarked)
    name = metric_name(metric)
    caption = f"The {name} on {comparison.labels}: mean ± standard deviation over runs."
    title = "Scores" if is_headline else metric
    return cells.arm_table(f"{stem}_scores", title, caption, arms, columns)


def means_figure(comparison: Comparison, file: str, metric: str) -> list[Figure]:
    """None unless some method has the score on every data set."""
    datasets, name = comparison.scored, metric_name(metric)
    found = {arm: mean for arm in comparison.shown if (mean := arm.estimate(metric, datasets))}
    order = sorted(found, key=lambda a: (not a.is_ranked, -direction(metric) * found[a].value))
    means = {arm: found[arm] for arm in order}
    caption = f"Mean {name} of each method {cells.over(datasets)}, with 95% intervals."
    details = "Squares are baselines. Intervals may overlap although a difference is significant."
    details += " References and contrasts come last." * any(not arm.is_ranked for arm in means)
    draw = partial(_draw_means, means, f"{heading(metric)} {cells.over(datasets)}")
    runs = runs_of(comparison.shown)
    in_words = "; ".join(f"{arm.name} {cells.number(mean.value)}" for arm, mean in means.items())
    return [Figure(file, comparison.title, caption, draw, runs, details, in_words)] * bool(means)


def _draw_means(means: dict[Arm, Estimate], quantity: str, canvas: Canvas) -> None:
    names = [arm.name for arm in means]
    width = min(plots.WIDTH, 3 + 0.06 * max(map(len, names)))
    canvas.set_size_inches(width, 0.6 + 0.19 * len(means))
    axes = canvas.subplots()
    plots.forest(axes, names, list(means.values()), [LOOKS[arm.role] for arm in means])
    for row, (arm, mean) in enumerate(means.items()):
        place = axes.get_yaxis_transform()
        axes.text(1.02, row, cells.number(mean.value), va="center", size=7.5, transform=place)
        if arm.role == "trivial":
            axes.axvline(mean.value, zorder=0, **plots.TRIVIAL)
    axes.grid(axis="y", color=plots.PALE, linewidth=0.5)
    axes.set(xlabel=plots.label(quantity), axisbelow=True)


def other_metrics(comparison: Comparison, stem: str) -> Table:
    arms = comparison.shown
    columns: dict[Heading, list[Cell]] = {}
    kinds = {metric.name: metric.takes for metric in BUILT_IN}
    for kind, source in SOURCES.items():
        for metric in (name for name in METRIC_NAMES if kinds.get(name) == kind):
            if kind != "probabilities" or any(arm.having(metric) for arm in arms):
                columns[f"from the {source}", heading(metric)] = column(comparison, arms, metric)
    caption = f"Means {cells.over(comparison.scored)}; ↓ marks where lower is better."
    details = (
        "For the leaderboard's rows. A method that does well only by its ranking sets its "
        "thresholds badly. A dash means that a data set or that kind of answer is lacking."
    )
    return cells.arm_table(f"{stem}_metrics", "Other metrics", caption, arms, columns, details)


def by_label(comparison: Comparison, stem: str) -> list[Table]:
    arms = [arm for arm in comparison.arms if arm.runs]
    sizes = {runs.dataset: len(runs.split.label_names) for runs in comparison.runs if runs.finished}
    left_out = []
    while sum(sizes.values()) > MOST_LABELS:
        del sizes[largest := max(sizes, key=sizes.__getitem__)]
        left_out.append(largest)
    if not sizes or len(comparison.arms) > MOST_ARMS_BY_LABEL:
        return []
    rows = []
    for dataset in filter(sizes.__contains__, comparison.scored):
        own = [arm.runs.get(dataset) for arm in arms]
        split = next(filter(None, own)).split
        train, test = ((Y == 1).sum(axis=0).tolist() for Y in (split.Y_train, split.Y_test))
        for place, label in enumerate(sorted(range(len(train)), key=train.__getitem__)):
            name = split.label_names[label]
            scores = [
                cells.spread_cell(runs, runs.values("label_f1", label=name)) if runs else NOTHING
                for runs in own
            ]
            supports = map(cells.count_cell, (train[label], test[label]))
            rows.append(
                Row([dataset, name, *supports, *scores], [] if place else filter(None, own))
            )
    columns: Columns = [
        "data set",
        "label",
        ("rows", "train"),
        ("rows", "test"),
        *(("F1", arm.name) for arm in arms),
    ]
    caption = "F1 of each label, the rarest first: mean ± standard deviation over seeds."
    details = f"See results/scores.parquet for {listed(left_out)}." if left_out else ""
    return [Table(f"{stem}_labels", "Scores by label", caption, columns, rows, details, True)]
