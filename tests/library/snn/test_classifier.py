import numpy as np
import pytest
import torch
from scipy import sparse
from spikingjelly.activation_based import encoding, layer, neuron, surrogate
from torch import nn

from dosa import DOSAClassifier
from dosa._utils.errors import InputError
from dosa.datasets import load
from dosa.losses import MarginLoss
from dosa.metrics import macro_f1, micro_f1

X = np.random.default_rng(0).random((200, 6))
Y = (X[:, :2] > 0.5).astype(int)


def quick(**arguments):
    defaults = {"n_layers": 1, "loss": "mm", "n_epochs": 12, "learning_rate": 0.03}
    return DOSAClassifier(**defaults | {"random_state": 0} | arguments)


def squared_error(positive, negative, targets):
    return (targets * (positive - negative) - 1).square().sum()


def regular_spikes(rates):
    charge = rates.cumsum(dim=0).floor()
    return charge.diff(dim=0, prepend=torch.zeros_like(charge[:1]))


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_layers": 0},
        {"engine": "torch"},
        {"loss": "fmm_balanced"},
        {"loss": "fmm_online"},
        {"dual_output": False, "loss": "focal"},
        {"scaling": "standard", "output_leak": 0.5},
        {"optimizer": "sgd", "n_layers": 0, "learning_rate": 0.002},
        {"neuron": "relu", "encoder": "direct", "n_steps": 1},
        {"neuron": neuron.IFNode()},
        {"neuron": "spikingjelly.activation_based.neuron.LIFNode"},
        {"surrogate": surrogate.ATan()},
        {"encoder": regular_spikes},
        {"encoder": encoding.PoissonEncoder()},
        {"backbone": nn.Sequential(nn.Linear(6, 16), layer.Dropout(0.1), neuron.IFNode())},
    ],
    ids=lambda arguments: ",".join(arguments),
)
def test_each_option_learns_and_predicts_repeatably(arguments):
    state = torch.get_rng_state()
    model = quick(**arguments).fit(X, Y)
    assert model.score(X, Y) > 0.75  # saying yes to all scores 0.67
    scores = model.decision_function(X[:20])
    np.testing.assert_array_equal(model.decision_function(X[19::-1])[::-1], scores)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_backbone_is_copied_and_its_draws_are_seeded():
    backbone = nn.Sequential(nn.Linear(6, 8), layer.Dropout(0.5), neuron.IFNode())
    before = backbone[0].weight.clone()
    first, again = (quick(backbone=backbone, n_epochs=2).fit(X, Y) for _ in range(2))
    np.testing.assert_array_equal(first.loss_curve_, again.loss_curve_)
    assert torch.equal(backbone[0].weight, before)
    assert not torch.equal(first.to_spikingjelly().backbone[0][0].weight, before)


def test_a_surrogate_changes_the_gradient():
    plain, other = (
        quick(engine="torch", n_epochs=1, surrogate=kind).fit(X, Y)
        for kind in (None, surrogate.ATan())
    )
    assert plain.loss_curve_ != other.loss_curve_


def test_spike_trains_keep_their_timing():
    trains = np.zeros((40, 10, 1))
    is_early = np.arange(40) % 2
    trains[is_early == 1, :2], trains[is_early == 0, -2:] = 1, 1  # the same rate
    model = quick(encoder="spikes", n_layers=0, n_epochs=40).fit(trains, is_early)
    assert model.predict(trains).tolist() == is_early.tolist()
    with pytest.raises(InputError, match=r"must be \(rows, 10, features\)"):
        model.predict(trains[:, :7])


@pytest.mark.parametrize(
    ("own", "built_in"),
    [(squared_error, "mm"), (MarginLoss(), "fmm"), ("dosa.losses.MarginLoss", "fmm")],
)
def test_a_users_loss_trains_the_fused_network_as_a_built_in_one_does(own, built_in):
    model, expected = (quick(loss=loss, n_epochs=2).fit(X, Y) for loss in (own, built_in))
    assert model.capabilities().engine == "fused"
    np.testing.assert_allclose(model.loss_curve_, expected.loss_curve_, rtol=1e-3)
    if built_in == "mm":
        assert model.margins_ is None
    else:
        np.testing.assert_allclose(model.margins_, expected.margins_, rtol=1e-3)


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_sparse_rows_train_as_dense_ones_do(engine):
    signed = np.where(X > 0.6, X - 0.8, 0)  # a zero lies inside the range
    dense, packed = (
        quick(engine=engine, n_epochs=2).fit(rows, Y) for rows in (signed, sparse.csr_array(signed))
    )
    np.testing.assert_array_equal(dense.loss_curve_, packed.loss_curve_)


def test_margins_start_where_they_are_told_unless_fixed():
    def margins(**arguments):
        return quick(n_epochs=1, learning_rate=1e-9, **arguments).fit(X, Y).margins_

    assert margins(loss="fmm", initial_margin=0.25) == pytest.approx([0.25, 0.25])
    assert np.ptp(margins(loss="fmm", initial_margin="random")) > 0.01
    assert margins(loss="mm", initial_margin=0.25).tolist() == [1, 1]
    assert margins(loss="bce") is None


def test_on_noise_fmms_margins_collapse_and_the_balanced_ones_grow_with_rarity():
    noise = np.random.default_rng(1).random((200, 3)) < [0.5, 0.15, 0.03]
    plain, balanced = (
        quick(loss=loss, n_epochs=200, learning_rate=0.003).fit(X, noise).margins_
        for loss in ("fmm", "fmm_balanced")
    )
    assert np.abs(plain[:2]).max() < 0.05
    assert 0.3 < balanced[0] < balanced[1] < balanced[2]


@pytest.mark.parametrize("arguments", [{}, {"neuron": neuron.ParametricLIFNode()}])
def test_operations_equal_a_count_from_spikingjellys_spikes(arguments):
    model = quick(n_neurons=7, n_epochs=3, **arguments).fit(X, Y)
    inputs = torch.from_numpy(model.encode(X[:30]))
    entering, hidden = inputs.sum() / 30, model.to_spikingjelly().backbone(inputs).sum() / 30
    assert hidden > 0
    assert model.count_operations(X[:30]) == pytest.approx(
        {
            "parameters": (6 + 1) * 7 + 1 + (7 + 1) * 4 + 2 * 6,
            "spikes": (entering + hidden).item(),
            "accumulates": (entering * 7 + hidden * 4 + 10 * 6).item(),
            "multiply_accumulates": 6,
            "dense_operations": 10 * (6 * 7 + 7 * 4 + 6) + 6,
        }
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"loss": "fmm_gard"}, "Did you mean 'fmm_grad'"),
        ({"loss": "nowhere.loss"}, "no module 'nowhere'"),
        ({"loss": lambda positive, negative, targets: positive}, "scalar"),
        ({"loss": lambda positive, negative, targets: targets.sum()}, "no gradient"),
        ({"n_layers": -1}, "n_layers"),
        ({"output_leak": 2}, "output_leak"),
        ({"initial_margin": "rand"}, "Did you mean 'random'"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"engine": "fused", "device": "cuda"}, "engine='auto'"),
        ({"neuron": "relu", "surrogate": surrogate.ATan()}, "no effect"),
        ({"backbone": nn.Flatten(0)}, "steps, rows, features"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        quick(**arguments).fit(X, Y)


def test_a_network_too_large_for_memory_is_refused_before_it_is_built():
    with pytest.raises(InputError, match=r"GB of memory.*Lower n_neurons"):
        quick(n_layers=3, n_neurons=10**7).fit(X, Y)


@pytest.mark.parametrize("encoder", ["direct", "spikes"])
def test_a_backbone_gets_rows_in_their_own_shape(encoder):
    images = (X > 0.5).reshape(-1, 1, 2, 3)
    rows = np.stack([images] * 2, axis=1) if encoder == "spikes" else images
    backbone = nn.Sequential(layer.Conv2d(1, 8, kernel_size=2), neuron.IFNode())
    model = quick(backbone=backbone, encoder=encoder, n_steps=2, dropout=0.1).fit(rows, Y)
    assert model.score(rows[:50], Y[:50]) > 0.9
    with pytest.raises(InputError, match="shape"):
        model.predict(rows.swapaxes(-1, -2))


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        quick(loss="fmm", optimizer="sgd", learning_rate=1e30).fit(X, Y)


# Micro and macro F1 of an independent implementation: five seeds, the paper's architectures.
REFERENCE = {
    "flags": (2, 5, {"mm": (0.66, 0.45), "fmm": (0.66, 0.45)}),
    "emotions": (3, 10, {"mm": (0.57, 0.50), "fmm": (0.53, 0.47)}),
    "gpositive": (3, 20, {"mm": (0.64, 0.48), "fmm": (0.63, 0.47)}),
    "plant": (3, 20, {"mm": (0.26, 0.11), "fmm": (0.17, 0.07)}),
}


@pytest.mark.parametrize("loss", ["mm", "fmm"])
@pytest.mark.parametrize("name", REFERENCE)
def test_scores_agree_with_an_independent_implementation(real_datasets, monkeypatch, name, loss):
    monkeypatch.setenv("DOSA_DATA_MIRROR", str(real_datasets))
    data, (n_layers, n_neurons, expected) = load(name), REFERENCE[name]
    scores = []
    for seed in range(20 if n_neurons < 20 else 7):
        model = DOSAClassifier(n_layers=n_layers, n_neurons=n_neurons, loss=loss, random_state=seed)
        predicted = model.fit(data.X_train, data.Y_train).predict(data.X_test)
        scores.append([metric(data.Y_test, predicted) for metric in (micro_f1, macro_f1)])
    # Fixed bounds, so that erratic training cannot earn itself more room. `fmm` does collapse on
    # a rare seed (docs/method.md), so the typical seed and the collapses are held apart.
    room, share_collapsed = {"mm": (0.03, 0), "fmm": (0.05, 0.15)}[loss]
    assert np.median(scores, axis=0) == pytest.approx(expected[loss], abs=room)
    assert np.mean(np.array(scores)[:, 0] < expected[loss][0] / 2) <= share_collapsed
