"""DOSA+'s figures in docs/dosa-plus.md, on one thread: python benchmarks/plus.py [PART ...]"""

import pickle
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from dosa import DOSAPlusClassifier, datasets


def plus():
    return DOSAPlusClassifier(random_state=0)


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def compare(X, Y, X_test, Y_test, batch):
    """A stream of the rows in their order, against one fit on them."""
    streamed, (at_once, seconds) = plus(), timed(plus().fit, X, Y)
    batches = np.split(np.arange(len(Y)), range(batch, len(Y), batch))
    times = [timed(streamed.partial_fit, X[rows], Y[rows])[1] for rows in batches]
    for name, model in (("stream", streamed), ("one fit", at_once)):
        brier = np.mean((model.predict_proba(X_test) - Y_test) ** 2)
        print(f"{name}: macro F1 {model.score(X_test, Y_test):.3f}, Brier score {brier:.3f}")
    print(f"{np.median(times):.3f} s a batch of {batch}, {seconds:.2f} s a fit")


def yeast():
    data = datasets.load("yeast")
    compare(data.X_train, data.Y_train, data.X_test, data.Y_test, batch=10)


def scene():
    data = datasets.load("scene")  # its file is sorted by the labels
    compare(data.X_train, data.Y_train, data.X_test, data.Y_test, batch=50)


def rising():
    X, X_test = (np.random.default_rng(seed).random((2000, 4)) for seed in (0, 1))
    X[:, 0] = np.sort(X[:, 0])
    compare(X, X[:, :1] > 0.5, X_test, X_test[:, :1] > 0.5, batch=50)


def memory():
    for name in ("human", "eukaryote_go"):
        data = datasets.load(name)
        model = plus().fit(data.X_train, data.Y_train)
        whole, light = (len(pickle.dumps(m)) / 1e6 for m in (model, model.without_learning_state()))
        print(f"{name}: {light:.1f} MB of network, {whole - light:.1f} MB of learning state")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (yeast, scene, rising, memory)}
    with threadpool_limits(1):
        plus().fit(np.eye(30), np.eye(30)[:, :2]).predict(np.eye(30))  # compiles
        for name in sys.argv[1:] or parts:
            print(f"## {name}", flush=True)
            parts[name]()
