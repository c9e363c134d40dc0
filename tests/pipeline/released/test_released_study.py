"""Study folders that releases wrote, by the scripts beside this file, open whole and go on."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from dosa_pipeline.storage.packs import gather_store
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.splits import read_split
from dosa_pipeline.storage.store import Store
from sklearn.metrics import f1_score

from dosa import DOSAClassifier


@pytest.fixture
def released(study, monkeypatch, request):
    name = getattr(request, "param", "study")
    shutil.rmtree(study.root)
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(study.root, filter="data")
    subprocess.run(["git", "init", "--quiet"], cwd=study.root, check=True)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return study


@pytest.fixture
def client(released):
    from mlflow import MlflowClient, db

    uri = f"sqlite:///{released.root}/mlflow.db"
    db.commands.main(["upgrade", uri], standalone_mode=False)  # as MLflow asks after its upgrades
    return MlflowClient(uri)


def final_scores(root):
    scores = Results.read(root).scores.filter(metric="macro_f1")
    return scores["study", "seed", "value"].rows()


def test_its_tables_agree_with_its_fits_and_give_a_report(released):
    results = Results.read(released.root)
    rows = results.scores.filter(metric="macro_f1")["study", "order", "fit_key", "value"].rows()
    assert len(rows) == 4
    for study, order, key, value in rows:
        truth, fit = results.split(study, "coast", order).Y_test, results.fit(key)
        assert f1_score(truth, fit.predictions[-1], average="macro") == pytest.approx(value)
    released.here("report")
    assert "coast" in (released.root / "reports" / "index.html").read_text()


def test_its_logged_models_predict_as_they_did(released):
    import mlflow.pyfunc

    results = Results.read(released.root)
    for order, key, run_id in results.fits.filter(seed=1)["order", "fit_key", "run_id"].rows():
        model = mlflow.pyfunc.load_model(released.root / f"mlartifacts/{run_id}/artifacts/model")
        predicted = model.predict(read_split(released.root, "coast", "all", order).X_test)
        assert list(predicted) == ["sky", "sea", "sand"]
        assert np.array_equal(predicted, results.fit(key).predictions[-1])
        assert isinstance(model.get_raw_model(), DOSAClassifier) == (order is None)


def test_its_old_plan_and_fits_are_collected_and_no_run_is_lost(released, client):
    before = Results.read(released.root).fits
    noted = before["run_id"][0]
    client.set_tag(noted, "mlflow.note.content", "the best so far")
    scores = final_scores(released.root)
    released.here("collect")
    assert final_scores(released.root) == scores
    for run_id in {*before["run_id"], *before["summary_run_id"]}:
        assert client.get_run(run_id).info.lifecycle_stage == "active"
    assert client.get_run(noted).data.tags["mlflow.note.content"] == "the best so far"


@pytest.mark.parametrize("named", [False, True], ids=["own database", "shared database"])
def test_its_runs_give_way_to_those_of_new_code(released, client, monkeypatch, named):
    old_runs, old_fits = Results.read(released.root).fits["run_id"], Store(released.root).finished()
    if named:
        shared = shutil.copy(released.root / "mlflow.db", released.home)
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shared}")
        monkeypatch.setenv("LOGNAME", "researcher")
        client = type(client)()
    params = released.root / "params.yaml"
    params.write_text(params.read_text().replace("mlflow: {log_models", "ray: {in_process"))
    released.here("fetch", "split", "plan", "train", "collect")
    assert old_fits < Store(released.root).finished()
    for runs, current in (old_runs, "false"), (Results.read(released.root).fits["run_id"], "true"):
        assert [client.get_run(run).data.tags["current"] for run in runs] == [current] * 4


@pytest.mark.parametrize("released", ["search"], indirect=True)
def test_its_search_comes_back_from_its_pack_and_is_reported_and_repeated(released, client):
    def winners():
        experiment = client.get_experiment_by_name("search").experiment_id
        runs = client.search_runs(
            [experiment], "tags.level = 'candidate' and tags.current = 'true'"
        )
        assert len(runs) == 4
        return [
            float(run.data.params["alpha"]) for run in runs if run.data.tags["winner"] == "true"
        ]

    (record,) = released.root.glob("store/searches/*.json")
    alpha, scores = json.loads(record.read_text())["chosen"]["alpha"], final_scores(released.root)
    released.here("report")
    shutil.rmtree(released.root / "store")
    gather_store(released.root)
    released.here("collect", "report")
    assert (final_scores(released.root), winners()) == (scores, [alpha])
    assert f"alpha={alpha:.3g}" in (released.root / "reports/studies/search.html").read_text()
    released.here("fetch", "split", "plan", "train", "collect")
    assert len(winners()) == 1 and len(final_scores(released.root)) == 2


@pytest.mark.slow
def test_its_old_stages_run_to_the_report(released, client):
    released.run("dvc", "repro")
    assert Results.read(released.root).fits["failure"].is_null().all()
    assert (released.root / "reports" / "index.html").is_file()
    assert "0 of them new" in released.run("dvc", "repro")
