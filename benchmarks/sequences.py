"""`DOSASequenceClassifier` on one thread: its speed beside peers, its growth, and its defaults.

Times are CPU seconds. `speed` needs the `peers` extra.
"""

import argparse
import os
import resource
import time
from functools import partial

import numpy as np
import torch

from dosa import DOSASequenceClassifier, metrics
from dosa.datasets import load

BATCH, RATE = 16, 0.015
MEASURES = {
    "qtdb": metrics.top_label_accuracy,
    "jsb": metrics.negative_log_likelihood,
    "nottingham": metrics.negative_log_likelihood,
    "aras": metrics.mean_average_precision,
}


def timed(function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def speed(options):
    """An epoch on qtdb with two layers and whole sequences, from the same weights."""
    from peers import sequences_with_jax, sequences_with_spikingjelly

    data = load("qtdb")
    X, Y = data.X_train, data.Y_train.astype(np.float32)
    batches = [(X[at : at + BATCH], Y[at : at + BATCH]) for at in range(0, len(X) - BATCH, BATCH)]
    peers = {  # and the batches that stand for an epoch
        "JAX": (sequences_with_jax.train, batches[:8]),
        "SpikingJelly": (sequences_with_spikingjelly.train, batches[:1]),
    }
    print("| neurons | contender | s an epoch | times ours | first loss |\n|---|---|---|---|---|")
    for width in options.widths:
        model = partial(
            DOSASequenceClassifier,
            **{"n_layers": 2, "n_neurons": width, "batch_size": BATCH, "learning_rate": RATE},
            **{"piece_steps": X.shape[1], "dropout": 0.0, "random_state": 0},
        )
        first = model(n_epochs=1, learning_rate=1e-12).fit(*batches[0])  # this also compiles
        sequences_with_jax.train(first.weights_, batches[:1], RATE)
        turns = []
        for _ in range(options.turns):
            # The difference leaves out what a fit does once: checks, scaling and thresholds.
            short, long = (timed(model(n_epochs=count).fit, X, Y)[0] for count in (1, 4))
            turn = {"fused": ((long - short) / 3, BATCH * first.loss_curve_[0])}
            for name, (train, some) in peers.items():
                seconds, losses = timed(train, first.weights_, some, RATE)
                turn[name] = seconds * len(X) / (BATCH * len(some)), losses[0]
            turns.append(turn)
        medians = {name: np.median([turn[name] for turn in turns], axis=0) for name in turns[0]}
        for name, (seconds, loss) in medians.items():
            ratio = seconds / medians["fused"][0]
            print(
                f"| 2 × {width} | {name} | {seconds:.2f} | {ratio:.1f} | {loss:.3f} |", flush=True
            )


def growth(options):
    """One sequence of 20 channels and 10 labels at each step, with the defaults but one epoch."""
    print("| steps | s to fit | s to predict | peak MB of the process |\n|---|---|---|---|")
    model, rng = DOSASequenceClassifier(n_epochs=1, random_state=0), np.random.default_rng(0)
    for n_steps in (10**4, 10**5, 10**6):
        X = rng.standard_normal((1, n_steps, 20), np.float32)
        Y, turns = np.roll(X[..., :10], 2, axis=1) > 1, range(options.turns)
        times = [(timed(model.fit, X, Y)[0], timed(model.predict_proba, X)[0]) for _ in turns]
        fit, predict = np.median(times, axis=0)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"| {n_steps:,} | {fit:.2f} | {predict:.2f} | {peak:.0f} |", flush=True)


def defaults(options):
    """The test scores with no argument but the seed."""
    print("| set | score | s a fit | operations a step | scores |\n|---|---|---|---|---|")
    for name in options.sets:
        data, results = load(name), []
        for seed in range(3):
            fit = DOSASequenceClassifier(random_state=seed).fit
            seconds, model = timed(fit, data.X_train, data.Y_train)
            counts = model.count_operations(data.X_test)
            n_operations = counts["accumulates"] + counts["multiply_accumulates"]
            score = MEASURES[name](data.Y_test, model.predict_proba(data.X_test))
            results.append((score, seconds, n_operations / np.mean(list(map(len, data.X_test)))))
        score, seconds, n_operations = np.mean(results, axis=0)
        each = ", ".join(f"{result[0]:.4f}" for result in results)
        print(f"| {name} | {score:.4f} | {seconds:.0f} | {n_operations:.0f} | {each} |", flush=True)


def main():
    parts = {part.__name__: part for part in (speed, growth, defaults)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--widths", type=int, nargs="+", default=[36, 128], help="for speed")
    parser.add_argument("--turns", type=int, default=3, help="times are their median")
    parser.add_argument(
        "--sets", nargs="+", choices=MEASURES, default=MEASURES, help="for defaults"
    )
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # JAX has no setting for its number of threads
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ["JAX_PLATFORMS"] = "cpu"
    torch.set_num_threads(1)
    parts[options.part](options)


if __name__ == "__main__":
    main()
