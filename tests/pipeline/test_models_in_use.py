"""A study's model outside its folder: exported, logged and served."""

import shutil
import socket
import sys
from contextlib import suppress
from itertools import product

import numpy as np
import pandas as pd
import pytest
import requests
from dosa_pipeline.cli import main
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.storage.splits import read_split
from dosa_pipeline.tracking.models import packaged_models

import dosa

HEROES = {"A wizard": "fantasy", "The sheriff": "western", "A robot": "scifi"}
DEEDS = {"falls in love": "romance", "hunts a killer": "crime"}
FILMS = pd.DataFrame(
    (f"{hero} {deed} in no{n}", 1990 + n, "ab"[n % 2], f"{HEROES[hero]}|{DEEDS[deed]}")
    for n, (_, hero, deed) in enumerate(product(range(8), HEROES, DEEDS))
).set_axis(["plot", "year", "studio", "genres"], axis=1)
NEW = pd.DataFrame(
    {
        "studio": ["b", "a"],
        "plot": ["The sheriff falls in love", "A robot hunts a killer"],
        "year": [2001, 2002],
    }
)
ANSWERS = {
    "crime": [0, 1],
    "fantasy": [0, 0],
    "romance": [1, 0],
    "scifi": [0, 1],
    "western": [1, 0],
}
OWN = """
import numpy as np

class Lookup:
    def __init__(self, table): self.table = table
    def fit(self, X, Y): return self
    def predict(self, X): return np.tile(np.loadtxt(self.table), (X.shape[0], 1))
"""


def run_study(study, methods, data=None, **settings):
    FILMS.to_csv(study.root / "films.csv", index=False)
    study.configure(
        datasets={"films": data or {"path": "films.csv", "tags": "genres", "text": "plot"}},
        methods=methods,
        studies={"one": {"datasets": ["films"], **settings}},
        seeds=[3],
        ray={"in_process": True},
        mlflow={"log_models": True},
    )
    study.here("fetch", "split", "plan", "train")


def logged(study, name):
    """The first fit's MLflow model, in a folder apart."""
    with study.entered():
        each = chosen(study.root, plan := Plan.read(study.root))[0]
        with packaged_models(study.root, plan, each, study.store.model_path(each.keys[0])) as both:
            return shutil.copytree(both / name, study.home / name)


def export(study, *flags):
    with study.entered():
        return main(["export", *flags, "-o", str(study.home / "films.dosa")])


@pytest.fixture
def tuned(study):
    methods = {"plus": {"estimator": "dosa.DOSAPlusClassifier"}}
    run_study(study, methods, compare={"plus": {"n_neurons": [64, 128]}}, tune={"folds": 2})
    return study


def test_the_exported_and_the_logged_model_read_raw_rows(tuned, capsys):
    import mlflow

    assert export(tuned, "plus") == 0
    assert "warning" not in capsys.readouterr().err
    winner = chosen(tuned.root, Plan.read(tuned.root))[0].arguments["n_neurons"]
    X_test = read_split(tuned.root, "films", "all", None).X_test
    either, raw = (mlflow.pyfunc.load_model(logged(tuned, name)) for name in ("model", "raw_model"))
    shutil.rmtree(tuned.root)

    saved = dosa.load_model(tuned.home / "films.dosa")
    assert (saved.n_neurons, saved.random_state, saved.label_names_) == (winner, 3, [*ANSWERS])
    assert saved.predict(saved.preprocessor_.transform(NEW)).T.tolist() == [*ANSWERS.values()]
    for model, rows in (either, NEW), (raw, NEW.astype({"year": float})):
        assert model.predict(rows).to_dict("list") == ANSWERS
        assert model.metadata.get_output_schema().input_names() == [*ANSWERS]
    assert raw.metadata.get_input_schema().input_names() == ["year", "studio", "plot"]
    np.testing.assert_array_equal(either.predict(X_test), saved.predict(X_test))
    with pytest.raises(dosa.InputError, match="no column 'plot'"):
        either.predict(NEW.drop(columns="plot"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model", "raw_model"])
def test_mlflow_serves_raw_rows(tuned, name):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, folder = f"http://127.0.0.1:{port}", logged(tuned, name)
    (tuned.root / "films.csv").unlink()
    web = requests.Session()
    web.trust_env = False  # no proxy

    def is_up():
        with suppress(requests.ConnectionError):
            return web.get(f"{address}/ping").ok

    flags = ["-m", folder, "--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    tuned.start("mlflow", "models", "serve", *flags).until(is_up)
    for request in (
        {"json": {"dataframe_split": NEW.to_dict("split", index=False)}},
        {"json": {"dataframe_records": NEW.to_dict("records")}},
        {"json": {"inputs": NEW.to_dict("list")}},
        {"data": NEW.to_csv(index=False), "headers": {"Content-Type": "text/csv"}},
    ):
        answer = web.post(f"{address}/invocations", **request)
        assert answer.ok, answer.text
        assert pd.DataFrame(answer.json()["predictions"]).to_dict("list") == ANSWERS


def test_a_logged_model_carries_the_files_that_it_reads(study, capsys):
    import mlflow

    (study.root / "own_lookup.py").write_text(OWN)
    (study.root / "tables").mkdir()
    (study.root / "tables" / "said.txt").write_text("0 1 0 0 1")
    methods = {"own": {"estimator": "own_lookup.Lookup", "args": {"table": "tables/said.txt"}}}
    run_study(study, methods, compare={"own": {}})
    assert export(study, "own") == 1
    assert "Cannot save a Lookup" in capsys.readouterr().err
    folder = logged(study, "model")
    shutil.rmtree(study.root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path])
        said = mlflow.pyfunc.load_model(folder).predict(NEW)
    assert said.to_numpy().tolist() == [[0, 1, 0, 0, 1]] * 2


def test_export_lists_the_choices_and_each_works(study, capsys):
    methods = {"sea": {"estimator": "dosa.SEAClassifier", "args": {"n_epochs": 2}}}
    data = {"path": "films.csv", "tags": "genres", "ignore": "plot", "tasks": 2}
    run_study(study, methods, data, compare={"sea": {"loss": ["mm", "fmm"]}}, protocol="continual")
    capsys.readouterr()
    assert export(study, "sae") == export(study, "sea") == 1
    misspelt, _, *choices = capsys.readouterr().err.splitlines()
    assert "Did you mean 'sea'" in misspelt
    for flags, loss in zip(choices, ["mm", "fmm"], strict=True):
        assert export(study, "sea", *flags.split()) == 0
        model = dosa.load_model(study.home / "films.dosa")
        assert (model.loss, model.n_tasks_, model.label_names_) == (loss, 2, [*ANSWERS])
    assert main(["score", str(study.home / "films.dosa"), str(study.root / "films.csv")]) == 0
    assert "34 of the 48 test rows repeat" in capsys.readouterr().err
