import json
import random
import subprocess
import sys
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import dosa
from dosa import load_model, save_model
from dosa._utils.errors import InputError
from dosa.baselines import EveryLabel
from dosa.io.saved_models import FORMAT_VERSION

SAVED = Path(__file__).with_name("saved_models")
SMALL = {
    "DOSAClassifier": {"n_layers": 1, "n_neurons": 4, "n_epochs": 3},
    "SEAClassifier": {"n_epochs": 3},
    "CIFDMClassifier": {"embedding_size": 4, "n_epochs": 2},
    "DOSAPlusClassifier": {"n_neurons": 32},
}
X = np.random.default_rng(0).normal(size=(40, 3))
Y = (X > 0).astype(int)


def small(kind="SEAClassifier", **arguments):
    return getattr(dosa, kind)(**SMALL[kind] | {"random_state": 0} | arguments)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.dosa"


def rewrite(path, change):
    """`change` alters the description and the arrays in place."""
    with zipfile.ZipFile(path) as archive:
        description = json.loads(archive.read("model.json"))
        arrays = {name: np.load(archive.open(f"{name}.npy")) for name in description["arrays"]}
    change(description, arrays)
    members = {"model.json": json.dumps(description | {"arrays": list(arrays)})}
    for name, array in arrays.items():
        np.save(content := BytesIO(), array)
        members[f"{name}.npy"] = content.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("kind", SMALL)
def test_a_loaded_model_predicts_and_learns_as_the_original(kind, path):
    rows = pl.DataFrame(X, schema=["a", "b", "c"])
    model = small(kind).fit(rows, pl.DataFrame(Y[:, :2], schema=["sky", "=sé/a"]))
    save_model(model, path)
    loaded = load_model(path)
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert (loaded.label_names_, list(loaded.feature_names_in_)) == (["sky", "=sé/a"], rows.columns)
    np.testing.assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))
    for _ in range(2 * hasattr(model, "fit_task")):
        model.fit_task(rows[:30], Y[:30, 2:])
        save_model(loaded.fit_task(rows[:30], Y[:30, 2:]), path)
        loaded = load_model(path)
        np.testing.assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))


@pytest.mark.parametrize(("trained", "loaded"), [("fused", "torch"), ("torch", "fused")])
def test_either_engine_takes_over(path, trained, loaded):
    model = small(engine=trained, n_layers=1).fit(X, Y[:, :2])
    save_model(model, path)
    other = load_model(path, engine=loaded)
    np.testing.assert_array_equal(other.decision_function(X), model.decision_function(X))
    assert other.fit_task(X, Y[:, 2:]).predict(X).shape == (40, 3)


def test_the_classes_of_a_one_dimensional_target_are_kept(path):
    model = small(random_state=np.random.RandomState(0)).fit(X, np.where(Y[:, 0], "cat", "dog"))
    save_model(model, path)
    loaded = load_model(path)
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    save_model(loaded.fit_task(X, Y[:, 1:]), path)
    assert load_model(path).label_classes_ == {"label0": ["cat", "dog"]}


def test_code_is_saved_by_import_path_or_else_given_again(path, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "def square(up, down, targets): return (up - down - targets).square().sum()"
    (tmp_path / "saved_losses.py").write_text(source)
    from saved_losses import square

    save_model(small(loss=square).fit(X, Y), path)
    with pytest.raises(InputError, match=r"runs the code 'saved_losses\.square'"):
        load_model(path)
    assert load_model(path, trust_code=True).loss == "saved_losses.square"
    model = small(loss=lambda *tensors: square(*tensors)).fit(X, Y)
    save_model(model, path)
    with pytest.raises(InputError, match=r"load_model\(path, loss=\.\.\.\)"):
        load_model(path)
    np.testing.assert_array_equal(load_model(path, loss=square).predict(X), model.predict(X))


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    save_model(model := small().fit(X, Y), path)
    before = path.read_bytes()
    monkeypatch.setattr(model, "_export_state", lambda: {"needs_pickle": np.array([object()])})
    with pytest.raises(ValueError, match="pickle"):
        save_model(model, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_what_cannot_be_saved(path):
    with pytest.raises(InputError, match="Call fit"):
        save_model(small(), path)
    with pytest.raises(InputError, match="Cannot save a EveryLabel"):
        save_model(EveryLabel().fit(X, Y), path)


def test_damage_is_refused_or_harmless(path):
    save_model(model := small().fit(X, Y), path)
    content, draw, refusals = path.read_bytes(), random.Random(0), []
    for place in draw.sample(range(len(content)), 150):
        flipped = content[:place] + bytes([content[place] ^ 1 << draw.randrange(8)])
        path.write_bytes(flipped + content[place + 1 :] * (place % 5 > 0))
        try:
            scores = load_model(path).decision_function(X)
        except InputError as error:
            refusals.append(str(error))
        else:
            np.testing.assert_array_equal(scores, model.decision_function(X))
    assert len(refusals) > 100
    assert all(refusal.startswith(str(path)) for refusal in refusals)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"version": FORMAT_VERSION + 1}, f"model format {FORMAT_VERSION + 1}.*Upgrade"),
        ({"arguments": {"novelty": 1}}, "'novelty'.*Upgrade"),
        ({"classifier": "load_model"}, "holds a load_model"),
        ({"arguments": {"n_steps": 0}}, "n_steps must be"),
        ({"arguments": {"encoder": "this"}}, "encoder='this' is not known"),
        ({"arguments": {"n_layers": 1}}, "damaged"),
        ({"feature_names": ["a"]}, "too few or too many features"),
    ],
)
def test_a_newer_or_altered_file(path, changes, reason):
    save_model(small().fit(X, Y), path)
    rewrite(path, lambda description, _: description.update(changes))
    with pytest.raises(InputError, match=reason):
        load_model(path)
    assert "this" not in sys.modules


@pytest.mark.parametrize("kind", SMALL)
def test_arrays_and_names_that_do_not_fit_are_refused(path, kind):
    save_model(small(kind).fit(X, Y), path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        names = json.loads(archive.read("model.json"))["arrays"]
    bias = [name for name in names if name.endswith("bias")][0 if kind[0] == "C" else -1]
    for change in (
        lambda _, arrays: arrays.pop(bias),
        lambda _, arrays: arrays.update({bias: arrays[bias] * np.nan}),
        lambda _, arrays: arrays.update({bias: arrays[bias][:-1]}),
        lambda description, _: description["attributes"]["label_names_"].pop(),
    ):
        path.write_bytes(whole)
        rewrite(path, change)
        with pytest.raises(InputError, match=r"damaged|cannot be loaded"):
            load_model(path)


@pytest.mark.parametrize("change", [{"neuron": "relu"}, {"n_steps": 0}, {"output_leak": 0.5}])
def test_an_argument_that_changed_after_the_fit_is_not_saved(path, change):
    model = small("DOSAClassifier").fit(X, Y).set_params(n_epochs=1, engine="torch")
    save_model(model, path)
    with pytest.raises(InputError, match=f"was fitted with {next(iter(change))}="):
        save_model(model.set_params(**change), path)


def test_an_argument_given_at_load_must_suit_the_weights(path):
    save_model(small("DOSAClassifier").fit(X, Y), path)
    with pytest.raises(InputError, match="with the given neuron"):
        load_model(path, neuron="relu")
    with pytest.warns(UserWarning, match="trained for n_steps=10"):
        assert load_model(path, n_steps=20).n_steps == 20


def test_a_diverged_model_is_not_saved(path):
    model = small().fit(X, Y)
    model.weights_["head.positive.bias"][0] = np.nan
    with pytest.raises(InputError, match=r"Cannot save.*bias holds NaN"):
        save_model(model, path)


def test_saving_keeps_a_link_and_the_permissions(path):
    path.touch(mode=0o600)
    (link := path.with_name("latest.dosa")).symlink_to(path)
    save_model(small().fit(X, Y), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert load_model(path).n_tasks_ == 1


@pytest.mark.parametrize("kind", SMALL)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_format_version_still_work(version, kind):
    """saved_models/ is never rewritten: a new version adds a folder."""
    folder = SAVED / f"format{version}"
    model = load_model(folder / f"{kind}.dosa")
    rows = model.preprocessor_.transform(SAVED / "rows.csv")
    expected = pl.read_csv(folder / f"{kind}.csv").drop("labels")
    assert model.label_names_ == expected.columns
    agrees = np.isclose(model.decision_function(rows), expected, rtol=1e-4, atol=1e-5).all(axis=1)
    assert agrees.mean() > 0.9  # rounding on another processor can flip a spike
    if hasattr(model, "fit_task"):
        model.fit_task(rows, rows[:, :1] > np.median(rows[:, 0]), labels=["new"])
        assert model.predict(rows).shape == (len(rows), expected.width + 1)


def test_loading_and_predicting_import_no_torch():
    script = f"""
import pathlib, sys, dosa
for path in pathlib.Path({str(SAVED)!r}).glob("format1/*.dosa"):
    model = dosa.load_model(path)
    model.predict(model.preprocessor_.transform(path.parents[1] / "rows.csv"))
    print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False"] * 4


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "kind", ["FineTuning", "LwF", "EWC", "L3A", "Replay", "PRS", "DERPlusPlus", "StatisticsReplay"]
)
def test_a_loaded_strategy_predicts_and_learns_as_the_original(kind, form, path):
    arguments = {"n_neurons": 8} if kind == "L3A" else {"estimator": small(n_layers=1)}
    model, rows = getattr(dosa.continual, kind)(**arguments, random_state=0), form(X)
    for label in range(3):
        some = np.flatnonzero(Y[:, label])
        task = rows[some], Y[some][:, [label]]
        if label:
            loaded = load_model(path)
            assert repr(loaded) == repr(model)
            np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
            expected = loaded.fit_task(*task).decision_function(X)
            np.testing.assert_array_equal(model.fit_task(*task).decision_function(X), expected)
        save_model(model if label else model.fit_task(*task), path)


def test_a_strategys_network_needs_trust_and_takes_arguments(path):
    model = dosa.continual.FineTuning(small(loss="dosa.losses.MarginLoss")).fit(X, Y)
    save_model(model, path)
    with pytest.raises(InputError, match="runs the code"):
        load_model(path)
    loaded = load_model(path, trust_code=True, estimator__n_epochs=1).fit_task(X, Y[:, :1])
    assert len(loaded.loss_curve_) == 3 + 1
