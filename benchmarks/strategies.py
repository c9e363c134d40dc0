"""Last mAP of the continual strategies, class by class, in one label order with five seeds."""

import pickle
import time

import numpy as np
from sklearn.base import clone

from dosa import SEAClassifier, datasets, metrics
from dosa.continual import EWC, L3A, FineTuning, LwF, Replay, class_incremental

SETS = ["emotions", "scene", "enron", "medical"]
SEEDS = range(5)
NETWORKS = {
    "small": SEAClassifier(n_layers=1, n_neurons=64, loss="fmm_balanced"),
    "recommended": SEAClassifier.recommended(threshold_folds=0),  # mAP needs no thresholds
}


def learners():
    for name, network in NETWORKS.items():
        yield f"FineTuning, negative | {name}", FineTuning(network, old_labels="negative")
        for strategy in (FineTuning, LwF, EWC, Replay):
            yield f"{strategy.__name__} | {name}", strategy(network)
        yield f"Replay, negative | {name}", Replay(network, unshown="negative")
    yield "L3A |", L3A()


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
    print(f"| strategy | network | {' | '.join(SETS)} | mean ± s.e. | CPU seconds | MB |")
    print("|---" * (len(SETS) + 5) + "|")
    for name, learner in learners():
        copies = [clone(learner).set_params(random_state=seed) for seed in SEEDS]
        runs = np.array([[measure(clone(copy), data) for data in sets] for copy in copies])
        last, (mean, seconds, megabytes) = runs[..., 0], runs.mean(axis=(0, 1))
        error = last.mean(axis=1).std(ddof=1) / np.sqrt(len(SEEDS))
        by_set = " | ".join(f"{value:.3f}" for value in last.mean(axis=0))
        figures = f"{mean:.3f} ± {error:.3f} | {seconds:.1f} | {megabytes:.1f}"
        print(f"| {name} | {by_set} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
