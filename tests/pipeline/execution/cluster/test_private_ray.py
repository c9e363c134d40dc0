"""A search, a limit and a user's file in one sweep on a private Ray."""

import shutil

from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.storage.results import Results

MINE = """
import os, time
import numpy as np

class Ridge:
    def __init__(self, file, log, alpha=1.0, seconds=0):
        self.file, self.log, self.alpha, self.seconds = file, log, alpha, seconds

    def fit(self, X, Y):
        self.cut = float(open(self.file).read())
        self.W = np.linalg.solve(X.T @ X + self.alpha * np.eye(X.shape[1]), X.T @ Y)
        if len(X) > 100:  # not when it is tried on a few rows
            time.sleep(self.seconds)
            with open(self.log + "/pids", "a") as log:
                print(os.getpid(), file=log)
        return self

    def predict(self, X):
        return X @ self.W > self.cut
"""


def test_a_search_on_ray_keeps_its_workers_and_ends_as_one_in_process(study, without_ray):
    (study.root / "mine.py").write_text(MINE)
    (study.root / "inputs").mkdir()
    (study.root / "inputs" / "cut.txt").write_text("0.4")
    (study.root / ".gitignore").write_text("cut.txt")
    args = {"file": "inputs/cut.txt", "log": str(study.control)}
    tune = {"search": "optuna", "num_samples": 12, "scheduler": "asha", "max_concurrent": 2}
    compare = {"mine": {"alpha": {"loguniform": [1, 1e6]}}}
    study.configure(
        seeds=[0],
        methods={"mine": {"estimator": "mine.Ridge", "args": args}},
        studies={
            "search": {"datasets": "digits", "tune": tune, "compare": compare},
            "slow": {
                "datasets": "digits",
                "limits": {"seconds": 0.5},
                "compare": {"mine": {"seconds": 3600}},
            },
        },
    )
    study.here("fetch", "split", "plan")
    assert "over the limit of 0.5 seconds" in study.run("dosa", "stage", "train")
    pids = (study.control / "pids").read_text().split()
    assert len(pids) > 12 and len(set(pids)) <= 3  # two candidates at a time, and the slow fit
    study.here("collect")
    failures = Results.read(study.root).fits.filter(study="slow")["failure"]
    assert failures.to_list() == ["over the limit of 0.5 seconds"]

    def course():
        winner = chosen(study.root, Plan.read(study.root))[0]
        return [(each["varied"], each["scores"]) for each in winner.tuning["candidates"]]

    on_ray = course()
    for folder in ("fits", "searches"):
        shutil.rmtree(study.store.folder / folder)
    without_ray()
    study.here("train")
    assert course() == on_ray
