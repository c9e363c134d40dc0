"""CPU milliseconds of the metrics beside scikit-learn's, on the shapes of two test sets."""

import time
import warnings
from functools import partial

import numpy as np
from sklearn import metrics as reference

from dosa import metrics

SHAPES = {"yeast": (917, 14, 0.3), "delicious": (3185, 983, 0.02)}  # rows, labels, true share


def milliseconds(score, *arrays, repeats):
    def once():
        start = time.process_time()
        score(*arrays)
        return time.process_time() - start

    return 1000 * min(once() for _ in range(repeats))


def main():
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    for name, (*shape, share) in SHAPES.items():
        truth = (rng.random(shape) < share).astype(np.int8)
        scores = (rng.normal(size=shape) + 2 * truth - 2).astype(np.float32)
        for ours, theirs, given in (
            (metrics.macro_f1, partial(reference.f1_score, average="macro"), scores > 0),
            (metrics.mean_average_precision, reference.average_precision_score, scores),
            (metrics.roc_auc, reference.roc_auc_score, scores),
            (metrics.ranking_loss, reference.label_ranking_loss, scores),
        ):
            print(
                f"{name:10} {ours.__name__:23} {milliseconds(ours, truth, given, repeats=5):7.2f}"
                f"   scikit-learn {milliseconds(theirs, truth, given, repeats=1):7.1f}"
            )


if __name__ == "__main__":
    main()
