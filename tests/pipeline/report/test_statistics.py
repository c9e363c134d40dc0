"""The statistics against worked examples and plain loops."""

import numpy as np
import pytest
from dosa_pipeline.report.stats import bootstrap
from dosa_pipeline.report.stats.bootstrap import f1_estimates, over_seeds
from dosa_pipeline.report.stats.significance import Ranking, holm, rank_methods, verdict, wilcoxon_p
from sklearn.metrics import f1_score


@pytest.mark.parametrize(
    ("low", "high", "smallest", "expected"),
    [
        (0.001, 0.005, 0.01, "reproduced"),  # above 0 comes first, however small the gain
        (0.0, 0.009, 0.01, "not reproduced"),
        (-0.3, -0.1, 0.01, "not reproduced"),
        (0.0, 0.01, 0.01, "undecided"),
        (-0.2, 0.09, 0.01, "undecided"),
        (-0.2, 0.09, 0.1, "not reproduced"),
    ],
)
def test_the_verdict_rule(low, high, smallest, expected):
    assert verdict(low, high, smallest) == expected


def test_wilcoxon_equals_a_count_of_sign_patterns():
    assert wilcoxon_p([1, 2, 3, 4, 5, 6]) == pytest.approx(2 / 64)
    # A rank sum of at most 3 on one side: {}, {1}, {2}, {3} and {1, 2}.
    assert wilcoxon_p([1, 2, -3, 4, 5, 6, 7]) == pytest.approx(2 * 5 / 128)
    assert wilcoxon_p([0, 1, 2, 3, 4, 5]) == pytest.approx(2 / 32)
    assert wilcoxon_p([0] * 6) == 1
    assert wilcoxon_p([1, 2, 3, 4, 5]) is None


def test_holm_steps_down_and_never_falls():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, None, 0.9]) == [1.0, None, 1.0]
    assert holm([0.02, None]) == [0.02, None]


def test_friedman_and_nemenyi_on_a_worked_example():
    ranking = rank_methods(np.array([[0.9, 0.5, 0.1]] * 3 + [[0.5, 0.9, 0.1]]))
    assert ranking.mean_ranks.tolist() == [1.25, 1.75, 3]
    # The statistic is 12·4 / (3·4) · (1.25² + 1.75² + 3² − 12) = 6.5, with two degrees of freedom.
    assert ranking.friedman_p == pytest.approx(np.exp(-6.5 / 2))
    assert ranking.critical_difference == pytest.approx(2.343 * np.sqrt(12 / 24), abs=1e-3)
    assert ranking.groups() == [(1.25, 1.75), (1.75, 3)]


def test_ranks_are_not_told_apart_unless_friedman_rejects():
    assert Ranking(np.array([1.0, 2, 3]), 0.01, 0.5).groups() == []
    assert Ranking(np.array([1.0, 2, 3]), 0.2, 0.5).groups() == [(1, 3)]
    assert rank_methods(np.ones((4, 3))).friedman_p == 1


def test_a_draw_equals_scikit_learn_on_the_resampled_rows_and_seeds():
    random = np.random.default_rng(0)
    truth = random.random((30, 4)) < [0.5, 0.3, 0.2, 0.06]
    predictions = truth ^ (random.random((3, 30, 4)) < 0.2)
    found = f1_estimates("set", truth, predictions, rarest_label=3)
    for draw in range(8):
        rows = np.repeat(np.arange(30), bootstrap._picks("set", "rows", 30)[draw])
        seeds = np.repeat(np.arange(3), bootstrap._picks("set", "seeds", 3)[draw])
        assert (len(rows), len(seeds)) == (30, 3)
        assert (len(set(rows)) == 30) == (draw == 0)

        def score(average, rows=rows, seeds=seeds):
            each = [predictions[seed][rows] for seed in seeds]
            return np.mean(
                [f1_score(truth[rows], p, average=average, zero_division=0) for p in each], 0
            )

        support = truth[rows].sum(axis=0)
        expected = {f"{name}_f1": score(name) for name in ("micro", "macro", "weighted")} | {
            "rarest_label_f1": score(None)[3],
            "inverse_weighted_f1": np.average(
                score(None)[support > 0], weights=1 / support[support > 0]
            ),
        }
        assert {name: each.samples[draw] for name, each in found.items()} == pytest.approx(expected)


def test_the_interval_is_as_wide_as_the_delta_method_says():
    """Saying yes to all n rows has F1 = 2p / (1 + p), so its error is 2 / (1 + p)² that of p."""
    truth = (np.arange(400) < 100)[:, None]
    low, high = f1_estimates("set", truth, np.ones((1, 400, 1)), 0)["macro_f1"].interval
    error = 2 / 1.25**2 * np.sqrt(0.25 * 0.75 / 400)
    assert (low, high) == pytest.approx((0.4 - 1.96 * error, 0.4 + 1.96 * error), abs=0.006)


def test_differences_are_paired():
    values = np.array([0.1, 0.5, 0.9, 0.3])
    assert np.ptp(over_seeds("set", values).interval) > 0.3
    paired = over_seeds("set", values + 0.01) - over_seeds("set", values)
    assert paired.interval == pytest.approx((0.01, 0.01))
