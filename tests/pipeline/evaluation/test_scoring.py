import numpy as np
import pytest
from dosa_pipeline.evaluation import scorer, scoring
from dosa_pipeline.evaluation.scoring import score_fit
from dosa_pipeline.planning.metrics import Metric
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.storage.results import SplitFacts
from dosa_pipeline.storage.store import FitResult
from sklearn import metrics as reference

from dosa._utils.errors import InputError

# Three tasks of one label each. Against the truth, these columns have the F1 in their names.
TRUE, F1_80, F1_50, F1_0 = [1, 1, 0, 0], [1, 1, 1, 0], [1, 0, 1, 0], [0, 0, 1, 1]
Y_TRAIN = np.array([[1, 1, 1], [1, 0, 1]])
SPLIT = SplitFacts(2, ["a", "b", "c"], Y_TRAIN, np.transpose([TRUE] * 3), [1, 1, 1], [1, 1, 1])
AFTER_EACH_TASK = [[F1_80], [TRUE, F1_80], [F1_50, F1_0, TRUE]]


def fit_of(columns, scores=None, margins=None, cost=None):
    predictions = [np.transpose(each).astype(bool) for each in columns]
    return FitResult(predictions, scores, None, margins, None, 2.0, cost or {})


def scored(fit, *own_metrics, continual=False):
    scores = score_fit(fit, SPLIT, continual=continual, own_metrics=list(own_metrics))
    table = {}
    for metric, value, *place in scores:
        table.setdefault(metric, {})[tuple(at for at in place if at is not None)] = value
    return {metric: values.get((), values) for metric, values in table.items()}


def test_continual_scores_worked_by_hand():
    scores = scored(fit_of(AFTER_EACH_TASK), continual=True)
    assert scores["task_macro_f1"] == pytest.approx(
        {(1, 1): 0.8, (2, 1): 1, (2, 2): 0.8, (3, 1): 0.5, (3, 2): 0, (3, 3): 1}
    )
    assert scores["seen_macro_f1"] == pytest.approx({(1,): 0.8, (2,): 0.9, (3,): 0.5})
    assert scores["combined_macro_f1"] == pytest.approx({(3, 1): 0.5, (3, 2): 0.25, (3, 3): 0.5})
    assert scores["average_macro_f1"] == pytest.approx(0.5)
    assert scores["forgetting"] == pytest.approx(((1 - 0.5) + (0.8 - 0)) / 2)
    assert scores["backward_transfer"] == pytest.approx(((0.5 - 0.8) + (0 - 0.8)) / 2)


def test_joint_training_has_no_history():
    scores = scored(fit_of(AFTER_EACH_TASK[-1:]), continual=True)
    assert scores["task_macro_f1"] == pytest.approx({(3, 1): 0.5, (3, 2): 0, (3, 3): 1})
    assert "forgetting" not in scores


def test_overall_and_label_scores():
    ranked = np.random.default_rng(0).normal(size=(4, 3))
    cost = {"parameters": 10, "accumulates": 10, "multiply_accumulates": 0}
    fit = fit_of([[F1_50, F1_80, TRUE]], [ranked], np.array([1.0, -2.0, 1.0]), cost)
    scores = scored(fit)
    assert scores["micro_f1"] == reference.f1_score(
        SPLIT.Y_test, fit.predictions[0], average="micro"
    )
    assert scores["roc_auc"] == pytest.approx(reference.roc_auc_score(SPLIT.Y_test, ranked))
    assert scores["rarest_label_f1"] == pytest.approx(0.8)  # b has the fewest training rows
    assert scores["margin"] == {("a",): 1, ("b",): -2, ("c",): 1}
    assert scores["normalised_margin"] == {("a",): 0.25, ("b",): 0.5, ("c",): 0.25}
    assert (scores["energy_pj"], scores["ignores_input"]) == (9, 0)
    assert "task_macro_f1" not in scores


def test_a_constant_predictor_is_flagged_and_what_is_undefined_left_out():
    undefined = Metric.of("undefined", lambda Y_true, Y_pred: np.nan)
    scores = scored(fit_of([[[1] * 4, [0] * 4, [1] * 4]]), undefined)
    assert scores["ignores_input"] == 1
    assert not {"undefined", "roc_auc", "margin"} & scores.keys()


def test_a_users_metric_gets_what_its_second_argument_names():
    fit = fit_of([[TRUE] * 3], [np.full((4, 3), 7.0)])
    on_labels = Metric.of("labels", lambda Y_true, Y_pred: (Y_pred - Y_true).sum() + Y_pred.max())
    on_scores = Metric.of("ranks", lambda Y_true, scores: scores.max())
    scores = scored(fit, on_labels, on_scores)
    assert (scores["labels"], scores["ranks"]) == (1, 7)


@pytest.mark.parametrize(
    ("name", "function", "message"),
    [
        ("macro_f1", lambda truth, said: 1, "is built in"),
        ("forgetting", lambda truth, said: 1, "is built in"),
        ("mine", lambda truth, said: said.sum(axis=0), "one number"),
        ("mine", lambda truth, said: None, "one number"),
        ("mine", lambda truth: 1, "function of"),
    ],
)
def test_a_bad_metric_is_named(name, function, message):
    with pytest.raises(InputError, match=f"'{name}'.*{message}"):
        scored(fit_of(AFTER_EACH_TASK), Metric.of(name, function), continual=True)


def test_a_metric_that_needs_all_labels_is_left_out_before_the_last_task(capsys):
    weighted = Metric.of("weighted", lambda Y_true, Y_pred: Y_pred.mean(axis=0) @ [1, 2, 3])
    width = Metric.of("width", lambda Y_true, Y_pred: Y_pred.shape[1])
    scores = scored(fit_of(AFTER_EACH_TASK), weighted, width, continual=True)
    assert scores["weighted"] == 3 and scores["seen_weighted"] == {(3,): 3}
    assert scores["seen_width"] == {(1,): 1, (2,): 2, (3,): 3}
    assert capsys.readouterr().err.count("seen_weighted has no value") == 1


def test_a_fit_is_scored_where_it_was_trained_and_again_only_if_the_code_has_changed(
    study, monkeypatch
):
    methods = {
        "tasks": {"estimator": "probe.Probe"},
        "joint": {"estimator": "probe.Probe", "sees": "all_tasks"},
    }
    one = {"datasets": "digits", "protocol": "continual", "compare": {name: {} for name in methods}}
    study.configure(seeds=[0], methods=methods, studies={"one": one}, ray={"in_process": True})
    study.here("fetch", "split", "plan", "train")
    plan, calls = Plan.read(study.root), []
    monkeypatch.setattr(
        scoring, "score_fit", lambda *given, **named: calls.append(1) or score_fit(*given, **named)
    )

    def scores():
        judge = scorer.Scorer(study.root, plan)
        return [judge.score(each, each.keys).fits[0].scores for each in plan.combinations]

    kept = scores()
    assert len(calls) == 1  # a joint fit's worker does not know the tasks
    monkeypatch.setattr(scorer, "scoring_code", lambda root: "edited")
    assert scores() == kept and len(calls) == 3
