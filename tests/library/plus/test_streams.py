"""A stream ends near one fit on its rows, in whatever order they come."""

import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import sparse

from dosa import DOSAPlusClassifier, InputError
from dosa.datasets import load
from dosa.metrics import mean_average_precision

RNG = np.random.default_rng


def plus(n_neurons=256):
    return DOSAPlusClassifier(n_neurons=n_neurons, random_state=0)


def stream(model, X, Y, size=50):
    for start in range(0, len(Y), size):
        model.partial_fit(X[start : start + size], Y[start : start + size])
    return model


def noisy_rows(count, seed):
    X = RNG(seed).random((count, 4))
    return X, X[:, :2] + RNG(seed + 10).normal(0, 0.2, (count, 2)) > [0.5, 0.75]


def brier(model, X, Y):
    return np.mean((model.predict_proba(X) - Y) ** 2)


@pytest.mark.slow
def test_scene_in_the_order_of_its_file(real_datasets):
    scene = load("scene", folder=real_datasets)
    rows, test = (scene.X_train, scene.Y_train), (scene.X_test, scene.Y_test)
    streamed, at_once = stream(plus(32768), *rows), plus(32768).fit(*rows)
    assert streamed.score(*test) > at_once.score(*test) - 0.04
    assert brier(streamed, *test) < brier(at_once, *test) + 0.015


def test_rows_that_are_sorted_by_their_labels():
    (X, Y), test = noisy_rows(1000, 0), noisy_rows(2000, 1)
    order = np.lexsort(Y.T)
    streamed, at_once = stream(plus(), X[order], Y[order]), plus().fit(X, Y)
    assert streamed.score(*test) > at_once.score(*test) - 0.02
    assert brier(streamed, *test) < brier(at_once, *test) + 0.01


@pytest.mark.parametrize("direction", [1, -1], ids=["rising", "falling"])
def test_a_feature_that_drifts_gets_cells_on_its_way(direction):
    X, X_test = RNG(0).random((2000, 4)), RNG(1).random((2000, 4))
    X[:, 0] = np.sort(X[:, 0])[::direction]
    Y, test = X[:, :1] > 0.5, (X_test, X_test[:, :1] > 0.5)
    streamed, at_once = stream(plus(), X, Y), plus().fit(X, Y)
    assert streamed.score(*test) > at_once.score(*test) - 0.05
    assert np.sum(streamed.cells_.feature == 0) < 32 * (1 + np.log(2000 / 200)) + 10


def documents(count, seed, n_words=200_000):
    """Each of four topics has 2,000 words of its own, and all words follow Zipf's law."""
    rng, Y = RNG(seed), RNG(seed + 10).random((count, 4)) < 0.3
    usual = (n_words ** rng.random((count, 60))).astype(int) - 1
    topical = 4 * (2000 ** rng.random((count, 4, 4))).astype(int) + np.arange(4)[:, None]
    words = np.hstack([usual, (1000 + topical).reshape(count, -1)])
    counts = np.hstack([np.ones(usual.shape), np.repeat(Y, 4, axis=1)]).ravel()
    at = np.repeat(np.arange(count), words.shape[1]), words.ravel()
    return sparse.csr_array((counts, at), (count, n_words)), Y


@pytest.mark.slow
def test_a_large_vocabulary():
    rows, test = documents(4000, 0), documents(2000, 1)
    streamed, at_once = stream(plus(), *rows, size=250), plus().fit(*rows)
    ranking = [
        mean_average_precision(test[1], m.decision_function(test[0])) for m in (streamed, at_once)
    ]
    assert ranking[0] > ranking[1] - 0.03
    # The sums cannot tell that the positives' scores vary far more, so the thresholds are too high.
    assert streamed.score(*test) > at_once.score(*test) - 0.06
    assert len(streamed.cells_) <= len(at_once.cells_)


def test_a_second_pass_over_the_same_rows_is_named():
    X, Y = noisy_rows(300, 0)
    with warnings.catch_warnings(action="error"):
        model = stream(stream(plus(), X, Y, 100), X[:200], Y[:200], 100)
    with pytest.warns(UserWarning, match="rows repeat") as caught:
        model.partial_fit(X[200:], Y[200:])
    assert caught[0].filename == __file__


def test_weights_that_keep_growing_are_named_before_they_do_harm_and_then_refused():
    (X, Y), test, model = noisy_rows(3000, 0), noisy_rows(2000, 1), plus()
    batches = enumerate(np.split(np.arange(3000), 60))

    def go_on():
        for number, rows in batches:
            model.partial_fit(X[rows], Y[rows], sample_weight=np.full(50, 1.25**number))

    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="has grown"):
        go_on()
    assert brier(model, *test) < brier(plus().fit(X[:200], Y[:200]), *test) + 0.005
    with warnings.catch_warnings(action="ignore"), pytest.raises(InputError, match="100 times"):
        go_on()


def test_a_label_takes_no_memory_for_features_that_never_occur():
    X, Y, peaks = documents(100, 0, 500_000)[0], RNG(0).random((100, 120)) < 0.2, []
    plus().fit(X, Y[:, :1])  # compiles
    for n_labels in (20, 120):
        tracemalloc.start()
        plus().fit(X, Y[:, :n_labels])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 100 < 0.5e6


def test_more_labels_than_the_memory_holds_are_refused():
    X, Y = RNG(0).random((30, 2)), RNG(1).random((30, 100_000)) < 0.5
    with pytest.raises(InputError, match=r"100,000 labels .* Lower n_neurons"):
        plus(5_000_000).fit(X, Y)
