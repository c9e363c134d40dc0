import copy
import pickle

import numpy as np
import pytest
import torch
from scipy import sparse

import dosa
from dosa import CIFDMClassifier
from dosa._utils.errors import InputError
from dosa.base import MultiLabelClassifier


def stream(tasks, **arguments):
    model = CIFDMClassifier(**{"n_epochs": 3, "random_state": 0, **arguments})
    for X, Y in tasks:
        model.fit_task(X, Y)
    return model


def test_learns_a_single_task(make_tasks):
    (X, Y), (X_new, _) = make_tasks(200, labels=(3, 1))
    model = CIFDMClassifier(n_epochs=30, learning_rate=0.01, random_state=0).fit(X, Y)
    assert model.score(X_new, X_new[:, :3] > 0.5) > 0.75  # saying every label scores 2/3
    assert model.loss_curve_.shape == (30,) and model.loss_curve_[-1] < model.loss_curve_[0]


def test_seeds_trained_together_agree_with_separate_fits(make_tasks):
    tasks = make_tasks(80)
    models = [CIFDMClassifier(n_epochs=3, random_state=seed) for seed in range(3)]
    for X, Y in tasks:
        MultiLabelClassifier.fit_together(models, X, Y, afresh=False)
    together = [model.decision_function(X) for model in models]
    for seed, scores in enumerate(together):
        alone = stream(tasks, random_state=seed)
        np.testing.assert_allclose(models[seed].loss_curve_, alone.loss_curve_, rtol=1e-3)
        # A bias before a batch norm has only rounding for a gradient, which Adam blows up.
        np.testing.assert_allclose(scores, alone.decision_function(X), atol=1e-2)
    assert np.abs(together[0] - together[1]).max() > 0.05


def test_only_the_confident_seeds_train_on_their_own_answers(make_tasks):
    first, second = make_tasks(30, labels=(2, 1))
    models = [stream([first], random_state=seed) for seed in range(2)]
    models[1].merged_["bank_output.bias"] = np.float32([5, 0])
    before = [model.merged_["bank_encoder.weight"] for model in models]
    MultiLabelClassifier.fit_together(models, *second, afresh=False)
    after = [model.predicting_["bank_encoder.weight"] for model in models]
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [True, False]


def test_a_row_scores_the_same_whatever_its_neighbours(make_tasks):
    tasks = make_tasks(30)
    model, X = stream(tasks), tasks[0][0]
    one_by_one = np.vstack([model.decision_function(row[None]) for row in X])
    assert np.array_equal(model.decision_function(X[::-1])[::-1], one_by_one)


def test_sparse_rows_train_as_dense_ones(make_tasks):
    tasks = [(X * (X > 0.4), Y) for X, Y in make_tasks(70)]
    from_sparse = stream([(sparse.csr_array(X), Y) for X, Y in tasks])
    X = tasks[0][0]
    assert np.array_equal(from_sparse.decision_function(X), stream(tasks).decision_function(X))


def test_a_last_batch_of_one_row_is_no_obstacle(make_tasks):
    tasks = make_tasks(65)
    assert np.isfinite(stream(tasks).decision_function(tasks[0][0])).all()


def test_training_leaves_the_global_random_streams_alone(make_tasks):
    before = torch.get_rng_state(), np.random.get_state()[1].copy()
    stream(make_tasks(20))
    assert torch.equal(torch.get_rng_state(), before[0])
    assert np.array_equal(np.random.get_state()[1], before[1])


@pytest.mark.parametrize("through", ["file", "pickle"])
def test_a_restored_model_predicts_and_goes_on_as_the_original(make_tasks, tmp_path, through):
    *earlier, (X, Y) = make_tasks(30)
    model = stream(earlier)
    if through == "file":
        dosa.save_model(model, tmp_path / "model")
        restored = dosa.load_model(tmp_path / "model")
    else:
        restored = pickle.loads(pickle.dumps(model))
    assert np.array_equal(restored.decision_function(X), model.decision_function(X))
    restored.fit_task(X, Y), model.fit_task(X, Y)
    assert np.array_equal(restored.decision_function(X), model.decision_function(X))


def test_divergence_is_an_error_that_keeps_the_model(make_tasks):
    first, (X, Y) = make_tasks(30, labels=(2, 1))
    model = stream([first], scaling="none")
    before = copy.deepcopy(model)
    with pytest.raises(FloatingPointError, match="diverged"):
        model.fit_task(X * 1e38, Y)
    np.testing.assert_equal(model.merged_, before.merged_)
    assert np.array_equal(model.decision_function(X), before.decision_function(X))


def test_a_label_cannot_come_back(make_tasks):
    (X, Y), *_ = make_tasks(20)
    model = CIFDMClassifier(n_epochs=1).fit_task(X, Y, labels=["sky", "sea"])
    with pytest.raises(InputError, match="'sea' was in an earlier task"):
        model.fit_task(X, Y, labels=["sand", "sea"])


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"readout": "publishd"}, "Did you mean 'published'"),
        ({"batch_size": 1}, "at least 2"),
        ({"device": "gpu"}, "device='gpu' is not known"),
        ({"device": "mps"}, "device='mps' is not supported"),
    ],
)
def test_a_bad_argument_is_named(make_tasks, argument, message):
    with pytest.raises(InputError, match=message):
        stream(make_tasks(5), **argument)


def test_operations_match_a_count_by_hand(make_tasks):
    model = stream(make_tasks(20, labels=(2,)), embedding_size=4, scaling="none")
    # Two embedding units and all hidden units are always active; the others never.
    model.predicting_["bank_encoder.bias"] = np.float32([50, 50, -50, -50])
    model.predicting_["bank_hidden.bias"] = np.full(20, 500, np.float32)
    counts = model.count_operations([[0.5, 0.25, 0, 0, 0, 0], [1, 1, 1, 0, 0, 0]])
    assert counts == {
        "parameters": 7 * 4 + 5 * 20 + 21 * 2,
        "spikes": 0,
        "accumulates": 3 * 4 / 2,
        "multiply_accumulates": 2 * 4 / 2 + 2 * 20 + 20 * 2,
        "dense_operations": 6 * 4 + 4 * 20 + 20 * 2,
    }
