"""A metric on many resampled test sets at once.

`picks` is (draws, rows), and says how often each draw holds each row. `truth` and the answers are
(rows, labels), and NaN in `truth` is an unknown cell, which counts nowhere.
Any metric can be called on each draw; some have quicker ways to those values.
"""

import warnings
from contextlib import suppress

import numpy as np
from scipy import sparse

from dosa._numerics.f1 import f1_from_counts
from dosa_pipeline.planning.metrics import Metric, as_truth
from dosa_pipeline.report.stats.bootstrap import DRAWS

F1_SCORES = ("micro_f1", "macro_f1", "weighted_f1", "inverse_weighted_f1", "rarest_label_f1")
MAP = "mean_average_precision"
FEWEST_DRAWS = 200


def affordable_draws(metric: str, n_cells: int) -> int:
    """How many draws of rows to score. Only the metric and the size of the test set have a say."""
    if metric == MAP:
        return int(np.clip(2e7 / n_cells, FEWEST_DRAWS, 500))
    cells_in_all = 2e8 if metric in F1_SCORES else 1e6  # any other is called for each draw
    return int(np.clip(cells_in_all / n_cells, FEWEST_DRAWS, DRAWS))


def f1_scores(
    picks: np.ndarray, truth: np.ndarray, predictions: np.ndarray, rarest_label: int
) -> dict[str, np.ndarray]:
    """Each of F1_SCORES as (runs, draws), for predictions of shape (runs, rows, labels)."""
    n_runs, n_rows, n_labels = predictions.shape
    is_true = truth == 1
    cells = np.concatenate([[is_true], predictions & is_true, predictions & ~np.isnan(truth)])
    flat = cells.transpose(0, 2, 1).reshape(-1, n_rows).astype(np.float32)
    # Sums of small integers are exact in float32, so no BLAS or thread count can change them.
    counts = (flat @ picks.astype(np.float32).T).reshape(len(cells), n_labels, -1).astype(float)
    true, hits, said = np.split(counts, [1, 1 + n_runs])  # each (runs, labels, draws)
    label_f1 = f1_from_counts(hits, true, said)
    return {
        "micro_f1": f1_from_counts(hits.sum(axis=1), true.sum(axis=1), said.sum(axis=1)),
        "macro_f1": label_f1[:, ~np.isnan(truth).all(axis=0)].mean(axis=1),
        "weighted_f1": _average(label_f1, true),
        "inverse_weighted_f1": _average(label_f1, (true > 0) / np.maximum(true, 1)),
        "rarest_label_f1": label_f1[:, rarest_label],
    }


def _average(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = weights.sum(axis=1)
    return (values * weights).sum(axis=1) / np.where(total > 0, total, 1)


def mean_average_precision(picks: np.ndarray, truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """mAP on each draw; NaN where no label has a true row.

    A draw changes no row's place in a label's ranking, so that is sorted once and cut into bands,
    each ending after a true row and its ties. With t true rows and n rows in each band,
    AP = Σ t · cumsum(t) / cumsum(n) / Σ t.
    """
    n_rows, n_labels = truth.shape
    order = np.argsort(-scores.T, axis=1)
    ranked = np.take_along_axis(scores.T, order, axis=1)
    cells = np.take_along_axis(truth.T, order, axis=1).ravel()
    is_true = cells == 1
    is_last_tied = np.column_stack([ranked[:, :-1] != ranked[:, 1:], np.ones(n_labels, bool)])
    ends = np.flatnonzero(is_last_tied) + 1  # in the rankings of all labels, laid end to end
    true_ends = is_true.cumsum()[ends - 1]
    is_cut = (np.diff(true_ends, prepend=0) > 0) | (ends % n_rows == 0)
    ends, true_ends = ends[is_cut], true_ends[is_cut]
    label = (ends - 1) // n_rows
    firsts = np.searchsorted(label, np.arange(n_labels))
    weights = np.ascontiguousarray(picks.T, np.float32)

    def in_bands(counts: np.ndarray, rows: np.ndarray, band_ends: np.ndarray) -> np.ndarray:
        members = counts.astype(np.float32), rows, np.append(0, band_ends)
        return sparse.csr_array(members, shape=(len(band_ends), n_rows)) @ weights

    true = in_bands(cells[is_true], order.ravel()[is_true], true_ends)
    every = in_bands(~np.isnan(cells), order.ravel(), ends)
    total, n_defined = np.zeros(len(picks)), np.zeros(len(picks))
    for t, n in zip(np.split(true, firsts[1:]), np.split(every, firsts[1:]), strict=True):
        found = t.cumsum(axis=0, dtype=float)
        precision = found / np.maximum(n.cumsum(axis=0), 1)
        total += (t * precision).sum(axis=0) / np.maximum(found[-1], 1)
        n_defined += found[-1] > 0
    return total / np.where(n_defined, n_defined, np.nan)


def mean_over_rows(
    metric: Metric, groups: np.ndarray, picks: np.ndarray, truth: np.ndarray, answers: np.ndarray
) -> np.ndarray:
    """A metric that is a mean over the rows with a known cell, from its value in each group."""
    known = np.flatnonzero(~np.isnan(truth).all(axis=1))
    sizes = np.unique(groups[known], return_counts=True)[1]
    members = np.split(known[np.argsort(groups[known])], sizes.cumsum()[:-1])
    values = [measured(metric, truth[rows], answers[rows]) for rows in members]
    weights = picks[:, [rows[0] for rows in members]] * sizes
    return weights @ values / np.where(weights.any(axis=1), weights.sum(axis=1), np.nan)


def by_calling(
    metric: Metric, picks: np.ndarray, truth: np.ndarray, answers: np.ndarray
) -> np.ndarray:
    """Any metric on each draw."""
    drawn = (np.repeat(np.arange(len(counts)), counts) for counts in picks)
    return np.array([measured(metric, truth[rows], answers[rows]) for rows in drawn])


def measured(metric: Metric, truth: np.ndarray, answers: np.ndarray) -> float:
    """NaN where the metric refuses, as many do a label without a true row."""
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        answers = answers if metric.takes_scores else answers.astype(int)
        return metric.measure(as_truth(truth), answers)
    return np.nan
