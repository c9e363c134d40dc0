"""DOSA+ takes what it is told of its data, and no single row changes what it guesses."""

import numpy as np
import pytest

from dosa import DOSAPlusClassifier, load_model, save_model
from dosa.continual import class_incremental
from dosa.datasets import load

RNG = np.random.default_rng


def plus(**arguments):
    return DOSAPlusClassifier(**{"n_neurons": 256, "random_state": 0} | arguments)


def learned(tasks, model=None, **facts):
    model = model or plus()
    for X, Y in tasks:
        model.fit_task(X, Y, **facts)
    return model


def two_questions(count, seed):
    """Rows, and for each of two features whether it is high and whether it is low."""
    X = RNG(seed).random((count, 4))
    return X, np.column_stack([X[:, 0] > 0.5, X[:, 0] <= 0.5, X[:, 1] > 0.5, X[:, 1] <= 0.5])


@pytest.fixture(scope="module")
def digits():
    """Class-incremental tasks, and the test rows."""
    data = load("digits")
    tasks = class_incremental(data.Y_train, data.Y_test, tasks=3)
    cut = [(data.X_train[t.rows], data.Y_train[np.ix_(t.rows, t.labels)]) for t in tasks]
    return cut, (data.X_test[tasks[-1].test_rows], data.Y_test[tasks[-1].test_rows])


def test_a_row_without_a_label_does_not_end_class_incremental_learning(digits):
    (first, *later), test = digits
    with_stray = np.vstack([first[0], first[0][:1] + 1]), np.pad(first[1], [(0, 1), (0, 0)])
    model = learned([with_stray, *later])
    assert model.score(*test) > learned([first, *later]).score(*test) - 0.01
    assert model.other_rows_ == "negative"


def test_a_first_task_of_19_rows_ends_as_one_of_20_does(digits):
    ((X, Y), *later), test = digits
    few, enough = (learned([(X[:count], Y[:count]), *later]).score(*test) for count in (19, 20))
    assert few > enough - 0.02


@pytest.mark.parametrize(
    ("count", "repeated"), [(300, 1), pytest.param(30_000, 0, marks=pytest.mark.slow)]
)
def test_one_row_that_comes_back_or_seems_to_does_not_start_it(count, repeated):
    X, Y = two_questions(2 * count, 1)  # among 60,000 of these, the Bloom filter errs
    second = slice(count - repeated, None)
    model = learned([(X[:count], Y[:count, :2]), (X[second], Y[second, 2:])], plus(n_neurons=0))
    X_test, Y_test = two_questions(500, 2)
    assert np.mean((model.predict_proba(X_test) - Y_test) ** 2) < 0.03
    assert model.score(X_test, Y_test) > 0.96
    assert model.other_rows_ == "unknown"


@pytest.mark.parametrize("stated", ["negative", "unknown"])
def test_a_task_says_what_other_rows_are_and_the_argument_overrules_it(stated, digits):
    tasks, (X, _) = digits
    told, other = learned(tasks, other_rows=stated), ({"negative", "unknown"} - {stated}).pop()
    overruled = learned(tasks, plus(other_rows=stated), other_rows=other)
    assert told.other_rows_ == overruled.other_rows_ == stated
    np.testing.assert_array_equal(told.decision_function(X), overruled.decision_function(X))
    assert (told.predict(X) != learned(tasks, other_rows=other).predict(X)).any()


def test_only_columns_that_are_words_are_normalised(tmp_path):
    X = np.hstack([RNG(0).random((300, 2)), np.eye(90)[RNG(1).integers(90, size=300)]])
    kinds = ["number"] * 2 + ["category"] * 80 + ["word"] * 10
    save_model(plus().fit(X, X[:, :2] > 0.5, feature_kinds=kinds), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.feature_kinds_.tolist() == kinds
    assert model.model_.layers.normaliser.is_word.tolist() == [False] * 82 + [True] * 10
    with pytest.warns(UserWarning, match="keep the kinds that they had") as caught:
        model.partial_fit(X[:5], X[:5, :2] > 0.5, feature_kinds="number")
    assert caught[0].filename == __file__


def test_kinds_that_the_first_batch_states_outlast_the_first_rows():
    X = RNG(0).poisson(0.3, (300, 5)).astype(float)
    model = plus().partial_fit(X[:50], X[:50, :2] > 0, feature_kinds="word")
    assert set(model.partial_fit(X[50:], X[50:, :2] > 0).feature_kinds_) == {"word"}


@pytest.mark.parametrize("batch", [600, 100], ids=["one fit", "stream"])
def test_groups_keep_a_patients_other_rows_from_making_it_sure(batch):
    def visits(seed):
        """Ten rows of each of 60 patients, whose labels no feature tells."""
        X = np.repeat(RNG(seed).normal(size=(60, 8)), 10, axis=0)
        Y = np.repeat(RNG(seed + 10).random((60, 6)) < 0.5, 10, axis=0)
        return X + RNG(seed + 20).normal(0, 0.05, X.shape), Y

    (X, Y), (X_test, Y_test), errors = visits(0), visits(1), []
    for grouped in (True, False):
        model = plus()
        for rows in np.split(np.arange(600), 600 // batch):
            model.partial_fit(X[rows], Y[rows], groups=rows // 10 if grouped else None)
        errors.append(np.mean((model.predict_proba(X_test) - Y_test) ** 2))
    assert errors[0] < 0.27 < 0.32 < errors[1]  # a probability of a half gives 0.25


def test_a_long_text_does_not_drown_the_columns_beside_it():
    rng = np.random.default_rng(0)
    numbers, words = rng.normal(size=(800, 3)), rng.random((800, 3000)) < 0.1
    X, Y = np.hstack([numbers, words]), (numbers > 0.5).astype(int)
    model = DOSAPlusClassifier(n_neurons=256, weigh_features=False, random_state=0)
    model.fit(X[:300], Y[:300], feature_kinds=["number"] * 3 + ["word"] * 3000)
    assert model.score(X[300:], Y[300:]) > 0.7  # it is .47 if each word weighs as a column
