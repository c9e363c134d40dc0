"""The batched training against a plain one with torch's own layers.

Without dropout and with one batch an epoch, only the starting weights are random, and the plain
version is handed those. Both train in float64: the bias of a unit that is always active before
the batch norm has only rounding for a gradient, which Adam blows up in float32.
"""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import mse_loss

from dosa import CIFDMClassifier
from dosa.cifdm import adam, descent
from dosa.cifdm.network import Network

EPOCHS, RATE, WIDTH = 12, 0.03, 5


class PlainCIFDM:
    def __init__(self, draws):
        self.draws = draws
        self.bank, self.pioneer = (
            nn.Sequential(self.linear(f"{side}_encoder"), nn.ReLU()) for side in ("bank", "pioneer")
        )
        self.bank_head, self.pioneer_head = (
            nn.Sequential(self.linear(f"{side}_hidden"), nn.ReLU(), nn.Identity(), nn.Sigmoid())
            for side in ("bank", "pioneer")
        )
        self.fusion = nn.Sequential(self.linear("fusion"), nn.ReLU(), nn.BatchNorm1d(WIDTH)).eval()
        self.fusion.double()
        self.self_trainings = 0

    def linear(self, name):
        weight, bias = self.draws[name].pop(0)
        layer = nn.Linear(*weight.shape)
        layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
        return layer.double()

    def train(self, parts, loss, epochs, decay):
        parts = nn.ModuleList(parts).train()
        optimizer = torch.optim.Adam(parts.parameters(), lr=RATE, weight_decay=decay)
        for _ in range(epochs):
            optimizer.zero_grad()
            loss().backward()
            optimizer.step()
        parts.eval()

    def old(self, x):
        return self.bank_head(self.bank(x))

    def fused(self, x):
        return self.fusion(torch.cat([self.pioneer(x), self.bank(x)], 1))

    def first(self, x, y):
        self.bank_head[2] = self.linear("bank_output")
        parts = [self.bank, self.bank_head]
        self.train(parts, lambda: plus_correlation(asymmetric, self.old(x), y, 1), EPOCHS, 1e-7)

    def later(self, x, y):
        def self_training():
            live = self.old(x)
            return plus_correlation(asymmetric, live, torch.where(sure, belief.round(), live))

        def pioneering():
            return plus_correlation(asymmetric, self.pioneer_head(self.fused(x)), y)

        belief = self.old(x).detach()
        sure = (belief < 0.01) | (belief > 0.9)
        if sure.any():
            self.self_trainings += 1
            self.train([self.bank, self.bank_head], self_training, 1, 1e-8)
        self.pioneer_head[2] = self.linear("pioneer_output")
        self.train([self.pioneer, self.fusion, self.pioneer_head], pioneering, EPOCHS, 0)

    def merge(self, x, y):
        def towards_target(embed):
            return lambda: plus_correlation(distillation, self.bank_head(embed(x)), target)

        target = torch.cat([self.old(x).detach(), y], 1)
        self.bank_head[2] = self.linear("bank_output")
        self.train([self.fusion, self.bank_head], towards_target(self.fused), EPOCHS, 0)
        fused = self.fused(x).detach()
        self.train([self.bank], lambda: mse_loss(self.bank(x), fused), 15, 1e-7)
        self.train([self.bank, self.bank_head], towards_target(self.bank), EPOCHS, 1e-7)

    def hand_over(self, x):
        self.train([self.pioneer], lambda: mse_loss(self.pioneer(x), self.bank(x)), 5, 1e-7)


def asymmetric(p, y):
    yes, no = p.sigmoid(), 1.05 - p.sigmoid()
    focus = (1 - y * yes - (1 - y) * no) ** (6 - 5 * y)
    return -((y * yes.log() + (1 - y) * no.log()) * focus).sum()


def distillation(p, y):
    return -(y**8 * p.clamp(min=1e-8).log()).sum()


def plus_correlation(loss, p, y, weight=30):
    total = loss(p, y)
    for row, truth in zip(p, y, strict=True):
        if truth.sum() == 0:
            total = total + (row - 1).exp().mean()
        elif truth.sum() == len(truth):
            total = total + weight * (-row).exp().mean()
        else:
            pairs = ((1 + (weight - 1) * truth) * truth**2)[:, None] * (1 - truth)
            pairs = pairs * (row - row[:, None]).exp()
            total = total + pairs.sum() / (truth.sum() * (1 - truth).sum())
    return total


@pytest.fixture
def draws(monkeypatch):
    drawn, draw_layer = {}, Network.draw_layer

    def recording(network, layer, *arguments):
        draw_layer(network, layer, *arguments)
        start = network.arrays[f"{layer}.weight"], network.arrays[f"{layer}.bias"]
        drawn.setdefault(layer, []).append(start)

    monkeypatch.setattr(Network, "draw_layer", recording)
    monkeypatch.setattr(descent, "_DROPOUT", 0.0)
    return drawn


def test_three_tasks_end_as_in_a_plain_implementation(make_tasks, draws, monkeypatch):
    monkeypatch.setattr(adam, "upload", lambda array, device: array.astype(np.float64))
    tasks = [(4 * X - 2, Y) for X, Y in make_tasks(24)]
    model = CIFDMClassifier(
        embedding_size=WIDTH, n_epochs=EPOCHS, learning_rate=RATE, scaling="none", random_state=0
    )
    for X, Y in tasks:
        model.fit_task(X, Y)

    plain = PlainCIFDM(draws)
    first, second, third = ([torch.tensor(part).double() for part in task] for task in tasks)
    plain.first(*first)
    plain.hand_over(first[0])
    plain.later(*second)
    plain.merge(*second)
    plain.hand_over(second[0])
    plain.later(*third)

    assert plain.self_trainings
    x = first[0]
    for readout, encoder in (("bank", plain.bank), ("published", plain.pioneer)):
        expected = torch.cat([plain.bank_head(encoder(x)), plain.pioneer_head(plain.fused(x))], 1)
        scores = model.set_params(readout=readout).decision_function(tasks[0][0])
        np.testing.assert_allclose(torch.tensor(scores).sigmoid(), expected.detach(), atol=1e-4)
