"""CIFDM's training time: five seeds together, as one task and as three.

python benchmarks/cifdm.py [--datasets flags yeast] [--epochs 100]

It gives seconds of CPU time, and runs unchanged on release 0.1.0.
"""

import argparse
from time import process_time

import numpy as np
from dosa.estimators.base import learn_together  # the name that both releases know
from threadpoolctl import threadpool_limits

from dosa import CIFDMClassifier, datasets


def measure(data: datasets.Dataset, n_tasks: int, n_epochs: int) -> tuple[float, float]:
    """Seconds, and the seeds' mean macro F1."""
    models = [CIFDMClassifier(n_epochs=n_epochs, random_state=seed) for seed in range(5)]
    parts = (np.array_split(np.arange(size), n_tasks) for size in data.Y_train.shape)
    with threadpool_limits(1):
        start = process_time()
        for rows, labels in zip(*parts, strict=True):
            learn_together(models, data.X_train[rows], data.Y_train[rows][:, labels], afresh=False)
        seconds = process_time() - start
    return seconds, float(np.mean([model.score(data.X_test, data.Y_test) for model in models]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", default=["flags", "yeast", "scene", "human"])
    parser.add_argument("--epochs", type=int, default=100)
    options = parser.parse_args()
    seconds, _ = measure(datasets.load("digits"), 2, 1)
    print(f"A first tiny fit, with its imports: {seconds:.1f} s\n")
    print("| set | one task, s | macro F1 | three tasks, s | macro F1 |\n|---|---|---|---|---|")
    for name in options.datasets:
        results = (measure(datasets.load(name), n_tasks, options.epochs) for n_tasks in (1, 3))
        cells = " | ".join(f"{seconds:.2f} | {f1:.3f}" for seconds, f1 in results)
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
