"""The hooks that `dosa.base` offers a subclass."""

import numpy as np
import pytest

from dosa import InputError
from dosa._utils.checks import check_count, check_number, check_positive
from dosa.base import ContinualClassifier

X = np.random.default_rng(0).random((6, 4))
Y = (X > 0.5).astype(int)


class Recorder(ContinualClassifier):
    _takes_unknown_cells = True
    _task_arguments = ("sample_weight", "penalty")
    partial_fit = ContinualClassifier._partial_fit

    def _learn(self, task):
        self.task_ = task

    def _scores(self, X):
        return X[:, : len(self.label_names_)] - 0.5


def test_unnamed_columns_of_a_batch_are_the_same_labels_again():
    model = Recorder().partial_fit(X, Y[:, :2], labels=["sky", "sea"]).partial_fit(X[:1], Y[:1, :3])
    assert (model.label_names_, model.task_.n_old) == (["sky", "sea", "label2"], 2)
    np.testing.assert_array_equal(model.task_.Y, Y[:1, :3])
    with pytest.raises(InputError, match="knows 3 labels"):
        model.partial_fit(X, Y[:, :2])


def test_a_batch_may_show_one_class():
    model = Recorder().partial_fit(X[:1], ["spam"], classes=["spam", "ham"])
    assert model.task_.Y.tolist() == [[1]]
    assert model.partial_fit(X[:2], ["ham", None]).task_.Y[0, 0] == 0
    assert np.isnan(model.task_.Y[1, 0])
    assert model.classes_.tolist() == ["ham", "spam"]


def test_further_arguments_reach_the_task():
    task = Recorder().partial_fit(X, Y, sample_weight=range(6), penalty=3).task_
    assert (task.sample_weight.tolist(), task.arguments) == ([*range(6)], {"penalty": 3})
    with pytest.raises(InputError, match="takes no reward"):
        Recorder().partial_fit(X, Y, reward=3)
    for weights in [1, 2], [0] * 6, [np.nan] * 6, ["a"] * 6:
        with pytest.raises(InputError, match="sample_weight"):
            Recorder().partial_fit(X, Y, sample_weight=weights)


def test_rows_of_any_shape():
    model = Recorder().fit(X.reshape(6, 2, 2), Y)
    assert model.row_shape_ == (2, 2)
    np.testing.assert_array_equal(model.predict(X.reshape(6, 2, 2)), Y)
    with pytest.raises(InputError, match=r"shape \(4, 1\), but in the fit \(2, 2\)"):
        model.predict(X.reshape(6, 4, 1))


@pytest.mark.parametrize("check", [check_count, check_number, check_positive])
@pytest.mark.parametrize("value", [True, "1", None, np.nan, np.inf])
def test_a_number_check_names_the_argument_and_the_value(check, value):
    check("size", np.int64(2))
    with pytest.raises(InputError, match=f"size must be a .*, not {value!r}"):
        check("size", value)
