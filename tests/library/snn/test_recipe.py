"""The recommended network, and each of its ingredients."""

import pickle

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.base import clone

from dosa import DOSAClassifier, InputError, SEAClassifier, load_model, save_model
from dosa._numerics.epochs import learning_rates
from dosa.snn.fused.buffers import layer_input
from dosa.snn.fused.trainer import FusedTrainer

rng = np.random.default_rng(0)
X = rng.normal(size=(900, 12))
CHANCES = 1 / (1 + np.exp([0, 3.5] - 1.2 * X[:, :2]))  # the second is rare, and seldom above half
Y = rng.random(CHANCES.shape) < CHANCES
WORDS = sparse.csr_array(rng.poisson(0.06, (200, 80)).astype(float))
TOPICS = WORDS[:, :20].toarray().reshape(200, 2, 10).any(axis=2)


def small(kind=DOSAClassifier, **arguments):
    return kind.recommended(**{"n_neurons": 32, "n_epochs": 15, "random_state": 0} | arguments)


def test_keywords_override_the_recipe_and_the_constructor_stays_the_papers():
    model = clone(SEAClassifier.recommended(n_steps=7))
    assert (type(model), model.n_steps, model.old_labels) == (SEAClassifier, 7, "soft")
    assert model.weight_decay < DOSAClassifier.recommended().weight_decay
    assert (model.dual_output, model.neuron) == (True, "plif")
    assert (DOSAClassifier().threshold_folds, DOSAClassifier().dropout) == (0, 0)
    assert not hasattr(DOSAClassifier(), "predict_proba")


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_probabilities_are_near_the_true_ones(engine):
    model = small(engine=engine, threshold_folds=0, input_dropout=0.1, batch_size=128).fit(X, Y)
    error = np.abs(model.predict_proba(X) - CHANCES).mean()
    assert error < 0.6 * np.abs(CHANCES.mean(axis=0) - CHANCES).mean()


def test_thresholds_find_a_rare_label_and_leave_the_network_alone():
    tuned, plain = (small(threshold_folds=n).fit(X[:600], Y[:600]) for n in (3, 0))
    np.testing.assert_array_equal(tuned.predict_proba(X), plain.predict_proba(X))
    assert tuned.score(X[600:], Y[600:]) > plain.score(X[600:], Y[600:]) + 0.05
    positive, negative = tuned.to_spikingjelly()(torch.from_numpy(tuned.encode(X)))
    expected = (positive - negative).detach().numpy() - tuned.thresholds_
    assert np.isclose(tuned.decision_function(X), expected, atol=1e-4).mean() > 0.99


def test_thresholds_come_from_rows_that_were_not_trained_on():
    """A network that memorises noise, seen twice, would put its threshold between the classes."""
    rows, noise = np.tile(X[:100], (2, 1)), np.tile(rng.random((100, 1)) < 0.5, (2, 1))
    memorises = {"weight_decay": 0, "input_dropout": 0, "n_neurons": 128, "n_epochs": 100}
    model = small(**memorises).fit(rows, noise)
    assert ((model.predict_proba(rows) > 0.5) == noise).mean() > 0.95
    assert model.thresholds_ < -1.5  # on new rows, saying yes to all is best


@pytest.mark.parametrize(
    ("old_labels", "stays"), [("soft", True), ("ignore", True), ("hard", False)]
)
def test_an_old_threshold_stays_unless_every_row_has_a_hard_target(old_labels, stays):
    model = small(SEAClassifier, old_labels=old_labels).fit_task(X[:400], Y[:400, 1:])
    (before,) = model.thresholds_
    old, new = model.fit_task(X[400:], Y[400:, :1]).thresholds_
    assert (old == before) == stays
    assert new != 0


@pytest.mark.parametrize("rows", [X[:1], X[:2], np.ones((9, 3))], ids=["one", "two", "equal"])
def test_too_few_rows_for_the_folds_still_fit(rows):
    assert np.isfinite(small().fit(rows, Y[: len(rows)]).decision_function(rows)).all()


def test_sparse_and_dense_rows_give_the_same_model_and_scores():
    model = small().fit(WORDS, TOPICS)
    scores = model.decision_function(WORDS)
    assert model.score(WORDS, TOPICS) > 0.85
    np.testing.assert_array_equal(model.decision_function(WORDS.toarray()[::-1])[::-1], scores)
    np.testing.assert_array_equal(
        small().fit(WORDS.toarray(), TOPICS).decision_function(WORDS), scores
    )


@pytest.mark.parametrize(("rows", "targets"), [(X, Y), (WORDS, TOPICS)], ids=["zscore", "tfidf"])
def test_a_saved_or_pickled_model_keeps_its_scaling_and_thresholds(rows, targets, tmp_path):
    model = small(n_epochs=2).fit(rows, targets)
    save_model(model, tmp_path / "model.dosa")
    for copy in (load_model(tmp_path / "model.dosa"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.decision_function(rows), model.decision_function(rows))


@pytest.mark.parametrize("readout", ["last", "mean"])
def test_prior_biases_start_at_each_labels_share(readout):
    still = {"learning_rate": 1e-9, "n_epochs": 1, "n_layers": 0, "threshold_folds": 0}
    found = small(readout=readout, **still).fit(0 * X, Y).predict_proba(X[:1])[0]
    assert found == pytest.approx(Y.mean(axis=0), abs=0.003 if readout == "last" else 0.05)


def test_weight_decay_shrinks_the_weights_alone():
    step = {"schedule": "constant", "n_epochs": 1, "batch_size": 900, "threshold_folds": 0}
    start = small(**step, learning_rate=1e-12).fit(X, Y).weights_
    free, decayed = (small(**step, weight_decay=d, learning_rate=0.01).fit(X, Y) for d in (0, 5))
    for name, array in start.items():
        expected = 0.05 * array * name.endswith(".weight")
        np.testing.assert_allclose(
            free.weights_[name] - decayed.weights_[name], expected, atol=1e-6
        )


def test_one_cycle_is_torchs():
    settings = small(batch_size=1, learning_rate=1, n_epochs=5)._settings().training
    found = np.concatenate([learning_rates(settings, 100, epoch) for epoch in range(5)])
    optimizer = torch.optim.SGD([torch.zeros(1)])
    cycle = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1, total_steps=500, div_factor=1e6)
    for rate in found[:-1]:
        assert rate == pytest.approx(cycle.get_last_lr()[0], abs=0.01)
        optimizer.step()
        cycle.step()


@pytest.mark.parametrize("density", [1, 0.1])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(job, density):
    cells = 1.0 * (np.arange(2000) < 2000 * density) * np.ones((64, 1))
    shares = {"dropout": 0.25, "input_dropout": 0.4}
    settings, rows, (start,) = job(
        X=cells, encoder="direct", n_neurons=200, batch_size=64, **shares
    )
    fused = FusedTrainer(settings, rows, start)
    fused.run(np.array([[np.arange(64)]]), np.zeros(1)[None])
    inputs = layer_input(fused._net, fused._works[0], 0, 64)[0, :, :200]
    masks = np.vstack([inputs.ravel(), fused._works[0].masks[:, : 64 * 200]])
    assert (masks == 0).mean(axis=1) == pytest.approx([0.4, 0.25, 0.25, 0.25], abs=0.02)
    assert masks.mean(axis=1) == pytest.approx(1, abs=0.03)
    assert np.abs(np.corrcoef(masks) - np.eye(4)).max() < 0.04
    assert np.abs(np.corrcoef(inputs) - np.eye(64)).max() < 0.35


def test_listed_inputs_fire_at_their_rates_independently_in_each_step(job):
    cells = np.pad(np.tile([1, 0.7, 0.1], (2000, 1)), [(0, 0), (0, 30)])
    settings, rows, (start,) = job(X=cells, batch_size=2000, n_layers=0)
    fused = FusedTrainer(settings, rows, start)
    fused.run(np.array([[np.arange(2000)]]), np.zeros(1)[None])
    spikes = layer_input(fused._net, fused._works[0], 0, 2000)
    assert fused._net.listed
    assert spikes.mean(axis=(0, 1)) == pytest.approx(cells[0], abs=0.015)
    assert np.abs(np.corrcoef(spikes[..., 1]) - np.eye(10)).max() < 0.1


def test_a_steady_current_is_counted_once():
    model = small(n_epochs=1).fit(X, Y)
    assert model.count_operations(X)["multiply_accumulates"] == 12 * 32 + 12


@pytest.mark.parametrize(
    "arguments",
    [{"dropout": 1}, {"threshold_folds": 1}, {"weight_decay": -1}, {"schedule": "cosine"}],
    ids=str,
)
def test_a_bad_ingredient_is_named(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        small(**arguments).fit(X, Y)
