import numpy as np
import pytest
from sklearn.metrics import accuracy_score, log_loss

from dosa import InputError, metrics
from dosa._numerics import sequences

RNG = np.random.default_rng(0)
TRUTH = (RNG.random((3, 4, 2)) < 0.5).astype(float)
RAGGED = [TRUTH[0], TRUTH[1, :1], TRUTH[2, :3]]


@pytest.mark.parametrize("Y", [TRUTH, RAGGED, sequences.as_rows(RAGGED), sequences.as_rows(TRUTH)])
def test_each_layout_is_pooled_and_comes_back(Y):
    np.testing.assert_array_equal(sequences.pool_steps(Y), [step for row in Y for step in row])
    taken = sequences.take_labels(Y, [1])
    assert (type(taken), getattr(taken, "ndim", None)) == (type(Y), getattr(Y, "ndim", None))
    for part, row in zip(taken, Y, strict=True):
        np.testing.assert_array_equal(part, row[:, 1:])
    np.testing.assert_array_equal(sequences.sequence_labels(Y), [row.any(axis=0) for row in Y])


def test_a_table_stays_a_table():
    table = TRUTH[0]
    assert sequences.pool_steps(table) is sequences.sequence_labels(table) is table
    np.testing.assert_array_equal(sequences.take_labels(table, [1]), table[:, 1:])


@pytest.mark.parametrize("name", metrics.__all__)
def test_a_metric_pools_the_steps(name):
    score, said = getattr(metrics, name), [row[::-1] for row in RAGGED]
    np.testing.assert_array_equal(score(RAGGED, said), score(np.vstack(RAGGED), np.vstack(said)))
    with pytest.raises(InputError, match="Sequence 0 has 4 steps in Y_true, but 3"):
        score(RAGGED, said[::-1])


def test_the_likelihood_and_the_top_label_equal_scikit_learns():
    classes, probabilities = RNG.integers(4, size=50), RNG.random((50, 4))
    truth = np.eye(4)[classes]
    likelihood = sum(map(log_loss, truth.T, probabilities.T))
    accuracy = accuracy_score(classes, probabilities.argmax(axis=1))
    # An unknown label with the highest score, and a row with no known cell, change nothing.
    unknown = np.pad(truth, (0, 1), constant_values=np.nan)
    for pair in (truth, probabilities), (unknown, np.pad(probabilities, (0, 1), constant_values=1)):
        assert metrics.negative_log_likelihood(*pair) == pytest.approx(likelihood)
        assert metrics.top_label_accuracy(*pair) == pytest.approx(accuracy)
    with pytest.raises(InputError, match="predict_proba"):
        metrics.negative_log_likelihood(truth, probabilities - 0.5)
