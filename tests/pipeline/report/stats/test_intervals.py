"""Resampled scores against scikit-learn and plain loops, and intervals against theory."""

import numpy as np
import pytest
from dosa_pipeline.planning.metrics import Metric
from dosa_pipeline.report.stats import resampling
from dosa_pipeline.report.stats.bootstrap import DRAWS, mean_of, over_runs, row_picks
from sklearn.metrics import average_precision_score, f1_score

from dosa import metrics

RANDOM = np.random.default_rng(0)
TRUTH = (RANDOM.random((30, 4)) < [0.5, 0.3, 0.2, 0.06]).astype(np.int8)
PREDICTIONS = (TRUTH == 1) ^ (RANDOM.random((3, 30, 4)) < 0.2)
SCORES = (TRUTH + RANDOM.normal(size=TRUTH.shape)).round()  # with many ties
PICKS = row_picks("set", 30, 12)
DRAWN = [np.repeat(np.arange(30), counts) for counts in PICKS]


def macro_f1(truth, predictions, dataset="set"):
    picks = row_picks(dataset, len(truth), DRAWS)
    return over_runs(dataset, resampling.f1_scores(picks, truth, predictions, 0)["macro_f1"])


def test_the_first_draw_is_the_test_set_and_the_rest_are_as_large():
    assert {len(rows) for rows in DRAWN} == {30}
    assert [len(set(rows)) == 30 for rows in DRAWN] == [True] + [False] * 12


def test_f1_of_a_draw_equals_scikit_learn():
    found = resampling.f1_scores(PICKS, TRUTH, PREDICTIONS, rarest_label=3)
    for draw, rows in enumerate(DRAWN[:5]):

        def score(average, rows=rows):
            return f1_score(TRUTH[rows], PREDICTIONS[2][rows], average=average, zero_division=0)

        support, each = TRUTH[rows].sum(axis=0), score(None)
        expected = {f"{name}_f1": score(name) for name in ("micro", "macro", "weighted")} | {
            "rarest_label_f1": each[3],
            "inverse_weighted_f1": np.average(each[support > 0], weights=1 / support[support > 0]),
        }
        assert {name: values[2, draw] for name, values in found.items()} == pytest.approx(expected)


def test_map_of_a_draw_equals_scikit_learn_on_the_labels_that_it_holds():
    held = [np.flatnonzero(TRUTH[rows].any(axis=0)) for rows in DRAWN]
    assert {len(labels) for labels in held} == {3, 4}
    expected = [
        np.mean([average_precision_score(TRUTH[rows, j], SCORES[rows, j]) for j in labels])
        for rows, labels in zip(DRAWN, held, strict=True)
    ]
    assert resampling.mean_average_precision(PICKS, TRUTH, SCORES) == pytest.approx(expected)


def test_unknown_cells_count_nowhere():
    truth = np.where(np.random.default_rng(1).random(TRUTH.shape) < 0.2, np.nan, TRUTH)
    f1 = resampling.f1_scores(PICKS, truth, PREDICTIONS, 0)["micro_f1"][0]
    assert f1 == pytest.approx([metrics.micro_f1(truth[r], PREDICTIONS[0][r]) for r in DRAWN])
    truth[:, 0] = np.nan  # a label with no known cell is left out of the mean
    f1 = resampling.f1_scores(PICKS, truth, PREDICTIONS, 0)["macro_f1"][0]
    assert f1 == pytest.approx([metrics.macro_f1(truth[r], PREDICTIONS[0][r]) for r in DRAWN])
    expected = [metrics.mean_average_precision(truth[rows], SCORES[rows]) for rows in DRAWN]
    assert resampling.mean_average_precision(PICKS, truth, SCORES) == pytest.approx(expected)


@pytest.mark.parametrize(("n_needed", "seeds_only"), [(1, False), (10, True)])
def test_a_metric_may_refuse_some_draws(n_needed, seeds_only):
    def positives(y_true, scores):
        if not set(range(n_needed)) <= set(scores[:, 0]):
            raise ValueError("it needs the first rows")
        return y_true.mean()

    picks, numbers = row_picks("set", 30, 100), np.arange(30)[:, None]
    values = resampling.by_calling(Metric.of("m", positives), picks, TRUTH, numbers)
    assert np.isnan(values).any()
    estimate = over_runs("set", values[None])
    assert estimate.value == TRUTH.mean()
    assert estimate.seeds_only == seeds_only == (np.ptp(estimate.interval) == 0)


def test_the_interval_is_as_wide_as_the_delta_method_says():
    """Saying yes to all n rows has F1 = 2p / (1 + p), so its error is 2 / (1 + p)² that of p."""
    truth = (np.arange(400) < 100)[:, None]
    low, high = macro_f1(truth, np.ones((1, 400, 1), bool)).interval
    error = 2 / 1.25**2 * np.sqrt(0.25 * 0.75 / 400)
    assert (low, high) == pytest.approx((0.4 - 1.96 * error, 0.4 + 1.96 * error), abs=0.006)


def test_few_draws_on_each_of_many_data_sets_give_the_normal_interval():
    random = np.random.default_rng(0)
    sets = [over_runs(str(n), np.append(0, random.normal(size=100))[None]) for n in range(25)]
    assert mean_of(sets).interval == pytest.approx((-1.96 / 5, 1.96 / 5), abs=0.05)


def test_the_interval_holds_the_score_although_rare_labels_drop_out_of_the_draws():
    truth = np.eye(60, dtype=np.int8)
    estimate = macro_f1(truth, truth[None] == 1)
    assert estimate.samples[1:].max() < 0.9
    assert estimate.interval[0] < estimate.value == 1 <= estimate.interval[1]


def test_differences_are_paired():
    values = np.array([0.1, 0.5, 0.9, 0.3])
    assert np.ptp(over_runs("set", values).interval) > 0.3
    paired = over_runs("set", values + 0.01) - over_runs("set", values)
    assert paired.interval == pytest.approx((0.01, 0.01))


def test_label_orders_stay_paired_between_one_seed_and_several():
    by_order = np.array([0.1, 0.5, 0.9])
    several = over_runs("set", np.repeat(by_order + 0.01, 2), [0, 0, 1, 1, 2, 2])
    assert np.ptp(several.interval) > 0.3
    assert (several - over_runs("set", by_order, [0, 1, 2])).interval == pytest.approx((0.01, 0.01))


def test_an_interval_stays_within_what_the_quantity_can_be():
    truth = np.eye(60, dtype=np.int8)
    estimate = macro_f1(truth, truth[None] == 1)
    assert estimate.interval[1] > 1
    assert mean_of([estimate.around(1, (0, 1))] * 2).interval[1] == 1


def test_groups_of_equal_rows_give_the_interval_of_one_row_each():
    groups = np.repeat([f"patient {number:02}" for number in range(30)], 8)
    picks = row_picks("set", len(groups), DRAWS, groups)
    copies = resampling.f1_scores(picks, TRUTH.repeat(8, 0), PREDICTIONS.repeat(8, 1), 0)
    expected = macro_f1(TRUTH, PREDICTIONS).interval
    assert over_runs("set", copies["macro_f1"]).interval == pytest.approx(expected)
