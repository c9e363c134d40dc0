import gzip
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse

from dosa import DOSAPlusClassifier, load_model, save_model
from dosa._utils.errors import InputError
from dosa.baselines import TunedLogistic
from dosa.continual import class_incremental
from dosa.datasets import load
from dosa.metrics import label_f1, macro_f1, mean_average_precision
from dosa.plus import learning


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


def texts(count, seed, n_words=600):
    """Word counts of rows of very unlike lengths, each about one or two of six topics."""
    rng = np.random.default_rng(seed)
    Y = np.eye(6)[rng.integers(6, size=count)] + (rng.random((count, 6)) < 0.1) > 0
    rates = 1 + 12 * np.repeat(Y, 100, axis=1) * (np.arange(600) % 100 < 20)
    X = rng.poisson(rates / rates.sum(axis=1, keepdims=True) * rng.lognormal(3, 0.8, (count, 1)))
    X = sparse.csr_array(X.astype(float))
    X.resize(count, n_words)
    return X, Y.astype(float)


def class_by_class(model, X, Y, tasks=3):
    for task in class_incremental(Y, tasks=tasks):
        model.fit_task(X[task.rows], Y[np.ix_(task.rows, task.labels)])
    return model


def stream(model, X, Y, size, method="partial_fit", **arguments):
    for start in range(0, len(Y), size):
        getattr(model, method)(X[start : start + size], Y[start : start + size], **arguments)
    return model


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
        learner = plus(contrast_tasks=contrast, other_rows="unknown")
        for kinds in tasks:
            x, y = clusters(kinds, seed=10 + kinds[0])
            learner.fit_task(x, y[:, kinds])
        scores.append(learner.score(*clusters(range(6), seed=20)))
    assert scores[1] > max(0.8, scores[0] + 0.2)


def test_a_label_that_comes_back_improves_and_takes_hardly_more_memory():
    names, learner, sizes, scores = list("abcd"), plus(), set(), []
    for seed in range(10, 16):
        learner.fit_task(*rows(60, seed), labels=names)
        sizes.add(len(pickle.dumps(learner)))
        scores.append(learner.score(X_TEST, Y_TEST))
    assert learner.label_names_ == names
    assert max(sizes) < 1.02 * min(sizes)  # a few cells for values past the earlier ones
    assert scores[-1] > scores[0] + 0.02


def test_a_task_with_one_value_of_a_label_does_not_erase_it():
    learner = plus().fit_task(X, Y[:, :1], labels=["sky"])
    learner.fit_task(X_TEST[Y_TEST[:, 0] == 0][:30], np.zeros((30, 1)), labels=["sky"])
    assert learner.score(X_TEST, Y_TEST[:, :1]) > 0.95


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


@pytest.mark.parametrize(("x", "y"), [(X, Y), texts(400, 1)], ids=["table", "words"])
def test_spikingjelly_gives_the_same_scores_from_spikes_alone(x, y):
    learner = plus().fit_task(x[:200], y[:200, :2]).fit_task(x[200:] * 3, y[200:, 2:])
    network, spikes, hidden = learner.to_spikingjelly(), learner.encode(x), []
    network.backbone.register_forward_hook(lambda _module, _inputs, output: hidden.append(output))
    network(torch.ones(spikes.shape))  # leaves potentials behind
    positive, negative = network(torch.from_numpy(spikes))
    assert np.unique(spikes).tolist() == hidden[-1].unique().tolist() == [0, 1]
    difference = learner.readout_.unit * (positive - negative).numpy()
    np.testing.assert_array_equal(difference, learner.decision_function(x))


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


def test_normalising_helps_with_words():
    (x, y), (x_test, y_test) = texts(400, 1), texts(2000, 2)
    on, off = (plus(normalise_words=on).fit(x, y).score(x_test, y_test) for on in (True, False))
    assert on > off + 0.01


def test_very_wide_rows_and_words_that_come_later():
    (x, y), (x_test, y_test) = texts(400, 1, 200_000), texts(400, 2, 200_000)
    early = x[:200] @ sparse.diags_array((np.arange(200_000) < 300) * 1.0)
    learner = plus().fit_task(early, y[:200, :3]).fit_task(x, y[:, 3:])
    assert macro_f1(y_test[:, 3:], learner.predict(x_test)[:, 3:]) > 0.7


@pytest.mark.parametrize("data", [texts, lambda count, seed: clusters([*range(6)] * 2, seed)])
def test_class_by_class_comes_close_to_joint_training(data):
    (x, y), (x_test, y_test) = data(600, 1), data(1000, 2)
    auto, negative, unknown = (
        class_by_class(plus(other_rows=kind, contrast_tasks=False), x, y)
        for kind in ("auto", "negative", "unknown")
    )
    joint = plus().fit(x, y)
    np.testing.assert_array_equal(auto.predict(x_test), negative.predict(x_test))
    precisions = [
        mean_average_precision(y_test, m.decision_function(x_test)) for m in (auto, joint)
    ]
    assert precisions[0] > precisions[1] - 0.02
    assert auto.score(x_test, y_test) > joint.score(x_test, y_test) - 0.04
    assert auto.score(x_test, y_test) > unknown.score(x_test, y_test) + 0.03


def test_tasks_that_each_ask_for_one_class_of_two_are_not_class_incremental():
    first, second = (np.column_stack([y, 1 - y]) for y in (Y[:200, 0], Y[200:, 1]))
    learner = plus().fit_task(X[:200], first).fit_task(X[200:], second)
    assert macro_f1(Y_TEST[:, :2], learner.predict(X_TEST)[:, [0, 2]]) > 0.93


def test_a_stream_ends_near_one_fit_and_keeps_no_rows():
    learner = stream(plus(n_neurons=256), X, Y, 20)
    assert (
        learner.score(X_TEST, Y_TEST) > plus(n_neurons=256).fit(X, Y).score(X_TEST, Y_TEST) - 0.03
    )
    assert learner.model_.state.first_rows is None


@pytest.mark.parametrize("method", ["partial_fit", "fit_task"])
def test_it_learns_one_row_at_a_time(method, monkeypatch):
    monkeypatch.setattr(learning, "WARM_UP_ROWS", 25)
    learner = stream(plus(n_neurons=16), X[:60], Y[:60, :2], 1, method, labels=["a", "b"])
    assert learner.score(X_TEST, Y_TEST[:, :2]) > 0.88


def test_a_stream_learns_a_late_label_of_a_feature_that_was_constant():
    learner = plus(n_neurons=64).partial_fit(X[:200] * [1, 0, 1, 1, 1, 1], Y[:200, :1])
    stream(learner, X[200:], Y[200:, :2], 20)
    assert learner.label_names_ == ["label0", "label1"]
    assert label_f1(Y_TEST[:, :2], learner.predict(X_TEST)).min() > 0.9


def test_one_wild_row_costs_little():
    wild = plus().fit(np.vstack([np.full(6, -9999), X]), np.vstack([Y[0], Y]))
    assert wild.score(X_TEST, Y_TEST) > plus().fit(X, Y).score(X_TEST, Y_TEST) - 0.02


def test_probabilities_come_close_to_the_true_ones():
    x = np.random.default_rng(0).random((1200, 3))
    chance = 1 / (1 + np.exp(-6 * (x[:, :2] - [0.5, 0.9])))
    y = np.random.default_rng(1).random(chance.shape) < chance
    assert abs(plus().fit(x[:900], y[:900]).predict_proba(x[900:]) - chance[900:]).mean() < 0.07


def test_sample_weights_decide_between_rows_that_disagree():
    x, y = np.vstack([X, X]), np.vstack([Y[:, :1], 1 - Y[:, :1]])
    weight = np.repeat([1, 0.01], 400)
    assert plus().fit(x, y, weight).score(X_TEST, Y_TEST[:, :1]) > 0.9
    assert plus().fit(x, y, weight[::-1]).score(X_TEST, 1 - Y_TEST[:, :1]) > 0.9
    without = plus().fit(x, y, weight.round()).decision_function(X_TEST)
    np.testing.assert_array_equal(without, plus().fit(X, Y[:, :1]).decision_function(X_TEST))


@pytest.mark.parametrize(
    ("x", "y", "deciding"), [(X, Y, [1]), (*texts(400, 1), range(100, 120))], ids=["table", "words"]
)
def test_an_explanation_adds_up_and_finds_the_deciding_features(x, y, deciding):
    model = plus().fit(x, y)
    shares, baseline = model.explain(x, "label1")
    np.testing.assert_allclose(shares.sum(axis=1) + baseline, model.decision_function(x)[:, 1])
    gaps = shares[y[:, 1] == 1].mean(axis=0) - shares[y[:, 1] == 0].mean(axis=0)
    assert gaps[deciding].sum() > 0.6 * gaps.sum() > 0
    centred, usual = model.explain(x[:5], 1, background=x)
    assert usual == pytest.approx(model.decision_function(x)[:, 1].mean())
    np.testing.assert_allclose(centred.sum(axis=1) + usual, model.decision_function(x[:5])[:, 1])
    with pytest.raises(InputError, match="no label 'label9'"):
        model.explain(x, "label9")


def test_without_its_learning_state_it_only_predicts():
    model = plus().fit(X, Y)
    light = model.without_learning_state()
    np.testing.assert_array_equal(light.predict_proba(X), model.predict_proba(X))
    assert len(pickle.dumps(light)) < len(pickle.dumps(model)) / 10
    with pytest.raises(InputError, match="without its learning state"):
        light.partial_fit(X_TEST, Y_TEST)
    model.partial_fit(X_TEST, Y_TEST)


def test_a_model_of_the_first_release_takes_a_stream():
    folder = Path(__file__).parents[1] / "released" / "0.1.0"
    model = pickle.loads(gzip.decompress((folder / "DOSAPlusClassifier.pkl.gz").read_bytes()))
    x = np.random.default_rng(0).normal(size=(600, model.n_features_in_))
    y = x[:, :3] > 0
    before = model.score(x[300:], y[300:])
    with pytest.raises(InputError, match="earlier release"):
        model.predict_proba(x)
    assert model.partial_fit(x[:1], y[:1]).score(x[300:], y[300:]) > before - 0.02
    assert stream(model, x[1:300], y[1:300], 50).score(x[300:], y[300:]) > max(before, 0.9)
    assert np.mean((model.predict_proba(x[300:]) - y[300:]) ** 2) < 0.1


@pytest.mark.parametrize(
    "argument",
    [
        {"n_neurons": -1},
        {"n_levels": 0},
        {"spacing": "log"},
        {"ridges": 1.0},
        {"ridges": [0]},
        {"other_rows": "no"},
    ],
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
