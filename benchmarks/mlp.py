"""The fused engine beside a torch MLP of the same size with fused Adam, on one thread.

Each trains for three epochs in batches of 64, with 256 hidden units. Times are CPU seconds, the
least of some turns. Ours are whole calls of `fit`; the MLP's leave out the scaling and conversion
of its rows. On sparse sets the MLP counts with the faster of a dense and a sparse first layer.
"""

import argparse
import time
from functools import partial
from statistics import geometric_mean

import torch
from scipy import sparse
from torch import nn

from dosa import DOSAClassifier
from dosa.datasets import load

EPOCHS, BATCH, WIDTH = 3, 64, 256
SIZE = {"n_layers": 1, "n_neurons": WIDTH, "n_steps": 4, "batch_size": BATCH, "n_epochs": EPOCHS}
OURS = {
    "fmm_balanced": DOSAClassifier(**SIZE, loss="fmm_balanced", random_state=0),
    "recommended": DOSAClassifier.recommended(**SIZE, threshold_folds=0, random_state=0),
}


def train(first, batch_of, Y):
    rest = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, Y.shape[1]))
    optimizer = torch.optim.Adam([*first.parameters(), *rest.parameters()], fused=True)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(Y)).split(BATCH):
            optimizer.zero_grad()
            logits = rest(first(*batch_of(rows)))
            nn.functional.binary_cross_entropy_with_logits(logits, Y[rows]).backward()
            optimizer.step()


def dense_mlp(X, Y):
    train(nn.Linear(X.shape[1], WIDTH), lambda rows: [X[rows]], Y)


def sparse_mlp(X, Y):
    def batch_of(rows):
        batch = X[rows.numpy()]
        return map(torch.from_numpy, (batch.indices, batch.indptr[:-1], batch.data))

    train(nn.EmbeddingBag(X.shape[1], WIDTH, mode="sum"), batch_of, Y)


def seconds(fit):
    start = time.process_time()
    fit()
    return time.process_time() - start


def measure(name, turns):
    data = load(name)
    X, Y = data.X_train.astype("float32"), torch.tensor(data.Y_train).float()
    fits = {key: partial(model.fit, data.X_train, data.Y_train) for key, model in OURS.items()}
    if sparse.issparse(X):
        fits["sparse MLP"] = partial(sparse_mlp, X, Y)
    fits["dense MLP"] = partial(
        dense_mlp, torch.tensor(X.toarray() if sparse.issparse(X) else X), Y
    )
    times = [{key: seconds(fit) for key, fit in fits.items()} for _ in range(turns)]
    return {key: min(turn[key] for turn in times) for key in fits}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["bibtex", "ng20", "eukaryote_go"])
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    ratios = {key: [] for key in OURS}
    for name in options.sets:
        times = measure(name, options.turns)
        print(name, ", ".join(f"{key} {value:.3f} s" for key, value in times.items()), flush=True)
        for key, values in ratios.items():
            values.append(min(t for k, t in times.items() if k not in OURS) / times[key])
    for key, values in ratios.items():
        each = ", ".join(f"{value:.1f}" for value in values)
        print(f"{key}: {geometric_mean(values):.1f} times as fast as the MLP ({each})")


if __name__ == "__main__":
    main()
