"""A strategy's own training step."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone

from dosa import InputError, SEAClassifier
from dosa.continual import DERPlusPlus, FineTuning, LwF, Memory, Strategy

X = np.random.default_rng(0).random((64, 6))
Y = (X[:, :4] > 0.5).astype(int)
NETWORK = SEAClassifier.recommended(n_neurons=12, n_epochs=3, threshold_folds=0, engine="torch")


def learn(learner):
    learner = clone(learner).set_params(random_state=0)
    return learner.fit_task(X, Y[:, :2]).fit_task(X, Y[:, 2:])


def watching(look, network=NETWORK):
    """What `look` returns in each step of the second task."""
    seen = []

    class Watching(Strategy):
        def step(self, step):
            seen.extend([look(step)] if step.n_old else [])
            return super().step(step)

    learn(Watching(network))
    return seen


class Unchanged(Strategy):
    def step(self, step):
        return step.loss(step.run(step.X))


class WithDecoder(Strategy):
    def learn(self, network, X, Y, rng):
        if self.n_tasks_ == 0:
            self.decoder_ = torch.nn.Linear(12, 6)
        super().learn(network, X, Y, rng)

    def step(self, step):
        outputs = step.run(step.X)
        return step.loss(outputs) + (self.decoder_(outputs.features) - step.X).square().sum()


@pytest.mark.parametrize("loss", ["bce", "fmm", "asl"])
def test_an_unchanged_step_gives_the_built_in_losses(loss):
    network = clone(NETWORK).set_params(loss=loss)
    own, built_in = learn(Unchanged(network)), learn(FineTuning(network))
    np.testing.assert_allclose(own.loss_curve_, built_in.loss_curve_, rtol=1e-4)
    np.testing.assert_allclose(own.decision_function(X), built_in.decision_function(X), atol=1e-3)


def test_a_step_knows_its_rows_and_their_targets():
    seen = watching(lambda step: (step.rows.numpy(), step.Y.numpy()))
    rows, targets = map(np.concatenate, zip(*seen, strict=True))
    assert np.bincount(rows).tolist() == [3] * 64
    np.testing.assert_array_equal(targets[:, 2:], Y[rows, 2:])
    assert np.isnan(targets[:, :2]).all()


def test_a_step_sees_each_layers_spikes_and_the_features():
    network = clone(NETWORK).set_params(n_layers=2, hidden_bias=1.0)
    outputs = watching(lambda step: step.run(X[:5]), network)[0]
    assert [tuple(layer.shape) for layer in outputs.spikes] == [(4, 5, 12)] * 2
    assert all(layer.unique().tolist() == [0, 1] for layer in outputs.spikes)
    torch.testing.assert_close(outputs.features, outputs.spikes[-1].mean(dim=0))
    assert outputs.features.requires_grad


def test_the_old_network_stays_as_the_last_task_left_it():
    before = Unchanged(NETWORK, random_state=0).fit(X, Y[:, :2]).predict_proba(X)
    last = watching(lambda step: step.run_old(X).logits.sigmoid())[-1]
    assert not last.requires_grad
    np.testing.assert_allclose(last, before, atol=1e-3)


def test_only_learning_parts_the_old_network_from_the_new():
    def distance(step):
        new, old = step.run_with_old(step.X)
        return (new.logits[:, :2] - old.logits).abs().max().item()

    first, *_, last = watching(distance)
    assert first < 1e-4 < last


def test_each_draw_from_a_memory_is_fresh_and_keeps_its_rows_labels():
    memory = Memory().add(X[:, :1].repeat(6, axis=1), X[:, :1] > 0.5)
    draws = watching(lambda step: step.draw(memory, 10))
    assert len({draw.X.sum().item() for draw in draws}) == len(draws) == 6
    for draw in draws:
        assert draw.Y.shape == (10, 4)
        assert draw.Y[:, 1:].isnan().all()
        assert (draw.Y[draw.X[:, 0].argsort(), 0].diff() >= 0).all()


def test_a_strategys_own_module_is_seeded_trained_and_pickled():
    first = WithDecoder(NETWORK, random_state=0).fit(X, Y[:, :2])
    resumed, whole = pickle.loads(pickle.dumps(first)), learn(WithDecoder(NETWORK))
    resumed.fit_task(X, Y[:, 2:])
    torch.testing.assert_close(resumed.decoder_.weight, whole.decoder_.weight, rtol=0, atol=0)
    assert not torch.equal(whole.decoder_.weight, first.decoder_.weight)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda _, step: step.run_old(step.X), "first task has no old network"),
        (lambda _, step: step.draw(Memory()), "memory is empty"),
        (lambda _, step: step.run(step.X).logits, "step"),
    ],
)
def test_a_steps_mistakes_are_named(step, message):
    with pytest.raises(InputError, match=message):
        type("Mine", (Strategy,), {"step": step})(NETWORK).fit(X, Y)


def test_an_argument_that_learn_sets_stays_set():
    class Switching(Strategy):
        def learn(self, network, X, Y, rng):
            network.set_params(**({} if self.n_tasks_ else {"loss": "mm"}))
            super().learn(network, X, Y, rng)

    found, expected = (
        learn(Switching(NETWORK)),
        learn(Strategy(clone(NETWORK).set_params(loss="mm"))),
    )
    np.testing.assert_array_equal(found.decision_function(X), expected.decision_function(X))


@pytest.mark.parametrize(
    ("free", "held"),
    [
        (LwF(NETWORK, strength=0), LwF(NETWORK, strength=10, temperature=2)),
        (DERPlusPlus(NETWORK, alpha=0, beta=0), DERPlusPlus(NETWORK, alpha=3, beta=0)),
    ],
    ids=["LwF", "DER++"],
)
def test_distillation_keeps_the_old_answers(free, held):
    def drift(learner):
        learner = clone(learner).set_params(
            random_state=0, estimator__n_epochs=15, estimator__input_dropout=0.0
        )
        before = learner.fit(X, Y[:, :2]).predict_proba(X)
        return np.abs(learner.fit_task(X, Y[:, 2:]).predict_proba(X)[:, :2] - before).mean()

    assert drift(held) < 0.7 * drift(free)
