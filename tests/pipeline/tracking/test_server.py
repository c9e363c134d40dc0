import pytest
from dosa_pipeline.storage.results import Results


@pytest.fixture
def server(collected, serve, tmp_path, monkeypatch):
    """A team's server, not yet started."""
    server = serve(tmp_path / "server")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    for path in collected.root.glob("mlflow.db*"):
        path.unlink()
    return server


def test_the_next_run_logs_what_an_absent_server_missed(collected, server, capsys, monkeypatch):
    undisturbed = Results.read(collected.root).scores.drop("run_id")
    everything = collected.plan.combinations
    results = collected.collect()
    assert "the next run logs what it lacks" in capsys.readouterr().err
    assert results.scores.drop("run_id").equals(undisturbed)
    assert results.fits["run_id"].is_null().all()

    server.start()
    collected.replan(combinations=everything[:2])
    early = set(collected.collect().fits["run_id"])
    collected.replan(combinations=everything)
    results = collected.collect()
    collected.assert_in_line()
    assert results.scores.drop("run_id").equals(undisturbed)
    assert early < set(results.fits["run_id"])
    assert not (collected.root / "mlflow.db").exists()

    # A colleague with another result for the same fit leaves these runs alone.
    monkeypatch.setenv("LOGNAME", "colleague")
    collected.replan(combinations=everything[:1])
    collected.fit(everything[0].keys[0], seed=99)
    collected.collect()
    assert early <= {run.info.run_id for run in collected.runs("tags.current = 'true'")}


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
