import numpy as np
import pytest
from scipy.stats import norm

from dosa._numerics.thresholds import tune_thresholds


def test_with_many_rows_it_finds_the_threshold_of_the_best_f1():
    Y = np.arange(100_000)[:, None] % 10 == 0
    scores = Y + np.random.default_rng(0).normal(size=Y.shape)
    cuts = np.linspace(0, 3, 3001)
    hits = 0.1 * norm.sf(cuts - 1)
    f1 = 2 * hits / (0.1 + hits + 0.9 * norm.sf(cuts))
    (threshold,), (found,) = tune_thresholds(scores, Y)
    assert threshold == pytest.approx(cuts[f1.argmax()], abs=0.08)
    assert found == pytest.approx(f1.max(), abs=0.01)


def test_it_cuts_a_clean_gap_in_the_middle():
    Y = np.arange(200)[:, None] < 60
    assert tune_thresholds(4.0 * Y + 1, Y)[0] == pytest.approx(3, abs=0.1)


def test_one_positive_row_with_the_lowest_score_does_not_claim_every_row():
    scores = np.sort(np.random.default_rng(0).normal(size=(200, 1)), axis=0)
    threshold, _ = tune_thresholds(scores, np.arange(200)[:, None] == 0)
    assert (scores > threshold).mean() < 0.2


def test_it_follows_a_shift_and_a_scale_of_the_scores():
    rng = np.random.default_rng(0)
    Y = rng.random((300, 3)) < [0.05, 0.3, 0.9]
    scores = Y + rng.normal(size=Y.shape)
    moved, _ = tune_thresholds(7 * scores - 2, Y)
    np.testing.assert_allclose(moved, 7 * tune_thresholds(scores, Y)[0] - 2)
