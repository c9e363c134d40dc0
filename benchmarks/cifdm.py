"""Seeds of CIFDM trained as one batch against the same seeds one by one, on one thread.

python benchmarks/cifdm.py [--datasets flags yeast] [--epochs 100] [--device cuda]
"""

import argparse
from statistics import geometric_mean
from time import perf_counter

import numpy as np
import torch

from dosa import CIFDMClassifier, datasets
from dosa.base import MultiLabelClassifier

NINE = "flags foodtruck emotions yeast birds gpositive gnegative plant human".split()  # noqa: SIM905


def measure(data: datasets.Dataset, batches: list[list[int]], **arguments) -> tuple[float, float]:
    """Seconds for all the batches of seeds, and the seeds' mean macro F1."""
    groups = [[CIFDMClassifier(random_state=seed, **arguments) for seed in b] for b in batches]
    start = perf_counter()
    for group in groups:
        MultiLabelClassifier.fit_together(group, data.X_train, data.Y_train, afresh=True)
    seconds = perf_counter() - start
    scores = [model.score(data.X_test, data.Y_test) for group in groups for model in group]
    return seconds, float(np.mean(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", default=NINE)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    seeds = list(range(options.seeds))
    measure(datasets.load("digits"), [seeds], n_epochs=1, device=options.device)  # warm-up
    print("| set | one by one, s | batched, s | ratio | F1 one by one | F1 batched |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name in options.datasets:
        data = datasets.load(name)
        (alone, f1_alone), (batched, f1_batched) = (
            measure(data, batches, n_epochs=options.epochs, device=options.device)
            for batches in ([[seed] for seed in seeds], [seeds])
        )
        ratios.append(alone / batched)
        times = f"{alone:.2f} | {batched:.2f} | {ratios[-1]:.1f}"
        print(f"| {name} | {times} | {f1_alone:.3f} | {f1_batched:.3f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {geometric_mean(ratios):.1f}; least: {min(ratios):.1f}")


if __name__ == "__main__":
    main()
