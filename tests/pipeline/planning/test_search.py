"""Searches, with Tune's own searchers and scheduler. The fits run in this process."""

import cProfile
import json
import pstats
import random
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import optuna
import pytest
from dosa_pipeline.config import Tuning
from dosa_pipeline.evaluation.scorer import Scorer
from dosa_pipeline.execution.agenda import Agenda
from dosa_pipeline.execution.cluster import advisers
from dosa_pipeline.execution.runner import JobRunner
from dosa_pipeline.planning.fits import Fits, folds
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.stages import train
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.splits import SplitData
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import dosa.datasets
from dosa._utils.errors import InputError
from dosa.datasets.splitting import stratified_folds, stratified_split

MINE = """
import numpy as np

class Ridge:
    def __init__(self, alpha=1.0, width=64, weights=None, breaks_above=np.inf):
        self.alpha, self.width, self.breaks_above = alpha, width, breaks_above
        assert weights in (None, {0: 1}, {0: 2})

    def fit(self, X, Y):
        if self.alpha > self.breaks_above:
            raise ValueError("alpha is too large")
        X = X[:, : self.width]
        self.W = np.linalg.solve(X.T @ X + self.alpha * np.eye(self.width), X.T @ (2.0 * Y - 1))
        return self

    def predict(self, X):
        return X[:, : self.width] @ self.W > 0

class Wrapper:
    def __init__(self, part):
        self.fit, self.predict = part.fit, part.predict

def hits(Y_true, Y_pred):
    return (Y_true == Y_pred).mean()
"""
METHODS = {
    "ridge": {"estimator": "mine.Ridge"},
    "wrapper": {"estimator": "mine.Wrapper", "args": {"part": {"estimator": "mine.Ridge"}}},
    "knn": {"estimator": "sklearn.neighbors.KNeighborsClassifier"},
}
ALPHA = {"loguniform": [0.01, 1e6]}
SPACE = {"ridge": {"alpha": ALPHA, "width": [20, 64]}}
OPTUNA = {"search": "optuna", "num_samples": 16, "scheduler": "asha", "folds": 3}


@pytest.fixture
def plan(study):
    (study.root / "mine.py").write_text(MINE)

    def write(tune, compare=SPACE, **more):
        one = {"datasets": ["digits"], "tune": tune, "compare": compare, **more}
        study.configure(
            seeds=[0, 1], methods=METHODS, studies={"one": one}, ray={"in_process": True}
        )
        study.here("fetch", "split", "plan")

    return write


def winners(study):
    with study.entered():
        return chosen(study.root, Plan.read(study.root))


def search(study):
    study.here("train")
    (winner,) = winners(study)
    return winner


def agenda_of(study):
    planned = Plan.read(study.root)
    fits = Fits(study.root, planned.studies, planned.datasets)
    return Agenda(planned, fits, study.store, advisers.advise)


def outcomes_of(job, agenda):
    return JobRunner(None, 1, False).run(job, agenda.data["digits"], "cpu", "here")


def course(winner):
    return [(each["varied"], each["state"], each["scores"]) for each in winner.tuning["candidates"]]


def ridge(alpha):
    return RidgeClassifier(alpha, fit_intercept=False)


def test_a_grid_is_judged_as_scikit_learn_judges_it_on_the_training_rows(study, plan):
    candidates = [200, 3, 30]
    plan({"folds": 3, "seed": 5}, {"knn": {"n_neighbors": candidates}})
    assert [each.keys for each in winners(study)] == [[]]
    winner, digits = search(study), dosa.datasets.load("digits")
    X, Y = digits.X_train, digits.Y_train
    folds = stratified_folds(Y, 3, seed=5)
    expected = [
        f1_score(Y, cross_val_predict(KNeighborsClassifier(k), X, Y, cv=folds), average="macro")
        for k in candidates
    ]
    assert [each["score"] for each in winner.tuning["candidates"]] == pytest.approx(expected)
    assert winner.arguments["n_neighbors"] == candidates[np.argmax(expected)] == 3
    assert len(study.store.finished()) == 3 * 3 + 2 and study.store.finished() >= set(winner.keys)


def test_drawn_candidates_are_fitted_as_drawn_and_the_winner_shares_a_plain_fit(study, plan):
    space = {
        "alpha": ALPHA,
        "weights": [{0: 1}, {0: 2}],
        "breaks_above": {"randint": [10**7, 10**8]},
    }
    plan({"num_samples": 6, "validation": 0.2}, {"ridge": space})
    winner, digits = search(study), dosa.datasets.load("digits")
    X, Y = digits.X_train, digits.Y_train
    kept, held_out = stratified_split(Y, 0.2, seed=0)
    candidates = winner.tuning["candidates"]
    for each in candidates:
        predicted = ridge(each["varied"]["alpha"]).fit(X[kept], Y[kept]).predict(X[held_out])
        assert each["score"] == pytest.approx(f1_score(Y[held_out], predicted, average="macro"))
        assert isinstance(each["varied"]["breaks_above"], int)
    assert len({each["varied"]["alpha"] for each in candidates}) == 6
    assert winner.tuning["score"] == max(each["score"] for each in candidates)
    final = ridge(winner.tuning["chosen"]["alpha"]).fit(X, Y).predict(digits.X_test)
    assert np.array_equal(study.store.read(winner.keys[1]).predictions[-1], final == 1)
    plan(None, {"ridge": winner.spec.args})
    assert winners(study)[0].keys == winner.keys


def test_asha_stops_those_below_the_median_of_the_earlier_ones(study, plan):
    plan(OPTUNA | {"folds": 5, "num_samples": 20})
    tuning = search(study).tuning
    at_rung = {1: [], 2: [], 4: []}
    for each in tuning["candidates"]:
        expected = 5
        for rung, earlier in at_rung.items():
            stops = bool(earlier) and each["scores"][rung - 1] < np.median(earlier)
            earlier.append(each["scores"][rung - 1])
            if stops:
                expected = rung
                break
        assert len(each["scores"]) == expected
        assert each["state"] == ("complete" if expected == 5 else "stopped")
    assert tuning["n_fits"] == len(study.store.finished()) - 2 < 20 * 5
    assert tuning["candidates"][tuning["winner"] - 1]["state"] == "complete"


def test_optuna_learns_from_the_scores(study, plan):
    def late_scores(kind):
        plan({"search": kind, "num_samples": 30, "validation": 0.3, "max_concurrent": 1})
        return [each["score"] for each in search(study).tuning["candidates"][10:]]

    assert np.mean(late_scores("optuna")) > np.mean(late_scores("random")) + 0.05


def test_optuna_draws_as_it_does_alone_until_it_forgets_the_earliest_candidates(monkeypatch):
    def draws(ask, tell):
        """At first a large x scores highest of all. Later a small one is the better."""
        for number in range(150):
            x = ask(number)
            tell(number, 10 + x if number < 20 else -x)
            yield x

    monkeypatch.setattr(advisers, "REMEMBERED", 40)
    sampler = advisers.TuneSampler({"x": {"uniform": [0, 1]}}, "optuna", seed=0)
    ours = [*draws(lambda n: sampler.ask(n)["x"], lambda n, y: sampler.tell(n, [y], complete=True))]
    alone = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    theirs = [*draws(lambda _: alone.ask().suggest_float("x", 0, 1), alone.tell)]
    assert ours[:40] == theirs[:40]
    assert np.median(ours[-50:]) < 0.2 < np.median(theirs[-50:])


@pytest.mark.parametrize("scheduler", [None, "asha"])
def test_a_finished_fit_makes_no_more_work_in_a_larger_search(study, plan, scheduler):
    def calls_for_a_fit(n_samples, seed):
        plan({"num_samples": n_samples, "folds": 3, "scheduler": scheduler, "seed": seed})
        with study.entered():
            agenda = agenda_of(study)
            first, second = agenda.due()[:2]
            agenda.settle(first, outcomes_of(first, agenda))  # this one cuts the folds
            profile = cProfile.Profile()
            profile.runcall(agenda.settle, second, outcomes_of(second, agenda))
        return pstats.Stats(profile).total_calls

    assert calls_for_a_fit(1000, seed=1) < calls_for_a_fit(5, seed=2) + 500


def test_the_course_is_the_same_in_any_order_and_after_an_interruption(study, plan, capsys):
    plan(OPTUNA)
    straight = search(study)
    n_fits = len(study.store.finished())
    shutil.rmtree(study.store.folder)
    order = random.Random(0)
    with study.entered():
        agenda = agenda_of(study)
        jobs = agenda.due()
        for _ in range(n_fits - 6):
            job = jobs.pop(order.randrange(len(jobs)))
            jobs += agenda.settle(job, outcomes_of(job, agenda))
    assert winners(study)[0].keys == []
    capsys.readouterr()
    resumed = search(study)
    assert course(resumed) == course(straight) and resumed.keys == straight.keys
    study.here("plan", "train")
    output = capsys.readouterr().out
    assert "Trained 2 fit(s), and 4 more on folds. All 2 fits wanted are finished." in output
    assert "2 fits wanted, 0 of them new." in output and "Trained 0 fit(s). All 2" in output

    plan(OPTUNA | {"num_samples": 18})
    assert course(search(study))[:16] == course(straight)
    plan(OPTUNA | {"seed": 1})
    assert course(search(study))[0][0] != course(straight)[0][0]


@pytest.mark.filterwarnings("ignore:All-NaN slice")
@pytest.mark.parametrize("scheduler", [None, "asha"])
def test_a_metric_may_refuse_the_rows_of_the_first_folds(study, plan, scheduler):
    (study.root / "judge.py").write_text(
        "def hits(Y_true, Y_pred):\n"
        f"    if len(Y_true) < {len(dosa.datasets.load('digits').Y_train)}:\n"
        "        raise ValueError('a label has no true row')\n"
        "    return (Y_true == Y_pred).mean()\n"
    )
    tune = {"folds": 2, "metric": "hits", "scheduler": scheduler}
    plan(tune, {"ridge": {"alpha": [1e9, 1, 1e10]}}, metrics={"hits": "judge.hits"})
    found = search(study).tuning
    assert found["chosen"] == {"alpha": 1}
    assert all(each["scores"][0] is None and each["score"] for each in found["candidates"])


def test_an_edit_to_the_metric_searches_again(study, plan):
    def best_alpha():
        plan(
            {"num_samples": 5, "validation": 0.2, "metric": "hits"}, metrics={"hits": "judge.hits"}
        )
        return search(study).tuning["chosen"]["alpha"]

    (study.root / "judge.py").write_text(MINE)
    first = best_alpha()
    (study.root / "judge.py").write_text(MINE.replace("Y_true == Y_pred", "Y_true != Y_pred"))
    assert best_alpha() != first


@pytest.mark.parametrize(
    "protocol", [{"protocol": "continual"}, {"protocol": "class_incremental", "tasks": 2}]
)
def test_test_rows_steer_no_search_over_tasks(study, plan, protocol):
    plan(
        {"search": "optuna", "num_samples": 3, "folds": 2},
        {"wrapper": {"part__alpha": ALPHA}},
        **protocol,
    )
    before = search(study)
    assert before.spec.args["part"]["args"] == {"alpha": before.tuning["chosen"]["part__alpha"]}
    assert len({each["score"] for each in before.tuning["candidates"]}) == 3
    assert len(study.store.read(before.keys[0]).predictions) > 1
    data = SplitData.read(study.root, "digits")
    data.X_test[:], data.Y_test[:] = data.X_test[::-1] ** 2, 1 - data.Y_test
    data.write(study.root, "digits")
    shutil.rmtree(study.store.folder)
    study.here("plan")
    after = search(study)
    assert course(after) == course(before) and after.keys != before.keys


def test_a_fold_does_without_a_task_whose_only_row_it_holds_out(study, plan):
    (study.root / "given.py").write_text(
        "import numpy as np\n"
        "def load():\n"
        "    X = np.random.default_rng(0).random((60, 3))\n"
        "    Y = np.column_stack([X[:, 0] > 0.5, np.arange(60) == 0, X[:, 2] > 0.5])\n"
        "    return X[:40], Y[:40], X[40:], Y[40:]\n"
    )
    one = {"protocol": "class_incremental", "tasks": {"increment": 1}, "tune": {"folds": 2}}
    study.configure(
        seeds=[0],
        datasets={"rare": {"loader": "given.load"}},
        methods=METHODS,
        studies={"one": {"datasets": "rare", "compare": {"ridge": {"width": [2, 3]}}, **one}},
        ray={"in_process": True},
    )
    study.here("fetch", "split", "plan")
    winner, data = search(study), SplitData.read(study.root, "rare")
    fits = [study.store.read(key) for key in winner.fold_keys]
    assert sorted(len(each.predictions) for each in fits) == [2, 3]
    cuts = folds(data, winner, Tuning(folds=2))
    predicted = np.zeros((40, 3), int)
    for cut, each in zip(cuts, fits, strict=True):
        predicted[np.ix_(cut.held_out, cut.labels)] = each.predictions[-1]
    rows = data.Y_train.any(axis=1)
    expected = f1_score(data.Y_train[rows], predicted[rows], average="macro")
    assert winner.tuning["score"] == pytest.approx(expected)


@pytest.mark.parametrize("tune", [{"folds": 3}, {"validation": 0.3}])
def test_a_group_is_held_out_whole(study, plan, tune):
    plan(tune, {"ridge": {"width": [20, 64]}})
    data = SplitData.read(study.root, "digits")
    groups = np.arange(len(data.Y_train)) % 50
    first = Plan.read(study.root).combinations[0]
    for cut in folds(replace(data, groups_train=groups), first, Tuning(**tune)):
        assert len(cut.held_out) and not np.isin(groups[cut.held_out], groups[cut.rows]).any()


def test_a_model_without_scores_is_not_tuned_by_a_ranking_metric(study, plan):
    plan({"folds": 2, "metric": "roc_auc"}, {"ridge": {"width": [20, 64]}})
    with pytest.raises(InputError, match="cannot be tuned by roc_auc: Ridge has neither"):
        study.here("train")


def test_a_drawn_candidate_that_fails_loses_but_a_listed_one_fails_the_stage(study, plan, capsys):
    plan(OPTUNA, {"ridge": {"alpha": ALPHA, "breaks_above": 100}})
    candidates = search(study).tuning["candidates"]
    failed = Counter((each["varied"]["alpha"] > 100, each["failure"]) for each in candidates)
    assert failed.keys() == {(True, "ValueError: alpha is too large"), (False, None)}
    assert "so their candidates lost the search" in capsys.readouterr().err
    for tune, alpha in ({"folds": 2}, [1, 1000]), (OPTUNA, {"uniform": [200, 300]}):
        plan(tune, {"ridge": {"alpha": alpha, "breaks_above": 100}})
        with pytest.raises(InputError, match="alpha is too large"):
            study.here("train")
        (winner,) = winners(study)
        failures = Plan.read(study.root).failures_of(winner, (), study.store.failures())
        assert winner.keys == [] and "of its search" in failures[0].cause
        assert failures[1].cause.endswith("ValueError: alpha is too large")


def test_every_stage_counts_the_same_fits(study, plan, capsys):
    """Two studies share a fit that fails, and a search loses all its candidates."""
    shared = {"datasets": "digits", "compare": {"ridge": {"alpha": [1, 200], "breaks_above": 100}}}
    searched = {"ridge": {"alpha": {"uniform": [200, 300]}, "breaks_above": 100}}
    tuned = {"datasets": "digits", "compare": searched, "tune": {"num_samples": 3, "folds": 2}}
    studies = {"one": shared, "two": shared, "tuned": tuned}
    study.configure(seeds=[0, 1], methods=METHODS, studies=studies, ray={"in_process": True})
    study.here("fetch", "split", "plan")
    with pytest.raises(InputError, match="alpha is too large"):
        study.here("train")
    study.here("collect")
    said = capsys.readouterr().out
    assert "Up to 6 fits wanted, 6 of them new, and those on the folds of 1 search" in said
    assert said.count("Of 6 fits wanted, 2 are finished and 4 unfinished.") == 2
    counts = json.loads((study.root / "results" / "metrics.json").read_text())["fits"]
    assert counts == {"finished": 2, "over_limit": 0, "unfinished": 4}
    assert "not run" not in Results.read(study.root).fits["failure"]


@pytest.mark.parametrize(
    ("tune", "alpha"), [({"folds": 2}, [1e5, 30]), ({"num_samples": 4, "folds": 2}, ALPHA)]
)
def test_an_ablation_starts_from_the_winner(study, plan, tune, alpha):
    tuned = {"tune": tune, "compare": {"ridge": {"alpha": alpha, "width": [20, 64]}}}
    changes = {"ridge": {"one_at_a_time": {"width": 5, "alpha": 7}}, "knn": {}}
    studies = {"ablation": {"start_from": "tuned", "compare": changes}, "tuned": tuned}
    study.configure(
        seeds=[0],
        run="ablation",
        methods=METHODS,
        studies={name: each | {"datasets": "digits"} for name, each in studies.items()},
        ray={"in_process": True},
    )
    study.here("fetch", "split", "plan")
    assert [bool(each.keys) for each in winners(study)] == [False] * 3 + [True, False]
    study.here("train")
    full, narrow, other, knn, winner = winners(study)
    assert full.keys == winner.keys and winner.tuning["winner"] > 1
    assert (narrow.varied, narrow.method_arguments) == ({"width": 5}, winner.arguments)
    assert other.arguments == winner.arguments | {"alpha": 7}
    digits = dosa.datasets.load("digits")
    direct = ridge(winner.arguments["alpha"]).fit(digits.X_train[:, :5], digits.Y_train)
    predicted = study.store.read(narrow.keys[0]).predictions[-1]
    assert np.array_equal(predicted, direct.predict(digits.X_test[:, :5]) == 1)
    scorer = Scorer(study.root, Plan.read(study.root))
    variants = [scorer.score(each, ()).variant for each in (full, narrow, knn, winner)]
    assert variants == ["tuned", "tuned, width=5", "", "tuned"]


def test_a_refit_repeats_a_search_and_what_it_draws(study, plan, capsys):
    plan({"num_samples": 3, "folds": 2})
    before = search(study)
    capsys.readouterr()
    with study.entered():
        train.run(study.root, refit=True)
    assert "Trained 2 fit(s), and 6 more on folds" in capsys.readouterr().out
    assert course(search(study)) == course(before)


@pytest.mark.parametrize(
    ("tune", "grid", "words"),
    [
        (None, {"alpha": ALPHA}, "ridge.alpha is a distribution, which needs a search"),
        ({"folds": 3}, {"alpha": ALPHA}, "needs a search"),
        (OPTUNA, {"alpha": {"loguniform": [0, 1]}}, "two numbers above 0, the lower first"),
        (OPTUNA, {"alpha": {"uniform": [2, 1]}}, "the lower first"),
        (OPTUNA, {"width": {"randint": [1.5, 4]}}, "two whole numbers"),
        (OPTUNA, {"alpha": [1, ALPHA]}, "must stand alone"),
        (OPTUNA, {"alpha": {"log_uniform": [1, 2]}}, "'loguniform'"),
        (OPTUNA, {"weights": {"a": [ALPHA]}}, "part__name"),
        (OPTUNA, {"one_at_a_time": {"alpha": [1]}}, "drawn from one grid"),
        (OPTUNA, {"alfa": ALPHA}, "no argument 'alfa'"),
        ({"folds": 3, "validation": 0.2}, {}, "either 'folds' or 'validation'"),
        ({"scheduler": "asha", "validation": 0.2}, {}, "between folds"),
        ({"search": "grid", "num_samples": 3}, {}, "not a grid"),
        ({"search": "optunna"}, {}, "'optuna'"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(plan, tune, grid, words):
    with pytest.raises(InputError, match=words):
        plan(tune, {"ridge": grid})


def test_both_ends_of_a_distribution_are_checked_before_any_fit(study):
    compare = {"dosa": {"output_leak": {"uniform": [0.1, 7]}}}
    study.configure(
        methods={"dosa": {"estimator": "dosa.DOSAClassifier"}},
        studies={"one": {"datasets": "digits", "tune": OPTUNA, "compare": compare}},
    )
    with pytest.raises(InputError, match=r"studies\.one\.compare\.dosa: .*output_leak"):
        study.here("fetch", "split", "plan")
