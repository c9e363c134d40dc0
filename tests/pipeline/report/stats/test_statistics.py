"""The statistics against worked examples."""

import numpy as np
import pytest
from dosa_pipeline.report.stats.arms import Difference
from dosa_pipeline.report.stats.bootstrap import DRAWS, Estimate
from dosa_pipeline.report.stats.significance import (
    Ranking,
    contests,
    holm,
    rank_methods,
    wilcoxon_p,
)
from scipy.stats import norm

NORMAL = norm.ppf((np.arange(DRAWS) + 0.5) / DRAWS)


def gap(*values, error=0.001):
    """A difference on each data set, each with that standard error."""
    random = np.random.default_rng(0)
    draws = (np.append(value, value + error * random.permutation(NORMAL)) for value in values)
    return Difference({str(name): Estimate(each) for name, each in enumerate(draws)}, [])


@pytest.mark.parametrize(
    ("found", "outcome", "verdict"),
    [
        (gap(0.005), "higher", "reproduced"),  # however small the gain
        (gap(0.001), "no difference", "not reproduced"),  # a gain of .01 is ruled out
        (gap(0.01, error=0.1), "no difference", "undecided"),
        (gap(0.1, error=0), "no difference", "undecided"),  # nothing was resampled
        (gap(0.1, 0.1, 0), "higher", "reproduced"),
        (gap(0.1, 0.1, 0, 0), "mixed", "undecided"),  # half is not most
        (gap(0.1, 0.1, -0.01), "mixed", "undecided"),
        (gap(0.5, -0.001, -0.001), "mixed", "undecided"),
        (gap(*[0.001] * 6), "higher", "reproduced"),  # no single set would pass
        (gap(0.5, *[-0.01] * 6), "no difference", "undecided"),
        (gap(0.5, *[-0.01] * 14), "lower", "not reproduced"),  # although the mean is above 0
        (gap(*[0.1] * 29, *[-0.01] * 31), "no difference", "undecided"),  # ranks alone would pass
        (gap(), "no difference", "not tested"),
    ],
)
def test_outcomes_and_verdicts(found, outcome, verdict):
    (contest,) = contests([found])
    assert (contest.outcome, contest.verdict()) == (outcome, verdict)


@pytest.mark.parametrize("close", [gap(*range(1, 10), -7.5), gap(0.0022)])
def test_a_close_win_does_not_survive_many_rivals(close):
    tie = gap(*[0] * len(close.per_set))
    assert contests([close])[0].outcome == "higher"
    assert contests([close, *[tie] * 5])[0].outcome == "no difference"


def test_sets_are_too_few_if_winning_them_all_would_not_pass():
    """Seven wins have p = 2 / 128, which is below .05 for three rivals and above it for four."""
    seven = gap(*[0.1] * 7)
    assert contests([seven] * 3)[0].within_sets is None
    assert contests([seven] * 4)[0].within_sets == [1] * 7


@pytest.mark.parametrize("value", [-0.003, -0.0019, 0.0005, 0.002])
def test_a_p_value_is_the_normal_one_and_agrees_with_the_interval(value):
    estimate = gap(value).mean
    assert estimate.p == pytest.approx(2 * norm.sf(abs(value) / 0.001), rel=0.03)
    assert (estimate.p < 0.05) == (np.prod(estimate.interval) > 0)


def test_wilcoxon_equals_a_count_of_sign_patterns():
    assert wilcoxon_p([1, 2, 3, 4, 5, 6]) == pytest.approx(2 / 64)
    # A rank sum of at most 3 on one side: {}, {1}, {2}, {3} and {1, 2}.
    assert wilcoxon_p([1, 2, -3, 4, 5, 6, 7]) == pytest.approx(2 * 5 / 128)
    assert wilcoxon_p([0, 1, 2, 3, 4, 5]) == pytest.approx(2 / 32)
    assert wilcoxon_p([0] * 6) == 1
    assert wilcoxon_p([1, 2, 3, 4, 5]) is None


def test_holm_steps_down_and_never_falls():
    assert holm([0.01, 0.04, 0.03, 0.005], 4) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9], 2) == [1.0, 1.0]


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
