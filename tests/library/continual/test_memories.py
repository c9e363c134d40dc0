"""What the strategies keep: rows, or statistics."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge

from dosa import SEAClassifier, datasets, metrics
from dosa._numerics.scaling import Scaler
from dosa.continual import (
    PRS,
    DERPlusPlus,
    FineTuning,
    Memory,
    Replay,
    StatisticsReplay,
    class_incremental,
)
from dosa.continual.ridge_teacher import RidgeTeacher
from dosa.continual.row_statistics import RowStatistics

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 5))
Y = (X[:, :4] > [0, 1.6, 0.3, 1.6]).astype(int)
NETWORK = SEAClassifier.recommended(n_neurons=8, n_epochs=1, threshold_folds=0)


def learn(learner, n_rows=600):
    learner = clone(learner).set_params(random_state=0)
    for task in class_incremental(Y[:n_rows], tasks=2):
        learner.fit_task(X[task.rows], Y[task.rows][:, task.labels])
    return learner


def test_a_reservoir_gives_each_row_the_same_chance():
    kept, rows = np.zeros(40), np.arange(40.0)[:, None]
    for _ in range(600):
        memory = Memory()
        for part in np.split(rows, [6, 30]):
            memory = memory.sample(part, part > 0, 10, rng)
        kept[memory.X[:, 0].astype(int)] += 1
    np.testing.assert_allclose(kept / 600, 0.25, atol=0.07)


@pytest.mark.parametrize("kind", [Replay, PRS, DERPlusPlus])
def test_all_that_keep_rows_fill_the_same_budget(kind):
    memory = learn(kind(NETWORK, max_rows=25)).memory_
    assert len(memory) == 25
    rows = [np.flatnonzero((row == X).all(axis=1))[0] for row in memory.X]
    shown = ~np.isnan(memory.Y)
    np.testing.assert_array_equal(memory.Y[shown], Y[rows][shown])


def test_prs_aims_at_each_labels_count_to_its_power():
    one_label = np.eye(3)[rng.choice(3, 600, p=[0.8, 0.14, 0.06])]
    even, as_they_come = (
        PRS(NETWORK, power=power, max_rows=60, random_state=0)
        .fit(X, one_label)
        .memory_.Y.sum(axis=0)
        for power in (0, 1)
    )
    np.testing.assert_allclose(even, 20, atol=3)
    np.testing.assert_allclose(as_they_come, one_label.sum(axis=0) / 10, atol=3)


def test_der_keeps_the_logits_that_a_row_got():
    learner = DERPlusPlus(NETWORK, random_state=0).fit(X, Y)
    shares = learner.predict_proba(learner.memory_.X)
    np.testing.assert_allclose(learner.memory_.logits, np.log(shares / (1 - shares)), atol=1e-2)


def test_the_statistics_do_not_grow_with_the_rows():
    few, many = (len(pickle.dumps(learn(StatisticsReplay(NETWORK), n))) for n in (100, 600))
    assert many == pytest.approx(few, abs=16)


def test_drawn_rows_have_their_labels_means_covariance_and_word_rates():
    label = np.arange(600) % 2
    numbers = X[:, :2] @ [[1, 0.8], [0, 0.6]] + label[:, None]
    words = 2.0 * (rng.random((600, 2)) < np.array([[0.6, 0.1], [0.0, 0.3]])[label])
    rows = np.hstack([numbers, words])
    scaler = Scaler.by_kind(rows, np.array(["number"] * 2 + ["word"] * 2), robust=True)
    statistics = RowStatistics.of(rows, np.eye(2)[label], np.ones(600), scaler)
    drawn, drawn_label = statistics.draw(20_000, scaler, rng)
    for each in (0, 1):
        real, fake = rows[label == each], drawn.toarray()[drawn_label == each]
        np.testing.assert_allclose(fake.mean(axis=0), real.mean(axis=0), atol=0.05)
        np.testing.assert_allclose(np.cov(fake[:, :2].T), np.cov(real[:, :2].T), atol=0.15)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_teacher_ranks_as_one_ridge_regression_on_all_tasks_rows(form):
    teacher, rows, targets = RidgeTeacher.untaught(5), [], []
    for task in class_incremental(Y, tasks=2):
        shown = np.full((len(task.rows), task.labels.max() + 1), np.nan)
        shown[:, task.labels] = Y[task.rows][:, task.labels]
        shown = np.nan_to_num(shown)
        teacher = teacher.taught(form(X[task.rows]), shown, np.ones(len(shown)), 2.0, pooled=True)
        rows.append(X[task.rows])
        targets.append(np.pad(shown, [(0, 0), (0, 4 - shown.shape[1])]))
    rows = np.vstack(rows)
    ridge = Ridge(2.0 * (1 + (rows**2).sum(axis=1).mean())).fit(rows, np.vstack(targets))
    directions = teacher.weights[:-1] / np.linalg.norm(teacher.weights[:-1], axis=0)
    np.testing.assert_allclose(
        directions, ridge.coef_.T / np.linalg.norm(ridge.coef_, axis=1), atol=1e-4
    )


def test_statistics_forget_far_less_than_fine_tuning():
    data = datasets.load("digits")
    network = clone(NETWORK).set_params(n_neurons=64, n_epochs=16)

    def last_map(kind):
        learner = kind(network, random_state=0)
        for task in class_incremental(data.Y_train, tasks=3):
            learner.fit_task(data.X_train[task.rows], data.Y_train[task.rows][:, task.labels])
        return metrics.mean_average_precision(data.Y_test, learner.decision_function(data.X_test))

    assert last_map(StatisticsReplay) > last_map(FineTuning) + 0.05
