import pickle

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from dosa import DOSAClassifier, InputError, SEAClassifier, load_model, save_model
from dosa.continual import (
    EWC,
    L3A,
    PRS,
    DERPlusPlus,
    FineTuning,
    LwF,
    Replay,
    StatisticsReplay,
    class_incremental,
)

X = np.random.default_rng(0).random((120, 6))
Y = (X[:, :5] > 0.6).astype(int)
NETWORK = SEAClassifier(n_layers=1, n_neurons=8, loss="mm", n_epochs=6, learning_rate=0.03)
WRAPPERS = (FineTuning, Replay, LwF, EWC, PRS, DERPlusPlus, StatisticsReplay)
LEARNERS = [
    *(wrap(NETWORK, random_state=0) for wrap in WRAPPERS),
    L3A(n_neurons=32, random_state=0),
]
PROTOCOLS = {
    "class_incremental": [(t.rows, t.labels) for t in class_incremental(Y, base=3, increment=1)],
    "continual": [(slice(0, 40), [0, 1]), (slice(40, 80), [2]), (slice(80, 120), [3, 4])],
}


def learn(model, rows=X, tasks=PROTOCOLS["continual"]):
    model = clone(model)
    for some, labels in tasks:
        model.fit_task(rows[some], Y[some][:, labels])
    return model


def seeded(**arguments):
    return clone(NETWORK).set_params(random_state=0, **arguments)


def assert_same(first, second):
    np.testing.assert_array_equal(first.decision_function(X), second.decision_function(X))


@pytest.fixture(params=LEARNERS, ids=lambda model: type(model).__name__)
def learner(request):
    return clone(request.param)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_learns_in_both_protocols_from_dense_or_sparse_rows(learner, protocol):
    dense, thin = (learn(learner, x, PROTOCOLS[protocol]) for x in (X, sparse.csr_array(X)))
    assert dense.predict(X).shape == Y.shape
    assert dense.label_names_ == [f"label{number}" for number in range(5)]
    np.testing.assert_allclose(thin.decision_function(X), dense.decision_function(X), atol=0.05)


def test_a_pickle_goes_on_as_the_original_and_a_failed_task_changes_nothing(learner):
    whole = learn(learner)
    resumed = pickle.loads(pickle.dumps(learn(learner, tasks=PROTOCOLS["continual"][:2])))
    with pytest.raises(ValueError, match="features"):
        resumed.fit_task(X[:, :2], Y)
    assert_same(resumed.fit_task(X[80:], Y[80:, 3:]), whole)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_saved_model_goes_on_as_the_original(learner, protocol, tmp_path):
    tasks = PROTOCOLS[protocol]
    save_model(learn(learner, tasks=tasks[:2]), tmp_path / "learner.dosa")
    resumed, (rows, labels) = load_model(tmp_path / "learner.dosa"), tasks[2]
    assert_same(resumed.fit_task(X[rows], Y[rows][:, labels]), learn(learner, tasks=tasks))


def test_fit_forgets_and_the_seed_fixes_every_draw(learner):
    assert_same(learn(learner).fit(X, Y), clone(learner).fit(X, Y))
    other = learn(clone(learner).set_params(random_state=1))
    assert not np.array_equal(other.decision_function(X), learn(learner).decision_function(X))
    assert not hasattr(NETWORK, "n_tasks_")


def test_a_label_may_come_back(learner):
    learner.fit_task(X[:60], Y[:60, :2], ["a", "b"]).fit_task(X[60:], Y[60:, :1], ["a"])
    assert learner.predict(X).shape == (120, 2)


@pytest.mark.parametrize(
    ("wrapper", "old_labels"),
    [
        (FineTuning(NETWORK), "ignore"),
        (FineTuning(NETWORK, old_labels="negative"), "negative"),
        (EWC(NETWORK, strength=0), "ignore"),
    ],
)
def test_plain_cases_equal_the_network_alone(wrapper, old_labels):
    wrapped = learn(clone(wrapper).set_params(random_state=0))
    assert_same(wrapped, learn(seeded(old_labels=old_labels)))


def test_a_backbone_gets_images_as_they_came():
    backbone = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Flatten(2))
    replay = Replay(seeded(backbone=backbone, n_epochs=1, n_steps=2), random_state=0)
    images = X.reshape(-1, 2, 3)
    assert learn(replay, images).predict(images).shape == Y.shape


def test_a_seed_of_the_network_stands():
    assert_same(learn(FineTuning(seeded(), random_state=5)), learn(LEARNERS[0]))


def test_a_wrapper_reports_its_networks_engine_and_cost():
    fitted = learn(LEARNERS[1])
    assert fitted.capabilities().engine == "fused"
    assert not Replay(seeded(engine="torch")).capabilities().seeds_together
    assert fitted.count_operations(X) == fitted.estimator_.count_operations(X)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Replay(DOSAClassifier()), "Replay wraps a network that can grow"),
        (Replay(NETWORK, rows_per_label=0), "rows_per_label"),
        (LwF(SEAClassifier(n_epochs=0)), "n_epochs"),
        (EWC(NETWORK, strength=-1), "strength"),
        (FineTuning(NETWORK, old_labels="soft"), "old_labels"),
        (L3A(confidence=7), "confidence"),
    ],
)
def test_bad_arguments_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, Y)


def test_replay_keeps_few_rows_with_only_the_labels_that_they_were_shown_with():
    fitted = learn(Replay(NETWORK, rows_per_label=3, random_state=0))
    shown = np.full(Y.shape, np.nan)
    for rows, labels in PROTOCOLS["continual"]:
        shown[rows, labels] = Y[rows, labels]
    kept = [np.flatnonzero((row == X).all(axis=1))[0] for row in fitted.memory_X_]
    np.testing.assert_array_equal(fitted.memory_Y_, shown[kept])
    assert len(set(kept)) == len(kept) <= 3 * (5 + 3)
    assert (fitted.memory_Y_ == 1).sum(axis=0).min() >= 3
    assert (fitted.memory_Y_[:, 2] == 0).sum() == 3


@pytest.mark.parametrize(("unshown", "fill"), [("ignore", np.nan), ("negative", 0)])
def test_replay_trains_on_the_new_rows_and_its_memory(unshown, fill):
    replay = Replay(NETWORK, rows_per_label=200, replay_ratio=1, unshown=unshown, random_state=0)
    targets = np.full((160, 3), fill)
    targets[:80, 2], targets[80:, :2] = Y[40:, 2], np.tile(Y[:40, :2], (2, 1))
    direct = seeded(old_labels="ignore").fit(X[:40], Y[:40, :2])
    direct.fit_task(np.vstack([X[40:], X[:40], X[:40]]), targets, ["label0", "label1", "label2"])
    assert_same(replay.fit(X[:40], Y[:40, :2]).fit_task(X[40:], Y[40:, 2:3]), direct)


def test_ewc_has_the_gradient_of_one_penalty_for_each_task():
    ewc, history = EWC(NETWORK, random_state=0), []
    for rows, labels in PROTOCOLS["continual"]:
        network = ewc.fit_task(X[rows], Y[rows, labels]).estimator_
        history.append((network.squared_gradients(X[rows], Y[rows, labels]), network.weights_))
    for name, anchor in ewc.anchors_.items():
        theta = np.atleast_1d(np.random.default_rng(0).normal(size=anchor.shape))
        direct = np.zeros_like(theta)
        for fisher, weights in history:
            known = len(np.atleast_1d(weights[name]))
            direct[:known] += fisher[name] * (theta[:known] - weights[name])
        assert direct.any()
        np.testing.assert_allclose(ewc.fisher_[name] * (theta - anchor), direct, 1e-3, 1e-6)


def test_an_ewc_step_adds_the_penalty_gradient_to_a_fine_tuning_step():
    """Two steps of plain descent: the first starts at the anchor, so only the second differs."""
    network = seeded(optimizer="sgd", batch_size=120, learning_rate=0.01, n_epochs=2)

    def second_task(strength, n_epochs):
        ewc = EWC(clone(network), strength=strength, random_state=0).fit(X, Y[:, :2])
        fisher, anchors = ewc.fisher_, ewc.estimator_.weights_
        ewc.set_params(estimator__n_epochs=n_epochs).fit_task(X, Y[:, 2:])
        return fisher, anchors, ewc.estimator_.weights_

    (fisher, anchors, once), (*_, free), (*_, held) = map(second_task, (0, 0, 50), (1, 2, 2))
    name = "backbone.0.weight"
    expected = (
        -0.01 * 120 * 50 * fisher[name] * (once[name] - anchors[name])
    )  # a batch sums its rows
    assert np.abs(expected).max() > 1e-6
    np.testing.assert_allclose(held[name] - free[name], expected, rtol=0.01, atol=1e-7)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_l3a_equals_one_weighted_ridge_regression_on_all_tasks(protocol):
    model = L3A(n_neurons=40, ridge=0.05, confidence=0.6, random_state=0)
    H, targets, weights, positives, W = [], [], [], [], np.zeros((40, 0))
    for rows, labels in PROTOCOLS[protocol]:
        model.fit_task(X[rows], Y[rows][:, labels])
        H.append(np.maximum(model._unit_rows(X[rows]) @ model.projection_, 0))
        y = np.hstack([1 / (1 + np.exp(-H[-1] @ W)) > 0.6, Y[rows][:, labels]])
        positives += Y[rows][:, labels].sum(axis=0).tolist()
        v = np.array(positives) ** -0.5
        weights += [(v / v.mean())[row == 1].mean() if row.any() else 1 for row in y]
        targets = [np.pad(t, [(0, 0), (0, y.shape[1] - t.shape[1])]) for t in [*targets, y]]
        ridge = Ridge(alpha=0.05, fit_intercept=False)
        W = ridge.fit(np.vstack(H), np.vstack(targets), sample_weight=weights).coef_.T
        np.testing.assert_allclose(model.coef_, W, atol=2e-3)
    assert targets[-1][:, 0].any()  # some old labels were guessed


@pytest.mark.slow
@parametrize_with_checks(
    [
        *(wrap(seeded(n_layers=0, n_epochs=40, learning_rate=0.05)) for wrap in WRAPPERS),
        L3A(n_neurons=64),
    ],
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{kind}_data": "a weighted row meets a batch once"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
