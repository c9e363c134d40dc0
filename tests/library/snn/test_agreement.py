"""The fused kernels and the stacked torch step against SpikingJelly and autograd."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from dosa import DOSAClassifier, SEAClassifier
from dosa._numerics.loss_switches import LOSSES
from dosa.losses import MarginLoss
from dosa.snn.fused.buffers import layer_input, named_views
from dosa.snn.fused.trainer import FusedTrainer
from dosa.snn.torch.building import build_network
from dosa.snn.torch.draws import KeyedWords
from dosa.snn.torch.encoding import encode
from dosa.snn.torch.objective import Objective
from dosa.snn.torch.stacking import StackedSeeds
from dosa.snn.torch.trainer import TorchTrainer


def few_features(n_rows, sure=0.0):
    """Rows that are mostly zero; the share `sure` of their values is 1."""
    rng = np.random.default_rng(0)
    return (rng.random((n_rows, 60)) + sure).clip(0, 1) * (rng.random((n_rows, 60)) < 0.08)


def assert_close(found, expected, name, tolerance=1e-4):
    expected = np.asarray(expected)
    scale = np.abs(expected).max()
    assert scale > 0, f"{name} is all zero, which proves nothing"
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, err_msg=name)


def assert_one_batch_agrees(settings, rows, starts):
    (start,) = starts
    n_rows, n_labels = start.targets.shape
    fused = FusedTrainer(replace(settings, optimizer="sgd"), rows, start)
    ((value,),) = fused.run(np.array([[np.arange(n_rows)]]), np.ones(1)[None])
    net, work = fused._net, fused._works[0]

    network = build_network(settings, start.weights, seed=0)
    objective = Objective(settings, start, torch.device("cpu"))
    masks = work.masks[:, : n_rows * settings.n_neurons].reshape(-1, n_rows, settings.n_neurons)
    masks = list(torch.tensor(masks)) if settings.dropout else []
    inputs = torch.tensor(layer_input(net, work, 0, n_rows))
    outputs = network(inputs, masks)
    expected = objective(*outputs, torch.arange(n_rows))
    expected.backward()

    assert_close(work.outputs[..., :n_labels], torch.stack(outputs).detach(), "outputs", 1e-5)
    assert value == pytest.approx(expected.item(), rel=1e-4)
    gradients = named_views(net, work.gradient)
    if net.listed:  # the first layer's gradient is never stored, but one step of SGD shows it
        gradients |= {
            name: start.weights[name] - after
            for name, after in fused.weights()[0].items()
            if name.endswith("weight")
        }
    stacked = StackedSeeds(settings, starts, torch.device("cpu"))
    stacked_masks = torch.stack(masks)[:, None] if masks else None
    stacked_value = stacked.on_inputs(inputs[:, None], stacked_masks, torch.arange(n_rows)[None])
    stacked_value.backward()
    assert stacked_value.item() == pytest.approx(expected.item(), rel=1e-4)
    trained = stacked.parameters | dict(stacked.objective.named_parameters())

    for name, parameter in [*network.named_parameters(), *objective.loss.named_parameters()]:
        if parameter.requires_grad:
            # A time constant's gradient is one sum of many terms that nearly cancel.
            for found in (gradients[name], trained[name].grad.view_as(parameter)):
                assert_close(found, parameter.grad, name, 1e-3 if name[-1] == "w" else 1e-4)
    return net, work


@pytest.mark.parametrize("n_layers", [0, 1, 2, 3])
@pytest.mark.parametrize("loss", LOSSES)
def test_outputs_and_every_gradient_agree(job, loss, n_layers):
    assert_one_batch_agrees(*job(loss=loss, n_layers=n_layers))


@pytest.mark.parametrize(
    "arguments",
    [
        {"output_leak": 0.3},
        {"output_leak": 1.0},
        {"dual_output": False, "loss": "bce"},
        {"neuron": "lif"},
        {"neuron": "relu", "encoder": "direct", "n_steps": 1},
        {"encoder": "direct"},
        {"n_steps": 3, "n_neurons": 5, "n_features": 3, "n_labels": 1, "n_rows": 2},
        {"n_neurons": 10, "n_features": 440, "n_labels": 14, "n_rows": 32},
        {"n_neurons": 57, "n_layers": 2, "n_labels": 31},
        {"n_layers": 0, "n_labels": 60, "loss": "mm_exp"},
        {"n_neurons": 150, "n_layers": 2, "n_labels": 40, "encoder": "direct"},
        {"readout": "last"},
        {"readout": "last", "output_leak": 0.3, "n_layers": 0},
        {"readout": "last", "encoder": "direct", "n_layers": 0},
        {"readout": "last", "dropout": 0.4, "input_dropout": 0.2, "encoder": "direct"},
        {"dropout": 0.3, "input_dropout": 0.2},
        {"dropout": 0.3, "neuron": "relu"},
    ],
    ids=str,
)
def test_other_shapes_and_choices_agree(job, arguments):
    assert_one_batch_agrees(*job(**arguments))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"n_layers": 0, "readout": "last"},
        {"n_neurons": 70, "encoder": "direct", "input_dropout": 0.2},
        {"n_neurons": 1, "n_layers": 1, "input_dropout": 0.2},
    ],
    ids=str,
)
def test_listed_inputs_agree(job, arguments):
    net, _ = assert_one_batch_agrees(*job(X=few_features(13, sure=0.5), **arguments))
    assert net.listed


@pytest.mark.parametrize("arguments", [{}, {"dropout": 0.3}, {"readout": "last"}], ids=str)
def test_listed_spikes_agree(job, arguments):
    settings, rows, (start,) = job(n_layers=2, n_neurons=70, n_labels=33, **arguments)
    for layer in (0, 2):
        start.weights[f"backbone.{layer}.bias"] -= 1.5
    _, work = assert_one_batch_agrees(settings, rows, [start])
    assert work.listed_activity[1].any()


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_layers": 1},
        {"n_layers": 1, "optimizer": "sgd", "n_neurons": 64},
        {"n_layers": 0, "freeze_old": True},
        {"n_layers": 0, "batch_size": 1, "n_epochs": 1, "n_rows": 300},  # more steps than are kept
        {"n_layers": 1, "loss": MarginLoss(), "threshold_folds": 0},
        {"n_layers": 2, "penalised": True},
        {"n_layers": 1, "scaling": "zscore"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Values such as")
def test_whole_fits_of_the_recipe_agree_though_idle_features_are_skipped(arguments):
    arguments = {"n_neurons": 20, "n_epochs": 2, "batch_size": 8, "threshold_folds": 2} | arguments
    X, is_penalised = few_features(arguments.pop("n_rows", 50)), arguments.pop("penalised", False)
    Y, models = np.random.default_rng(1).random((len(X), 4)) < 0.3, []
    for engine in ("fused", "torch"):
        model = SEAClassifier.recommended(**arguments, engine=engine, random_state=0)
        model.set_params(
            dropout=0, input_dropout=0, weight_decay=2, old_labels="hard", learning_rate=0.002
        )
        weights = model.fit_task(X, Y[:, :2]).weights_
        penalty = {name: (0.1, 0 * w) for name, w in weights.items()} if is_penalised else None
        models.append(model.fit_task(X, Y[:, 2:], penalty=penalty))
    fused, by_torch = models
    for name, array in by_torch.weights_.items():
        np.testing.assert_allclose(fused.weights_[name], array, atol=2e-5, err_msg=name)
    np.testing.assert_allclose(fused.thresholds_, by_torch.thresholds_, atol=1e-3)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("loss", ["mm", "fmm", "fmm_online"])
@pytest.mark.parametrize("freeze_old", [False, True])
def test_whole_fits_agree_on_inputs_that_always_or_never_fire(optimizer, loss, freeze_old):
    rng = np.random.default_rng(1)
    X, Y = sparse.csr_array(rng.random((70, 12)) < 0.4), rng.random((70, 4)) < 0.3
    fused, by_torch = (
        SEAClassifier(
            n_layers=1,
            loss=loss,
            optimizer=optimizer,
            freeze_old=freeze_old,
            n_epochs=3,
            engine=engine,
            random_state=0,
        )
        .fit_task(X, Y[:, :2])
        .fit_task(X, Y[:, 2:])
        for engine in ("fused", "torch")
    )
    assert fused.weights_.keys() == by_torch.weights_.keys()
    for name, array in by_torch.weights_.items():
        np.testing.assert_allclose(fused.weights_[name], array, atol=2e-5, err_msg=name)
    np.testing.assert_allclose(fused.margin_curve_, by_torch.margin_curve_, atol=1e-5)
    np.testing.assert_allclose(fused.loss_curve_, by_torch.loss_curve_, rtol=1e-4)


def test_batched_seeds_agree_with_separate_fits(job):
    settings, rows, starts = job(
        n_seeds=3,
        n_rows=40,
        batch_size=16,
        dropout=0.2,
        input_dropout=0.1,
        weight_decay=1,
        readout="last",
    )
    rates = np.array([1e-3, 2e-3, 1e-3])
    orders = [np.random.default_rng(seed).permutation(40) for seed in range(3)]
    together = TorchTrainer(settings, rows, starts)
    losses = together.run(np.array([orders]), rates[None])[0]
    for index, start in enumerate(starts):
        alone = TorchTrainer(settings, rows, [start])
        assert alone.run(np.array([[orders[index]]]), rates[None])[0] == pytest.approx(
            [losses[index]], rel=1e-5
        )
        found = together.weights()[index] | together.loss_states()[index]
        for name, array in (alone.weights()[0] | alone.loss_states()[0]).items():
            assert found[name].shape == array.shape
            np.testing.assert_allclose(found[name], array, atol=1e-5, err_msg=name)


def test_the_spikingjelly_form_gives_the_models_scores():
    rng = np.random.default_rng(0)
    X = rng.random((100, 9))
    model = DOSAClassifier(n_layers=2, n_epochs=30, learning_rate=0.02, loss="mm", random_state=0)
    model.fit(X, X[:, :3] > 0.5)
    positive, negative = model.to_spikingjelly()(torch.from_numpy(model.encode(X)))
    assert_close(model.decision_function(X), (positive - negative).detach(), "scores")


def test_the_torch_encoder_fires_at_the_given_rates_with_a_stream_for_each_seed():
    rates = torch.tensor([0, 1, 0.01, 0.3, 0.9])
    words = KeyedWords(torch.tensor([0, 1, 0]))
    spikes = encode(DOSAClassifier()._settings(), rates.expand(3, 5001, 5), words)
    assert torch.equal(spikes[:, 0], spikes[:, 2])
    assert not torch.equal(spikes[:, 0], spikes[:, 1])
    error = (spikes[:, :2].double().mean(dim=(0, 1, 2)) - rates).abs()
    assert (error <= 4.5 * (rates * (1 - rates) / 100_020).sqrt()).all()
