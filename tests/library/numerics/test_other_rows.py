import numpy as np
import pytest
from scipy import sparse

from dosa._numerics.other_rows import choose_other_rows
from dosa.continual import class_incremental
from dosa.datasets import load

RNG = np.random.default_rng


def answers(tasks):
    found, so_far, first, n_old = [], None, None, 0
    for X, Y in tasks:
        cells = np.hstack([np.full((len(Y), n_old), np.nan), Y])
        so_far, first = choose_other_rows(X, cells, n_old, so_far, first)
        found.append(so_far)
        n_old = cells.shape[1]
    return found


def one_class_of_two(X, feature):
    return X, np.column_stack([X[:, feature] > 0.5, X[:, feature] <= 0.5])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_class_incremental_tasks_stay_so_with_a_row_that_has_no_label(form):
    digits = load("digits")
    X, Y = digits.X_train, digits.Y_train
    tasks = [(form(X[t.rows]), Y[np.ix_(t.rows, t.labels)]) for t in class_incremental(Y)]
    for _, labels in tasks:
        labels[0] = 0
    assert set(answers(tasks)) == {"negative"}


@pytest.mark.parametrize("count", [20, 200, 30_000])
def test_separate_rows_of_one_kind_are_unknown_even_if_one_comes_back(count):
    first, second = RNG(0).random((2, count, 6))
    second[0] = first[0]
    assert answers([one_class_of_two(first, 0), one_class_of_two(second, 1)])[1] == "unknown"


def test_rows_that_repeat_by_nature_do_not_count_as_coming_back():
    first, second = RNG(0).integers(2, size=(2, 300, 6))
    assert answers([one_class_of_two(first, 0), one_class_of_two(second, 1)])[1] == "unknown"


@pytest.mark.parametrize("count", [300, 10_000])
def test_rows_that_come_back_are_a_sign_even_if_the_features_tell_nothing(count):
    X, Y = RNG(0).random((count, 6)), RNG(1).random((count, 4)) < 0.2
    tasks = [(X[t.rows], Y[np.ix_(t.rows, t.labels)]) for t in class_incremental(Y)]
    assert answers(tasks) == ["negative", "negative"]


def test_rows_of_another_kind_are_a_sign_even_beside_a_wild_row():
    first, second = RNG(0).random((2, 200, 6))
    first[0], second[:, 3] = -9999, second[:, 3] - 0.5
    assert answers([one_class_of_two(first, 0), one_class_of_two(second, 1)])[1] == "negative"


def test_a_task_with_many_rows_without_a_label_ends_it():
    X = RNG(0).random((100, 6))
    tasks = [one_class_of_two(X, 0), (X, X[:, 1:3] > 0.5), one_class_of_two(X, 3)]
    assert answers(tasks) == ["negative", "unknown", "unknown"]
