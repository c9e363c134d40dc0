"""Check this machine's GPU: agreement with the CPU, timings, and a Ray sweep that shares it.

    make gpu
    python benchmarks/gpu.py --no-sweep   # needs no Ray, MLflow, DVC or polars
    python benchmarks/gpu.py --rehearse   # the same code on the CPU, at a tiny size

The timings and the sweep have time limits, chosen to keep the whole under 8 minutes.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from peers import with_spikingjelly
from scipy import sparse
from spikingjelly.activation_based import functional
from threadpoolctl import threadpool_limits

from dosa import CIFDMClassifier, DOSAClassifier, SEAClassifier
from dosa.base import MultiLabelClassifier
from dosa.losses import MarginLoss

TOLERANCE = 0.01  # rounding can flip a spike, so loss curves agree no closer than this
N_SEEDS, N_LABELS = 5, 22
N_BATCHES = 4  # in a timed epoch: the warm-up and the capture of the graph fall into the first
PLANNED_ROWS = 4658  # of the fit for which `gains_from_gpu` is asked: the paper's largest set
TIMING_SECONDS, SWEEP_SECONDS = 170, 180


def fit_seeds(make, tasks, n_seeds):
    models = [make(random_state=seed) for seed in range(n_seeds)]
    for X, Y in tasks:
        MultiLabelClassifier.fit_together(models, X, Y, afresh=False)
    return models


def check_agreement(device):
    """Two tasks and two seeds. Six epochs make both a full and a short batch replay as graphs."""
    rng = np.random.default_rng(0)
    X, Y = rng.random((70, 12)), rng.random((70, 4)) < 0.3
    sea = partial(SEAClassifier, n_layers=2, n_epochs=6, engine="torch")
    extras = {"dropout": 0.2, "input_dropout": 0.1, "weight_decay": 0.1, "schedule": "one_cycle"}
    cases = {
        "the paper's recipe": (sea, X),
        "the fused engine, on sparse 0/1 rows": (sea, sparse.csr_array(X < 0.4)),
        "currents, dropout, decay and a schedule": (
            partial(sea, encoder="direct", readout="last", loss="bce", **extras),
            X,
        ),
        "SGD with frozen weights": (partial(sea, optimizer="sgd", freeze_old=True), X),
        "a loss of one's own": (partial(sea, loss=MarginLoss()), X),
        "CIFDM": (partial(CIFDMClassifier, n_epochs=3), X),
    }
    print("\n| Against the CPU | Largest relative difference of a loss | |\n|---|---|---|")
    passed = []
    for name, (make, rows) in cases.items():
        tasks = [(rows, Y[:, :2]), (rows, Y[:, 2:])]
        on_cpu = {"engine": "fused"} if "fused" in name else {}
        expected, found = (
            np.array([model.loss_curve_ for model in fit_seeds(partial(make, **where), tasks, 2)])
            for where in (on_cpu, {"device": device})
        )
        difference = np.abs(found / expected - 1).max()
        passed.append(difference < TOLERANCE)
        print(f"| {name} | {difference:.1e} | {'ok' if passed[-1] else 'FAILED'} |", flush=True)
    return all(passed)


def fit_estimator(make, X, Y, n_epochs):
    fit_seeds(partial(make, n_epochs=n_epochs), [(X, Y)], N_SEEDS)


def fit_spikingjelly(device, n_layers, n_neurons, X, Y, n_epochs):
    """SpikingJelly's multi-step modules, which choose their own kernels for the device."""
    x, y = (torch.tensor(array, dtype=torch.float32, device=device) for array in (X, 2 * Y - 1))
    for _ in range(N_SEEDS):
        network = with_spikingjelly.Network(X.shape[1], n_layers, n_neurons, N_LABELS).to(device)
        optimizer = torch.optim.Adam(network.parameters(), fused=True)
        for _ in range(n_epochs):
            for rows in torch.randperm(len(x), device=device).split(with_spikingjelly.BATCH):
                functional.reset_net(network)
                optimizer.zero_grad()
                with_spikingjelly.batch_loss(network, x[rows], y[rows]).backward()
                optimizer.step()
        network.margins.tolist()  # waits for the device


def step_milliseconds(fit, n_features, batch_size, least_seconds):
    """For a step of all seeds: the difference between a long and a short fit, so without set-up."""
    rng, n_rows = np.random.default_rng(0), N_BATCHES * batch_size
    X, Y = rng.random((n_rows, n_features), np.float32), rng.random((n_rows, N_LABELS)) < 0.2

    def seconds(n_epochs):
        start = perf_counter()
        fit(X, Y, n_epochs)
        return perf_counter() - start

    seconds(1)  # compiles
    short, n_epochs = seconds(1), 2
    while (added := seconds(n_epochs) - short) < least_seconds:
        n_epochs *= 3
    return 1000 * added / ((n_epochs - 1) * N_BATCHES)


def dosa_sizes(device, sizes):
    for n_layers, n_neurons in sizes:
        make = partial(DOSAClassifier, n_layers=n_layers, n_neurons=n_neurons)
        fits = {
            "GPU": partial(fit_estimator, partial(make, engine="torch", device=device)),
            "GPU, SpikingJelly": partial(fit_spikingjelly, device, n_layers, n_neurons),
            "CPU, torch": partial(fit_estimator, partial(make, engine="torch")),
            "CPU, fused": partial(fit_estimator, partial(make, engine="fused")),
        }
        yield f"{n_layers} × {n_neurons} neurons", make(), 440, fits


def cifdm_sizes(device, sizes):
    for n_features in sizes:
        fits = {
            "GPU": partial(fit_estimator, partial(CIFDMClassifier, device=device)),
            "CPU": partial(fit_estimator, CIFDMClassifier),
        }
        yield f"{n_features} features", CIFDMClassifier(), n_features, fits


def print_timings(title, sizes, least_seconds, deadline):
    """From the smallest size up. The CPU has one thread, as a trial has."""
    print(f"\n{title}: milliseconds for a step of {N_SEEDS} seeds\n")
    first_gain = {}
    for number, (size, model, n_features, fits) in enumerate(sizes):
        if not number:
            print(
                f"| Size | {' | '.join(fits)} | gains_from_gpu |\n" + "|---" * (len(fits) + 2) + "|"
            )
        times = {}
        for name, fit in fits.items():
            if perf_counter() < deadline:
                times[name] = step_milliseconds(fit, n_features, model.batch_size, least_seconds)
        for rival in (name for name in times if name.startswith("CPU")):
            if first_gain.setdefault(rival, None) is None and times["GPU"] < times[rival]:
                first_gain[rival] = size
        cells = [f"{times[name]:.2f}" if name in times else "out of time" for name in fits]
        estimate = model.gains_from_gpu(PLANNED_ROWS, n_features, N_LABELS, N_SEEDS)
        print(f"| {size} | {' | '.join(cells)} | {estimate} |", flush=True)
    print()
    for rival, size in first_gain.items():
        print(f'The GPU first beats "{rival}" at {size or "none of the sizes timed"}.')


def check_sweep(ray_device):
    """Four jobs of two seeds, on workers that each book a quarter of a GPU."""
    from dosa_pipeline.storage.store import Store

    small = {"n_epochs": 2}
    params = {
        "seeds": [0, 1],
        "run": ["check"],
        "methods": {
            "dosa": {"estimator": "dosa.DOSAClassifier", "args": small | {"engine": "torch"}},
            "cifdm": {"estimator": "dosa.CIFDMClassifier", "args": small},
        },
        "baselines": [],
        "studies": {
            "check": {
                "datasets": ["digits"],
                "compare": {"dosa": {"n_layers": [1, 2, 3]}, "cifdm": {}},
            }
        },
        "ray": {"device": ray_device, "gpus_per_trial": 0.25},
    }
    command = [Path(sys.executable).with_name("dosa"), "stage", "fetch", "split", "plan", "train"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "params.yaml").write_text(json.dumps(params))
        start = perf_counter()
        print("\nA Ray sweep\n", flush=True)
        sweep = subprocess.Popen(command, cwd=folder, env=os.environ | {"RAY_ADDRESS": "local"})
        try:
            sweep.wait(SWEEP_SECONDS)
        except subprocess.TimeoutExpired:
            print(f"The sweep has not finished in {SWEEP_SECONDS} s.", flush=True)
            sweep.send_signal(signal.SIGINT)  # lets it shut its Ray down
            sweep.wait()
        store = Store(Path(folder))
        devices = Counter(store.read(key).provenance["device"] for key in store.finished())
    print(f"Fits by device, after {perf_counter() - start:.0f} s: {dict(devices)}")
    return sweep.returncode == 0 and devices == {ray_device: 8}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rehearse", action="store_true", help="let the CPU stand in for the GPU")
    parser.add_argument("--no-sweep", action="store_true", help="check the library alone")
    options, start = parser.parse_args(), perf_counter()
    if options.rehearse:
        print('A rehearsal: "GPU" is the CPU here, so this says nothing about a GPU.')
        # CIFDM takes NumPy for "cpu", and its GPU code for any other name.
        device, least_seconds, networks, features = "cpu:0", 0.02, [(1, 4)], [8]
    elif torch.cuda.is_available():
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
        networks = [(5, 20), (3, 64), (3, 256), (3, 1024)]
        device, least_seconds, features = "cuda", 0.5, [440, 2000, 8000, 32000]
    else:
        return (
            f"torch {torch.__version__} sees no CUDA GPU, so nothing was checked. "
            "`python benchmarks/gpu.py --rehearse` runs this check's code on the CPU."
        )
    torch.set_num_threads(1)
    passed = {"agreement": check_agreement(device)}
    deadline = perf_counter() + TIMING_SECONDS
    with threadpool_limits(1):
        print_timings("CIFDM", cifdm_sizes(device, features), least_seconds, deadline)
        print_timings("DOSA", dosa_sizes(device, networks), least_seconds, deadline)
    torch.cuda.empty_cache()
    if not options.no_sweep:
        passed["the sweep"] = check_sweep("cpu" if options.rehearse else "cuda")
    if failed := [name for name, is_ok in passed.items() if not is_ok]:
        return f"FAILED: {' and '.join(failed)}."
    print(f"\nAll checks passed in {perf_counter() - start:.0f} s.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
