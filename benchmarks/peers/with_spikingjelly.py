"""DOSA with `fmm`, as one would write it with SpikingJelly alone."""

from functools import cache

import torch
from spikingjelly.activation_based import encoding, functional, layer, neuron
from torch import nn

STEPS, BATCH = 10, 32


def focal_margin(difference, y, margins):
    gap = y * difference - margins
    return (y.abs() * (-gap).exp().clamp(min=1e-3).detach() * gap.square()).sum()


class FocalMargin(nn.Module):
    """This peer's loss, as a user would hand it to `DOSAClassifier`."""

    def start_task(self, Y):
        self.margins = nn.Parameter(torch.ones(Y.shape[1]))

    def forward(self, positive, negative, targets):
        return focal_margin(positive - negative, targets, self.margins)


class Network(nn.Module):
    def __init__(self, n_features, n_layers, n_neurons, n_labels):
        super().__init__()
        self.hidden = nn.Sequential()
        for index in range(n_layers):
            self.hidden.append(layer.Linear(n_neurons if index else n_features, n_neurons))
            self.hidden.append(neuron.ParametricLIFNode())
        self.outputs = layer.Linear(n_neurons, 2 * n_labels)
        self.margins = nn.Parameter(torch.ones(n_labels))
        self.encoder = encoding.PoissonEncoder()
        functional.set_step_mode(self, "m")

    def forward(self, x):
        spikes = self.encoder(x.expand(STEPS, *x.shape))
        positive, negative = self.outputs(self.hidden(spikes)).cumsum(0).tanh().mean(0).chunk(2, 1)
        return positive - negative


def batch_loss(network, x, y):
    return focal_margin(network(x), y, network.margins)


@cache
def compiled_loss(*_shape):
    torch.compiler.reset()
    return torch.compile(batch_loss, dynamic=False)


def fit(X, Y, n_layers, n_neurons, n_epochs, *, compiled=False):
    """Train on scaled rows, and return a function that predicts."""
    torch.manual_seed(0)
    shape = X.shape[1], n_layers, n_neurons, Y.shape[1]
    network = Network(*shape)
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3, fused=True)
    loss = compiled_loss(*shape) if compiled else batch_loss
    # A blank last row fills the short batch, so that there is one shape to compile.
    x, y = (nn.functional.pad(torch.tensor(a).float(), (0, 0, 0, 1)) for a in (X, 2.0 * Y - 1))
    filler = torch.full((-len(X) % BATCH if compiled else 0,), len(X))
    for _ in range(n_epochs):
        for rows in torch.cat([torch.randperm(len(X)), filler]).split(BATCH):
            functional.reset_net(network)
            optimizer.zero_grad()
            loss(network, x[rows], y[rows]).backward()
            optimizer.step()

    def predict(rows):
        functional.reset_net(network)
        with torch.no_grad():
            return (network(torch.tensor(rows)) > 0).numpy()

    return predict
