"""How a fused fit and its prediction grow with the data, and what threads give a wide fit."""

import time
import tracemalloc

import numpy as np
from scipy import sparse

from dosa import DOSAClassifier, datasets


def measure(X, Y, **arguments):
    """Seconds on the clock and of the CPU, and NumPy's peak megabytes beyond the data."""
    model = DOSAClassifier(random_state=0, **arguments)
    start, cpu_start = time.perf_counter(), time.process_time()
    model.fit(X, Y).predict(X)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    tracemalloc.start()
    model.set_params(n_epochs=2).fit(X, Y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, cpu, peak / 2**20


def main():
    human = datasets.load("human")
    X, Y = human.X_train, human.Y_train
    few_per_row = sparse.random_array((len(X), 44_000), density=0.002, format="csr", rng=0).ceil()
    cases = {
        "human": (X, Y, {}),
        "10 × rows": (np.tile(X, (10, 1)), np.tile(Y, (10, 1)), {}),
        "10 × features": (np.tile(X, 10), Y, {}),
        "10 × labels": (X, np.tile(Y, 10), {}),
        "44,000 sparse features, 5 epochs": (few_per_row, Y, {"n_epochs": 5}),
        "512 neurons, 5 epochs": (X, Y, {"n_neurons": 512, "n_epochs": 5}),
        "the same on two threads": (X, Y, {"n_neurons": 512, "n_epochs": 5, "n_jobs": 2}),
    }
    measure(X, Y, n_epochs=1)  # compile
    print("| case | seconds | CPU seconds | MB beyond the data |\n|---|---|---|---|")
    for name, (rows, labels, arguments) in cases.items():
        seconds, cpu, megabytes = measure(rows, labels, **arguments)
        print(f"| {name} | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
