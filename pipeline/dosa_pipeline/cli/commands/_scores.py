"""The scores that `dosa fit` shows, which are called held out only for rows that are new."""

from typing import Any

import numpy as np

from dosa._numerics.repeats import fingerprints
from dosa.datasets import Dataset
from dosa.datasets.dataset import shared_groups
from dosa.metrics import macro_f1, micro_f1
from dosa_pipeline.cli.commands._models import taking_arrays
from dosa_pipeline.cli.commands._reading import print_table, warn


def show_scores(model: Any, dataset: Dataset, names: list[str]) -> None:
    """Print the F1 on the test rows. `model.fingerprints_` has its training rows, task by task."""
    scored = ~np.isnan(dataset.Y_test).all(axis=1)
    if not scored.any():
        warn(["No test row has a known label cell, so there are no scores."])
        return
    X, truth = dataset.X_test[scored], dataset.Y_test[scored]
    with taking_arrays():
        scores = model.decision_function(X)
    predicted = scores[:, [model.label_names_.index(name) for name in names]] > 0
    seen = np.isin(fingerprints(X), np.concatenate(list(model.fingerprints_.values())))
    knows_every_task = len(model.fingerprints_) == model.n_tasks_
    new = "held-out rows" if knows_every_task else "test rows"
    if not knows_every_task:
        warn(["The model has no record of its earlier training rows, so it may have seen these."])
    if seen.any():
        warn(
            [
                f"{seen.sum():,} of the {len(seen):,} test rows repeat the features of a row that "
                "the model was trained on, so their scores may be too high."
            ]
        )
    if (seen := seen | shared_groups(dataset)[scored]).any():
        _print(f"{len(seen):,} test rows, {seen.sum():,} seen", model, truth, predicted)
    if not seen.all():
        _print(f"{(~seen).sum():,} {new}", model, truth[~seen], predicted[~seen])


def _print(heading: str, model: Any, truth: np.ndarray, predicted: np.ndarray) -> None:
    rows = [[heading, "macro F1", "micro F1"]]
    always = np.ones_like(predicted)
    for name, said in (type(model).__name__, predicted), ("every label, always", always):
        rows.append([name, *(f"{f1(truth, said):.3f}" for f1 in (macro_f1, micro_f1))])
    print_table(rows)
