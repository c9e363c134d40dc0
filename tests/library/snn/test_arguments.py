"""An argument works or objects."""

import numpy as np
import pytest
import snntorch
import torch
from sklearn.base import clone
from spikingjelly.activation_based import neuron, surrogate
from torch import nn

from dosa import DOSAClassifier, InputError, SEAClassifier, save_model

rng = np.random.default_rng(0)
X = rng.random((96, 6))
Y = (X[:, :3] > 0.5).astype(int)
TRAINS = (rng.random((96, 4, 6)) < X[:, None]).astype(float)
ENGINES = pytest.mark.parametrize("engine", ["fused", "torch"])


def small(**arguments):
    quick = {"n_neurons": 16, "n_epochs": 3, "threshold_folds": 0, "random_state": 0}
    return SEAClassifier.recommended(**quick | arguments)


@pytest.mark.parametrize("change", [{"n_neurons": 64}, {"scaling": "minmax"}, {"n_layers": 2}])
def test_the_network_cannot_change_after_a_task(change, tmp_path):
    model, (name,) = small().fit(X, Y).set_params(**change), change
    with pytest.raises(InputError, match=f"{name} cannot change"):
        model.fit_task(X, Y)
    with pytest.raises(InputError, match=name):
        save_model(model, tmp_path / "model.dosa")
    assert model.fit(X, Y).n_tasks_ == 1


def test_spike_trains_refuse_a_scaling():
    with pytest.raises(InputError, match="scaling"):
        small(encoder="spikes", scaling="zscore").fit(TRAINS, Y)


def test_input_dropout_takes_a_feature_from_all_steps_of_a_spike_train():
    seen = []

    class Watched(nn.Linear):
        def forward(self, inputs):
            seen.extend([inputs] if self.training and inputs.any() else [])
            return super().forward(inputs)

    small(encoder="spikes", backbone=Watched(6, 5), n_epochs=1).fit(np.ones_like(TRAINS), Y)
    inputs = torch.cat(seen, dim=1)
    assert (inputs == inputs[0]).all()
    assert (inputs == 0).float().mean() == pytest.approx(0.4, abs=0.08)


def test_the_spikes_of_a_plain_torch_backbone_are_counted():
    class Fires(nn.Module):
        def forward(self, currents):
            return surrogate.ATan()(currents)

    model = small(backbone=nn.Sequential(nn.Linear(6, 20), Fires())).fit(X, Y)
    expected = model.n_steps * model.transform(X).sum(axis=1).mean()
    assert model.count_operations(X)["spikes"] == pytest.approx(expected)
    assert expected > 10


@pytest.mark.parametrize("init_hidden", [False, True])
def test_a_neuron_of_snntorch_is_refused_with_the_remedy(init_hidden):
    backbone = nn.Sequential(nn.Linear(6, 8), snntorch.Leaky(0.9, init_hidden=init_hidden))
    with pytest.raises(InputError, match="loops over the steps"):
        small(backbone=backbone).fit(X, Y)


def test_transform_gives_the_last_hidden_layers_rates():
    model = DOSAClassifier(
        n_layers=1, encoder="direct", scaling="none", neuron="lif", hidden_bias=1.0, n_epochs=2
    ).fit(X, Y)
    currents = X @ model.weights_["backbone.0.weight"].T + model.weights_["backbone.0.bias"]
    spikes = neuron.LIFNode(step_mode="m")(torch.tensor(currents).expand(model.n_steps, -1, -1))
    assert 0 < spikes.mean() < 1
    assert np.isclose(model.transform(X), spikes.mean(dim=0), atol=1e-6).mean() > 0.995


@ENGINES
def test_a_row_without_weight_teaches_nothing(engine):
    model, weights = small(engine=engine, output_bias="random"), np.arange(96) % 2
    flipped = np.where(weights[:, None], Y, 1 - Y)
    scores = [
        clone(model).fit(X, y, sample_weight=w).decision_function(X)
        for y, w in ((Y, weights), (flipped, weights), (flipped, None))
    ]
    np.testing.assert_allclose(scores[0], scores[1], atol=1e-6)
    assert np.abs(scores[0] - scores[2]).max() > 0.01
