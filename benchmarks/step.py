"""A strategy's own step beside a hand-written SpikingJelly loop, on the recipe's network."""

import time

import numpy as np
import torch
from scipy import sparse
from spikingjelly.activation_based import functional, layer, neuron
from torch import nn

from dosa import SEAClassifier, datasets
from dosa.continual import Strategy

N_EPOCHS, N_STEPS, N_NEURONS, PENALTY = 5, 4, 256, 0.1


class Frugal(Strategy):
    def step(self, step):
        outputs = step.run(step.X)
        return step.loss(outputs) + PENALTY * outputs.spikes[0].mean(dim=(0, 2)).sum()


def with_a_step(X, Y):
    network = SEAClassifier.recommended(n_epochs=N_EPOCHS, threshold_folds=0)
    Frugal(network, random_state=0).fit(X, Y)


def by_hand(X, Y):
    """The same network, loss and optimiser. The steady current is multiplied once, as ours is."""
    X = X.toarray() if sparse.issparse(X) else X
    X = torch.tensor((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-6), dtype=torch.float32)
    Y = torch.tensor(Y, dtype=torch.float32)
    current = nn.Sequential(nn.Dropout(0.4), nn.Linear(X.shape[1], N_NEURONS))
    neurons, dropout = neuron.ParametricLIFNode(step_mode="m"), layer.Dropout(0.2, step_mode="m")
    head = nn.Linear(N_NEURONS, 2 * Y.shape[1])
    network = nn.ModuleList([current, neurons, dropout, head])
    optimizer = torch.optim.AdamW(network.parameters(), 0.008, weight_decay=0.1, fused=True)
    for _ in range(N_EPOCHS):
        for rows in torch.randperm(len(X)).split(32):
            functional.reset_net(network)
            spikes = neurons(current(X[rows]).expand(N_STEPS, -1, -1))
            positive, negative = head(dropout(spikes).mean(dim=0)).tanh().chunk(2, dim=1)
            shares = (2 + positive - negative) / 4
            loss = nn.functional.binary_cross_entropy(shares, Y[rows], reduction="sum")
            (loss + PENALTY * spikes.mean(dim=(0, 2)).sum()).backward()
            optimizer.step()
            optimizer.zero_grad()


def seconds(train, data):
    start = time.process_time()
    train(data.X_train, data.Y_train)
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| set | by hand, s | a strategy's step, s | ratio |\n|---|---|---|---|")
    for name in ("yeast", "scene", "enron"):
        data = datasets.load(name)
        turns = [[seconds(train, data) for train in (by_hand, with_a_step)] for _ in range(6)]
        hand, ours = np.median(turns[1:], axis=0)  # the first turn warms up
        print(f"| {name} | {hand:.2f} | {ours:.2f} | {ours / hand:.2f} |", flush=True)
