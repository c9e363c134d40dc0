"""What `DOSASequenceClassifier` and `GRU` promise."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks

import dosa
from dosa import DOSASequenceClassifier, InputError
from dosa.baselines import GRU, PerTask
from dosa.continual import EWC, PRS, DERPlusPlus, FineTuning, LwF, Replay, StatisticsReplay

rng = np.random.default_rng(0)
X = [rng.random((length, 3)) < 0.25 for length in rng.integers(10, 40, 96)]
Y = [np.pad(steps, [(1, 0), (0, 0)])[:-1].astype(int) for steps in X]  # a spike a step ago
TAGS = np.array([steps.mean(axis=0) > 0.25 for steps in X]).astype(int)
QUICK = {"n_neurons": 32, "n_epochs": 12, "learning_rate": 0.04, "random_state": 0}


class LIF(torch.nn.Module):
    n_states = 1

    def __init__(self, n_neurons):
        super().__init__()
        self.leak = torch.nn.Parameter(torch.zeros(n_neurons))

    def forward(self, current, potential):
        potential = self.leak.sigmoid() * potential + current
        soft = (4 * (potential - 1)).sigmoid()
        spikes = (potential > 1) + (soft - soft.detach())
        return spikes, potential * (1 - spikes.detach())


def spiking(**arguments):
    return DOSASequenceClassifier(**QUICK | arguments)


@pytest.fixture(params=[DOSASequenceClassifier, GRU], scope="module")
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(kind):
    return kind(**QUICK).fit(X[:80], Y[:80])


def assert_same(first, second):
    assert list(map(np.shape, first)) == list(map(np.shape, second))
    np.testing.assert_array_equal(np.vstack(first), np.vstack(second))


def test_it_remembers_and_answers_at_each_step(fitted):
    truth, said = np.vstack(Y[80:]), np.vstack(fitted.predict(X[80:]))
    assert fitted.score(X[80:], Y[80:]) == pytest.approx(f1_score(truth, said, average="macro"))
    assert f1_score(truth, said, average="macro") > 0.85
    assert log_loss(truth.ravel(), np.vstack(fitted.predict_proba(X[80:])).ravel()) < 0.2


def test_answers_are_laid_out_as_the_input(fitted):
    even = np.array([steps[:10] for steps in X[:4]])
    for method in fitted.predict, fitted.predict_proba, fitted.decision_function:
        assert method(even).shape == (4, 10, 3)
        assert isinstance(method(list(even)), list)
        assert_same(method(even), method(even.tolist()))


def test_an_answer_depends_on_no_neighbour_and_no_later_step(fitted):
    rows = [*X[:20], np.tile(X[0], (300, 1))]
    scores = fitted.decision_function(rows)
    assert_same([fitted.decision_function([steps])[0] for steps in rows], scores)
    assert_same(fitted.decision_function([s[:7] for s in rows]), [s[:7] for s in scores])


@pytest.mark.parametrize(("targets", "pooling"), [(Y, "mean"), (TAGS, "mean"), (TAGS, "max")])
def test_a_stream_gives_the_results_of_the_batch(kind, targets, pooling):
    own = {"n_delays": 3} if kind is DOSASequenceClassifier else {}
    model = kind(**QUICK | own | {"n_epochs": 1}, n_layers=2, pooling=pooling).fit(X, targets)
    signal, stream = np.vstack(X * 2), model.stream()
    pushed = [stream.push(part) for part in np.split(signal, [1, 1, 2, 50])]
    with pytest.raises(InputError, match=r"\(steps, 3\)"):
        stream.push(np.zeros((5, 2)))
    pushed = np.vstack([*pushed, stream.push(signal[:1])])
    if targets is Y:
        assert_same([pushed], model.decision_function([np.vstack([signal, signal[:1]])]))
    else:
        expected = model.decision_function([signal[:30], signal])
        np.testing.assert_array_equal(pushed[[29, -2]], expected)


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_one_answer_for_an_analogue_sequence_on_any_scale(kind, pooling):
    noise = [np.random.default_rng(row).normal(size=steps.shape) for row, steps in enumerate(X)]
    signals = [(each + tags) * [1e-4, 1, 1e4] + 7 for each, tags in zip(noise, TAGS, strict=True)]
    model = kind(**QUICK, pooling=pooling).fit(signals[:80], TAGS[:80])
    assert model.predict(signals).shape == TAGS.shape
    assert model.score(signals[80:], TAGS[80:]) > 0.75


def test_a_vector_of_classes_and_the_names_of_frames(kind):
    frames = [pd.DataFrame(steps, columns=[*"abc"]) for steps in X]
    model = kind(**QUICK | {"n_epochs": 1}).fit(frames, np.where(TAGS[:, 0], "yes!", "no!"))
    assert set(model.predict(frames)) == {"yes!", "no!"}
    assert model.predict_proba(frames).shape == (96, 2)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict([frames[0][[*"cba"]]])


def test_unknown_cells_and_weightless_rows_teach_nothing(kind):
    unknown = [np.where(np.arange(len(s))[:, None] % 3, np.nan, s) for s in Y]
    assert kind(**QUICK).fit(X, unknown).score(X, Y) > 0.75
    wrong = [1 - steps if row % 2 else steps for row, steps in enumerate(Y)]
    assert kind(**QUICK).fit(X, wrong, sample_weight=[1, 0] * 48).score(X, Y) > 0.75


def test_padding_is_not_trained_on(kind):
    """With no update, the loss of the one batch is that of the predictions."""
    model = kind(**QUICK | {"n_epochs": 1, "learning_rate": 1e-12}, dropout=0)
    for targets in Y, TAGS:
        shares = np.vstack(model.fit(X, targets).predict_proba(X))
        expected = 3 * log_loss(np.vstack(targets).ravel(), shares.ravel())
        assert model.loss_curve_[0] == pytest.approx(expected, rel=1e-4)


def test_a_piece_starts_where_the_one_before_it_ended(kind):
    """With no update, the states are all passed on after as many epochs as there are pieces."""
    model = kind(**QUICK | {"n_epochs": 4, "learning_rate": 1e-12}, dropout=0, piece_steps=10)
    shares = np.vstack(model.fit(X, Y).predict_proba(X))
    whole = 3 * log_loss(np.vstack(Y).ravel(), shares.ravel())
    assert model.loss_curve_[-1] == pytest.approx(whole, rel=1e-6)
    assert model.loss_curve_[0] != pytest.approx(whole, rel=1e-5)


@pytest.mark.parametrize("folds", [0, 2])
def test_thresholds_say_yes_to_a_label_that_is_never_likely(folds):
    draws = np.random.default_rng(1)
    rare = [steps * (draws.random(steps.shape) < 0.2) for steps in X]
    model = spiking(threshold_folds=folds, n_epochs=5).fit(X, rare)
    assert np.mean(np.vstack(model.predict_proba(X)) > 0.5) < 0.01
    assert model.score(X, rare) > 0.28  # 1/3 at best


def test_scikit_learns_contract(kind, fitted):
    for check in (
        *("no_attributes_set_in_init", "parameters_default_constructible", "get_params_invariance"),
        *("set_params", "estimator_cloneable", "estimator_repr", "valid_tag_types"),
    ):
        getattr(estimator_checks, f"check_{check}")(kind.__name__, kind())
    scores = fitted.decision_function(X)
    assert_same(pickle.loads(pickle.dumps(fitted)).decision_function(X), scores)
    assert_same(clone(fitted).fit(X[:80], Y[:80]).decision_function(X), scores)
    even = [np.array([steps[:10] for steps in each]) for each in (X, Y)]
    search = GridSearchCV(kind(**QUICK), {"n_epochs": [1, 4]}, cv=2, error_score="raise")
    assert search.fit(*even).best_params_ == {"n_epochs": 4}


def test_both_engines_take_the_same_steps():
    fused, plain = (spiking(n_epochs=1, engine=e).fit(X[:16], Y[:16]) for e in ("fused", "torch"))
    for name, weight in fused.weights_.items():
        np.testing.assert_allclose(plain.weights_[name], weight, atol=1e-3)


def test_a_neuron_of_ones_own_is_trained_and_streams():
    model = spiking(neuron=LIF, n_epochs=6).fit(X, Y)
    assert model.capabilities().engine == "torch"
    assert model.weights_["layers.0.neuron.leak"].all()
    assert model.score(X, Y) > 0.7
    assert_same([model.stream().push(X[0])], model.decision_function(X)[:1])


def test_ablations_leave_their_parameters_out():
    weights = spiking(recurrent=False, adaptive=False, n_epochs=1).fit(X, Y).weights_
    assert "layers.0.weight_recurrent" not in weights
    assert weights["layers.0.neuron.places"].shape == (1, 32)


def test_operations_follow_the_spikes():
    model = spiking(n_layers=2, n_delays=2, n_epochs=1).fit(X, Y)
    spikes, counts = np.vstack(model.hidden_spikes(X)), model.count_operations(X)
    first, second = spikes[:, :32].sum(), spikes[:, 32:].sum()
    sums = np.vstack(X).sum() * 2 * 32 + first * (32 + 32) + second * (32 + 6)
    assert counts["spikes"] == pytest.approx((first + second) / 96)
    assert (counts["accumulates"], counts["multiply_accumulates"]) == (pytest.approx(sums / 96), 0)
    assert counts["dense_operations"] == pytest.approx(len(spikes) * 32 * (6 + 96 + 6) / 96)


def test_the_grus_dense_operations_are_its_weights():
    model = GRU(n_layers=2, n_neurons=5, n_epochs=1).fit(X, Y)
    n_weights = sum(each.size for name, each in model.weights_.items() if "weight" in name)
    assert model.count_operations(X[:1])["dense_operations"] == n_weights * len(X[0])


def two_tasks(learner):
    learner.fit_task(X[:48], [steps[:, :1] for steps in Y[:48]], ["a"])
    return learner.fit_task(X[48:], [steps[:, 1:] for steps in Y[48:]], ["b", "c"])


def f1_of_each(model):
    return f1_score(np.vstack(Y), np.vstack(model.predict(X)), average=None)


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [clone, LwF, Replay, PRS, PerTask])
def test_new_labels_are_learned_and_old_ones_kept(kind, wrap):
    learner = two_tasks(wrap(kind(**QUICK | {"n_epochs": 20})))
    assert learner.capabilities().sequences
    assert f1_of_each(learner).min() > 0.75


def test_fine_tuning_forgets():
    old, *new = f1_of_each(two_tasks(FineTuning(spiking(n_epochs=20), old_labels="negative")))
    assert old < 0.2 < 0.75 < min(new)


@pytest.mark.parametrize("wrap", [clone, Replay])
@pytest.mark.parametrize("targets", [Y, TAGS], ids=["steps", "sequences"])
def test_a_saved_model_predicts_and_learns_on_alike(wrap, targets, tmp_path):
    first, second = ([each[..., part] for each in targets] for part in (np.s_[:1], np.s_[1:]))
    model = wrap(spiking(n_epochs=1, n_delays=2)).fit_task(X, first).fit_task(X[:9], second[:9])
    dosa.save_model(model, tmp_path / "model.dosa")
    loaded = dosa.load_model(tmp_path / "model.dosa")
    assert_same(loaded.predict_proba(X), model.predict_proba(X))
    assert_same(*(each.fit_task(X, first).decision_function(X) for each in (loaded, model)))
    with pytest.raises(InputError, match="shape"):
        dosa.load_model(
            tmp_path / "model.dosa", **{"estimator__" * (wrap is Replay) + "n_neurons": 8}
        )


@pytest.mark.parametrize("wrap", [EWC, DERPlusPlus, StatisticsReplay])
def test_a_strategy_that_cannot_wrap_it_names_those_that_can(wrap):
    with pytest.raises(InputError, match="FineTuning"):
        wrap(spiking()).fit(X, Y)


@pytest.mark.parametrize(
    ("rows", "targets", "message"),
    [
        ([X[0], np.where(X[1], np.nan, 0)], TAGS[:2], "Sequence 1 of X holds NaN"),
        ([steps.T for steps in X], TAGS, r"\(rows, channels, steps\)"),
        ([X[0].T], [Y[0]], r"not \(rows, columns, steps\)"),
        ([X[0], X[1][:0]], TAGS[:2], "Sequence 1 of X has no steps"),
        (X[0], Y[0], r"one sequence as \[X\]"),
        ([[["a", "b"]]], TAGS[:1], "array of numbers"),
        (X, Y[1:], "96 sequences, but Y has 95"),
        (X, TAGS[1:], "inconsistent numbers"),
        (X, TAGS, "has learned labels at each step"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(fitted, rows, targets, message):
    before = fitted.decision_function(X[:2])
    with pytest.raises(InputError, match=message):
        (fitted.fit_task if "learned" in message else fitted.fit)(rows, targets)
    assert_same(fitted.decision_function(X[:2]), before)


@pytest.mark.parametrize(
    "arguments",
    [
        {"pooling": "max"},
        {"n_delays": 0},
        {"threshold_folds": 1},
        {"engine": "fused", "neuron": LIF},
    ],
)
def test_an_argument_that_cannot_work_objects(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        spiking(**arguments).fit(X, Y)


def test_a_silent_layer_and_swapped_axes_are_warned_of():
    model, waves = spiking(n_epochs=1), rng.normal(size=(8, 20, 6)).cumsum(axis=1)
    with pytest.warns(UserWarning, match="layer 1 never fires"):
        model.fit(np.zeros((8, 20, 6)), TAGS[:8])
    with pytest.warns(UserWarning, match=r"\(rows, channels, steps\)"):
        model.fit(waves.transpose(0, 2, 1), TAGS[:8])
    with warnings.catch_warnings(action="error"):
        model.fit(waves, TAGS[:8])


def test_a_classifier_for_tables_points_here():
    even = np.array([steps[:10] for steps in X])
    for model, rows in (dosa.DOSAClassifier(), even), (dosa.baselines.EveryLabel(), X):
        with pytest.raises(InputError, match="DOSASequenceClassifier"):
            model.fit(rows, TAGS)
    with pytest.warns(UserWarning, match="flattens each row.*DOSASequenceClassifier"):
        dosa.baselines.EveryLabel().fit(even, TAGS)
