"""The fused kernel against the torch definition, and that against the equations."""

from functools import partial

import numpy as np
import pytest
import torch

from dosa.sequences.fused import FusedNetwork
from dosa.sequences.network import SpikingNetwork
from dosa.sequences.neuron import AdaptiveLIF


def build(kind, n_channels=3, n_labels=2, n_layers=1, n_neurons=8, adaptive=True, **options):
    torch.manual_seed(0)
    options = {"n_delays": 1, "recurrent": True, "dropout": 0.0} | options
    neuron = partial(AdaptiveLIF, adaptive=adaptive)
    return kind(n_channels, n_labels, n_layers, n_neurons, neuron, **options)


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"n_layers": 2, "n_neurons": 36, "dropout": 0.3},
        {"n_channels": 17, "n_labels": 45, "n_neurons": 21, "n_delays": 4},
        {"n_layers": 3, "n_neurons": 130, "recurrent": False},
        {"n_neurons": 50, "adaptive": False, "n_labels": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_rows", [1, 7])
def test_the_kernel_gives_the_definitions_logits_state_and_gradients(shape, n_rows):
    found = []
    for kind in SpikingNetwork, FusedNetwork:
        network = build(kind, **shape)
        inputs = 3 * torch.randn(40, n_rows, shape.get("n_channels", 3)).relu()
        _, state, _ = network(inputs[:15], torch.zeros(n_rows, network.state_size))
        logits, state, _ = network(inputs[15:], state.detach())
        (logits * torch.randn(logits.shape)).sum().backward()
        gradients = {name: each.grad for name, each in network.named_parameters()}
        found.append({"logits": logits, "state": state, **gradients})
    for name, expected in found[0].items():
        size = expected.abs().max().item()
        assert size > 0, name
        torch.testing.assert_close(found[1][name], expected, rtol=0, atol=2e-4 * size, msg=name)


def test_the_definition_follows_the_equations():
    network = build(SpikingNetwork).double().eval()
    inputs = 4 * np.random.default_rng(0).normal(size=(60, 3))
    with torch.no_grad():
        state = torch.zeros(1, network.state_size).double()
        logits, _, fired = network(torch.from_numpy(inputs)[:, None], state)
    weights = {name: each.numpy() for name, each in network.state_dict().items()}
    places = 1 / (1 + np.exp(-weights["layers.0.neuron.places"]))
    tau_u, tau_w = 0.5 * 50 ** places[0], 4 * 75 ** places[1]
    (a, b), alpha, beta = 0.7 * tau_w * places[2:] ** 4, np.exp(-1 / tau_u), np.exp(-1 / tau_w)
    retention = np.exp(-1 / (0.1 * 1000 ** (1 / (1 + np.exp(-weights["places"])))))
    W = weights["layers.0.gain"] * weights["layers.0.weight"][0]
    u, w, s, y = np.zeros(8), np.zeros(8), np.zeros(8), np.zeros((2, 2))
    for step, x in enumerate(inputs):
        current = x @ W + s @ weights["layers.0.weight_recurrent"] + weights["layers.0.bias"]
        u = alpha * u + (1 - alpha) * (current - w)
        s = 1.0 * (u > 1)
        u = u * (1 - s)
        w = beta * w + (1 - beta) * (a * u + b * s)
        y = retention * y + (1 - retention) * np.tensordot(s, weights["weight"], 1)
        np.testing.assert_array_equal(fired[step, 0, 0], s)
        np.testing.assert_allclose(logits[step, 0], y[0] - y[1], atol=1e-9)
    assert 0.02 < fired.double().mean() < 0.5
