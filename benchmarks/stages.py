"""Where the fused engine's training step spends its time, for the networks of mlp.py."""

import time
from collections import Counter
from unittest.mock import patch

from mlp import OURS

from dosa.datasets import load
from dosa.snn.fused.kernels import steps
from dosa.snn.fused.trainer import FusedTrainer

STAGES = ("CATCH_UP", "FORWARD", "LOSS", "BACKWARD", "UPDATE")


def profile(model, data):
    """Microseconds a batch in each stage, less the cost of calling the kernel; then all else."""
    seconds, n_batches = Counter(), 0

    def run_epoch(trainer, orders, rates):
        nonlocal n_batches
        trainer._n_epochs_run = len(orders)  # as `run` does, since `margins` reads it
        size, order = trainer._batch_size, orders.ravel()
        keys = trainer._rng.bit_generator.random_raw(len(order))
        for batch, rate in enumerate(rates.T):
            rows, n_batches = slice(batch * size, (batch + 1) * size), n_batches + 1
            finish = steps.FINISH if batch == rates.size - 1 else 0
            for name in ("call", *STAGES):
                start, stage = time.process_time(), getattr(steps, name, 0) | finish
                trainer._run(stage, trainer._works[0], order[rows], keys[rows], rate)
                seconds[name] += time.process_time() - start
        return [[0.0]]

    one_epoch_a_call = patch("dosa.snn.fused.trainer._MOST_ROWS", 0)
    with patch.object(FusedTrainer, "run", run_epoch), one_epoch_a_call:
        start = time.process_time()
        model.fit(data.X_train, data.Y_train)
        rest = time.process_time() - start - seconds.total()
    parts = [*(seconds[name] - seconds["call"] for name in STAGES), rest]
    return [round(1e6 * part / n_batches) for part in parts]


if __name__ == "__main__":
    print("| network | set |", " | ".join(map(str.lower, STAGES)), "| set-up |")
    for label, model in OURS.items():
        for name in ("bibtex", "ng20", "eukaryote_go"):
            data = load(name)
            model.fit(data.X_train, data.Y_train)  # loads the kernels
            print(f"| {label} | {name} |", " | ".join(map(str, profile(model, data))), "|")
