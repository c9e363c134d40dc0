"""What Tune, the store, MLflow and the report cost, measured with fits that only sleep.

    python benchmarks/orchestration.py busy [--against OTHER/.venv/bin/python]
    python benchmarks/orchestration.py logging [--against OTHER/.venv/bin/python]
    python benchmarks/orchestration.py summaries
    python benchmarks/orchestration.py growth [--fits 2000 20000] [--kinds grid random optuna]

`--against` measures another version of DOSA too, in the same run. `--keep FOLDER` leaves the
studies there. All but `busy` give CPU seconds, which other work on the machine hardly changes.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from dosa_pipeline.tracking import writer_lock

SLEEPER = """
import os, time
import numpy as np

class Sleeper:
    def __init__(self, number=0, seconds=0.0, log=None, n_workers=0, random_state=0):
        self.number, self.seconds, self.log, self.n_workers = number, seconds, log, n_workers
        self.random_state = random_state

    def fit(self, X, Y):
        self.loss_curve_ = np.linspace(1, 0, 100)  # as long as a real fit's
        random = np.random.default_rng([int(self.number), self.random_state])
        self.weights_ = random.normal(size=(X.shape[1], Y.shape[1]))
        if self.log and len(X) > 100:  # not when it is tried on a few rows
            with open(f"{self.log}/{os.getpid()}", "a") as log:
                while len(os.listdir(self.log)) < self.n_workers:  # until all have started
                    time.sleep(0.05)
                started = time.time()
                time.sleep(self.seconds)
                print(started, time.time(), file=log)
        return self

    def decision_function(self, X):
        return X @ self.weights_

    def predict(self, X):
        return self.decision_function(X) > 0
"""
# Runs one stage, or the process that logs beside a sweep, in any version of DOSA.
TIMED = """
import functools, gc, inspect, json, os, resource, runpy, sys, threading, time
name, in_mlflow, inside = sys.argv[1], [], threading.local()

def timed(function):
    @functools.wraps(function)
    def call(*args, **kwargs):
        if getattr(inside, "busy", False):
            return function(*args, **kwargs)
        inside.busy, started = True, time.thread_time()
        try:
            return function(*args, **kwargs)
        finally:
            inside.busy = False
            in_mlflow.append(time.thread_time() - started)
    return call

if name in ("follower", "collect"):
    from dosa_pipeline.tracking import lasting_imports
    with lasting_imports():
        client = timed(__import__)("mlflow").MlflowClient
    for method, function in inspect.getmembers(client, inspect.isfunction):
        if method == "__init__" or not method.startswith("_"):
            setattr(client, method, timed(function))
if name == "follower":
    sys.argv = ["", os.getcwd()]
    runpy.run_module("dosa_pipeline.tracking.follower", run_name="__main__")
else:
    from dosa_pipeline.cli import main
    assert not main(["stage", name])
helpers = sum(os.times()[2:4]) * (name != "train")  # train's are Ray and the workers
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps({"cpu": time.process_time() + helpers, "mlflow": sum(in_mlflow), "mb": peak}))
"""
N_WORKERS, N_FITS = 24, 2400


class Study:
    """A planned study of sleepers on the digits."""

    def __init__(self, home: Path, python: str, grid: dict, n_seeds: int = 1, **more) -> None:
        self.root, self.python = Path(mkdtemp(dir=home)), python
        (self.root / "sleeper.py").write_text(SLEEPER)
        study = {"datasets": ["digits"], "compare": {"sleeper": grid}, **more.pop("study", {})}
        params = {
            "seeds": list(range(n_seeds)),
            "methods": {"sleeper": {"estimator": "sleeper.Sleeper", "args": more.pop("args", {})}},
            "studies": {"overhead": study},
        }
        (self.root / "params.yaml").write_text(json.dumps(params | more))
        self.costs = {name: self.run(name) for name in ("fetch", "split", "plan")}

    def run(self, name: str, **variables: str) -> dict[str, float]:
        reader, writer = os.pipe()  # the follower ends when its input does
        done = subprocess.run(
            [self.python, "-P", "-c", TIMED, name],
            cwd=self.root,
            env=os.environ | {"RAY_ADDRESS": "local"} | variables,
            stdin=reader,
            capture_output=True,
            text=True,
        )
        os.close(reader), os.close(writer)
        if done.returncode:
            sys.exit(f"{name} failed:\n{done.stderr}")
        return json.loads(done.stdout.splitlines()[-1])

    def train_unlogged(self) -> dict[str, float]:
        with writer_lock(self.root):  # keeps MLflow's share out of the sweep, to be timed apart
            return self.run("train")


def busy(home: Path, versions: dict[str, str], options: argparse.Namespace) -> Iterator[list]:
    """The share of their time that workers spend in fits, from when all have started to the end."""
    yield ["version", "seconds a fit", "workers", "busy", "the driver's CPU seconds"]
    for version, python in versions.items():
        log = Path(mkdtemp(dir=home))
        args = {"seconds": options.seconds, "log": str(log), "n_workers": N_WORKERS}
        study = Study(home, python, {"number": list(range(N_FITS))}, args=args)
        cost = study.run("train", RAY_OVERRIDE_RESOURCES=json.dumps({"CPU": N_WORKERS}))
        spans = np.vstack([np.loadtxt(path, ndmin=2) for path in log.iterdir()])
        share = np.diff(spans).sum() / (N_WORKERS * np.ptp(spans))
        yield [version, options.seconds, N_WORKERS, f"{share:.0%}", cost["cpu"]]


def logging(home: Path, versions: dict[str, str], options: argparse.Namespace) -> Iterator[list]:
    """Fits of one seed each. Our share is all but the time within MLflow's client."""
    yield ["version", "ours: logging", "collect", "report", "in all", "MLflow's client"]
    for version, python in versions.items():
        grid = {"number": list(range(options.fits[0] if options.fits else N_FITS))}
        study = Study(home, python, grid)
        study.train_unlogged()
        costs = [study.run(name) for name in ("follower", "collect", "report")]
        ours = [each["cpu"] - each["mlflow"] for each in costs]
        yield [version, *ours, sum(ours), sum(each["mlflow"] for each in costs)]


def summaries(home: Path, versions: dict[str, str], options: argparse.Namespace) -> Iterator[list]:
    """The collect stage for five seeds, when nothing is logged yet."""
    yield ["summaries_only", "fits", "CPU seconds", "of those in MLflow's client"]
    n_fits = options.fits[0] if options.fits else N_FITS
    for only in (False, True):
        grid = {"number": list(range(n_fits // 5))}
        study = Study(home, sys.executable, grid, 5, mlflow={"summaries_only": only})
        study.train_unlogged()
        cost = study.run("collect")
        yield [only, n_fits, cost["cpu"], cost["mlflow"]]


def growth(home: Path, versions: dict[str, str], options: argparse.Namespace) -> Iterator[list]:
    """CPU milliseconds a fit, beyond a study of ten fits. For train they are the driver's."""
    stages = ("plan", "train", "collect", "report")

    def measure(kind: str, n_fits: int) -> dict[str, dict[str, float]]:
        grid, tune = {"number": list(range(n_fits // 5))}, None
        if kind != "grid":
            grid = {"number": {"uniform": [0, 1e9]}}
            tune = {"search": kind, "num_samples": n_fits // 5, "folds": 5}
        study = Study(home, sys.executable, grid, 5, study={"tune": tune})
        study.costs["train"] = study.train_unlogged()
        return study.costs | {name: study.run(name) for name in stages[2:]}

    yield ["kind", "fits", *stages, "peak MB"]
    sizes = options.fits or [2000, 20000]
    for kind in options.kinds:
        turns = [{n: measure(kind, n) for n in (10, *sizes)} for _ in range(options.turns)]
        for n_fits in sizes:
            added = [[t[n_fits][s]["cpu"] - t[10][s]["cpu"] for s in stages] for t in turns]
            each = 1000 * np.array(added).T / (n_fits - 10)
            cells = [f"{np.median(ms):.2f} ({min(ms):.2f} to {max(ms):.2f})" for ms in each]
            peak = max(cost["mb"] for turn in turns for cost in turn[n_fits].values())
            yield [kind, n_fits, *cells, round(peak)]


def main() -> None:
    parts = {part.__name__: part for part in (busy, logging, summaries, growth)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--against", metavar="PYTHON", help="that of another version of DOSA")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    parser.add_argument("--fits", type=int, nargs="+")
    parser.add_argument("--kinds", nargs="+", default=["grid", "random", "optuna"])
    parser.add_argument("--turns", type=int, default=1, help="growth: gives their median and range")
    parser.add_argument("--seconds", type=float, default=0.25, help="busy: a fit's")
    options = parser.parse_args()
    versions = {"this": sys.executable} | ({"other": options.against} if options.against else {})
    with nullcontext(options.keep) if options.keep else TemporaryDirectory() as home:
        Path(home).mkdir(exist_ok=True)
        for number, row in enumerate(parts[options.part](Path(home).resolve(), versions, options)):
            cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
            rule = "\n" + "|---" * len(row) + "|" if number == 0 else ""
            print(f"| {' | '.join(cells)} |{rule}", flush=True)


if __name__ == "__main__":
    main()
