"""Models that release 254f01e saved and pickled predict as they did, and go on learning."""

import gzip
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

from dosa import InputError, load_model, save_model

WRITER = runpy.run_path(str(Path(__file__).with_name("released") / "write.py"))
FOLDER = Path(__file__).with_name("released") / "254f01e"


def unpickle(name):
    return pickle.loads(gzip.decompress((FOLDER / f"{name}.pkl.gz").read_bytes()))


def recorded(name):
    with np.load(FOLDER / f"{name}.npz") as arrays:
        return dict(arrays)


def assert_predicts_as_recorded(model, record):
    np.testing.assert_allclose(model.decision_function(record["X_test"]), record["scores"])
    np.testing.assert_allclose(model.predict_proba(record["X_test"]), record["probabilities"])


@pytest.mark.parametrize("name", WRITER["CASES"])
@pytest.mark.parametrize("pickled", [False, True], ids=["saved", "pickled"])
def test_it_predicts_as_it_did_and_goes_on_learning(name, pickled, tmp_path):
    model, record = (
        unpickle(name) if pickled else load_model(FOLDER / f"{name}.dosa"),
        recorded(name),
    )
    assert_predicts_as_recorded(model, record)
    save_model(model, tmp_path / "again.dosa")
    assert_predicts_as_recorded(load_model(tmp_path / "again.dosa"), record)
    _, cut, taken = WRITER["CASES"][name]
    WRITER["take_steps"](model, record["X"], record["Y"], cut, slice(taken, None))
    assert model.score(record["X_test"], record["Y_test"]) > record["last_f1"] - 0.02


def test_a_model_without_its_learning_state_only_predicts():
    model, record = load_model(FOLDER / "without_state.dosa"), recorded("word_stream")
    assert_predicts_as_recorded(model, record)
    with pytest.raises(InputError, match="without its learning state"):
        model.partial_fit(record["X"], record["Y"])
