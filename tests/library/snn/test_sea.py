import pickle

import numpy as np
import pytest
import torch
from spikingjelly.activation_based import neuron
from torch import nn

from dosa import DOSAClassifier, SEAClassifier
from dosa._utils.errors import InputError
from dosa.base import MultiLabelClassifier, Task
from dosa.losses import MarginLoss
from dosa.metrics import label_f1

X = np.random.default_rng(0).random((300, 6))
Y = (X[:, :3] > 0.5).astype(float)
FIRST, SECOND = slice(0, 150), slice(150, 300)


def quick(**arguments):
    defaults = {"loss": "mm", "n_epochs": 20, "learning_rate": 0.03, "random_state": 0}
    return SEAClassifier(**defaults | arguments)


def after_first_task(**arguments):
    return quick(**arguments).fit_task(X[FIRST], Y[FIRST, :2], labels=["sky", "sea"])


def test_one_task_is_dosa_without_hidden_layers():
    arguments = {"n_epochs": 3, "random_state": 0}
    np.testing.assert_array_equal(
        SEAClassifier(**arguments).fit(X, Y).decision_function(X),
        DOSAClassifier(n_layers=0, **arguments).fit(X, Y).decision_function(X),
    )


@pytest.mark.parametrize(
    "arguments",
    [{}, {"old_labels": "soft"}, {"n_layers": 1}, {"engine": "torch"}],
    ids=str,
)
def test_old_labels_survive_a_task_that_does_not_show_them(arguments):
    learner = after_first_task(**arguments).fit_task(X[SECOND], Y[SECOND, 2:])
    assert learner.label_names_ == ["sky", "sea", "label2"]
    assert label_f1(Y, learner.predict(X)).min() > 0.75
    assert len(learner.loss_curve_) == 40


@pytest.mark.parametrize("old_labels", ["hard", "soft"])
def test_old_targets_are_the_models_own_unless_the_task_shows_them(old_labels):
    learner = after_first_task(old_labels=old_labels)
    shown = np.full((300, 3), np.nan, np.float32)
    shown[0] = 0, 1, 1
    targets, scores = (
        learner._starting_point(Task(X, shown, n_old=2)).targets,
        learner.decision_function(X),
    )
    expected = np.sign(scores) if old_labels == "hard" else scores.clip(-1, 1)
    np.testing.assert_array_equal(targets[1:, :2], expected[1:])
    assert targets[0].tolist() == [-1, 1, 1]
    assert not targets[1:, 2].any()


def test_growth_keeps_weights_margins_and_scaling():
    learner = after_first_task(loss="fmm")
    scores, margins = learner.decision_function(X), learner.margins_
    learner.set_params(learning_rate=1e-12).fit_task(10 * X[SECOND], Y[SECOND, 2:])
    np.testing.assert_allclose(learner.decision_function(X)[:, :2], scores, atol=1e-5)
    assert learner.margins_ == pytest.approx([*margins, 1])


@pytest.mark.parametrize(
    "arguments",
    [
        {"n_layers": 1, "loss": "fmm"},
        {"loss": MarginLoss()},
        {"backbone": nn.Sequential(nn.Linear(6, 8), neuron.IFNode()), "loss": "fmm"},
    ],
    ids=["hidden", "own loss", "backbone"],
)
def test_frozen_labels_keep_their_scores_and_margins(arguments):
    learner = after_first_task(freeze_old=True, n_epochs=2, **arguments)
    scores, margins = learner.decision_function(X[:30]), learner.margins_
    learner.fit_task(X[SECOND], Y[SECOND, 2:])
    np.testing.assert_allclose(learner.decision_function(X[:30])[:, :2], scores, atol=1e-6)
    np.testing.assert_array_equal(learner.margins_[:2], margins)
    assert learner.margins_[2] != 1


def test_a_label_that_comes_back_is_learned_anew():
    learner = after_first_task(n_epochs=60, learning_rate=0.01)  # a higher rate saturates tanh
    learner.fit_task(X[SECOND], 1 - Y[SECOND, 1:2], labels=["sea"])
    assert learner.label_names_ == ["sky", "sea"]
    assert label_f1(np.column_stack([Y[:, 0], 1 - Y[:, 1]]), learner.predict(X)).min() > 0.75


@pytest.mark.parametrize(
    "loss", ["mm", lambda positive, negative, targets: (positive - negative - targets).pow(2).sum()]
)
def test_a_label_that_is_never_known_gets_no_gradient(loss):
    shown = np.column_stack([Y[:, 0], np.full(300, np.nan)])
    short, long = (quick(loss=loss, n_epochs=n).fit(X, shown).weights_ for n in (1, 2))
    unchanged = (short["head.positive.weight"] == long["head.positive.weight"]).all(axis=1)
    assert unchanged.tolist() == [False, True]


def test_a_users_loss_keeps_its_state_from_task_to_task():
    class Counting(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.zeros(()))

        def forward(self, positive, negative, targets):
            self.rows += len(targets)
            return (positive - negative - targets).square().sum()

    learner = after_first_task(loss=Counting(), n_epochs=1).fit_task(X, Y[:, 2:])
    assert learner.loss_state_["rows"] == 450
    assert learner.loss.rows == 0


def test_the_learner_keeps_no_rows():
    few, many = (quick(n_epochs=1).fit_task(X[:n], Y[:n]) for n in (30, 300))
    assert len(pickle.dumps(few)) == len(pickle.dumps(many))


def test_seeds_that_learn_together_end_near_separate_fits():
    def learners():
        return [quick(engine="torch", loss="fmm", n_epochs=2, random_state=s) for s in (0, 1)]

    together = learners()
    MultiLabelClassifier.fit_together(together, X[FIRST], Y[FIRST, :2], afresh=False)
    MultiLabelClassifier.fit_together(together, X[SECOND], Y[SECOND, 2:], afresh=False)
    for start, alone in zip(together, learners(), strict=True):
        alone.fit_task(X[FIRST], Y[FIRST, :2]).fit_task(X[SECOND], Y[SECOND, 2:])
        np.testing.assert_allclose(start.loss_curve_, alone.loss_curve_, rtol=1e-4)


@pytest.mark.parametrize(("old_labels", "rest"), [("ignore", 0), ("negative", -1)])
def test_shown_cells_beat_soft_targets_and_those_beat_old_labels(old_labels, rest):
    shown = np.float32([[1, np.nan, 1], [np.nan, np.nan, 0]])
    start = after_first_task(old_labels=old_labels)._starting_point(
        Task(X[:2], shown, n_old=2, arguments={"soft_targets": [[0, 0.75], [np.nan, 0]]})
    )
    assert start.targets.tolist() == [[1, 0.5, 1], [rest, -1, -1]]


def test_a_models_own_soft_labels_as_soft_targets_are_distillation():
    given, distilled = after_first_task(old_labels="ignore"), after_first_task(old_labels="soft")
    given.fit_task(X, Y[:, 2:], soft_targets=given.soft_labels(X))
    np.testing.assert_allclose(given.loss_curve_, distilled.fit_task(X, Y[:, 2:]).loss_curve_, 1e-4)


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_a_penalty_adds_its_gradient_once_for_each_row(engine):
    arguments = {"n_layers": 1, "optimizer": "sgd", "learning_rate": 1e-3, "batch_size": 300}
    free, tied = (after_first_task(engine=engine, n_epochs=1, **arguments) for _ in range(2))
    penalty = {name: (0.5, array + 2) for name, array in tied.weights_.items()}
    free.fit_task(X, Y[:, 2:])
    for name, array in tied.fit_task(X, Y[:, 2:], penalty=penalty).weights_.items():
        expected = np.full(array.shape, 1e-3 * 300 * 0.5 * 2)
        if name.startswith("head."):
            expected[2:] = 0
        np.testing.assert_allclose(array - free.weights_[name], expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("engine", ["fused", "torch"])
@pytest.mark.parametrize("kind", ["plif", "relu"])
def test_squared_gradients_are_those_of_single_rows(engine, kind):
    learner = after_first_task(n_layers=1, encoder="direct", neuron=kind)
    network = learner.to_spikingjelly().train()
    expected = dict.fromkeys(learner.weights_, 0)
    for inputs, y in zip(torch.from_numpy(learner.encode(X[:9])).split(1, 1), Y[:9], strict=True):
        network.zero_grad()
        positive, negative = network(inputs)
        ((2 * y[1] - 1) * (positive - negative)[0, 1] - 1).square().backward()
        for name, parameter in network.named_parameters():
            expected[name] += parameter.grad.numpy() ** 2 / 9
    found = learner.set_params(engine=engine).squared_gradients(X[:9], Y[:9, 1:2])
    for name, array in expected.items():
        np.testing.assert_allclose(found[name], array, rtol=0, atol=2e-3 * array.max())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"soft_targets": Y[:, :1]}, r"\(rows, old labels\)"),
        ({"soft_targets": 2 * Y[:, :2]}, "from 0 to 1"),
        ({"penalty": {"head.positive.bais": (1, [0, 0])}}, "Did you mean"),
        ({"penalty": {"head.positive.weight": (1, np.zeros((2, 5)))}}, "must be a pair"),
        ({"penalty": {"head.positive.bias": (-1, [0, 0])}}, "negative strength"),
    ],
)
def test_bad_soft_targets_and_penalties_are_named(options, message):
    with pytest.raises(InputError, match=message):
        after_first_task(n_epochs=1).fit_task(X, Y[:, 2:], **options)
