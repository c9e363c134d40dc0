"""`OnTraces` against plain loops, and on a task that needs a memory."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.tree import DecisionTreeClassifier

from dosa import DOSAPlusClassifier
from dosa._utils.errors import InputError
from dosa.baselines import ExtraTrees, OnTraces, PerTask

RANDOM = np.random.default_rng(0)
X = [(RANDOM.random((n, 2)) < 0.2).astype(float) for n in RANDOM.integers(20, 40, size=40)]
Y = [np.pad(steps, [(1, 0), (0, 0)])[:-1].astype(int) for steps in X]  # a spike a step ago


class Witness(BaseEstimator):
    def fit(self, X, Y, groups=None):
        self.seen_ = X, Y, groups

    def predict(self, X):
        return np.zeros((len(X), self.seen_[1].shape[1]))


def traced(steps, time_constants):
    decays = np.exp(-1 / np.array(time_constants))[:, None]
    means, rows = np.zeros((len(decays), steps.shape[1])), []
    for step in steps:
        means = decays * means + (1 - decays) * step
        rows.append([*step, *means.ravel()])
    return np.array(rows)


def test_each_step_is_a_row_with_traces_that_start_at_rest():
    table, labels, groups = OnTraces(Witness(), time_constants=[2, 9]).fit(X, Y).estimator_.seen_
    np.testing.assert_allclose(table, np.vstack([traced(x, [2, 9]) for x in X]), atol=1e-6)
    np.testing.assert_array_equal(labels, np.vstack(Y))
    assert groups.tolist() == [row for row, steps in enumerate(X) for _ in steps]


def test_a_whole_sequence_is_a_row_of_summaries():
    tags = np.array([steps[-1] for steps in Y])
    model = OnTraces(Witness(), time_constants=[3]).fit(X, tags)
    last = traced(X[-1], [3])
    expected = [*last.mean(axis=0), *last.std(axis=0), *last.min(axis=0), *last.max(axis=0)]
    np.testing.assert_allclose(model.estimator_.seen_[0][-1], expected, atol=1e-6)
    assert model.predict(X).shape == tags.shape


def test_a_sample_of_the_steps_keeps_whole_traces():
    whole = OnTraces(Witness()).fit(X, Y).estimator_.seen_[0]
    sample = OnTraces(Witness(), max_steps=50, random_state=0).fit(X, Y).estimator_.seen_[0]
    assert len(sample) == 50
    assert set(map(tuple, sample)) <= set(map(tuple, whole))


@pytest.mark.parametrize(
    "estimator",
    [DecisionTreeClassifier(random_state=0), ExtraTrees(n_trees=20, random_state=0)],
    ids=["foreign", "ours"],
)
def test_only_the_traces_remember(estimator):
    model = OnTraces(estimator, time_constants=[1]).fit(X[:30], Y[:30])
    forgetful = clone(model).set_params(time_constants=[]).fit(X[:30], Y[:30])
    assert model.score(X[30:], Y[30:]) > 0.9 > 0.5 > forgetful.score(X[30:], Y[30:])
    for answer in (model.predict(X), model.predict_proba(X), model.decision_function(X)):
        assert [each.shape for each in answer] == [each.shape for each in Y]
    np.testing.assert_array_equal(model.predict_proba([X[3][:9]])[0], model.predict_proba(X)[3][:9])


def test_it_learns_new_labels_if_its_estimator_does_or_task_by_task():
    trees = OnTraces(DecisionTreeClassifier(random_state=0), time_constants=[1])
    plus = OnTraces(DOSAPlusClassifier(n_neurons=128, random_state=0), time_constants=[1])
    assert not hasattr(trees, "fit_task")
    for model in (PerTask(trees), plus):
        for label, rows in enumerate([slice(15), slice(15, 30)]):
            model.fit_task(X[rows], [steps[:, [label]] for steps in Y[rows]])
        assert model.score(X[30:], Y[30:]) > 0.9


def test_a_sequence_costs_its_steps_and_their_traces():
    class Priced(Witness):
        def count_operations(self, X):
            return {"parameters": 7, "accumulates": 5, "multiply_accumulates": 10}

    counts = OnTraces(Priced()).fit(X, Y).count_operations([X[0][:4], X[1][:8]])
    assert counts == {"parameters": 7, "accumulates": 30, "multiply_accumulates": 6 * (10 + 2 * 4)}


@pytest.mark.parametrize(
    "bad", [{"time_constants": 3}, {"time_constants": [0]}, {"max_steps": 0}, {"estimator": "x"}]
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        OnTraces(Witness()).set_params(**bad).fit(X, Y)
