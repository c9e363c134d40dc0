"""Users' models, metrics and data through the stages, against plain loops. No Ray."""

import runpy
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from dosa_pipeline.evaluation.scorer import Scorer
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.report.outline import outline
from dosa_pipeline.report.render.document import Table, walk
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.splits import SplitData
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import dosa
from dosa._utils.errors import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
MINE = '''
import numpy as np
from sklearn.metrics import roc_auc_score


class Ridge:
    """Summed ridge, task by task."""

    def fit(self, X, Y):
        return self.fit_task(X, Y)

    def fit_task(self, X, Y):
        X = X.reshape(len(X), -1)
        self.A = getattr(self, "A", np.eye(X.shape[1])) + X.T @ X
        self.C = np.hstack([getattr(self, "C", X.T[:, :0]), X.T @ Y])
        return self

    def decision_function(self, X):
        return X.reshape(len(X), -1) @ np.linalg.solve(self.A, self.C) - 0.3

    def predict(self, X):
        return self.decision_function(X) > 0


class Vandal(Ridge):
    def __init__(self, weights=None, file=None, random_state=0):
        assert weights in (None, {0: 1, 1: 5, "2": {True: 3}})
        self.file = file

    def fit(self, X, Y):
        assert self.file is None or open(self.file).read() == "cut"
        super().fit(X, Y)
        X *= 0

    def decision_function(self, X):
        X *= 2
        return super().decision_function(X / 2)


def auc(y_true, probs):
    return roc_auc_score(y_true, probs)


def auc_of_anything(a, b):
    return roc_auc_score(a, b)
'''


def run(study, methods, datasets=None, **one):
    """The scores of each fit of a study, as {(method, label order, seed): {place: value}}."""
    (study.root / "mine.py").write_text(MINE)
    one = {
        "datasets": list(datasets or ["digits"]),
        "compare": {name: {} for name in methods},
    } | one
    more = {"datasets": datasets or {}, "seeds": [0], "ray": {"in_process": True}}
    study.configure(methods=methods, studies={"one": one}, **more)
    study.here("fetch", "split", "plan", "train")
    plan = Plan.read(study.root)
    with study.entered():
        scorer, finished = Scorer(study.root, plan), study.store.finished()
        scored = [scorer.score(each, finished) for each in chosen(study.root, plan)]
        return {
            (each.combination.method, each.combination.label_order, fit.seed): {
                (score.metric, score.after_task): score.value for score in fit.scores
            }
            for each in scored
            for fit in each.fits
        }


def plain_loop(data, blocks):
    """mAP after each task, by benchmark convention and with nothing of the pipeline."""
    X, Y, X_test, Y_test = data.X_train, data.Y_train, data.X_test, data.Y_test
    A, C, seen, found = np.eye(X.shape[1]), [], [], []
    for block in blocks:
        rows = Y[:, block].any(axis=1)
        A = A + X[rows].T @ X[rows]
        C.append(X[rows].T @ Y[rows][:, block])
        seen += list(block)
        scored = Y_test[:, seen].any(axis=1)
        scores = X_test[scored] @ np.linalg.solve(A, np.hstack(C))
        found.append(average_precision_score(Y_test[scored][:, seen], scores))
    return found


RIDGE = {"ridge": {"estimator": "mine.Ridge"}}


def test_class_by_class_on_yeast_equals_a_plain_loop(study, real_datasets, monkeypatch):
    monkeypatch.setenv("DOSA_DATA_MIRROR", str(real_datasets))
    tasks = {"base": 6, "increment": 4}
    found = run(study, RIDGE, {"yeast": {"tasks": tasks}}, protocol="class_incremental")
    yeast = dosa.datasets.load("yeast", folder=study.root / "data" / "raw")
    expected = plain_loop(yeast, np.split(np.arange(14), [6, 10]))
    curve = [found["ridge", None, 0]["seen_mean_average_precision", after] for after in (1, 2, 3)]
    assert curve == pytest.approx(expected, abs=1e-6)


def test_label_orders_joint_training_and_own_metrics_class_by_class(study):
    methods = RIDGE | {"joint": {"estimator": "mine.Ridge", "sees": "all_tasks"}}
    one = {"tasks": 2, "label_orders": 2, "metrics": {"auc": "mine.auc"}}
    found = run(study, methods, protocol="class_incremental", **one)
    digits = dosa.datasets.load("digits")
    for seed in (0, 1):
        order = np.random.default_rng(seed).permutation(digits.Y_train.shape[1])
        scores, joint = found["ridge", seed, 0], found["joint", seed, 0]
        curve = [scores["seen_mean_average_precision", after] for after in (1, 2)]
        assert curve == pytest.approx(plain_loop(digits, np.array_split(order, 2)), abs=1e-6)
        assert scores["mean_average_precision", None] == curve[-1]
        assert scores["seen_auc", 1] == pytest.approx(scores["seen_roc_auc", 1])
        ceiling = joint["seen_mean_average_precision", 2]
        assert ceiling == pytest.approx(plain_loop(digits, [order])[0], abs=1e-6)
        assert ("seen_macro_f1", 1) not in joint


def test_a_tuned_strategy_on_text_reaches_the_table_through_mlflow(study):
    shutil.copy(EXAMPLES / "own_strategy.py", study.root)
    plots = product(["wizard", "pilot", "sheriff"], ["loves", "hunts", "flees"], range(8))
    rows = "".join(f"the {hero} {deed} on day{day},{hero}|{deed}\n" for hero, deed, day in plots)
    (study.root / "films.csv").write_text(f"plot,genres\n{rows}")
    network = {"estimator": "dosa.SEAClassifier", "args": {"n_epochs": 3}}
    found = run(
        study,
        {"mine": {"estimator": "own_strategy.Anchored", "args": {"estimator": network}}},
        {"films": {"path": "films.csv", "tags": "genres", "text": "plot"}},
        compare={"mine": {"estimator__learning_rate": [1e-9, 0.1]}},
        protocol="class_incremental",
        label_orders=2,
        headline="mean_average_precision",
        tune={"validation": 0.3},
    )
    study.here("collect")
    results = Results.read(study.root)
    assert results.provenance["scores_source"] == "mlflow"
    blocks = (block for page in outline(results).pages for block in walk(page.sections))
    tables = {block.name: block for block in blocks if isinstance(block, Table)}
    curves = [
        [found["mine", order, 0]["seen_mean_average_precision", after] for after in (1, 2, 3)]
        for order in (0, 1)
    ]
    (row,) = tables["study_one_labels_shuffled_incremental"].rows
    last, average = (cell.numbers[""] for cell in row.cells[1:3])
    assert (last, average) == pytest.approx((np.mean(curves, axis=0)[-1], np.mean(curves)))
    searches = tables["study_one_labels_shuffled_tuning"].rows
    assert [row.cells[2].text for row in searches] == ["estimator__learning_rate=0.1"] * 2
    assert [row.cells[-1].numbers[""] for row in searches] == pytest.approx(np.array(curves)[:, -1])


def test_own_steps_run_in_a_study_and_the_penalty_lowers_the_counted_spikes(study):
    for example in ("feature_distillation.py", "spike_penalty.py"):
        shutil.copy(EXAMPLES / example, study.root)
    quick = {"n_epochs": 2, "n_neurons": 32, "threshold_folds": 0}
    network = {"estimator": {"estimator": "dosa.SEAClassifier.recommended", "args": quick}}
    methods = {
        "distilled": {"estimator": "feature_distillation.Distilled", "args": network},
        "frugal": {"estimator": "spike_penalty.Frugal", "args": network | {"strength": 5}},
    }
    found = run(study, methods, protocol="class_incremental", tasks=2)
    distilled, frugal = (found[name, None, 0] for name in methods)
    assert distilled["mean_average_precision", None] > 0.55
    assert frugal["spikes", None] < 0.8 * distilled["spikes", None]


def test_a_model_gets_its_arguments_files_and_rows_as_written(study):
    (study.root / "cut.txt").write_text("cut")
    args = {"weights": {0: 1, 1: 5, "2": {True: 3}}, "file": "cut.txt"}
    found = run(study, RIDGE | {"vandal": {"estimator": "mine.Vandal", "args": args}}, seeds=[0, 1])
    assert len({scores["macro_f1", None] for scores in found.values()}) == 1


def test_a_metric_says_what_it_takes_or_the_guess_is_announced(study, capsys):
    own = {
        "guessed": "mine.auc",
        "stated": {"function": "mine.auc_of_anything", "takes": "scores"},
        "hard": {"function": "mine.auc", "takes": "predictions"},
    }
    scores = run(study, RIDGE, metrics=own)["ridge", None, 0]
    digits = dosa.datasets.load("digits")
    model = runpy.run_path(str(study.root / "mine.py"))["Ridge"]().fit(
        digits.X_train, digits.Y_train
    )
    ranked = roc_auc_score(digits.Y_test, model.decision_function(digits.X_test))
    assert scores["guessed", None] == scores["stated", None] == pytest.approx(ranked)
    assert scores["hard", None] == roc_auc_score(digits.Y_test, model.predict(digits.X_test))
    (warning,) = (line for line in capsys.readouterr().err.splitlines() if "guess from" in line)
    assert "metrics.guessed gets scores" in warning


def test_an_edit_to_the_metric_that_tunes_changes_the_plan(study):
    def plan_with(sign):
        (study.root / "judge.py").write_text(f"def f(y, y_pred):\n    return {sign}y_pred.sum()")
        one = {"metrics": {"f": "judge.f"}, "headline": "f", "tune": {"folds": 2}}
        study.configure(
            methods={"knn": {"estimator": "sklearn.neighbors.KNeighborsClassifier"}},
            studies={"one": {"datasets": "digits", "compare": {"knn": {"p": [1, 2]}}, **one}},
        )
        study.here("fetch", "split", "plan")
        return Plan.read(study.root)

    before, after = plan_with("+"), plan_with("-")
    assert before.keys == after.keys and before.sources != after.sources
    assert after.studies["one"]["tune"]["metric"] == "f"


def test_the_loader_example_gives_rows_of_any_shape_and_an_edit_reruns_its_fits(study, capsys):
    code = (EXAMPLES / "own_loader.py").read_text()
    (study.root / "own_loader.py").write_text(code)
    datasets = {"pairs": {"loader": "own_loader.digit_pairs", "args": {"n_rows": 400}}}
    found = run(study, RIDGE, datasets)
    data = SplitData.read(study.root, "pairs")
    assert data.X_train.shape == (280, 1, 8, 16) and found["ridge", None, 0]["roc_auc", None] > 0.7
    for edited, new in ((f"# A comment.\n{code}", 0), (code.replace("/ 16", "/ 8"), 1)):
        (study.root / "own_loader.py").write_text(edited)
        capsys.readouterr()
        study.here("fetch", "split", "plan")
        assert f"{new} of them new" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("X", "must return"),
        ("X, X[:6], Y, Y[:6]", "X of shape"),
        ("X, Y + 1", "label cell of 2"),
        ("[['a']] * 20, Y", "arrays of numbers"),
        ("X, Y, X[:, :1], Y", "test rows of shape"),
        ("X, __import__('pandas').DataFrame(Y, columns=['a', 'a'])", "a name of its own"),
    ],
)
def test_a_loaders_mistake_is_named(study, returned, message):
    code = "import numpy as np\nX = np.ones((20, 2))\nY = np.eye(20)[:, :2]\n"
    (study.root / "given.py").write_text(f"{code}def load():\n    return {returned}\n")
    with pytest.raises(InputError, match=rf"datasets\.own: given\.load .*{message}"):
        run(study, RIDGE, {"own": {"loader": "given.load"}})


def test_a_loaders_arguments_are_checked_and_its_notes_shown(study, capsys):
    (study.root / "rows.csv").write_text(
        "blank,size,sky,sea\n" + "".join(f",{n / 7},{n % 2},{n % 3 % 2}\n" for n in range(20))
    )
    entry = {"loader": "dosa.datasets.read", "args": {"path": "rows.csv", "labels": "last:2"}}
    run(study, RIDGE, {"own": entry})
    assert "'blank'" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"datasets\.own: 'args' does not suit .* 'path'"):
        run(study, RIDGE, {"own": entry | {"args": {}}})


def test_labels_and_tasks_that_the_protocol_loses_are_announced(study, capsys):
    (study.root / "given.py").write_text(
        "import numpy as np\n"
        "def load():\n"
        "    X = np.random.default_rng(0).random((40, 4))\n"
        "    return X, X > [0.5, 0.5, 0.5, 1]\n"
    )
    run(study, RIDGE, {"few": {"loader": "given.load"}}, protocol="class_incremental")
    said = capsys.readouterr().err
    assert "leaves out 1 label(s) of few" in said and "a single task on few" in said
    by_label = {"loader": "given.load", "tasks": {"increment": 1}}
    found = run(study, RIDGE, {"few": by_label}, protocol="class_incremental")
    assert "single task" not in capsys.readouterr().err
    assert ("seen_macro_f1", 3) in found["ridge", None, 0]


def test_unknown_cells_reach_who_takes_them_and_are_never_scored(study, capsys):
    (study.root / "given.py").write_text(
        "import numpy as np\n"
        "def load():\n"
        "    rng = np.random.default_rng(0)\n"
        "    X = rng.random((120, 3))\n"
        "    Y = np.where(rng.random(X.shape) < 0.2, np.nan, X > 0.5)\n"
        "    return X[:80], Y[:80], X[80:], Y[80:]\n"
    )
    methods = RIDGE | {"sea": {"estimator": "dosa.SEAClassifier", "args": {"n_epochs": 3}}}
    found = run(study, methods, {"gaps": {"loader": "given.load"}})
    assert "These methods see 0 there: ridge." in capsys.readouterr().err
    X, Y, X_test, Y_test = runpy.run_path(str(study.root / "given.py"))["load"]()
    said = dosa.SEAClassifier(n_epochs=3, random_state=0).fit(X, Y).predict(X_test)
    known = ~np.isnan(Y_test)
    expected = np.mean([f1_score(Y_test[k, at], said[k, at]) for at, k in enumerate(known.T)])
    assert found["sea", None, 0]["macro_f1", None] == pytest.approx(expected)
