import numpy as np
from scipy.special import expit

from dosa._numerics.calibration import fit_sigmoids
from dosa._numerics.thresholds import tune_thresholds

RNG = np.random.default_rng(0)
SCORES = RNG.normal(size=(20_000, 2)) * [1, 0.01]
Y = RNG.random(SCORES.shape) < expit(SCORES * [2, 150] + [0.5, -4])


def test_it_finds_the_true_sigmoids():
    np.testing.assert_allclose(fit_sigmoids(SCORES, Y), [[2, 150], [0.5, -4]], rtol=0.08)


def test_scores_that_run_against_a_label_give_its_prevalence():
    slope, intercept = fit_sigmoids(-SCORES, Y)
    np.testing.assert_allclose(expit(slope * SCORES + intercept) / Y.mean(axis=0), 1, rtol=0.01)


def test_a_weight_counts_as_repeats():
    scores, y, times = SCORES[:400], Y[:400], RNG.integers(4, size=400)
    for procedure in (fit_sigmoids, tune_thresholds):
        weighted = procedure(scores, y, np.column_stack([times, times]))
        repeated = procedure(scores.repeat(times, axis=0), y.repeat(times, axis=0))
        np.testing.assert_allclose(weighted, repeated, rtol=0.02, atol=1e-4)
