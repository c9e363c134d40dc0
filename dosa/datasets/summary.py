"""The figures that describe a file."""

from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy import sparse

from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.labels import Labelled
from dosa.datasets.reading import prepare, read_labelled


def summarise(path: Path, options: ReadOptions) -> dict[str, Any]:
    """A label's imbalance is the commonest label's count over its own; None if it has no row."""
    labelled = read_labelled(path, options)
    cell_facts, positive = _describe_cells(labelled), labelled.Y == 1
    dataset = prepare(labelled, options, consume=True)
    counts = dict(zip(labelled.label_names, positive.sum(axis=0).tolist(), strict=True))
    most = max(counts.values())
    imbalance = {name: most / count if count else None for name, count in counts.items()}
    return {
        "rows": len(positive),
        "train_rows": labelled.table.train_rows,
        "raw_features": len(labelled.features),
        "features": len(dataset.feature_names),
        "sparse": sparse.issparse(dataset.X_train),
        **cell_facts,
        "labels": len(counts),
        "positive_label_cells": sum(counts.values()),
        "rows_without_label": int((~positive.any(axis=1)).sum()),
        "labels_never_positive": list(counts.values()).count(0),
        "label_counts": counts,
        "imbalance": imbalance,
        "mean_imbalance": fmean(filter(None, imbalance.values())) if most else None,
        "warnings": dataset.notes,
    }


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
