"""Last mAP of the continual strategies, class by class, in one label order with five seeds."""

import pickle
import time

import numpy as np
from sklearn.base import clone

from dosa import SEAClassifier, datasets, metrics
from dosa.continual import EWC, L3A, FineTuning, LwF, Replay, class_incremental

SETS = ["emotions", "scene", "enron", "medical"]
SEEDS = range(5)
NETWORK = SEAClassifier(n_layers=1, n_neurons=64, loss="fmm_balanced")
LEARNERS = {
    "FineTuning, negative": FineTuning(NETWORK, old_labels="negative"),
    "FineTuning": FineTuning(NETWORK),
    "LwF": LwF(NETWORK),
    "EWC": EWC(NETWORK),
    "Replay": Replay(NETWORK),
    "L3A": L3A(),
}


def measure(learner, data):
    """The last mAP, the CPU seconds and the pickled megabytes."""
    started = time.process_time()
    tasks = class_incremental(data.Y_train, data.Y_test, label_order=0)
    for task in tasks:
        learner.fit_task(data.X_train[task.rows], data.Y_train[task.rows][:, task.labels])
    seconds = time.process_time() - started
    rows, labels = tasks[-1].test_rows, np.concatenate([task.labels for task in tasks])
    scores = learner.decision_function(data.X_test[rows])
    last = metrics.mean_average_precision(data.Y_test[rows][:, labels], scores)
    return last, seconds, len(pickle.dumps(learner)) / 1e6


def main():
    sets = [datasets.load(name) for name in SETS]
    print(f"| strategy | {' | '.join(SETS)} | mean ± standard error | CPU seconds | MB |")
    print("|---" * (len(SETS) + 4) + "|")
    for name, learner in LEARNERS.items():
        copies = [clone(learner).set_params(random_state=seed) for seed in SEEDS]
        runs = np.array([[measure(clone(copy), data) for data in sets] for copy in copies])
        last, (mean, seconds, megabytes) = runs[..., 0], runs.mean(axis=(0, 1))
        error = last.mean(axis=1).std(ddof=1) / np.sqrt(len(SEEDS))
        by_set = " | ".join(f"{value:.3f}" for value in last.mean(axis=0))
        figures = f"{mean:.3f} ± {error:.3f} | {seconds:.1f} | {megabytes:.1f}"
        print(f"| {name} | {by_set} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
