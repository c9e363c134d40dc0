"""Kill `dvc repro` at random moments, and check that nothing is lost or duplicated.

    python benchmarks/soak.py [--kills 50] [--seed 0]

Each round adds a seed, so that there is always work to interrupt, and draws a stage and a moment
in it. Halfway, a refit is interrupted. At the end the scores must equal those of an undisturbed
run, no fit may be older than the refit, and each must have exactly one finished MLflow run.
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import psutil
from dosa_pipeline.cli import scaffold
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.store import Store

ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
FAULTS = {
    "Ctrl-C": ("group", signal.SIGINT),
    "SIGTERM of the stage": ("dosa stage", signal.SIGTERM),
    "SIGKILL of the stage": ("dosa stage", signal.SIGKILL),
    "SIGKILL of DVC and the stage": ("group", signal.SIGKILL),
    "SIGKILL of a worker": ("ray::FitTrial", signal.SIGKILL),
}
STAGES = {"fetch": 1, "plan": 1, "train": 4, "collect": 4}  # how often each is struck
TIMES = ["fit_seconds", "predict_seconds"]
REPRO, REFIT = "dvc repro collect", "dosa stage --refit fetch split plan train"


def start(root: Path, n_seeds: int, command: str = REPRO) -> subprocess.Popen[bytes]:
    grid = {"dosa": {"loss": ["mm", "fmm"], "n_layers": [1, 2, 3, 4, 5]}}
    params = {
        "seeds": list(range(n_seeds)),
        "methods": {"dosa": {"estimator": "dosa.DOSAClassifier"}},
        "studies": {"soak": {"datasets": ["digits"], "compare": grid}},
    }
    if not root.exists():
        scaffold.write_study(root, "")
    (root / "params.yaml").write_text(json.dumps(params))
    with root.with_suffix(".log").open("w") as log:
        return subprocess.Popen(
            command.split(),
            cwd=root,
            env=ENVIRONMENT,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def finish(root: Path, run: subprocess.Popen[bytes]) -> None:
    if run.wait():
        sys.exit(f"A run failed by itself:\n{root.with_suffix('.log').read_text()}")


def members(run: subprocess.Popen[bytes]) -> dict[int, str]:
    """The command line of each live process that the run has started."""
    found = {}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == run.pid and process.status() != psutil.STATUS_ZOMBIE:
                found[process.pid] = " ".join(process.cmdline())
    return found


def stage_of(run: subprocess.Popen[bytes]) -> str:
    commands = [command for command in members(run).values() if "dosa stage" in command]
    return commands[0].split()[-1] if commands else "DVC's own work"


def stage_seconds(run: subprocess.Popen[bytes]) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    while run.poll() is None:
        started, stage = time.monotonic(), stage_of(run)
        time.sleep(0.1)
        seconds[stage] += time.monotonic() - started
    return seconds


def strike(run: subprocess.Popen[bytes], fault: str) -> str | None:
    """Strike as soon as the target exists. Gives the stage that ran, or None if the run ended."""
    target, number = FAULTS[fault]
    while run.poll() is None:
        stage = stage_of(run)
        hits = [pid for pid, command in members(run).items() if target in command]
        with suppress(ProcessLookupError):
            if target == "group" or hits:
                os.kill(-run.pid if target == "group" else hits[-1], number)
                return stage
        time.sleep(0.05)
    return None


def fit_times(root: Path) -> dict[str, float]:
    """When each fit that counts as finished was saved."""
    store = Store(root)
    return {key: store.path(key).stat().st_mtime for key in store.finished()}


def scores(root: Path) -> pl.DataFrame:
    return Results.read(root).scores.filter(~pl.col("metric").is_in(TIMES)).drop("run_id")


def soak(home: Path, n_kills: int, rng: random.Random) -> None:
    root, calm = home / "soaked", home / "undisturbed"
    run = start(root, 1)
    seconds, n_seeds, kills = stage_seconds(run), 1, 0
    finish(root, run)
    saved: dict[str, float] = {}
    refit_at = 0.0
    while kills < n_kills:
        n_seeds += 1
        is_refit, fault = not refit_at and kills >= n_kills // 2, rng.choice(list(FAULTS))
        if is_refit:
            saved, refit_at, fault = {}, time.time(), "SIGKILL of the stage"
            run = start(root, n_seeds, REFIT)
            while run.poll() is None and max(fit_times(root).values(), default=0) < refit_at:
                time.sleep(0.1)
        else:
            run = start(root, n_seeds)
            (aim,) = ["train"] if "worker" in fault else rng.choices([*STAGES], [*STAGES.values()])
            while run.poll() is None and stage_of(run) != aim:
                time.sleep(0.1)
            time.sleep(rng.uniform(0, seconds[aim]))
        stage = strike(run, fault)
        if stage is None or "worker" in fault:
            finish(root, run)
        run.wait()
        deadline = time.monotonic() + 30
        while left := members(run):
            if time.monotonic() > deadline:
                sys.exit(f"After {fault}, these processes are left: {left}")
            time.sleep(0.2)
        now = fit_times(root)
        if not saved.items() <= now.items():
            sys.exit(f"After {fault}, a finished fit was lost or repeated.")
        saved = now
        if stage:
            kills += 1
            where = "a refit" if is_refit else stage
            print(f"{kills}: {fault} in {where}; {len(saved)} fits saved", flush=True)
    for folder in (root, calm):
        finish(folder, start(folder, n_seeds))
    if min(path.stat().st_mtime for path in Store(root).fits.glob("*.npz")) < refit_at:
        sys.exit("A fit from before the refit is left.")
    query = """select value from tags join runs using (run_uuid)
        where key = 'fit_key' and status = 'FINISHED' and lifecycle_stage = 'active'"""
    with closing(sqlite3.connect(root / "mlflow.db")) as database:
        runs = Counter(key for (key,) in database.execute(query))
    if not scores(root).equals(scores(calm)) or runs != Counter(Store(calm).finished()):
        sys.exit("The soaked study differs from the undisturbed one.")
    print(f"{kills} kills, {len(runs)} fits: equal scores, and one finished MLflow run for each.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        soak(Path(scratch), options.kills, random.Random(options.seed))
