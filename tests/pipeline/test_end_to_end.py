"""Whole studies through the real `dvc repro`, Ray and MLflow."""

import json
import re
import shutil
import subprocess
import sys
import venv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from dosa_pipeline.cli import scaffold
from dosa_pipeline.storage.results import Results
from ruamel.yaml import YAML

import dosa
from dosa.datasets.download import git_blob_sha1

CHECKOUT = Path(__file__).parents[2]
OWN_CODE = """
def hinge(positive, negative, targets):
    return (1 - targets * (positive - negative)).clamp(min=0).sum()

def agreement(Y_true, Y_pred):
    return (Y_true == Y_pred).mean()
"""


def stages_run(output):
    return re.findall(r"Running stage '(\w+)'", output)


def write_csv(path):
    X = np.random.default_rng(0).random((80, 3)).round(3)
    cells = np.hstack([X, X > 0.5])
    np.savetxt(path, cells, fmt="%g", delimiter=",", header="a,b,c,sky,sea,sand", comments="")


def generate_eukaryote(study):
    """A file with the shape of the real one, which the mirror offers under its own checksum."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 10, (7766, 440))
    Y = X[:, :22] > rng.integers(4, 9, 22)
    header = ["@relation generated", *(f"@attribute f{n} numeric" for n in range(440))]
    header += [*(f"@attribute site{n} {{0,1}}" for n in range(22)), "@data"]
    path = study.home / "EukaryotePseAAC.arff"
    np.savetxt(path, np.hstack([X, Y]), "%d", ",", header="\n".join(header), comments="")
    file = {"name": path.name, "url": "unused", "git_blob_sha1": git_blob_sha1(path)}
    (study.home / "catalogue.json").write_text(json.dumps({"eukaryote": {"files": [file]}}))
    study.env |= {"DOSA_CATALOGUE": str(study.home / "catalogue.json")}
    study.env |= {"DOSA_DATA_MIRROR": str(study.home)}


def test_the_papers_studies_in_small_with_a_generated_eukaryote_and_a_missing_set(study):
    generate_eukaryote(study)
    params = YAML(typ="safe").load(scaffold.template("params.yaml"))
    params |= {"seeds": [0, 1], "run": ["paper"]}
    for method in ("dosa", "sea", "cifdm"):
        params["methods"][method].setdefault("args", {})["n_epochs"] = 1
    mll, cmll = params["studies"]["mll"], params["studies"]["cmll"]
    mll["datasets"] = cmll["datasets"] = ["eukaryote", "flags"]
    mll["baselines"] = cmll["baselines"] = ["every_label"]
    mll["compare"]["dosa"]["n_layers"], cmll["order"] = [3], ["file"]
    study.configure(**params)

    output = study.run("dvc", "repro")
    assert stages_run(output) == ["fetch", "split", "plan", "train", "collect", "report"]
    assert "flags is missing" in output and "16 fits wanted, 16 of them new" in output
    for number in "1234":
        for name in (f"tables/table{number}.{kind}" for kind in ("md", "tex", "csv")):
            assert (study.root / "reports" / name).stat().st_size
        for name in (f"figures/figure{number}.{kind}" for kind in ("pdf", "png")):
            assert (study.root / "reports" / name).stat().st_size
    assert "missing" in (study.root / "reports" / "tables" / "table3.md").read_text()
    scores = Results.read(study.root).scores
    assert scores.filter(metric="normalised_margin")["label"].n_unique() == 19
    assert set(scores.filter(metric="combined_macro_f1")["task"]) == set(range(1, 11))
    assert study.finished_runs() == Counter(study.store.finished())

    again = study.run("dvc", "repro")
    assert stages_run(again) == ["fetch", "plan", "collect"] and "0 of them new" in again


@pytest.mark.slow
def test_each_change_reruns_just_what_it_affects(study):
    (study.root / "mine.py").write_text(OWN_CODE)
    write_csv(study.root / "coast.csv")
    study.configure(
        seeds=[0],
        datasets={"coast": {"path": "coast.csv", "labels": "last:3"}},
        methods={"dosa": {"estimator": "dosa.DOSAClassifier", "args": {"n_epochs": 3}}},
        studies={
            "own": {
                "datasets": ["coast", "digits"],
                "compare": {"dosa": {"loss": ["mm", "mine.hinge"]}},
                "metrics": {"agreement": "mine.agreement"},
            },
            "tuned": {
                "datasets": ["coast"],
                "tune": {"folds": 2},
                "compare": {"dosa": {"n_layers": [1, 2]}},
            },
        },
        mlflow={"log_models": True},
    )
    assert "Trained 5 fit(s), and 4 more on folds. All 5 fits" in study.run("dvc", "repro")
    assert "mine.hinge" in (study.root / "reports" / "index.html").read_text()
    assert len(Results.read(study.root).scores.filter(metric="agreement")) == 4
    assert "macro_f1" in study.run("dvc", "metrics", "show")
    assert "train" in study.run("dvc", "dag", "--mermaid")

    (study.root / "mine.py").write_text(OWN_CODE.replace("1 - targets", "2 - targets"))
    output = study.run("dvc", "repro", "train")
    assert stages_run(output) == ["fetch", "plan", "train"] and "Trained 2 fit(s)" in output

    lost = study.store.path(Results.read(study.root).fits["fit_key"][0])
    lost.unlink()
    shutil.rmtree(study.root / "data" / "packs")
    assert "Trained 1 fit(s)" in study.run("dvc", "repro", "train")
    assert "Trained 5 fit(s), and 4 more" in study.run("dosa", "stage", "train", "--refit")


@pytest.mark.slow
def test_a_sweep_on_a_new_machine_says_that_it_compiles(study):
    study.configure(
        seeds=[0],
        methods={"dosa": {"estimator": "dosa.DOSAClassifier", "args": {"n_epochs": 1}}},
        studies={"one": {"datasets": ["digits"], "compare": {"dosa": {}}}},
    )
    study.env["NUMBA_CACHE_DIR"] = str(study.home / "cache")
    assert "compiling kernels" in study.stages("fetch", "split", "plan", "train")
    assert "compiling" not in study.run("dosa", "stage", "train", "--refit")


def install(source, folder):
    """An environment with the package from `source`, which borrows this one's dependencies."""
    venv.create(folder)
    python = folder / "bin" / "python"
    (packages,) = folder.glob("lib/*/site-packages")
    # Folders named here are not searched for further .pth files, so the checkout stays unseen.
    borrowed = [path for path in sys.path if path.endswith("site-packages")]
    (packages / "dependencies.pth").write_text("\n".join(borrowed))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--python", python]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *options, source], check=True)
    where = [python, "-c", "import dosa; print(dosa.__file__)"]
    assert subprocess.check_output(where, cwd=folder, text=True).startswith(str(packages))
    return folder / "bin"


def build_wheel(home):
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", home / "dist", CHECKOUT]
    subprocess.run(command, check=True)  # by way of the source archive, as a release is built
    return home / "dist" / f"dosa_snn-{dosa.__version__}-py3-none-any.whl"


def git_url(home):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("needs a Git checkout")
    return f"dosa-snn @ git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [build_wheel, pytest.param(git_url, marks=pytest.mark.slow)])
def test_an_installed_package_turns_a_file_into_a_report(study, source):
    scripts = install(source(study.home), study.home / "environment")
    study.env["PATH"] = f"{scripts}:{study.env['PATH']}"
    shutil.rmtree(study.root)
    study.root = study.home
    write_csv(study.home / "coast.csv")
    study.run("dosa", "init", "study", "--data", "coast.csv", "--labels", "last:3")
    study.root = study.home / "study"
    params = YAML(typ="safe").load(study.root / "params.yaml")
    for method in ("dosa", "cifdm"):
        params["methods"][method].setdefault("args", {})["n_epochs"] = 1
    study.configure(**params | {"seeds": [0], "ray": {"in_process": source is build_wheel}})
    study.run("dvc", "repro")
    assert "by_method" in study.run("dvc", "plots", "show", "--json")
    fits = Results.read(study.root).fits
    assert {"dosa", "plus", "cifdm", "every_label", "svc"} <= set(fits["method"])
    assert fits["failure"].is_null().all()
    assert "coast" in (study.root / "reports" / "index.html").read_text()
