"""What any study gets, whatever its data sets, methods and metrics."""

import json
from functools import partial
from itertools import combinations

from matplotlib.figure import Figure as Canvas

from dosa_pipeline.report.render import cells, plots
from dosa_pipeline.report.render.cells import METRIC_NAMES, NOTHING, counted, number, with_interval
from dosa_pipeline.report.render.document import (
    Block,
    Cell,
    Columns,
    Figure,
    Finding,
    Row,
    Section,
    Table,
)
from dosa_pipeline.report.sections import continual, cost, pairs
from dosa_pipeline.report.stats.bootstrap import mean_of
from dosa_pipeline.report.stats.runs import Arm, Comparison, difference

# Measured for every study, and shown elsewhere or not at all. Any other metric is a user's.
OTHER_BUILT_IN = {
    *("ignores_input", "fit_seconds", "final_loss", "model_bytes", "energy_pj"),
    *("energy_with_memory_pj", "parameters", "spikes", "accumulates", "multiply_accumulates"),
    *("dense_operations", "average_macro_f1", "forgetting", "backward_transfer"),
}
MOST_FOR_ALL_PAIRS = 10
MOST_FOR_LABELS = 14
LOOKS = {
    "method": (plots.BLUE, "o"),
    "contrast": (plots.PURPLE, "D"),
    "reference": (plots.GREEN, "^"),
    "baseline": (plots.INK, "s"),
    "trivial": (plots.GREY, "X"),
}


def section(comparison: Comparison, stem: str, *, brief: bool) -> Section:
    """`stem` starts the names of the files. A brief section starts folded and has few figures."""
    description = comparison.runs[0].facts["description"] or ""
    blocks: list[Block] = [_scores(comparison, stem, "macro_f1")]
    if not comparison.scored:
        return Section(comparison.title, blocks, [], brief, description)
    ranked = _by_mean(comparison, [arm for arm in comparison.arms if arm.is_ranked])
    blocks += [] if brief else [_means_figure(comparison, stem, "macro_f1")]
    blocks += _tests(ranked, stem, "macro_f1")
    blocks += [pairs.critical_difference(f"{stem}_ranks", ranked, comparison.scored)]
    blocks += [_metrics(comparison, stem), *_tuning(comparison, stem)]
    for index, metric in enumerate(_own_metrics(comparison), 1):
        own = f"{stem}_own{index}"
        blocks += [_scores(comparison, own, metric), _means_figure(comparison, own, metric)]
        blocks += _tests(ranked, own, metric)
    if comparison.order:
        blocks += continual.blocks(comparison, stem, brief=brief)
    elif len(comparison.arms) <= MOST_FOR_LABELS:
        blocks.append(_labels(comparison, stem))
    blocks += cost.blocks(comparison.arms, comparison.scored, stem, folded=True)
    findings = _leader(comparison, ranked)
    said = [" ".join(finding) for finding in findings]
    named = [Finding(f"{comparison.title}: {lead}", text) for lead, text in findings]
    return Section(comparison.title, [*said, *blocks], named, brief, description)


def _by_mean(comparison: Comparison, arms: list[Arm]) -> list[Arm]:
    """Best first. An arm that lacks a data set has no mean, and comes last."""
    means = {arm: arm.mean("macro_f1", comparison.scored) for arm in arms}
    return sorted(arms, key=lambda arm: 1 if (mean := means[arm]) is None else -mean)


def _own_metrics(comparison: Comparison) -> list[str]:
    measured = (key for runs in comparison.runs for key in runs.scores)
    overall = dict.fromkeys(metric for metric, *place in measured if place == [None] * 3)
    return [metric for metric in overall if metric not in METRIC_NAMES.keys() | OTHER_BUILT_IN]


def _leader(comparison: Comparison, ranked: list[Arm]) -> list[Finding]:
    if not ranked or (best := ranked[0].mean("macro_f1", comparison.scored)) is None:
        return []
    where = f" over {len(comparison.scored)} data sets" if len(comparison.scored) > 1 else ""
    lead = f"{ranked[0].name} has the highest macro F1, {number(best)}{where}."
    if len(ranked) == 1:
        return [Finding(lead)]
    margin = difference(ranked[0], ranked[1])
    if not margin.per_set:
        return [Finding(lead)]
    text = f"Its lead over {ranked[1].name} is {with_interval(margin.mean)}"
    return [
        Finding(lead, text + ("." if margin.mean.interval[0] > 0 else ", which may be chance."))
    ]


def _scores(comparison: Comparison, stem: str, metric: str) -> Table:
    """Of a user's metric we do not know whether higher is better, so nothing is marked."""
    arms, known = comparison.arms, metric in METRIC_NAMES
    columns = []
    for dataset in comparison.datasets:
        column = []
        for arm in arms:
            runs = arm.wanted.get(dataset)
            plain = cells.spread_cell(runs, runs.values(metric)) if runs else NOTHING
            column.append(cells.score_cell(comparison, arm, dataset, metric) if known else plain)
        columns.append(column)
    headings = ["method", *comparison.datasets]
    name = "Macro F1" if known else metric
    caption = f"{name} on {comparison.labels}: mean ± standard deviation over seeds."
    if len(comparison.scored) > 1:
        trivial = comparison.with_role("trivial") if known else []
        means = [cells.mean_cell(arm, metric, comparison.scored, trivial) for arm in arms]
        columns.insert(0, means)
        headings.insert(1, f"mean of {len(comparison.scored)}")
    if known:
        columns = [cells.bold_best(column, [arm.is_ranked for arm in arms]) for column in columns]
        caption += " The best is bold."
    if not all(arm.is_ranked for arm in arms):
        caption += " Contrasts and references are not ranked with the methods."
    rows = [
        Row([cells.arm_cell(arm), *row], arm.wanted.values())
        for arm, *row in zip(arms, *columns, strict=True)
    ]
    return Table(f"{stem}_scores", "Scores" if known else metric, caption, headings, rows)


def _means_figure(comparison: Comparison, stem: str, metric: str) -> Figure | str:
    datasets, name = comparison.scored, METRIC_NAMES.get(metric, metric)
    means = {
        arm: mean for arm in comparison.arms if (mean := arm.mean(metric, datasets)) is not None
    }
    if not means:
        return f"No method has a {name} on every data set, so there is no plot of means."
    arms = sorted(means, key=lambda arm: (not arm.is_ranked, -means[arm]))
    drawn = "test rows and seeds" if metric in METRIC_NAMES else "seeds alone"
    over = f", mean of {len(datasets)} data sets" if len(datasets) > 1 else f" on {datasets[0]}"
    caption = (
        f"With 95% intervals from resampling {drawn}. Two intervals may overlap although the "
        "paired difference is clear."
    )
    draw = partial(_draw_means, arms, datasets, metric, name + over)
    return Figure(f"{stem}_means", f"Mean {name}", caption, draw, comparison.runs)


def _draw_means(
    arms: list[Arm], datasets: list[str], metric: str, label: str, canvas: Canvas
) -> None:
    canvas.set_size_inches(plots.WIDTH, 0.6 + 0.17 * len(arms))
    axes = canvas.subplots()
    estimates = [mean_of(arm.runs[name].estimate(metric) for name in datasets) for arm in arms]
    names = [arm.name if arm.role == "method" else f"{arm.name} [{arm.role}]" for arm in arms]
    plots.forest(axes, names, estimates, [LOOKS[arm.role] for arm in arms])
    for arm, estimate in zip(arms, estimates, strict=True):
        if arm.role == "trivial":
            axes.axvline(estimate.value, zorder=0, **plots.TRIVIAL)
    axes.grid(axis="y", color=plots.PALE, linewidth=0.5)
    axes.set(xlabel=label, axisbelow=True)


def _tests(ranked: list[Arm], stem: str, metric: str) -> list[Block]:
    if len(ranked) < 2:
        return []
    metrics = [metric, "micro_f1"] if metric in METRIC_NAMES else [metric]
    suffix = "" if metric in METRIC_NAMES else f", in {metric}"
    lead = "The method with the highest macro F1, so picked by these very scores, against the rest."
    against = [(ranked[0], other) for other in ranked[1:]]
    tables: list[Block] = [
        pairs.table(f"{stem}_tests", f"The leader against the rest{suffix}", against, metrics, lead)
    ]
    methods = [arm for arm in ranked if arm.role == "method"]
    if 1 < len(methods) <= MOST_FOR_ALL_PAIRS and len(ranked) > 2:
        title, every = f"Every pair of methods{suffix}", list(combinations(methods, 2))
        tables.append(pairs.table(f"{stem}_pairs", title, every, metrics, folded=len(every) > 6))
    return tables


def _metrics(comparison: Comparison, stem: str) -> Table:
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
            sign = cells.direction(metric)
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


def _labels(comparison: Comparison, stem: str) -> Table:
    arms = [arm for arm in comparison.arms if arm.runs]
    rows = []
    for dataset in comparison.scored:
        own = [arm.runs.get(dataset) for arm in arms]
        split = next(filter(None, own)).split
        train, test = split.Y_train.sum(axis=0).tolist(), split.Y_test.sum(axis=0).tolist()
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
    return Table(f"{stem}_labels", "Scores by label", caption, columns, rows, folded=True)


def _tuning(comparison: Comparison, stem: str) -> list[Block]:
    rows = []
    for runs in sorted(comparison.runs, key=lambda runs: comparison.datasets.index(runs.dataset)):
        if tuning := json.loads(runs.facts["tuning"] or "null"):
            scores = [candidate["score"] for candidate in tuning["candidates"]]
            chosen = ", ".join(f"{key}={value}" for key, value in tuning["chosen"].items())
            numbers = [
                cells.count_cell(len(scores)),
                *map(cells.value_cell, (min(scores), tuning["score"])),
            ]
            test = cells.spread_cell(runs, runs.values(tuning["metric"]))
            rows.append(
                Row([runs.dataset, runs.facts["method"], Cell(chosen), *numbers, test], [runs])
            )
            metric, folds = METRIC_NAMES.get(tuning["metric"], tuning["metric"]), tuning["folds"]
    if not rows:
        return []
    columns: Columns = [
        "data set",
        "method",
        "chosen",
        *(("cross-validation", name) for name in ("candidates", "worst", "chosen")),
        ("test", "chosen"),
    ]
    caption = (
        f"Arguments chosen by {metric} in {folds}-fold cross-validation on the training rows. Only "
        "the choice was scored on the test set. Its cross-validated score is the best of several, "
        "and so optimistic."
    )
    return [Table(f"{stem}_tuning", "What tuning chose", caption, columns, rows)]
