"""The figures that describe a file."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.outliers import find_outliers
from dosa._numerics.repeats import fingerprints, repeats
from dosa._numerics.sequences import pool_steps
from dosa.datasets.dataset import Dataset
from dosa.datasets.examples import read_labelled
from dosa.datasets.options import ReadOptions
from dosa.datasets.preprocessing.profiling import fit_preprocessor
from dosa.datasets.readers.labels import Labelled
from dosa.datasets.readers.table import RawTable
from dosa.datasets.reading import label_doubts, prepare


def summarise(path: Path, options: ReadOptions, test: Path | None = None) -> dict[str, Any]:
    """A label's imbalance is the commonest label's count over its own; None if it has no row."""
    labelled = read_labelled(path, options)
    cell_facts, Y = _describe_cells(labelled), pool_steps(labelled.Y)
    table, positive = labelled.table, Y == 1
    fitted, notes = fit_preprocessor(labelled, np.arange(table.n_examples), options)
    if fitted.feature_names:
        dataset = prepare(labelled, options, test=test, fitted=fitted, consume=True)
        row_facts, remarks = _describe_rows(dataset, table)
        notes = list(dict.fromkeys([*table.notes, *notes, *dataset.notes, *remarks]))
    else:
        row_facts = {"sparse": False, "repeated_rows": None}
        notes = [*table.notes, "No column is usable as a feature.", *notes]
        notes += label_doubts(labelled.Y, labelled.label_names)
    counts = dict(zip(labelled.label_names, positive.sum(axis=0).tolist(), strict=True))
    most = max(counts.values())
    imbalance = {name: most / count if count else None for name, count in counts.items()}
    return {
        "rows": table.n_examples,
        "train_rows": labelled.table.train_rows,
        "groups": None if table.groups is None else len(np.unique(table.groups)),
        **_describe_steps(table, fitted.labels_at),
        "raw_features": len(labelled.features),
        "features": len(fitted.feature_names),
        **row_facts,
        **cell_facts,
        "labels": len(counts),
        "label_names": labelled.label_names,
        "positive_label_cells": sum(counts.values()),
        "unknown_label_cells": int(np.isnan(Y).sum()),
        "rows_without_label": int((~positive.any(axis=1)).sum()),
        "labels_never_positive": list(counts.values()).count(0),
        "label_counts": counts,
        "imbalance": imbalance,
        "mean_imbalance": fmean(filter(None, imbalance.values())) if most else None,
        "warnings": notes,
    }


def _describe_steps(table: RawTable, labels_at: str) -> dict[str, Any]:
    if table.lengths is None:
        return {}
    shortest, longest = int(table.lengths.min()), int(table.lengths.max())
    return {"steps": len(table), "shortest": shortest, "longest": longest, "labels_at": labels_at}


def _describe_rows(dataset: Dataset, table: RawTable) -> tuple[dict[str, Any], list[str]]:
    X = dataset.X_train
    within, remarks = _repeats_within(X, table)
    facts: dict[str, Any] = {"sparse": sparse.issparse(X), "repeated_rows": within}
    train, test = X, dataset.X_test
    if table.train_rows and not test.shape[0]:
        train, test = X[: table.train_rows], X[table.train_rows :]
    if test.shape[0]:
        seen = np.flatnonzero(repeats(test, train))
        facts |= {"test_rows": test.shape[0], "test_rows_in_training": len(seen)}
        if len(seen):
            remarks.append(
                f"{len(seen):,} of {test.shape[0]:,} test rows have the features of a training "
                f"row, and are not held out: {_some(f'row {row + 1}' for row in seen)}."
            )
    if table.lengths is None and (outliers := find_outliers(X)):
        found = outliers.describe(dataset.feature_names, np.arange(1, len(table) + 1))
        remarks.append(f"{found} Mend or drop them, or fit with --set scaling=robust.")
    return facts, remarks


def _repeats_within(X: Any, table: RawTable) -> tuple[int, list[str]]:
    _, firsts, groups = np.unique(fingerprints(X), return_index=True, return_inverse=True)
    first = firsts[groups]
    later = np.flatnonzero(first != np.arange(len(first)))
    starts = (
        np.arange(len(table)) if table.lengths is None else table.lengths.cumsum() - table.lengths
    )
    pairs = _some(
        f"{table.place(starts[at])} repeats {table.place(starts[first[at]])}" for at in later
    )
    remark = (
        f"{len(later):,} row(s) have the features of an earlier row, so a share of this file is "
        f"not wholly held out: {pairs}."
    )
    return len(later), [remark] if len(later) else []


def _some(items: Iterable[str], most: int = 3) -> str:
    shown = list(islice(items, most + 1))
    return ", ".join(shown[:most]) + " and more" * (len(shown) > most)


def _describe_cells(labelled: Labelled) -> dict[str, Any]:
    """The sum of the numeric cells lets a user check the reading against another program."""
    table = labelled.table
    sums, n_missing = table.totals(np.arange(len(table)))
    numeric = [column for column in labelled.features if column not in table.categories]
    with np.errstate(all="ignore"):
        total = sums[numeric].sum()
    return {
        "numeric_features": len(numeric),
        "numeric_sum": float(f"{total:.12g}") if np.isfinite(total) else None,
        "missing_cells": int(n_missing[labelled.features].sum()),
    }
