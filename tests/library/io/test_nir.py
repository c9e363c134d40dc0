"""Exported networks, read back by snnTorch."""

import nir
import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError
from snntorch.import_nir import import_from_nir
from spikingjelly.activation_based import layer, neuron

from dosa import DOSAClassifier, DOSAPlusClassifier, SEAClassifier, export_nir
from dosa._utils.errors import InputError
from dosa.baselines import EveryLabel

X = np.random.default_rng(0).random((120, 5))
Y = (X[:, :3] > 0.5).astype(int)
QUICK = {"loss": "mm", "n_epochs": 30, "learning_rate": 0.03, "random_state": 0}


def currents_in_snntorch(model, path):
    """What flows into the positive and into the negative accumulators, (steps, rows, labels)."""
    export_nir(model, path)
    network = import_from_nir(nir.read(path))
    with torch.no_grad():
        outputs = [network(step)[0] for step in torch.from_numpy(model.encode(X)).float()]
    return torch.stack(outputs).chunk(2, dim=2)


def test_dosa_plus_gives_the_same_scores(tmp_path):
    model = DOSAPlusClassifier(n_neurons=512, random_state=0)
    model.fit_task(X[:60], Y[:60, :2]).fit_task(X[60:], Y[60:, 2:])
    positive, negative = currents_in_snntorch(model, tmp_path / "plus.nir")
    scores = model.readout_.unit * (positive - negative)[0].numpy()
    np.testing.assert_array_equal(scores, model.decision_function(X))


@pytest.mark.parametrize(
    "model",
    [
        DOSAClassifier(n_layers=2, **QUICK),
        DOSAClassifier(n_layers=1, dual_output=False, **QUICK | {"loss": "bce"}),
        DOSAClassifier(n_layers=1, neuron="lif", **QUICK),
        DOSAClassifier(
            backbone=torch.nn.Sequential(layer.Linear(5, 16), neuron.LIFNode(decay_input=False)),
            **QUICK,
        ),
        SEAClassifier(**QUICK),
    ],
    ids=["plif", "one output", "lif", "own backbone", "sea"],
)
def test_dosa_gives_the_same_labels(model, tmp_path):
    predicted = model.fit(X, Y).predict(X)
    currents = currents_in_snntorch(model, tmp_path / "dosa.nir")
    positive, negative = (current.cumsum(dim=0).tanh().mean(dim=0) for current in currents)
    assert len(np.unique(predicted, axis=0)) > 3
    np.testing.assert_array_equal(positive > negative, predicted)


def test_what_cannot_be_exported_is_refused_and_leaves_no_file(tmp_path, monkeypatch):
    path = tmp_path / "refused.nir"
    with pytest.raises(InputError, match="no spiking network"):
        export_nir(EveryLabel().fit(X, Y), path)
    with pytest.raises(NotFittedError):
        export_nir(DOSAPlusClassifier(), path)
    with pytest.raises(InputError, match="ReLU"):
        export_nir(DOSAClassifier(neuron="relu", n_epochs=1).fit(X, Y), path)
    monkeypatch.setattr("dosa.io.nir._MOST_WEIGHTS", 1000)
    with pytest.raises(InputError, match="fewer neurons"):
        export_nir(DOSAPlusClassifier(n_neurons=64).fit(X, Y), path)
    assert not list(tmp_path.iterdir())
