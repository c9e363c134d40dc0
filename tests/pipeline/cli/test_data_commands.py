"""`dosa inspect`, `dosa fit` and `dosa predict`."""

import csv
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from dosa_pipeline.cli import main
from sklearn.metrics import f1_score, precision_recall_fscore_support

from dosa import DOSAClassifier, SEAClassifier, load_model, save_model
from dosa.datasets import read

draw = np.random.default_rng(0)
BIRDS = pl.DataFrame(
    {
        "id": range(100),
        "mass": draw.normal(size=100),
        "wing": draw.normal(size=100),
        "home": draw.choice(["wood", "reef"], 100),
    }
)
FIRST = BIRDS.with_columns(heavy=pl.col("mass") > 0, wet=pl.col("home") == "reef")
SECOND = BIRDS.with_columns(Heavy=pl.col("mass") > 0, fast=pl.col("wing") > 0)
QUICK = "--labels last:2 --method sea --set n_epochs=2"


@pytest.fixture(autouse=True)
def _birds(tmp_path):
    FIRST.write_csv(tmp_path / "first.csv")
    SECOND.write_csv(tmp_path / "second.csv")


def predictions(printed):
    return pl.read_csv(printed.out.encode())


def test_inspect(dosa):
    Path("a.csv").write_text("x,sky,sea,sun\n1,1,1,0\n,1,0,0\n3,0,0,0\n")
    facts = json.loads(dosa("inspect a.csv --labels last:3 --json").out)
    assert (facts["rows"], facts["labels"], facts["positive_label_cells"]) == (3, 3, 3)
    assert facts["imbalance"] == {"sky": 1, "sea": 2, "sun": None}
    printed = dosa("inspect a.csv --labels last:3")
    assert ["sea", "1", "33.3%", "2.0"] in [line.split() for line in printed.out.splitlines()]
    assert "1 missing cell" in printed.err
    assert "No training row has the label(s) 'sun'" in printed.err


def test_fit_update_and_predict(dosa):
    assert "trained on 100 rows" in dosa("fit first.csv --labels heavy,wet -o m.dosa").out
    assert type(load_model("m.dosa")).__name__ == "DOSAPlusClassifier"
    first = predictions(dosa("predict m.dosa first.csv"))
    assert "3 labels, 1 new" in dosa("fit second.csv --labels last:2 --update m.dosa").out
    BIRDS.select("home", "wing", MASS="mass").write_csv("new.csv", separator=";")
    scores = predictions(dosa("predict m.dosa new.csv"))
    assert scores.columns == ["labels", "heavy", "wet", "fast"]
    truth = FIRST.select("heavy", "wet", SECOND["fast"]).to_numpy()
    assert ((scores.drop("labels").to_numpy() > 0) == truth).mean(axis=0).min() > 0.9
    for row in first.iter_rows(named=True):
        assert (row["labels"] or "") == "|".join(n for n in ("heavy", "wet") if row[n] > 0)


def test_the_scores_shown_are_those_of_the_test_file(dosa):
    FIRST[:60].write_csv("train.csv")
    FIRST[60:].write_csv("test.csv")
    lines = dosa(f"fit train.csv --test test.csv {QUICK} -o m.dosa").out.splitlines()
    truth = FIRST[60:].select("heavy", "wet").to_numpy()
    said = predictions(dosa("predict m.dosa test.csv")).drop("labels").to_numpy() > 0
    for line, predicted in (lines[1], said), (lines[2], np.ones_like(said)):
        expected = [f1_score(truth, predicted, average=kind) for kind in ("macro", "micro")]
        assert line.split()[-2:] == [f"{score:.3f}" for score in expected]
    assert "trained on 60 rows" in lines[3]


def test_labels_without_names_are_new_in_an_update(dosa):
    FIRST.drop("id").write_csv("a.csv", include_header=False)
    dosa(f"fit a.csv --no-header {QUICK} -o m.dosa")
    dosa("fit a.csv --labels last:2 --test a.csv --update m.dosa -o n.dosa")
    assert load_model("m.dosa").label_names_ == ["column4", "column5"]
    assert load_model("n.dosa").label_names_[2:] == ["task2_column4", "task2_column5"]


def test_unknown_label_cells(dosa):
    FIRST.with_columns(wet=pl.when(pl.col("id") % 3 > 0).then("wet")).write_csv("a.csv")
    assert "nan" not in dosa(f"fit a.csv {QUICK} --missing-labels unknown -o m.dosa").out


def test_a_model_saved_from_python(dosa):
    data = read("first.csv", labels="last:2", test_size=0)
    model = SEAClassifier(n_epochs=2).fit(data.X_train, data.Y_train)
    save_model(model, "m.dosa", preprocessor=data.preprocessor)
    scores = predictions(dosa("predict m.dosa first.csv")).drop("labels")
    np.testing.assert_allclose(scores, model.decision_function(data.X_train), rtol=1e-5)
    assert "2 labels, 0 new" in dosa("fit first.csv --labels last:2 --update m.dosa").out


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("named", [True, False])
def test_a_model_without_a_preprocessor(dosa, named):
    rows = BIRDS.select("wing", "mass") if named else BIRDS.select("mass", "wing").to_numpy()
    model = SEAClassifier(n_epochs=2).fit(rows, FIRST.select("heavy", "wet"))
    save_model(model, "m.dosa")
    if not named:
        assert "--ignore" in dosa("predict m.dosa first.csv", status=1).err
    scores = predictions(dosa("predict m.dosa first.csv --ignore id,home")).drop("labels")
    np.testing.assert_allclose(scores, model.decision_function(rows), rtol=1e-5)
    Path("gap.csv").write_text("mass,wing\n1,2\n3,\n")
    assert "line 3: 'wing' is missing" in dosa("predict m.dosa gap.csv", status=1).err


def test_a_model_with_code_of_the_user_asks_for_trust(dosa):
    Path("fit_losses.py").write_text("def gap(up, down, y): return (up - down - y).abs().sum()")
    dosa(f"fit first.csv {QUICK} --set loss=fit_losses.gap -o m.dosa")
    for command in "predict m.dosa first.csv", "fit second.csv --labels last:2 --update m.dosa":
        assert "--trust-code" in dosa(command, status=1).err
        dosa(f"{command} --trust-code")


def test_rows_that_the_model_has_seen_are_not_called_held_out(dosa):
    assert "30 held-out rows" in dosa(f"fit first.csv {QUICK} -o m.dosa").out
    again = dosa("fit first.csv --labels last:2 --update m.dosa")
    itself = dosa(f"fit first.csv --test first.csv {QUICK} -o n.dosa")
    for printed, count in (again, 30), (itself, 100):
        assert f"{count} of the {count} test rows repeat" in printed.err
        assert "held" not in printed.out
    FIRST[:60].write_csv("train.csv")
    FIRST[50:].write_csv("overlap.csv")
    FIRST[60:].write_csv("new.csv")
    overlap, new = (
        dosa(f"fit train.csv --test {name}.csv {QUICK} -o n.dosa").out
        for name in ("overlap", "new")
    )
    assert overlap.startswith("50 test rows, 10 seen")
    assert overlap.endswith(new)


def test_an_update_of_a_model_from_python_keeps_its_column_names(dosa):
    model = SEAClassifier(n_epochs=2).fit(BIRDS.select("wing", "mass"), FIRST.select("heavy"))
    save_model(model, "m.dosa")
    printed = dosa("fit second.csv --labels last:2 --update m.dosa")
    assert "may have seen these" in printed.err
    assert "held" not in printed.out
    assert "feature names" not in printed.err
    with pytest.raises(ValueError, match="feature names should match"):
        load_model("m.dosa").predict(BIRDS.select("mass", "wing"))


def test_updates_at_once_take_turns(dosa):
    dosa(f"fit first.csv {QUICK} -o m.dosa")
    for name in "abcd":
        BIRDS.with_columns((pl.col("wing") > 0).alias(name)).write_csv(f"{name}.csv")
    commands = [f"fit {name}.csv --labels {name} --update m.dosa".split() for name in "abcd"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(main, commands)) == [0] * 4
    assert sorted(load_model("m.dosa").label_names_) == [*"abcd", "heavy", "wet"]


@pytest.mark.parametrize("row", range(4))  # held out or not
def test_an_outlier_is_named(dosa, row):
    FIRST.with_columns(FIRST["mass"].clone().scatter(row, -9999)).write_csv("a.csv")
    warning = dosa(f"fit a.csv {QUICK} -o m.dosa").err
    assert f"-9999, in row {row + 1} and column 'mass'" in warning
    assert "-9999" not in dosa(f"fit a.csv {QUICK} --set scaling=robust -o m.dosa").err


def test_no_known_label_cell_saves_no_model(dosa):
    FIRST.with_columns(heavy=None, wet=None).write_csv("a.csv")
    printed = dosa(f"fit a.csv {QUICK} --missing-labels unknown -o m.dosa", status=1)
    assert "known label cell" in printed.err
    assert not Path("m.dosa").exists()


def test_predict_prints_the_classes_of_a_vector(dosa):
    rows = BIRDS.select("mass", "wing")
    model = SEAClassifier(n_epochs=5).fit(rows, np.where(BIRDS["mass"] > 0, "ok", "bad"))
    save_model(model, "m.dosa")
    said = predictions(dosa("predict m.dosa first.csv"))["labels"]
    assert said.to_list() == model.predict(rows).tolist()


def test_probabilities_from_a_model_without_its_learning_state(dosa):
    command = "fit first.csv --labels last:2 --set n_neurons=256 --test-size 0"
    dosa(f"{command} -o whole.dosa")
    dosa(f"{command} --no-learning-state -o light.dosa")
    assert Path("light.dosa").stat().st_size < Path("whole.dosa").stat().st_size / 2
    model = load_model("whole.dosa")
    printed = predictions(dosa("predict light.dosa first.csv --probabilities"))
    expected = model.predict_proba(model.preprocessor_.transform("first.csv"))
    np.testing.assert_allclose(printed.drop("labels"), expected, rtol=1e-5)
    assert printed["labels"].equals(predictions(dosa("predict whole.dosa first.csv"))["labels"])
    dosa("fit second.csv --labels last:2 --update light.dosa", status=1)


def test_a_saved_model_takes_raw_text(dosa):
    words = ["dives for fish by the reef", "sings in the old wood"]
    notes = [f"bird {number} {words[not wet]}" for number, wet in enumerate(FIRST["wet"])]
    FIRST.select("wet", note=pl.Series(notes)).write_csv("a.csv")
    dosa("fit a.csv --labels wet --text note --set n_neurons=64 -o m.dosa")
    Path("new.csv").write_text(
        "id,note\n1,it dives for fish by the reef\n2,it sings in the old wood\n"
    )
    assert predictions(dosa("predict m.dosa new.csv"))["labels"].to_list() == ["wet", None]


def test_the_recommended_recipe(dosa):
    dosa("fit first.csv --labels last:2 --method dosa --recommended --set n_epochs=1 -o m.dosa")
    expected = DOSAClassifier.recommended(n_epochs=1, random_state=0)
    assert load_model("m.dosa").get_params() == expected.get_params()


def test_a_closed_pipe_is_no_traceback(dosa):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "dosa_pipeline", "inspect", "first.csv", "--labels", "last:2"]
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=buffered)
    os.close(writer)
    assert (ended.returncode, b"BrokenPipe" in ended.stderr) == (1, False)


def test_label_names_stay_text(dosa):
    FIRST.rename({"heavy": '=1+1,"x"', "wet": "labels"}).write_csv("a.csv")
    dosa(f"fit a.csv {QUICK} -o m.dosa")
    header, *rows = csv.reader(dosa("predict m.dosa a.csv").out.splitlines())
    assert header == ["labels_", '\'=1+1,"x"', "labels"]
    assert [row[0].startswith("'=") for row in rows] == [float(row[1]) > 0 for row in rows]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("inspect absent.csv", "No such file"),
        ("fit first.csv --labels last:2", "-o MODEL"),
        ("fit first.csv --labels last:2 -o first.csv", "so it stays"),
        ("fit first.csv --labels mass -o m.dosa", "numeric targets"),
        (f"fit first.csv {QUICK} --set n_epoch=1 -o m.dosa", "Did you mean 'n_epochs'"),
        (f"fit first.csv {QUICK} --set n_epochs=x -o m.dosa", "n_epochs"),
        (f"fit first.csv {QUICK} --test-size 1 -o m.dosa", "below 1"),
        ("fit second.csv --labels last:2 --update m.dosa", "learns one task only"),
        (f"fit first.csv {QUICK} --set random_state=abc -o m.dosa", "random_state must be"),
        (f"fit first.csv {QUICK} --set n_layers=1 --set n_neurons={10**15} -o m.dosa", "memory"),
        ("fit first.csv --labels last:2 --recommended -o m.dosa", "goes with --method dosa"),
        ("predict m.dosa first.csv --probabilities", "no probabilities"),
        ("fit first.csv --labels last:2 --update absent/m.dosa", "no model"),
        ("predict first.csv m.dosa", "not a saved model"),
        ("predict m.dosa m.dosa", "zip archive"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(dosa, command, reason):
    dosa("fit first.csv --labels last:2 --method dosa --set n_epochs=1 --test-size 0 -o m.dosa")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = dosa(command, status=1)
    assert reason in printed.err
    assert printed.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_estimator_is_told_what_is_known_of_the_file(dosa, monkeypatch):
    tasks, learn = [], SEAClassifier._learn_together
    spy = staticmethod(lambda models, task: tasks.append(task) or learn(models, task))
    monkeypatch.setattr(SEAClassifier, "_learn_together", spy)
    FIRST.with_columns(pl.col("id") // 10).write_csv("a.csv")
    dosa(f"fit a.csv {QUICK} --group id -o m.dosa")
    dosa("fit second.csv --labels last:2 --update m.dosa --other-rows negative")
    assert tasks[0].feature_kinds.tolist() == ["auto", "auto", "category", "category"]
    assert np.bincount(tasks[0].groups).tolist() == [10] * 7
    assert [task.other_rows for task in tasks] == [None, None, "negative", "negative"]


def test_a_patients_other_rows_flatter_neither_the_scores_nor_the_model(dosa):
    """A patient's rows are near twins, and say nothing of a stranger's labels."""
    rng, who = np.random.default_rng(1), np.arange(200).repeat(4)
    X = rng.normal(size=(200, 10))[who] + 0.01 * rng.normal(size=(800, 10))
    visits = pl.DataFrame(np.c_[X, who, (rng.random((200, 6)) < 0.3)[who]])
    visits[:400].write_csv("visits.csv")
    visits[400:].write_csv("strangers.csv")
    shown, true = {}, {}
    for flag in "group", "ignore":
        printed = dosa(f"fit visits.csv --labels last:6 --{flag} 11 -o m.dosa").out
        shown[flag] = float(printed.splitlines()[1].split()[1])
        true[flag] = json.loads(dosa("score m.dosa strangers.csv --json").out)["macro_f1"]
    assert shown["ignore"] > 0.9 and abs(shown["group"] - true["group"]) < 0.1
    assert true["group"] > true["ignore"] + 0.15


def tagged(birds):
    names = [name for name in birds.columns if birds[name].dtype == pl.Boolean]
    tags = pl.concat_str(
        (pl.when(n).then(pl.lit(n)) for n in names), separator=";", ignore_nulls=True
    )
    return birds.with_columns(tags=tags).drop(names)


@pytest.mark.parametrize("flags", ["--labels heavy --labels wet", "--tags tags"])
def test_score_agrees_with_scikit_learn(dosa, flags):
    birds = tagged(FIRST) if "tags" in flags else FIRST
    birds[:60].write_csv("train.csv")
    birds[50:].select(reversed(birds.columns)).write_csv("test.csv")
    dosa(f"fit train.csv {flags} --method sea --set n_epochs=2 --test-size 0 -o m.dosa")
    truth = FIRST[50:].select("heavy", "wet").to_numpy()
    said = predictions(dosa("predict m.dosa test.csv")).drop("labels").to_numpy() > 0
    facts = json.loads(dosa("score m.dosa test.csv --json").out)
    expected = np.transpose(precision_recall_fscore_support(truth, said, zero_division=0))
    found = [[*facts["labels"][name].values()][:4] for name in ("heavy", "wet")]
    np.testing.assert_allclose(found, expected)
    for scores, predicted in (facts, said), (facts["baseline"], np.ones_like(said)):
        assert scores["micro_f1"] == pytest.approx(f1_score(truth, predicted, average="micro"))
    assert (facts["rows"], facts["rows_seen_in_training"]) == (50, 10)
    assert f"{facts['macro_f1']:.3f}" in dosa("score m.dosa test.csv").out.splitlines()[1]


def test_score_takes_some_of_the_labels_or_labels_without_names(dosa):
    dosa(f"fit first.csv {QUICK} -o m.dosa")
    printed = dosa("score m.dosa second.csv --json")
    assert list(json.loads(printed.out)["labels"]) == ["heavy"]
    assert "says nothing of 'wet'" in printed.out
    assert "but the model 'heavy'" in dosa("score m.dosa second.csv --labels fast", status=1).err
    X, Y = BIRDS.select("mass", "wing").to_numpy(), FIRST.select("heavy", "wet").to_numpy()
    save_model(model := SEAClassifier(n_epochs=2).fit(X, Y), "bare.dosa")
    np.savez("arrays.npz", X=X, Y=Y)
    facts = json.loads(dosa("score bare.dosa arrays.npz --json").out)
    assert facts["macro_f1"] == pytest.approx(model.score(X, Y))


def test_fit_names_the_labels_that_it_fails_on(dosa):
    FIRST.with_columns(rare=pl.col("id") == 99).write_csv("test.csv")
    FIRST[:60].with_columns(rare=False).write_csv("train.csv")
    printed = dosa("fit train.csv --labels last:3 --test test.csv --set n_neurons=64 -o m.dosa")
    assert "1 of the 3 labels have an F1 of 0: 'rare'" in printed.err


@pytest.mark.parametrize("flags", ["--labels last:1", "--tags tags"])
def test_an_update_scores_the_old_labels_too(dosa, flags):
    whole = FIRST.with_columns(SECOND["fast"])
    parts = {"old": FIRST[:30], "new": SECOND[30:60].drop("Heavy"), "test": whole[60:]}
    for name, part in parts.items():
        (tagged(part) if "tags" in flags else part).write_csv(f"{name}.csv")
    dosa(f"fit old.csv {flags.replace(':1', ':2')} --method sea --set n_epochs=2 -o m.dosa")
    printed = dosa(f"fit new.csv {flags} --update m.dosa --test test.csv -o n.dosa")
    before, after = (json.loads(dosa(f"score {m}.dosa test.csv --json").out) for m in "mn")
    lines = {words[0]: words[1:] for words in map(str.split, printed.out.splitlines()) if words}
    assert list(after["labels"]) == ["heavy", "wet", "fast"]
    assert lines["SEAClassifier"][0] == f"{after['macro_f1']:.3f}"
    for name in "heavy", "wet":
        assert lines[name][:2] == [f"{each['labels'][name]['f1']:.3f}" for each in (before, after)]
    printed = dosa(f"fit new.csv {flags} --update m.dosa --test new.csv -o n.dosa")
    assert "To see what 'heavy', 'wet' lost" in printed.err


def test_no_repeated_flag_drops_a_value_unsaid(dosa):
    Path("a.csv").write_text("x,y,z,a,b\n1,2,3,sky,sea\n4,5,6,sun,\n")
    printed = dosa("inspect a.csv --tags a --tags b --ignore x --ignore y --json")
    facts = json.loads(printed.out)
    assert (facts["label_names"], facts["features"]) == (["sea", "sky", "sun"], 1)
    printed = dosa(f"fit first.csv {QUICK} --set n_epochs=1 --seed 1 --seed 2 -o m.dosa")
    assert "so 2 replaces 1" in printed.err and "n_epochs twice" in printed.err


def test_predict_names_each_item(dosa):
    dosa(f"fit first.csv {QUICK} -o m.dosa")
    pl.concat([FIRST[:3], FIRST[:2]]).write_csv("long.csv")
    items = predictions(dosa("predict m.dosa long.csv --item id"))
    assert items["id"].to_list() == [0, 1, 2]
    assert items.drop("id").equals(predictions(dosa("predict m.dosa long.csv"))[:3])
