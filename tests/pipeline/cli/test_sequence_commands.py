"""The commands on 3-D arrays and long tables."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from dosa_pipeline.storage.splits import read_split
from ruamel.yaml import YAML
from scipy.io import savemat
from sklearn.metrics import f1_score

from dosa import DOSASequenceClassifier

draw = np.random.default_rng(0)
WHOLE = draw.integers(2, size=(40, 2))
X = (draw.random((40, 12, 2)) < 0.15 + 0.7 * WHOLE[:, None]).astype(float)
AT_STEPS = np.pad(X, [(0, 0), (1, 0), (0, 0)])[:, :-1].astype(int)  # a spike one step ago
LENGTHS = 9 + np.arange(40) % 4
SETTINGS = {"n_neurons": 16, "n_epochs": 10, "batch_size": 4, "learning_rate": 0.05}
QUICK = " ".join(f"--set {name}={value}" for name, value in SETTINGS.items())
LONG = "--sequence take --time t --labels up,on"
either_layout = pytest.mark.parametrize("Y", [AT_STEPS, WHOLE], ids=["at steps", "whole"])


def long_table(Y, takes=range(40)):
    """Each sequence's steps are written from the last to the first."""
    Y = np.broadcast_to(Y[:, None], X.shape) if Y.ndim == 2 else Y
    rows = [(n, n // 4, t, *X[n, t], *Y[n, t]) for n in takes for t in range(LENGTHS[n])[::-1]]
    return pl.DataFrame(rows, ["take", "who", "t", "a", "b", "up", "on"], orient="row")


def cut_short(cells):
    return [each[:end] for each, end in zip(cells, LENGTHS, strict=True)]


@either_layout
@pytest.mark.parametrize("form", ["npz", "mat", "long table"])
def test_a_file_gives_the_model_that_its_arrays_give(dosa, form, Y):
    rows, truth, keys = X, Y, ["sequence", "step"]
    if form == "long table":
        rows, truth, keys = cut_short(X), cut_short(Y) if Y.ndim == 3 else Y, ["take", "t"]
        long_table(Y, range(30)).drop("who").write_csv("train")
        long_table(Y, range(30, 40)).write_csv("test")
    else:
        for name, part in {"train": slice(30), "test": slice(30, 40)}.items():
            with Path(name).open("wb") as file:
                arrays = {"X": X[part], "Y": Y[part]}
                np.savez(file, **arrays) if form == "npz" else savemat(file, arrays)
    flags = LONG * (form == "long table")
    direct = DOSASequenceClassifier(**SETTINGS, random_state=0).fit(rows[:30], truth[:30])
    scores, truth = np.vstack(direct.decision_function(rows[30:])), np.vstack(truth[30:])
    expected = f1_score(truth, scores > 0, average="macro")
    assert expected > 0.8

    facts = json.loads(dosa(f"inspect test {flags} --json").out)
    assert (facts["rows"], facts["steps"]) == (10, sum(map(len, rows[30:])))
    assert facts["positive_label_cells"] == truth.sum()
    shown = dosa(f"fit train --test test {flags} {QUICK} -o m.dosa").out
    assert "10 held-out sequences" in shown and f"{expected:.3f}" in shown
    assert json.loads(dosa("score m.dosa test --json").out)["macro_f1"] == pytest.approx(expected)
    said = pl.read_csv(dosa("predict m.dosa test").out.encode())
    assert said.columns[:-2] == [*keys[: Y.ndim - 1], "labels"]
    assert said.equals(said.sort(keys[: Y.ndim - 1]))
    np.testing.assert_allclose(said[:, -2:].to_numpy(), scores, rtol=1e-4, atol=1e-4)


def test_an_update_adds_a_label_and_scores_the_old_one(dosa):
    long_table(AT_STEPS, range(20)).drop("on").write_csv("first.csv")
    long_table(AT_STEPS, range(20, 32)).drop("up").write_csv("second.csv")
    long_table(AT_STEPS, range(32, 40)).write_csv("test.csv")
    first = dosa(f"fit first.csv --sequence take --time t --labels up --group who {QUICK} -o m")
    assert "8 held-out sequences" in first.out  # two of the five groups
    shown = dosa("fit second.csv --labels on --update m --test test.csv").out
    assert "old label" in shown and "2 labels, 1 new, trained on 12 sequences" in shown
    labels = json.loads(dosa("score m test.csv --json").out)["labels"]
    assert all(labels[name]["f1"] > labels[name]["baseline_f1"] for name in ("up", "on"))


@pytest.mark.slow
@either_layout
def test_init_writes_a_study_whose_model_takes_the_long_table(dosa, monkeypatch, tmp_path, Y):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc"))
    monkeypatch.delenv("DOSA_RUN", raising=False)
    long_table(Y).write_csv("takes.csv")
    shown = dosa(f"init study --data takes.csv {LONG} --group who --tasks 2").out
    assert "28 training sequences, 12 test sequences" in shown
    monkeypatch.chdir("study")
    params = YAML().load(path := Path("params.yaml"))
    params["seeds"], params["ray"]["in_process"] = [0], True
    for name in "sequence_dosa", "sequence_joint", "gru":
        params["methods"][name]["args"] = SETTINGS
    YAML().dump(params, path)
    for name in "fetch", "split", "plan", "train":
        import_module(f"dosa_pipeline.stages.{name}").run(Path.cwd())
    split = read_split(Path.cwd(), "takes", "all", None)
    assert len(set(split.groups_test) - set(split.groups_train)) == 3
    dosa("export sequence_dosa --study takes_comparison -o ../m")
    assert json.loads(dosa("score ../m ../takes.csv --json").out)["macro_f1"] > 0.8


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("fit a.npz --method plus -o n", "holds sequences, but --method plus is for tables"),
        ("fit a.csv --labels up --method sequence -o n", "needs a 3-D array, or the sequences'"),
        ("inspect ragged.npz", "unequal lengths go in a table"),
        ("predict m swapped.npy", "must be (rows, steps, channels)"),
        ("predict m one.npy", "holds plain rows, but the model has learned from sequences"),
    ],
)
def test_a_mistake_is_named(dosa, command, reason):
    np.savez("a.npz", X=X, Y=WHOLE)
    np.savez("ragged.npz", X=np.array(cut_short(X), object), Y=WHOLE)
    np.save("swapped.npy", X.transpose(0, 2, 1))
    np.save("one.npy", X[0])
    long_table(WHOLE).write_csv("a.csv")
    dosa("fit a.npz --set n_epochs=1 --test-size 0 -o m")
    assert reason in dosa(command, status=1).err
