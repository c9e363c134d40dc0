"""Test scores and CPU time of the four quick baselines: `baselines.py [CLASS ...] [SET ...]`."""

import pickle
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from dosa import baselines, datasets, metrics

CLASSES = ["CosineKernelRidge", "TfidfLogistic", "MLP", "ExtraTrees"]
SETS = [
    "flags",
    "foodtruck",
    "yeast",
    "emotions",
    "birds",
    "gpositive",
    "gnegative",
    "plant",
    "human",
    "virus",
    "scene",
]


def measure(model, data):
    started = time.process_time()
    scores = model.fit(data.X_train, data.Y_train).decision_function(data.X_test)
    return (
        metrics.macro_f1(data.Y_test, scores > 0),
        metrics.mean_average_precision(data.Y_test, scores),
        time.process_time() - started,
        len(pickle.dumps(model)) / 1e6,
    )


def main(words):
    sets = {name: datasets.load(name) for name in [w for w in words if w not in CLASSES] or SETS}
    print("| class | set | macro F1 | mAP | CPU seconds | MB |\n" + "|---" * 6 + "|")
    for kind in [word for word in words if word in CLASSES] or CLASSES:
        model, rows = getattr(baselines, kind)(), []
        if hasattr(model, "random_state"):
            model.set_params(random_state=0)
        for name, data in [*sets.items(), ("mean", None)]:
            rows.append(measure(model, data) if data else np.mean(rows, axis=0))
            figures = "{:.3f} | {:.3f} | {:.1f} | {:.1f}".format(*rows[-1])
            print(f"| {kind} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
