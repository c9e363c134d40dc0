import numpy as np
import pytest

from dosa.cifdm.losses import (
    asymmetric,
    correlation,
    correlation_by_target,
    distillation,
    mean_square,
    pairing,
)

WORKED = [
    ([[0.8, 0.3, 0.6]], [[1.0, 0, 0]], [0.170959, 0.712631, 21.378921, 0.223144]),
    ([[0.2, 0.7], [0.9, 0.4]], [[0.0, 0], [1, 1]], [0.369030, 1.133518, 16.748419, 1.021651]),
    ([[0.7, 0.2, 0.6]], [[0.9, 0.1, 1]], [0.268650, 0.623807, 17.816672, 0.664363]),
]


@pytest.mark.parametrize(("p", "y", "expected"), WORKED)
def test_worked_values(p, y, expected):
    p, y = np.array([p]), np.array([y])
    losses = [
        asymmetric(p, y),
        correlation(p, *pairing(y, 1)),
        correlation(p, *pairing(y, 30)),
        distillation(p, y),
    ]
    assert [value.item() for value, _ in losses] == pytest.approx(expected, abs=1e-5)


def weighted_correlation(p, y):
    return correlation(p, *pairing(y, 30))


def differences(value_at, point):
    steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    changes = [value_at(point + step) - value_at(point - step) for step in steps]
    return pytest.approx(np.reshape(changes, point.shape) / 2e-6, rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("loss", [asymmetric, weighted_correlation, distillation, mean_square])
def test_gradients_match_finite_differences(loss):
    p, y = np.random.default_rng(0).uniform(0.05, 0.95, (2, 1, 4, 3))
    y[0, 0], y[0, 1] = 0, 1
    assert loss(p, y)[1] == differences(lambda at: loss(at, y)[0], p)


def test_so_do_gradients_through_the_target():
    p, y = np.random.default_rng(0).uniform(0.05, 0.95, (2, 1, 4, 3))
    by_target = differences(lambda at: weighted_correlation(p, at)[0], y)
    assert correlation_by_target(p, y, 30) == by_target
    follows = y > 0.5
    _, gradient = asymmetric(p, np.where(follows, p, y), y_follows=follows)
    assert gradient == differences(lambda at: asymmetric(at, np.where(follows, at, y))[0], p)


def test_gradients_stay_finite_on_saturated_outputs_and_uniform_rows():
    p, y = np.float32([[[0, 1], [0, 1]]]), np.float32([[[0, 0], [1, 1]]])
    for loss in (asymmetric, weighted_correlation, distillation):
        assert np.isfinite(loss(p, y)[1]).all()
    assert np.isfinite(correlation_by_target(p, y, 30)).all()
