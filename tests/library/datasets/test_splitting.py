import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dosa._utils.errors import InputError
from dosa.datasets import Dataset
from dosa.datasets.splitting import cut_tasks, stratified_folds, stratified_split

Y = (np.random.default_rng(0).random((500, 5)) < [0.5, 0.3, 0.1, 0.03, 0.02]).astype(np.int8)
DATA = Dataset(np.arange(500)[:, None], Y, np.zeros((3, 1)), Y[:3], list("abcde"), ["row"])


@given(arrays(bool, st.tuples(st.integers(5, 40), st.integers(1, 4))), st.integers(2, 5))
def test_folds_test_each_row_once_and_are_even(labels, n_folds):
    folds = stratified_folds(labels, n_folds, seed=0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(labels)))
    assert np.ptp([len(test) for _, test in folds]) <= 1
    assert all(sorted([*train, *test]) == list(range(len(labels))) for train, test in folds)


@pytest.mark.parametrize("seed", range(3))
def test_each_label_is_shared_out_evenly(seed):
    _, test = stratified_split(Y, 0.3, seed=seed)
    assert len(test) == 150
    assert abs(Y[test].sum(axis=0) - 0.3 * Y.sum(axis=0)).max() <= 1
    counts = [Y[test].sum(axis=0) for _, test in stratified_folds(Y, 5, seed=seed)]
    assert np.ptp(counts, axis=0).max() <= 1


def test_the_seed_decides_the_split():
    first, again, other = (stratified_split(Y, 0.3, seed=seed)[1].tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_tasks_keep_the_order_of_the_file():
    ordered, rows, labels = cut_tasks(DATA, rows=3, labels=3)
    assert (rows, labels) == ([167, 167, 166], [2, 2, 1])
    np.testing.assert_array_equal(ordered.X_train, DATA.X_train)


def test_shuffled_tasks_keep_each_cell_with_its_row_and_name():
    ordered, _, _ = cut_tasks(DATA, rows=[100, 400], labels=[4, 1], row_seed=0, label_seed=0)
    rows, columns = ordered.X_train[:, 0], ["abcde".index(name) for name in ordered.label_names]
    assert sorted(rows) == list(range(500)) != rows.tolist()
    assert sorted(columns) == list(range(5)) != columns
    np.testing.assert_array_equal(ordered.Y_train, Y[rows][:, columns])
    np.testing.assert_array_equal(ordered.Y_test, Y[:3, columns])


@pytest.mark.parametrize(
    ("rows", "labels", "reason"),
    [(6, 6, "5 labels make 1 to 5"), ([1, 2], 2, "add up to the 500"), (2, 3, "as many sizes")],
)
def test_tasks_that_do_not_fit_are_refused(rows, labels, reason):
    with pytest.raises(InputError, match=reason):
        cut_tasks(DATA, rows=rows, labels=labels)
