import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from dosa import InputError
from dosa._numerics.folds import held_out_folds, linked_rows
from dosa.datasets.splitting import stratified_folds, stratified_split


@given(st.integers(0, 1000), st.integers(2, 5))
def test_a_group_stays_in_one_fold_and_the_folds_are_about_even(seed, n_folds):
    rng = np.random.default_rng(seed)
    groups, Y = rng.integers(60, size=400), rng.random((400, 5)) < [0.5, 0.3, 0.2, 0.1, 0.05]
    folds = stratified_folds(Y, n_folds, seed=seed, groups=groups)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(400))
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert abs(len(test) - 400 / n_folds) < 20
        assert Y[test].any(axis=0).all()


def test_one_group_cannot_be_split():
    with pytest.raises(InputError, match="too few or too uneven groups"):
        stratified_split(np.eye(10), 0.3, seed=0, groups=np.zeros(10))


def test_equal_rows_and_groups_link_rows_in_a_chain():
    X = np.array([[1.0], [2], [2], [3], [4]])
    assert linked_rows(X).tolist() == [0, 1, 1, 2, 3]
    assert linked_rows(sparse.csr_array(X), np.array([7, 7, 8, 8, 9])).tolist() == [0, 0, 0, 0, 1]


def test_an_estimators_folds_keep_equal_rows_together():
    X = np.tile(np.arange(30.0), 3)[:, None]
    for train, held_out in held_out_folds(X, X > 10, 3, seed=0):
        assert len(held_out) == 30
        assert not np.isin(X[held_out], X[train]).any()
    assert held_out_folds(np.ones((5, 1)), np.eye(5), 3, seed=0) == []
