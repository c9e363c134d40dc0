"""One fit of DOSA with our engines and with peers, on the paper's sets and architectures.

Each contender has a process of its own, all pinned to one CPU, and they take turns set by set.
A first fit of one epoch compiles and warms up; it is reported apart. Needs the `peers` extra.
"""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import geometric_mean, median

ARCHITECTURES = {
    "flags": (2, 5),
    "foodtruck": (2, 5),
    "emotions": (3, 10),
    "yeast": (3, 10),
    "birds": (3, 20),
    "gpositive": (3, 20),
    "plant": (3, 20),
    "gnegative": (3, 20),
    "human": (3, 20),
}
EAGER, FUSED = "SpikingJelly, eager", "fused"
PEERS = (EAGER, "SpikingJelly, compiled", "JAX")


def ours(X, Y, n_layers, n_neurons, n_epochs, *, n_seeds=1, **arguments):
    from dosa import DOSAClassifier
    from dosa.base import MultiLabelClassifier

    arguments |= {"n_layers": n_layers, "n_neurons": n_neurons, "n_epochs": n_epochs}
    models = [DOSAClassifier(**arguments, random_state=seed) for seed in range(n_seeds)]
    MultiLabelClassifier.fit_together(models, X, Y, afresh=True)
    return models[0].predict


def spikingjelly(*arguments, **options):
    from peers.with_spikingjelly import fit

    return fit(*arguments, **options)


def jax(*arguments):
    from peers.with_jax import fit

    return fit(*arguments)


CONTENDERS = {  # how to fit, and the number of seeds that this trains
    EAGER: (spikingjelly, 1),
    "SpikingJelly, compiled": (partial(spikingjelly, compiled=True), 1),
    "JAX": (jax, 1),
    FUSED: (ours, 1),
    "fused, a user's loss": (partial(ours, loss="peers.with_spikingjelly.FocalMargin"), 1),
    "torch": (partial(ours, engine="torch"), 1),
    "torch, five seeds": (partial(ours, engine="torch", n_seeds=5), 5),
}


def measure(contender, name, n_epochs):
    """Seconds a seed, seconds of warm-up, the process's peak megabytes so far, macro F1."""
    from dosa._numerics.scaling import Scaler
    from dosa.datasets import load
    from dosa.metrics import macro_f1

    (fit, n_seeds), data = CONTENDERS[contender], load(name)
    scale = Scaler.fit(data.X_train, "minmax").transform
    X, X_test = (scale(rows).astype("float32") for rows in (data.X_train, data.X_test))
    problem = X, data.Y_train, *ARCHITECTURES[name]
    seconds = []
    while len(seconds) < 2 or (len(seconds) < 6 and sum(seconds[1:]) < 3):
        start = time.perf_counter()
        predict = fit(*problem, n_epochs if seconds else 1)
        seconds.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    f1 = macro_f1(data.Y_test, predict(X_test))
    return median(seconds[1:]) / n_seeds, seconds[0], peak, f1


def summarise(seconds):
    """`seconds` holds each set's time for each contender."""
    print("\n| against eager SpikingJelly | geometric mean | least |\n|---|---|---|")
    for contender in next(iter(seconds.values())):
        ratios = [times[EAGER] / times[contender] for times in seconds.values()]
        print(f"| {contender} | {geometric_mean(ratios):.1f} | {min(ratios):.1f} |")
    ratios = [min(t[peer] for peer in PEERS if peer in t) / t[FUSED] for t in seconds.values()]
    print(f"\nFused against each set's fastest peer: {geometric_mean(ratios):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=ARCHITECTURES, default=list(ARCHITECTURES))
    parser.add_argument("--skip", nargs="+", choices={*CONTENDERS} - {EAGER, FUSED}, default=[])
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--warm", action="store_true", help="use the compilers' usual caches")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
    names = [name for name in CONTENDERS if name not in options.skip]
    seconds = {name: {} for name in options.sets}
    print("| set | contender | s a seed | times eager | warm-up s | peak MB | macro F1 |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as cache:
        if not options.warm:
            os.environ |= {"NUMBA_CACHE_DIR": cache, "TORCHINDUCTOR_CACHE_DIR": cache}
        pools = {name: ProcessPoolExecutor(1, get_context("spawn")) for name in names}
        for name, times in seconds.items():
            for contender, pool in pools.items():
                result = pool.submit(measure, contender, name, options.epochs).result()
                times[contender], warm_up, peak, f1 = result
                print(
                    f"| {name} | {contender} | {times[contender]:.3f} "
                    f"| {times[EAGER] / times[contender]:.1f} | {warm_up:.1f} | {peak:.0f} "
                    f"| {f1:.3f} |",
                    flush=True,
                )
    summarise(seconds)


if __name__ == "__main__":
    main()
