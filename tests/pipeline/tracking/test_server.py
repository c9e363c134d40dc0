import shutil
from dataclasses import replace

import pytest
from dosa_pipeline.storage.results import Results

PASSWORD = "only for this test"
# MLflow's defaults, but for the cache: without it the server hashes the password at each request.
AUTH = """
[mlflow]
default_permission = READ
database_uri = sqlite:///basic_auth.db
admin_username = admin
auth_cache_ttl_seconds = 600
"""


@pytest.fixture
def server(collected, serve, tmp_path, monkeypatch):
    """A team's server, not yet started."""
    server = serve(tmp_path / "server")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    for path in collected.root.glob("mlflow.db*"):
        path.unlink()
    return server


def test_two_folders_share_a_server_that_was_away_at_first(collected, server, capsys, tmp_path):
    undisturbed = Results.read(collected.root).scores.drop("run_id")
    everything = collected.plan.combinations
    results = collected.collect()
    assert "the next run logs what it lacks" in capsys.readouterr().err
    assert results.scores.drop("run_id").equals(undisturbed)
    assert results.fits["run_id"].is_null().all()
    assert results.provenance["scores_source"] == "store"
    assert server.uri in results.provenance["scores_note"]

    server.start()
    collected.replan(combinations=everything[:2])
    early = set(collected.collect().fits["run_id"])
    collected.replan(combinations=everything)
    results = collected.collect()
    collected.assert_in_line()
    assert results.scores.drop("run_id").equals(undisturbed)
    assert results.provenance["scores_source"] == "mlflow"
    assert early < set(results.fits["run_id"])
    assert not (collected.root / "mlflow.db").exists()

    def state(run_ids):
        return {run: collected.client.get_run(run).to_dictionary() for run in run_ids if run}

    # The same user's copy wants fewer fits, and has another result for one of them.
    ours = state({*results.fits["run_id"], *results.fits["summary_run_id"]})
    copy = replace(collected, root=shutil.copytree(collected.root, tmp_path / "copy"))
    copy.replan(combinations=everything[:1])
    copy.fit(everything[0].keys[0], seed=99)
    theirs = state(copy.collect().fits["run_id"])
    assert len(theirs) == 2 and not theirs.keys() & ours.keys()
    assert state(ours) == ours

    renamed = replace(collected, root=collected.root.rename(tmp_path / "renamed"))
    assert renamed.collect().fits.equals(results.fits)
    assert state(theirs) == theirs


@pytest.mark.slow
def test_two_users_get_all_their_scores_under_basic_auth(
    postgresql, collected, server, monkeypatch, capsys, tmp_path
):
    from mlflow.server.auth.client import AuthServiceClient

    def log_in(name):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", name)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)

    def collect_as(name, folder):
        log_in(name)
        results = folder.collect()
        assert results.provenance["scores_source"] == "mlflow", capsys.readouterr().err
        scores = results.scores.filter(metric="macro_f1")["run_id", "value"].rows()
        runs = [folder.client.get_run(run_id) for run_id, _ in scores]
        assert [run.data.metrics["macro_f1"] for run in runs] == [value for _, value in scores]
        assert [run.data.tags["current"] for run in runs] == ["true"] * 10
        return results

    (tmp_path / "auth.ini").write_text(AUTH)
    server.start(
        *("--app-name", "basic-auth", "--backend-store-uri", postgresql),
        MLFLOW_AUTH_CONFIG_PATH=str(tmp_path / "auth.ini"),
        MLFLOW_AUTH_ADMIN_PASSWORD=PASSWORD,
        MLFLOW_FLASK_SERVER_SECRET_KEY=PASSWORD,
    )
    log_in("admin")
    accounts = AuthServiceClient(server.uri)
    for name in ("owner", "colleague"):
        accounts.create_user(name, PASSWORD)
    copy = replace(collected, root=shutil.copytree(collected.root, tmp_path / "copy"))
    owners = collect_as("owner", collected)
    shared = owners.provenance["experiments"]

    # The colleague may write to one experiment, though not delete in it, and only read the other.
    accounts.grant_user_permission("colleague", "experiment", shared["mll"], "EDIT")
    first = collect_as("colleague", copy)
    assert first.provenance["experiments"]["mll"] == shared["mll"]
    assert first.provenance["experiments"]["cmll"] != shared["cmll"]
    assert "may not write to the MLflow experiment 'cmll'" in capsys.readouterr().err

    key = "mll-coast-fmm-1"
    copy.fit(key, seed=99)
    second = collect_as("colleague", copy)
    replaced = copy.client.get_run(first.fits.filter(fit_key=key)["run_id"].item())
    assert (replaced.info.lifecycle_stage, replaced.data.tags["current"]) == ("active", "false")
    assert (second.fits["run_id"] != first.fits["run_id"]).sum() == 1
    assert collect_as("colleague", copy).fits.equals(second.fits)
    assert collect_as("owner", collected).fits.equals(owners.fits)


def test_a_password_in_the_address_is_never_written(collected, server, capsys, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri.replace("//", "//ada:secret@"))
    assert collected.collect().provenance["tracking_uri"] == server.uri
    assert "secret" not in capsys.readouterr().err


@pytest.mark.slow
def test_training_goes_on_while_the_server_comes_and_goes(study, serve, tmp_path):
    from mlflow import MlflowClient

    server = serve(tmp_path / "server")
    server.start()
    study.env["MLFLOW_TRACKING_URI"] = server.uri

    def logged():
        client, query = MlflowClient(server.uri), "tags.level = 'seed' and status = 'FINISHED'"
        experiments = [each.experiment_id for each in client.search_experiments()]
        return sorted(run.data.tags["fit_key"] for run in client.search_runs(experiments, query))

    def keys(names):
        return sorted(key for fit, key in study.fits().items() if fit[0] in names)

    study.probe(["a", "b", "c"])
    study.order("hold-b-0", "hold-c-0")
    sweep = study.start("dosa", "stage", "train")
    sweep.until(lambda: logged() == keys("a"))  # in mid-sweep

    server.stop()  # for a while
    study.order("hold-c-0")
    sweep.until(lambda: {"b-0", "b-1"} <= study.finished())
    server.start()
    sweep.until(lambda: logged() == keys("ab"))

    server.stop()  # for the rest of this run
    study.order()
    sweep.wait()
    assert "the next run logs what it lacks" in study.stages("collect")
    without_server = Results.read(study.root).scores.drop("run_id")

    server.start()
    study.stages("train", "collect")
    assert logged() == keys("abc") and set(study.start_counts().values()) == {1}
    assert Results.read(study.root).scores.drop("run_id").equals(without_server)
    del study.env["MLFLOW_TRACKING_URI"]
    study.assert_as_if_undisturbed()
