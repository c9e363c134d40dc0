"""A model's scores on labelled rows, which are called held out only if they are new to it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dosa import metrics
from dosa._numerics.f1 import f1_from_counts
from dosa._numerics.repeats import fingerprints
from dosa._numerics.sequences import has_steps, pool_steps, sequence_labels
from dosa.datasets.examples import Examples
from dosa.datasets.readers.table import listed
from dosa_pipeline.cli.commands._models import scores_of, taking_arrays
from dosa_pipeline.cli.commands._reading import print_table, warn

BASELINE = "every label, always"
_MOST_NAMED = 20


@dataclass(frozen=True)
class Answers:
    """A model's scores and the truth, for the labels that have a known cell. Steps are pooled."""

    names: list[str]
    truth: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, model: Any, X: Any, Y: np.ndarray, names: list[str]) -> Self:
        """`names` are those of the columns of `Y`."""
        truth, column_of = pool_steps(Y), {name: at for at, name in enumerate(model.label_names_)}
        kept = [at for at in np.flatnonzero(~np.isnan(truth).all(axis=0)) if names[at] in column_of]
        with taking_arrays():
            scores = scores_of(model, X)[:, [column_of[names[at]] for at in kept]]
        return cls([names[at] for at in kept], truth[:, kept], scores)

    def baseline(self) -> Self:
        return type(self)(self.names, self.truth, np.ones_like(self.scores))

    def overall(self) -> dict[str, float]:
        of_labels = (
            metrics.macro_f1,
            metrics.micro_f1,
            metrics.hamming_loss,
            metrics.subset_accuracy,
        )
        found = {metric.__name__: metric(self.truth, self.scores > 0) for metric in of_labels}
        ranking = metrics.mean_average_precision(self.truth, self.scores)
        return found | {"mean_average_precision": ranking}

    def by_label(self) -> dict[str, dict[str, Any]]:
        positive, said = self.truth == 1, (self.scores > 0) & ~np.isnan(self.truth)
        hits, true, predicted = (cells.sum(axis=0) for cells in (positive & said, positive, said))
        figures = {
            "precision": hits / predicted.clip(min=1),
            "recall": hits / true.clip(min=1),
            "f1": f1_from_counts(hits, true, predicted),
            "support": true,
            "baseline_f1": f1_from_counts(true, true, (~np.isnan(self.truth)).sum(axis=0)),
        }
        return {
            name: {figure: values[at].item() for figure, values in figures.items()}
            for at, name in enumerate(self.names)
        }


def unit_of(X: Any) -> str:
    return "sequences" if has_steps(X) else "rows"


def seen_rows(model: Any, X: Any) -> tuple[np.ndarray, list[str]]:
    """Whether `dosa fit` has trained the model on each row's features, and a warning if so."""
    recorded = [np.empty(0, np.uint64), *model.fingerprints_.values()]
    seen = np.isin(fingerprints(X), np.concatenate(recorded))
    warning = (
        f"{seen.sum():,} of the {len(seen):,} test {unit_of(X)} repeat the features of one "
        "that the model was trained on, so their scores may be too high."
    )
    return seen, [warning] if seen.any() else []


def show_scores(
    model: Any, start: Any, test: Examples, names: list[str], training_groups: np.ndarray | None
) -> None:
    """Print the F1 of a model that `dosa fit` has made from `start`, and name what it fails on."""
    rows = np.flatnonzero(~np.isnan(sequence_labels(test.Y)).all(axis=1))
    if not len(rows):
        warn(["No test row has a known label cell, so there are no scores."])
        return
    seen, warnings = seen_rows(model, test.X[rows])
    if test.groups is not None and training_groups is not None:
        seen |= np.isin(test.groups[rows], training_groups)
    knows_every_task = len(model.fingerprints_) == model.n_tasks_
    if not knows_every_task:
        warn(["The model has no record of its earlier training rows, so it may have seen these."])
    warn(warnings)
    unit = unit_of(test.X)
    parts = {f"{len(rows):,} test {unit}, {seen.sum():,} seen": rows} if seen.any() else {}
    if not seen.all():
        kind = "held-out" if knows_every_task else "test"
        parts[f"{(~seen).sum():,} {kind} {unit}"] = rows[~seen]
    for heading, rows in parts.items():
        answers = Answers.of(model, test.X[rows], test.Y[rows], names)
        table = [[heading, "macro F1", "micro F1"]]
        for name, each in (type(model).__name__, answers), (BASELINE, answers.baseline()):
            f1s = (f1(each.truth, each.scores > 0) for f1 in (metrics.macro_f1, metrics.micro_f1))
            table.append([name, *(f"{f1:.3f}" for f1 in f1s)])
        print_table(table)
    if old := getattr(start, "label_names_", []):
        _show_forgetting(old, Answers.of(start, test.X[rows], test.Y[rows], names), answers)
    warn(failures(answers.by_label()))


def failures(labels: dict[str, dict[str, Any]]) -> list[str]:
    """Names the labels that a mean would hide."""
    found: dict[str, list[str]] = {}
    for name, each in labels.items():
        if not each["support"]:
            found.setdefault("have no test row, and count with an F1 of 0", []).append(name)
        elif not each["f1"]:
            found.setdefault("have an F1 of 0", []).append(name)
        elif each["f1"] <= each["baseline_f1"] < 1:
            found.setdefault("score no more than if they were always said", []).append(name)
    return [
        f"{len(names)} of the {len(labels)} labels {fault}: {listed(names, _MOST_NAMED)}."
        for fault, names in sorted(found.items())
    ]


def _show_forgetting(old: list[str], before: Answers, after: Answers) -> None:
    """The old labels' F1 around an update, from the one that lost most."""
    earlier, now = before.by_label(), after.by_label()
    pairs = {name: (f["f1"], now[name]["f1"]) for name, f in earlier.items() if f["support"]}
    if unscored := [name for name in old if name not in pairs]:
        warn([f"To see what {listed(unscored)} lost, give a --test file with rows of them."])
    if not pairs:
        return
    worst = sorted(pairs, key=lambda name: pairs[name][1] - pairs[name][0])[:_MOST_NAMED]
    lines = [(name, pairs[name]) for name in worst]
    lines.append((f"mean of all {len(pairs)}", tuple(np.mean(list(pairs.values()), axis=0))))
    rows = [[name, f"{was:.3f}", f"{is_:.3f}", f"{is_ - was:+.3f}"] for name, (was, is_) in lines]
    print()
    print_table([["old label", "F1 before", "F1 after", "change"], *rows])
