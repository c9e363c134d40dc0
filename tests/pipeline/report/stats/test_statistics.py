"""The statistics against worked examples."""

import numpy as np
import pytest
from dosa_pipeline.report.stats.significance import Ranking, holm, rank_methods, verdict, wilcoxon_p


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
