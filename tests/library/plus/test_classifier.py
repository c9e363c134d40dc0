import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import sparse

from dosa import DOSAPlusClassifier, load_model, save_model
from dosa._utils.errors import InputError
from dosa.baselines import TunedLogistic
from dosa.datasets import load
from dosa.metrics import label_f1, macro_f1
from dosa.plus import training


def plus(**arguments):
    return DOSAPlusClassifier(**{"n_neurons": 1024, "random_state": 0} | arguments)


def rows(count, seed):
    """Four labels: two thresholds, an interaction and a rare one."""
    X = np.random.default_rng(seed).random((count, 6))
    high = X > 0.5
    Y = np.column_stack([high[:, 0], high[:, 1], high[:, 2] ^ high[:, 3], X[:, 4] > 0.9])
    return X, Y.astype(float)


def clusters(kinds, seed):
    """Rows around one centre for each kind, and a label for each kind."""
    kind = np.repeat(kinds, 50)
    centres = np.random.default_rng(0).normal(size=(6, 12))
    return centres[kind] + np.random.default_rng(seed).normal(0, 0.7, (len(kind), 12)), np.eye(6)[
        kind
    ]


X, Y = rows(400, 1)
X_TEST, Y_TEST = rows(500, 2)


def test_coincidence_neurons_learn_what_relays_cannot():
    full, additive = (plus(n_neurons=n).fit(X, Y).predict(X_TEST) for n in (1024, 0))
    assert label_f1(Y_TEST, full).min() > 0.75
    assert label_f1(Y_TEST, additive)[2] < 0.7


def test_tuned_thresholds_find_a_rare_and_uncertain_label():
    rng = np.random.default_rng(0)
    y, y_test = (rng.random((len(x), 1)) < 0.3 * x[:, :1] ** 2 for x in (X, X_TEST))
    tuned, at_half = (plus(tune_thresholds=on).fit(X, y).score(X_TEST, y_test) for on in (1, 0))
    assert tuned > at_half + 0.15


def test_blocks_of_rows_learn_about_as_well_as_one(monkeypatch):
    whole = plus().fit(X, Y)
    monkeypatch.setattr(training, "_ONE_BLOCK_ROWS", 100)
    monkeypatch.setattr(training, "_SMALLEST_BLOCK_ROWS", 100)
    blocks = plus().fit(X, Y)
    assert not np.array_equal(blocks.readout_.weights, whole.readout_.weights)
    assert blocks.score(X_TEST, Y_TEST) > whole.score(X_TEST, Y_TEST) - 0.06


def test_sparse_rows_give_the_same_model():
    thin = X * (X > 0.4)
    dense, from_sparse = (plus().fit(x, Y) for x in (thin, sparse.csr_matrix(thin)))
    np.testing.assert_array_equal(from_sparse.decision_function(X), dense.decision_function(X))


def test_an_unknown_cell_is_not_read_as_absent():
    hidden_positives = (np.random.default_rng(0).random(Y.shape) < 0.6) & (X[:, [5]] > 0.5)
    model = plus().fit(X, np.where(hidden_positives, np.nan, Y))
    as_absent = plus().fit(X, np.where(hidden_positives, 0, Y))
    assert model.score(X_TEST, Y_TEST) > max(0.85, as_absent.score(X_TEST, Y_TEST) + 0.05)


def test_labels_without_both_values_are_constant():
    labels = np.column_stack([np.zeros(400), np.ones(400), np.full(400, np.nan), Y[:, 0]])
    predicted = plus().fit(X, labels).predict(X_TEST)
    assert predicted[:, :3].mean(axis=0).tolist() == [0, 1, 0]


@pytest.mark.parametrize("count", [1, 2, 20])
def test_a_first_task_with_nothing_to_encode_does_not_blind_it(count):
    learner = plus().fit_task(np.zeros((count, 6)), np.arange(count)[:, None] % 2)
    assert np.isfinite(learner.decision_function(X)).all()
    assert macro_f1(Y_TEST, learner.fit_task(X, Y).predict(X_TEST)[:, 1:]) > 0.8


def test_a_later_task_can_use_a_feature_that_was_constant_or_out_of_range():
    first = X * [1, 0, 1, 1, 1, 1] + [0, 0, 0, 0, 5, 0]
    learner = plus(contrast_tasks=False).fit_task(first, Y[:, :1])
    before = learner.decision_function(X_TEST)
    learner.fit_task(X, Y[:, [1, 3]])
    assert label_f1(Y_TEST[:, [1, 3]], learner.predict(X_TEST)[:, 1:]).min() > 0.85
    np.testing.assert_array_equal(learner.decision_function(X_TEST)[:, :1], before)


def test_a_task_with_rows_of_the_same_kind_changes_no_earlier_score():
    learner = plus().fit_task(X[:200], Y[:200, :2])
    before = learner.decision_function(X_TEST)
    learner.fit_task(X[200:], Y[200:, 2:])
    np.testing.assert_array_equal(learner.decision_function(X_TEST)[:, :2], before)


@pytest.mark.parametrize("tasks", [[[0, 1], [2, 3], [4, 5]], [[0], [1], [2], [3], [4], [5]]])
def test_contrast_keeps_labels_off_other_tasks_rows(tasks):
    scores = []
    for contrast in (False, True):
        learner = plus(contrast_tasks=contrast)
        for kinds in tasks:
            x, y = clusters(kinds, seed=10 + kinds[0])
            learner.fit_task(x, y[:, kinds])
        scores.append(learner.score(*clusters(range(6), seed=20)))
    assert scores[1] > max(0.8, scores[0] + 0.2)


def test_a_label_that_comes_back_improves_and_takes_no_more_memory():
    names, learner, sizes, scores = list("abcd"), plus(), set(), []
    for seed in range(10, 16):
        learner.fit_task(*rows(60, seed), labels=names)
        sizes.add(len(pickle.dumps(learner)))
        scores.append(learner.score(X_TEST, Y_TEST))
    assert learner.label_names_ == names
    assert len(sizes) == 1
    assert scores[-1] > scores[0] + 0.02


def test_a_task_with_one_value_of_a_label_does_not_erase_it():
    learner = plus().fit_task(X, Y[:, :1], labels=["sky"])
    before = learner.decision_function(X_TEST)
    learner.fit_task(X[:30], np.zeros((30, 1)), labels=["sky"])
    np.testing.assert_array_equal(learner.decision_function(X_TEST), before)


def test_the_size_does_not_grow_with_the_rows():
    few, many = (len(pickle.dumps(plus().fit(*rows(count, 0)))) for count in (150, 1500))
    assert many < 1.1 * few


def test_a_saved_learner_goes_on_as_the_original_would(tmp_path):
    (x1, y1), (x2, y2) = clusters([0, 1], 1), clusters([2, 3], 2)
    learner = plus().fit_task(x1, y1[:, :2])
    save_model(learner, tmp_path / "model")
    scores = [
        model.fit_task(x2, y2[:, 2:4]).decision_function(x1)
        for model in (learner, load_model(tmp_path / "model"))
    ]
    np.testing.assert_array_equal(*scores)


def test_spikingjelly_gives_the_same_scores_from_spikes_alone():
    learner = plus().fit_task(X[:200], Y[:200, :2]).fit_task(X[200:] + 2, Y[200:, 2:])
    network, spikes, hidden = learner.to_spikingjelly(), learner.encode(X_TEST), []
    network.backbone.register_forward_hook(lambda _module, _inputs, output: hidden.append(output))
    network(torch.ones(spikes.shape))  # leaves potentials behind
    positive, negative = network(torch.from_numpy(spikes))
    assert np.unique(spikes).tolist() == hidden[-1].unique().tolist() == [0, 1]
    difference = learner.readout_.unit * (positive - negative).numpy()
    np.testing.assert_array_equal(difference, learner.decision_function(X_TEST))


def test_operations_equal_a_count_on_the_spikingjelly_network():
    model = plus(n_neurons=100).fit(X, Y)
    network, cells = model.to_spikingjelly(), torch.from_numpy(model.encode(X_TEST))
    hidden = network.backbone(cells)
    layers = [(network.backbone[0], cells)]
    layers += [(layer, hidden) for layer in (network.head.positive, network.head.negative)]
    synaptic = sum((s[0] @ (layer.weight.to_dense() != 0).float().T).sum() for layer, s in layers)
    counts = model.count_operations(X_TEST)
    assert counts["spikes"] == pytest.approx((cells.sum() + hidden.sum()).item() / 500)
    assert counts["accumulates"] == pytest.approx(cells.shape[2] + synaptic.item() / 500)
    assert counts["multiply_accumulates"] == 0
    assert counts["dense_operations"] > counts["accumulates"]


@pytest.mark.parametrize(
    "argument",
    [{"n_neurons": -1}, {"n_levels": 0}, {"spacing": "log"}, {"ridges": 1.0}, {"ridges": [0]}],
)
def test_a_bad_argument_is_named(argument):
    with pytest.raises(InputError, match=next(iter(argument))):
        plus(**argument).fit(X, Y)


def test_it_needs_no_torch():
    program = (
        "import sys, dosa, dosa.baselines;"
        "dosa.DOSAPlusClassifier(n_neurons=8).fit([[0], [1]], [0, 1]).predict([[1]]);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_it_beats_logistic_regression_on_scene(real_datasets, tmp_path):
    scene = load("scene", folder=real_datasets)
    ours, logistic = (
        model.fit(scene.X_train, scene.Y_train)
        for model in (DOSAPlusClassifier(random_state=0), TunedLogistic(random_state=0))
    )
    assert ours.score(scene.X_test, scene.Y_test) > logistic.score(scene.X_test, scene.Y_test)
    save_model(ours, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 50e6
