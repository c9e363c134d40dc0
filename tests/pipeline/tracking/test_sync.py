import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from dosa_pipeline.storage.failures import Failure, FailureKind
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.splits import read_split
from dosa_pipeline.storage.store import Store
from dosa_pipeline.tracking import follow
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

from dosa._utils.errors import InputError

KEY = "mll-coast-fmm-1"
CURRENT_SEEDS = "tags.current = 'true' and tags.level = 'seed'"


def run_of(stored, key, study="mll"):
    (run,) = stored.runs(f"tags.fit_key = '{key}'", study)
    return run


def history(stored, run, key):
    return {at.step: at.value for at in stored.client.get_metric_history(run.info.run_id, key)}


def test_a_fit_has_a_readable_run_with_its_scores(collected_once):
    stored = collected_once
    stored.assert_in_line()
    run, fit = run_of(stored, KEY), Store(stored.root).read(KEY)
    truth = read_split(stored.root, "coast", "all", None).Y_test
    assert run.info.run_name == "coast / dosa loss=fmm / seed 1"
    assert {
        "dataset": "coast",
        "method": "dosa",
        "n_layers": "2",
    }.items() <= run.data.params.items()
    assert run.data.params["args.method"].startswith("a name")
    assert {"engine": "fused", "versions.numpy": "2.0"}.items() <= run.data.tags.items()
    per_label = f1_score(truth, fit.predictions[0], average=None)
    assert run.data.metrics["macro_f1"] == pytest.approx(per_label.mean())
    curve = history(stored, run, "loss")
    assert len(curve) < 50 and [curve[1], curve[250]] == pytest.approx([1, 0.1])


def test_the_exported_scores_are_those_that_mlflow_holds(collected, capsys):
    before = collected.collect()
    assert (before.provenance["scores_source"], before.provenance["scores_edited"]) == ("mlflow", 0)
    plain, continual = run_of(collected, KEY), run_of(collected, "cmll-coast-mm-0", "cmll")
    collected.client.log_metric(plain.info.run_id, "macro_f1", 0.0123)
    collected.client.log_metric(continual.info.run_id, "task_macro_f1/task 1", 0.0456, step=1)
    after = collected.collect()
    changed = after.scores.filter(after.scores["value"] != before.scores["value"])
    assert changed["fit_key", "metric", "after_task", "value"].rows() == [
        (KEY, "macro_f1", None, 0.0123),
        ("cmll-coast-mm-0", "task_macro_f1", 1, 0.0456),
    ]
    assert "2 value(s) in MLflow differ" in capsys.readouterr().err
    assert after.provenance["scores_edited"] == 2


def test_every_candidate_of_a_search_is_a_run_with_its_arguments(collected, searched):
    searched(collected)
    runs = collected.runs("tags.level = 'candidate'")
    by_rate = {run.data.params["learning_rate"]: run for run in runs}
    assert {rate: (run.info.status, run.data.tags["winner"]) for rate, run in by_rate.items()} == {
        "0.01": ("FINISHED", "true"),
        "1e-05": ("FINISHED", "false"),
        "0.1": ("FAILED", "false"),
    }
    assert by_rate["1e-05"].data.params["n_layers"] == "2"
    assert history(collected, by_rate["0.01"], "validation_macro_f1") == {1: 0.5, 2: 0.6}
    assert by_rate["1e-05"].data.metrics == {"validation_macro_f1": 0.1, "folds": 1}
    searched(collected)
    again = collected.runs("tags.level = 'candidate'")
    assert {run.info.run_id for run in again} == {run.info.run_id for run in runs}


def test_a_summary_holds_mean_and_spread(collected_once):
    query = "params.dataset = 'hills' and params.loss = 'mm' and tags.level = '{}'"
    (summary,) = collected_once.runs(query.format("summary"))
    values = [run.data.metrics["micro_f1"] for run in collected_once.runs(query.format("seed"))]
    assert summary.info.run_name == "hills / dosa loss=mm" and len(values) == 2
    assert summary.data.metrics["micro_f1"] == pytest.approx(np.mean(values))
    assert summary.data.metrics["micro_f1_std"] == pytest.approx(np.std(values, ddof=1))

    truth = read_split(collected_once.root, "hills", "all", None).Y_test
    fits = [Store(collected_once.root).read(f"mll-hills-mm-{seed}") for seed in (0, 1)]
    per_label = np.mean([f1_score(truth, fit.predictions[0], average=None) for fit in fits], axis=0)
    logged = [value for key, value in summary.data.metrics.items() if key.startswith("label_f1/")]
    assert sorted(logged) == pytest.approx(sorted(per_label))
    margin = np.mean([fit.margins[0] for fit in fits])
    assert summary.data.metrics["margin/sky"] == pytest.approx(margin)


def test_a_task_has_a_score_after_each_task(collected_once):
    run = run_of(collected_once, "cmll-coast-mm-0", "cmll")
    scores = Results.read(collected_once.root).scores
    exported = scores.filter(run_id=run.info.run_id, metric="task_macro_f1", task=1)
    expected = dict(exported["after_task", "value"].rows())
    assert history(collected_once, run, "task_macro_f1/task 1") == expected
    assert list(expected) == [1, 2]


def test_a_copy_keeps_the_runs_in_its_own_database(collected, collected_once):
    assert collected.collect().scores.equals(Results.read(collected_once.root).scores)
    collected.assert_in_line()


def test_the_folders_own_database_may_be_named_as_the_server(collected, monkeypatch):
    before = collected.collect().scores
    monkeypatch.chdir(collected.root)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{collected.root}/./mlflow.db")
    assert collected.collect().scores.equals(before)


def test_a_folder_that_borrows_anothers_database_leaves_its_runs(collected, tmp_path, monkeypatch):
    ours = set(collected.collect().fits["run_id"].drop_nulls())
    other = replace(collected, root=shutil.copytree(collected.root, tmp_path / "other"))
    other.replan(combinations=other.plan.combinations[:2])
    other.fit(KEY, seed=99)
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{collected.root}/mlflow.db")
        theirs = set(other.collect().fits["run_id"])
    assert set(collected.collect().fits["run_id"].drop_nulls()) == ours
    current = [run for study in ("mll", "cmll") for run in collected.runs(CURRENT_SEEDS, study)]
    assert {run.info.run_id for run in current} == ours | theirs and len(current) == 14


def test_a_second_collect_does_nothing(collected, capsys):
    collected.collect()
    collected.collect()
    assert capsys.readouterr().out.endswith("are up to date.\n")
    (collected.root / "results" / "scores.parquet").unlink()
    assert len(collected.collect().scores)


@pytest.mark.parametrize("what", ["seed", "summary", "experiment"])
def test_what_was_deleted_in_the_ui_comes_back(collected, what):
    before = collected.collect().scores.drop("run_id")
    run = run_of(collected, KEY)
    if what == "experiment":
        collected.fit(KEY, seed=99)  # leaves a deleted run, which restoring brings back too
        before = collected.collect().scores.drop("run_id")
        collected.client.delete_experiment(run.info.experiment_id)
    else:
        parent = run.data.tags["mlflow.parentRunId"]
        collected.client.delete_run(run.info.run_id if what == "seed" else parent)
    assert collected.collect().scores.drop("run_id").equals(before)
    collected.assert_in_line()


def test_a_damaged_database_is_named_and_a_deleted_one_rebuilt(stored):
    database = stored.root / "mlflow.db"
    database.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match=r"mlflow\.db.*\n.*delete it"):
        stored.collect()
    database.unlink()
    before = stored.collect().scores.drop("run_id")
    database.unlink()
    assert stored.collect_in_new_process().returncode == 0
    assert Results.read(stored.root).scores.drop("run_id").equals(before)
    replace(stored, root=stored.root.rename(stored.root.with_name("anew"))).assert_in_line()


def test_a_database_without_its_driver_is_named(collected, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "mssql+pymssql://ada:secret@127.0.0.1/runs")
    with pytest.raises(InputError, match=r"//127.0.0.1/runs: No module named 'pymssql'. Install"):
        collected.collect()


@pytest.mark.parametrize("is_empty", [False, True])
def test_a_run_left_unfinished_by_a_kill_is_completed(collected, is_empty):
    whole = cut = run_of(collected, KEY)
    curve = history(collected, whole, "loss")
    if is_empty:
        collected.client.delete_run(whole.info.run_id)
        cut = collected.client.create_run(whole.info.experiment_id, tags=whole.data.tags)
    collected.client.update_run(cut.info.run_id, status="RUNNING")
    collected.collect()
    collected.assert_in_line()
    run = run_of(collected, KEY)
    assert run.info.run_id == cut.info.run_id
    assert (run.data.metrics, run.data.params) == (whole.data.metrics, whole.data.params)
    assert len(collected.client.get_metric_history(run.info.run_id, "loss")) == len(curve)


def test_a_run_that_comes_on_two_pages_is_not_its_own_duplicate(collected, monkeypatch):
    from mlflow import MlflowClient

    before, search = collected.collect().fits, MlflowClient.search_runs
    (collected.root / "results" / "scores.parquet").unlink()

    def search_while_another_logs(client, experiment_ids, query, **more):
        page = search(client, experiment_ids, query, max_results=5, **more)
        client.create_run(experiment_ids[0])
        return page

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "search_runs", search_while_another_logs)
        assert collected.collect().fits.equals(before)
    collected.assert_in_line()


def test_summaries_alone_can_be_logged_and_the_seeds_added_later(stored, collected_once):
    expected = Results.read(collected_once.root).scores.drop("run_id")
    stored.replan(summaries_only=True)
    results = stored.collect()
    assert results.scores.drop("run_id").equals(expected)
    assert results.provenance["scores_source"] == "store"
    summaries = {run.info.run_name: run.data.metrics for run in stored.runs()}
    assert summaries == {
        run.info.run_name: run.data.metrics for run in collected_once.runs("tags.level = 'summary'")
    }
    stored.replan(summaries_only=False)
    assert stored.collect().fits["summary_run_id"].equals(results.fits["summary_run_id"])
    stored.assert_in_line()


def test_a_refit_replaces_its_run_and_the_summary_alone(collected):
    before = collected.finished_fits()
    collected.fit(KEY, seed=99)
    collected.collect()
    collected.assert_in_line()
    after = collected.finished_fits()
    assert after.filter(after["run_id"] != before["run_id"])["fit_key"].to_list() == [KEY]
    assert (after["summary_run_id"] != before["summary_run_id"]).sum() == 2


@pytest.mark.parametrize("tag", ["mlflow.note.content", "verdict"])
def test_what_a_person_wrote_on_a_run_outlives_a_refit(collected, tag):
    old = run_of(collected, KEY).info.run_id
    collected.client.set_tag(old, tag, "looks odd")
    collected.fit(KEY, seed=99)
    new = collected.collect().fits.filter(fit_key=KEY)["run_id"].item()
    collected.assert_in_line()
    kept = collected.client.get_run(old)
    assert (kept.info.lifecycle_stage, kept.data.tags[tag]) == ("active", "looks odd")
    assert (tag in collected.client.get_run(new).data.tags) == (tag == "mlflow.note.content")


def test_an_edited_description_only_gains_the_link_to_a_new_view(collected, searched):
    def description():
        return collected.client.get_experiment_by_name("mll").tags["mlflow.note.content"]

    assert description().startswith("[Show the scores](") and description().count("[Show") == 1
    experiment = collected.client.get_experiment_by_name("mll").experiment_id
    collected.client.set_experiment_tag(experiment, "mlflow.note.content", "For the thesis.")
    collected.collect()
    assert description() == "For the thesis."
    searched(collected)
    collected.collect()
    assert description().startswith("For the thesis. [Show the search](")
    assert description().count("[Show the ") == 1


def test_a_failed_seed_is_said_everywhere(collected):
    Store(collected.root).path(KEY).unlink()
    Store(collected.root).write_failures({KEY: Failure(FailureKind.DIVERGED, "it diverged")})
    fits = collected.collect().fits
    collected.assert_in_line()
    failures = fits.drop_nulls("failure")["dataset", "failure"].rows()
    assert failures == [("coast", "it diverged"), *[("absent", "missing data set")] * 2]
    (summary,) = collected.runs("tags.missing_seeds = '[1]'")
    assert summary.info.run_name.endswith("(1 of 2 seeds)")
    headlines = json.loads((collected.root / "results" / "metrics.json").read_text())
    assert headlines["fits"] == {"finished": 9, "over_limit": 0, "unfinished": 1}
    assert list(headlines["macro_f1"]["mll"]) == ["dosa loss=mm"]


def test_runs_that_are_no_longer_wanted_stay_and_say_so(collected):
    everything = collected.plan.combinations
    theirs = collected.client.create_run(run_of(collected, KEY).info.experiment_id).info.run_id
    collected.replan(combinations=everything[1:])
    collected.collect()
    collected.assert_in_line()
    assert len(collected.runs("tags.current = 'false'")) == 3
    collected.replan(combinations=everything)
    collected.collect()
    collected.assert_in_line()
    assert not collected.runs("tags.current = 'false'")
    assert collected.client.get_run(theirs).info.lifecycle_stage == "active"


def test_a_newer_format_is_refused(collected):
    collected.client.set_tag(run_of(collected, KEY).info.run_id, "dosa.format", "99")
    with pytest.raises(InputError, match="Upgrade"):
        collected.collect()
    path = collected.root / "results" / "scores.parquet"
    pl.read_parquet(path).write_parquet(path, metadata={"dosa_version": "99"})
    with pytest.raises(InputError, match="Upgrade"):
        Results.read(collected.root)


def test_a_users_metric_joins_without_a_refit(collected):
    studies = collected.plan.studies
    studies["cmll"] = studies["cmll"] | {"metrics": {"0/1 loss": "sklearn.metrics.zero_one_loss"}}
    collected.replan(studies=studies)
    scores = collected.collect().scores.filter(study="cmll")
    accuracy = scores.filter(metric="subset_accuracy")["value"]
    assert scores.filter(metric="0/1 loss")["value"].to_list() == pytest.approx(list(1 - accuracy))
    collected.assert_in_line()


def test_a_logged_model_predicts_also_after_a_move(collected, monkeypatch):
    import mlflow
    import pandas as pd

    split, store = read_split(collected.root, "coast", "all", None), Store(collected.root)
    estimator = KNeighborsClassifier().fit(split.X_train, split.Y_train)
    store.write(KEY, store.path(KEY).read_bytes(), pickle.dumps(estimator))
    collected.replan(log_models=True)
    collected.collect()
    moved = replace(collected, root=shutil.move(collected.root, collected.root.with_name("moved")))
    run_id = moved.collect().fits.filter(fit_key=KEY)["run_id"].item()

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{moved.root}/mlflow.db")
    model = mlflow.pyfunc.load_model(f"runs:/{run_id}/model")
    swapped = pd.DataFrame(split.X_test[:, ::-1], columns=["b", "a"])
    for rows in (split.X_test, swapped):
        assert np.array_equal(model.predict(rows), estimator.predict(split.X_test))
    assert list(model.predict(swapped).columns) == split.label_names
    with pytest.raises(InputError, match="such as 'a'"):
        model.predict(swapped[["b"]])
    assert not collected.root.exists()
    assert moved.client.get_run(run_id).info.artifact_uri.startswith(moved.root.as_uri())


@pytest.mark.slow
def test_runs_appear_during_a_sweep(collected, until):
    collected.client.delete_run(run_of(collected, KEY).info.run_id)
    with follow(collected.root):
        until(lambda: collected.runs(f"tags.fit_key = '{KEY}' and attributes.status = 'FINISHED'"))
    followed = run_of(collected, KEY).info.run_id
    assert collected.collect().fits.filter(fit_key=KEY)["run_id"].item() == followed
    collected.assert_in_line()
