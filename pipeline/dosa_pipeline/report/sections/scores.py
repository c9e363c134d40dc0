"""A study's scores: by data set, by metric and by label."""

from functools import partial

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import METRIC_NAMES, NOTHING, counted, listed, metric_name
from dosa_pipeline.report.render.document import Columns, Figure, Row, Table
from dosa_pipeline.report.stats.arms import Arm, direction
from dosa_pipeline.report.stats.bootstrap import Estimate
from dosa_pipeline.report.stats.comparisons import Comparison

# Measured for every study, and shown elsewhere or not at all.
OTHER_BUILT_IN = {
    *("ignores_input", "fit_seconds", "predict_seconds", "final_loss", "model_bytes", "energy_pj"),
    *("energy_with_memory_pj", "parameters", "spikes", "accumulates", "multiply_accumulates"),
    *("dense_operations", "average_macro_f1", "forgetting", "backward_transfer"),
}
MOST_ARMS_BY_LABEL, MOST_LABELS = 14, 600
LOOKS = {
    "method": (plots.BLUE, "o"),
    "contrast": (plots.PURPLE, "D"),
    "reference": (plots.GREEN, "^"),
    "baseline": (plots.INK, "s"),
    "trivial": (plots.GREY, "X"),
}


def own_metrics(comparison: Comparison) -> list[str]:
    """Results of format 1 do not list them, so there any that is not built in is a user's."""
    measured = (key for runs in comparison.runs for key in runs.scores)
    overall = dict.fromkeys(metric for metric, *place in measured if place == [None] * 3)
    if settings := comparison.settings:
        return [metric for metric in settings.get("metrics", {}) if metric in overall]
    return [metric for metric in overall if metric not in METRIC_NAMES.keys() | OTHER_BUILT_IN]


def by_data_set(comparison: Comparison, stem: str, metric: str) -> Table:
    """Only the headline is known to have a better end, so no other metric is marked."""
    arms, known = comparison.arms, metric == comparison.headline
    columns = []
    for dataset in comparison.datasets:
        column = []
        for arm in arms:
            runs = arm.wanted.get(dataset)
            plain = cells.spread_cell(runs, runs.values(metric)) if runs else NOTHING
            column.append(cells.score_cell(comparison, arm, dataset, metric) if known else plain)
        columns.append(column)
    headings = ["method", *comparison.datasets]
    caption = (
        f"The {metric_name(metric)} on {comparison.labels}: mean ± standard deviation over runs."
    )
    if len(comparison.scored) > 1:
        trivial = comparison.with_role("trivial") if known else []
        means = [cells.mean_cell(arm, metric, comparison.scored, trivial) for arm in arms]
        columns.insert(0, means)
        headings.insert(1, f"mean of {len(comparison.scored)}")
    if known:
        eligible = [arm.is_ranked for arm in arms]
        columns = [cells.bold_best(column, eligible) for column in columns]
        caption += " The best is bold."
    if not all(arm.is_ranked for arm in arms):
        caption += " Contrasts and references are not ranked with the methods."
    rows = [
        Row([cells.arm_cell(arm), *row], arm.wanted.values())
        for arm, *row in zip(arms, *columns, strict=True)
    ]
    return Table(f"{stem}_scores", "Scores" if known else metric, caption, headings, rows)


def means_figure(comparison: Comparison, stem: str, metric: str) -> Figure | str:
    datasets, name = comparison.scored, metric_name(metric)
    means = {arm: mean for arm in comparison.arms if (mean := arm.estimate(metric, datasets))}
    if not means:
        return f"No method has a {name} on every data set, so there is no plot of means."
    arms = sorted(means, key=lambda arm: (not arm.is_ranked, -means[arm].value))
    drawn = (
        "seeds alone" if any(each.seeds_only for each in means.values()) else "test rows and seeds"
    )
    over = f", mean of {len(datasets)} data sets" if len(datasets) > 1 else f" on {datasets[0]}"
    caption = (
        f"With 95% intervals from resampling {drawn}. Two intervals may overlap although the "
        "paired difference is clear."
    )
    draw = partial(_draw_means, arms, [means[arm] for arm in arms], name + over)
    return Figure(f"{stem}_means", f"Mean {name}", caption, draw, comparison.runs)


def _draw_means(arms: list[Arm], estimates: list[Estimate], label: str, canvas: Canvas) -> None:
    canvas.set_size_inches(plots.WIDTH, 0.6 + 0.17 * len(arms))
    axes = canvas.subplots()
    names = [arm.name if arm.role == "method" else f"{arm.name} [{arm.role}]" for arm in arms]
    plots.forest(axes, names, estimates, [LOOKS[arm.role] for arm in arms])
    for arm, estimate in zip(arms, estimates, strict=True):
        if arm.role == "trivial":
            axes.axvline(estimate.value, zorder=0, **plots.TRIVIAL)
    axes.grid(axis="y", color=plots.PALE, linewidth=0.5)
    axes.set(xlabel=label, axisbelow=True)


def other_metrics(comparison: Comparison, stem: str) -> Table:
    arms, datasets, trivial = comparison.arms, comparison.scored, comparison.with_role("trivial")
    of_ranking = ["mean_average_precision", "roc_auc", "ranking_loss"]
    of_labels = [name for name in METRIC_NAMES if name not in [*of_ranking, "rarest_label_f1"]]
    headings: Columns = ["method"]
    columns = []
    for group, metrics in (
        ("from the predicted labels", of_labels),
        ("from the ranking", of_ranking),
    ):
        for metric in metrics:
            sign = direction(metric)
            column = [cells.mean_cell(arm, metric, datasets, trivial) for arm in arms]
            columns.append(cells.bold_best(column, [arm.is_ranked for arm in arms], sign))
            headings.append((group, METRIC_NAMES[metric] + " ↓" * (sign < 0)))
    caption = (
        f"Means over seeds and {counted(len(datasets), 'data set')}; ↓ marks where lower is "
        "better. A method that does well on the right and badly on the left ranks well and only "
        "thresholds badly. A dash means that a data set or the decision scores are lacking."
    )
    rows = [
        Row([cells.arm_cell(arm), *row], arm.wanted.values())
        for arm, *row in zip(arms, *columns, strict=True)
    ]
    return Table(f"{stem}_metrics", "Other metrics", caption, headings, rows)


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
    caption = (
        "F1 of each label with its support, the rarest first: mean ± standard deviation over "
        "seeds. A data set's first row names the runs for all its labels."
    )
    if left_out:
        caption += f" The many labels of {listed(left_out)} are in results/scores.parquet."
    return [Table(f"{stem}_labels", "Scores by label", caption, columns, rows, folded=True)]
