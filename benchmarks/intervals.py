"""The CPU time that the report's intervals take for one method, at the catalogue's sizes.

    python benchmarks/intervals.py

The predictions are random, with three seeds. The report pays this once for each method, and for
mAP in a class-incremental study about three times that, since it scores after every task.
"""

import time
from collections import Counter

import numpy as np
from dosa_pipeline.report.stats import resampling
from dosa_pipeline.report.stats.bootstrap import over_runs, row_picks

from dosa.datasets.catalogue import catalogue

N_SEEDS = 3


def main() -> None:
    random, total = np.random.default_rng(0), Counter[str]()
    print(f"{'data set':18}{'rows':>6}{'labels':>8}{'macro F1, s':>13}{'mAP, s':>8}")
    for name, entry in catalogue().items():
        if entry.kind == "sequences":
            continue
        shape = entry.test_rows, entry.n_labels
        truth = (random.random(shape) < min(0.4, 0.02 + 1.5 / entry.n_labels)).astype(np.int8)
        scores = truth + random.normal(size=(N_SEEDS, *shape)).astype(np.float32)
        seconds = {}
        for metric in ("macro_f1", resampling.MAP):
            picks = row_picks(name, len(truth), resampling.affordable_draws(metric, truth.size))
            start = time.process_time()
            if metric == resampling.MAP:
                drawn = [resampling.mean_average_precision(picks, truth, each) for each in scores]
            else:
                drawn = resampling.f1_scores(picks, truth, scores > 1, 0)[metric]
            over_runs(name, np.array(drawn))
            seconds[metric] = time.process_time() - start
        total.update(seconds)
        print(f"{name:18}{shape[0]:6}{shape[1]:8}" + "{:13.2f}{:8.2f}".format(*seconds.values()))
    print(f"{'all':32}" + "{:13.2f}{:8.2f}".format(*total.values()))


if __name__ == "__main__":
    main()
