"""The habits of DVC's users, as docs/sharing.md gives them, with real Git and DVC."""

import csv
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.store import Store
from ruamel.yaml import YAML

DEPTH = "methods.tree.args.max_depth"
HEADLINE = "macro_f1.coast_comparison.tree"


def edit(root, change):
    params = YAML().load(root / "params.yaml")
    change(params)
    YAML().dump(params, root / "params.yaml")


def compare_one_tree(params):
    tree = {"estimator": "sklearn.tree.DecisionTreeClassifier", "args": {"max_depth": 1}}
    params.update(seeds=[0], baselines=[], methods={"tree": tree}, ray={"in_process": True})
    for study in params["studies"].values():
        study["compare"] = {"tree": {}}
        study.pop("order", None)


def headline(root):
    return json.loads((root / "results" / "metrics.json").read_text())["macro_f1"][
        "coast_comparison"
    ]["tree"]


def run_ids(root):
    return set(Results.read(root).fits["run_id"])


@pytest.mark.slow
def test_experiments_plots_and_a_colleague_who_trains_nothing(study):
    home, run = study.home, study.run
    ada, bo = home / "ada", home / "Études (2)"
    for role in ("AUTHOR", "COMMITTER"):
        study.env |= {f"GIT_{role}_NAME": "A Tester", f"GIT_{role}_EMAIL": "tester@example.org"}
    X = np.random.default_rng(0).random((120, 4)).round(3)
    cells = np.hstack([X, X[:, :3] + X[:, 1:] > 1])
    np.savetxt(home / "coast.csv", cells, "%g", ",", header="a,b,c,d,sky,sea,sand", comments="")
    study.root = home
    run("dosa", "init", ada, "--data", "coast.csv", "--labels", "last:3", "--tasks", "2")
    (home / "coast.csv").unlink()
    study.root = ada
    edit(ada, compare_one_tree)

    # A fresh folder can run an experiment, which becomes the baseline.
    assert "2 of them new" in run("dvc", "exp", "run")
    run("dvc", "remote", "add", "--default", "team", home / "remote")
    run("git", "commit", "--all", "--message", "Depth 1")
    assert not run("git", "status", "--short")
    shallow, first_runs = headline(ada), run_ids(ada)

    run("dvc", "exp", "run", "collect", "--name", "deep", "-S", f"{DEPTH}=3")
    deep = headline(ada)
    moved = json.loads(run("dvc", "metrics", "diff", "--json"))["results/metrics.json"][HEADLINE]
    assert (moved["old"], moved["new"]) == (shallow, deep) and deep > shallow
    plots = json.loads(run("dvc", "plots", "diff", "--json"))["data"]
    for name, tasks in {"by_method": None, "by_task": 2}.items():
        points = plots[f"dvc.yaml::{name}" if name not in plots else name][0]["content"]["data"]
        drawn = {point["rev"] for point in points["values"] if point["after_task"] == tasks}
        assert drawn == {"HEAD", "workspace"}
    run("git", "reset", "--hard")
    run("dvc", "checkout", "--force")
    assert headline(ada) == shallow

    # Experiments outside the workspace train only what is new, and their fits stay.
    output = run("dvc", "exp", "run", "collect", "--temp", "--name", "two", "-S", "seeds=[0,1]")
    assert "4 fits wanted, 2 of them new" in output
    run("dvc", "exp", "run", "collect", "--queue", "--name", "queued", "-S", f"{DEPTH}=2")
    run("dvc", "exp", "run", "--run-all")
    assert len(Store(ada).finished()) == len(study.finished_runs()) == 8
    rows = csv.DictReader(run("dvc", "exp", "show", "--csv").splitlines())
    shown = {row["Experiment"]: row[HEADLINE] for row in rows}
    assert float(shown["deep"]) == deep and float(shown["two"]) and float(shown["queued"])

    # A sweep that fails keeps what it finished, whatever DVC checks out.
    def add_a_bad_depth(params):
        params["studies"]["coast_comparison"]["compare"]["tree"] = {"max_depth": [5, -1]}

    edit(ada, add_a_bad_depth)
    run("dvc", "repro", "train", fails=True)
    run("git", "reset", "--hard")
    run("dvc", "checkout", "--force")
    assert len(Store(ada).finished()) == 9

    assert "0 of them new" in run("dvc", "repro")
    assert run_ids(ada) == first_runs
    run("git", "commit", "--all", "--message", "Keep the experiments' fits")
    run("dvc", "push")

    # A colleague, who has not even activated the environment.
    run("git", "clone", ada, bo)
    study.root = bo
    run("dvc", "pull")
    others = [
        each for each in study.env["PATH"].split(os.pathsep) if not shutil.which("dosa", path=each)
    ]
    output = run(Path(sys.executable).with_name("dvc"), "repro", PATH=os.pathsep.join(others))
    assert "0 of them new" in output and "Trained 0 fit(s)" in output
    assert headline(bo) == shallow and Store(bo).finished() == Store(ada).finished()
    assert "coast" in (bo / "reports" / "index.html").read_text()

    # Both train on, each on their own, and then the fits add up.
    for root, seed in {bo: 7, ada: 8}.items():
        study.root = root
        edit(root, lambda params, seed=seed: params.update(seeds=[seed]))
        assert "Trained 2 fit(s)" in run("dvc", "repro", "train")
        run("git", "commit", "--all", "--message", f"Seed {seed}")
        run("dvc", "push")
    run("git", "pull", "--no-rebase", bo, fails=True)
    run("git", "checkout", "--theirs", "dvc.lock", "params.yaml")
    run("dvc", "pull")
    edit(ada, lambda params: params.update(seeds=[7, 8]))
    assert "4 fits wanted, 0 of them new" in run("dvc", "repro", "plan")
