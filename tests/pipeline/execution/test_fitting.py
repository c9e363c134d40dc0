"""What an estimator is shown and what is kept of it. No Ray."""

import sys
import time
from dataclasses import replace
from importlib import import_module

import numba
import numpy as np
import pytest
from dosa_pipeline.config import Method
from dosa_pipeline.execution.fitting import fit, run_job
from dosa_pipeline.execution.runner import JobRunner
from dosa_pipeline.execution.stopwatch import Stopwatch
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.methods import checked_spec
from dosa_pipeline.planning.specs import EstimatorSpec
from dosa_pipeline.storage.failures import FailureKind
from dosa_pipeline.storage.splits import Cut, SplitData
from dosa_pipeline.storage.store import Store
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dosa
from dosa._utils.errors import InputError
from dosa.continual import class_incremental

TASKS = Cut.of_runs(np.arange(60)[::-1], np.arange(4), [20, 40], [1, 3])
WHOLE = TASKS.joined()


@pytest.fixture
def data():
    X = np.random.default_rng(0).random((90, 4))
    Y = (X > 0.5).astype(np.int8)
    return SplitData(X[:60], Y[:60], X[60:], Y[60:], list("abcd"), list("wxyz"), {"t": TASKS})


def job(spec, cut=WHOLE, seeds=(0,)):
    return Job("a job", spec, "data", cut, cut is TASKS, {s: f"key{s}" for s in seeds}, 1)


@pytest.mark.parametrize(("sees", "first_label"), [("task", 1), ("old_labels", 0)])
def test_tasks_reach_the_learner_as_in_a_direct_fit(data, sees, first_label):
    spec = EstimatorSpec("dosa.SEAClassifier", {"n_epochs": 3}, sees)
    ((_, result),) = fit(job(spec, TASKS), data.take(TASKS), [7])
    X, Y = data.X_train[::-1], data.Y_train[::-1]
    direct = dosa.SEAClassifier(n_epochs=3, random_state=7).fit_task(X[:20], Y[:20, :1], ["a"])
    assert np.array_equal(result.predictions[0], direct.predict(data.X_test))
    direct.fit_task(X[20:], Y[20:, first_label:], list("abcd")[first_label:])
    assert np.array_equal(result.scores[1], direct.decision_function(data.X_test))
    assert result.model_bytes[0] < result.model_bytes[1]


def test_a_nested_estimator_is_built_and_its_result_survives_the_store(data, tmp_path):
    inner = {"estimator": "sklearn.linear_model.LogisticRegression", "args": {"C": 30}}
    spec = EstimatorSpec("sklearn.multioutput.MultiOutputClassifier", {"estimator": inner})
    packed, model = JobRunner(None, 1, keep_models=True).run(job(spec), data, "cpu", "here")["key0"]
    store = Store(tmp_path)
    store.write("key0", packed, model)
    direct = MultiOutputClassifier(LogisticRegression(C=30)).fit(data.X_train, data.Y_train)
    result = store.read("key0")
    assert np.array_equal(result.predictions[0], direct.predict(data.X_test))
    assert np.allclose(result.scores[0][:, 2], direct.predict_proba(data.X_test)[2][:, 1])
    assert store.finished(with_model=True) == {"key0"}

    store.path("key0").write_bytes(packed[:100])
    with pytest.raises(InputError, match=r"key0\.npz is damaged"):
        store.read("key0")


def test_answers_that_are_not_labels_fail_the_fit(data):
    spec = EstimatorSpec("sklearn.linear_model.Ridge", {})
    failure = run_job(job(spec), data.take(WHOLE))["key0"]
    assert failure.kind == FailureKind.REFUSED and "predict must give 0 or 1" in failure.cause


def test_sparse_rows_stay_sparse_on_disk_and_in_a_cut(data, tmp_path):
    X_train, X_test = sparse.csr_array(data.X_train), sparse.csr_array(data.X_test)
    SplitData(**vars(data) | {"X_train": X_train, "X_test": X_test}).write(tmp_path, "a/b")
    again = SplitData.read(tmp_path, "a/b")
    assert np.array_equal(again.take(again.cuts["t"]).X_train.toarray(), data.X_train[::-1])


def test_a_fold_takes_its_rows_out_of_their_tasks(data):
    fold = data.take(TASKS.holding_out(np.array([0, 1, 59])))
    assert fold.task_rows == [18, 39]
    assert np.array_equal(fold.X_test, data.X_train[[59, 58, 0]])


def test_a_fold_takes_a_row_out_of_every_task_that_has_it(data):
    cut = Cut(class_incremental(data.Y_train, tasks=2))
    both = np.intersect1d(*(task.rows for task in cut.tasks))[:5]
    fold = cut.holding_out(np.flatnonzero(np.isin(cut.rows, both)))
    assert sorted(fold.held_out) == sorted(both) and not np.isin(both, fold.rows).any()
    assert data.take(fold).task_rows == [len(task.rows) - 5 for task in cut.tasks]


class Batched:
    """A user's class with the capabilities of ours."""

    batches = []  # noqa: RUF012

    def __init__(self, device="cpu", random_state=None):
        self.device, self.random_state = device, random_state

    def capabilities(self):
        return dosa.Capabilities(seeds_together=True, gpu=True, signed_scores=True)

    def check_arguments(self):
        self.batches.append("checked")

    @staticmethod
    def fit_together(models, X, Y, *, labels=None, afresh=True):
        Batched.batches.append(([each.random_state for each in models], models[0].device, labels))

    def decision_function(self, X):
        return X - 0.5

    fit = predict = None


def wrapped_network():
    return make_pipeline(StandardScaler(), dosa.CIFDMClassifier())


@pytest.fixture
def mine(monkeypatch):
    monkeypatch.setitem(sys.modules, "fitting_tests", sys.modules[__name__])
    return lambda name: checked_spec(Method(estimator=f"fitting_tests.{name}"), {}, False, False)[0]


def test_a_users_class_can_have_all_that_ours_have(data, mine):
    ends = run_job(job(mine("Batched"), seeds=(3, 4)), data.take(WHOLE), "cuda")
    assert Batched.batches == ["checked", ([3, 4], "cuda", list("abcd"))]
    assert [len(result.scores) for result, _ in ends.values()] == [1, 1]


def test_the_estimators_within_a_factorys_get_the_seed_and_the_device(mine):
    spec = mine("wrapped_network")
    inner = spec.build(7, "cuda")[-1]
    assert spec.takes_gpu and spec.takes_seed
    assert (inner.random_state, inner.device) == (7, "cuda")


def test_the_clock_stands_still_for_imports_and_compiling(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(time, "spend", lambda seconds: now.append(now.pop() + seconds), False)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("slow_to_import", "imported_by_name"):
        (tmp_path / f"{name}.py").write_text("import time\ntime.spend(30)\n")
    stopwatch = Stopwatch()
    with stopwatch.running():
        time.spend(1)
        import slow_to_import  # noqa: F401

        import_module("imported_by_name")
        with numba.core.compiler_lock.global_compiler_lock:
            time.spend(20)
        time.spend(2)
    assert (stopwatch.seconds, now) == (3, [83])


class Listener:
    told = []  # noqa: RUF012

    def fit(self, X, Y, feature_kinds=None, other_rows="not told"):
        self.told.append((feature_kinds, other_rows))
        self.width = Y.shape[1]

    def fit_task(self, X, Y, *, groups, other_rows):
        self.told.append((groups.tolist(), other_rows))
        self.width = getattr(self, "width", 0) + Y.shape[1]

    def predict(self, X):
        return X[:, : self.width] > 0.5


class ListenerInBatches(Listener):
    def capabilities(self):
        return dosa.Capabilities(seeds_together=True)

    @staticmethod
    def fit_together(models, X, Y, labels=None, afresh=True, **more):
        for model in models:
            (model.fit if afresh else model.fit_task)(X, Y, **more)


@pytest.mark.parametrize("name", ["Listener", "ListenerInBatches"])
def test_an_estimator_is_told_the_facts_that_it_names(data, mine, name):
    kinds, groups = ["number", "word", "word", "category"], np.arange(60) // 3
    facts = {"feature_kinds": kinds, "groups_train": groups, "other_rows": "negative"}
    Listener.told.clear()
    for cut in (WHOLE, TASKS):
        fit(job(mine(name), cut), replace(data.take(cut), **facts), [0])
    assert Listener.told == [
        (kinds, "not told"),
        (groups[:20].tolist(), "negative"),
        (groups[20:].tolist(), "negative"),
    ]


class Confident(Listener):
    def predict_proba(self, X):
        return 1 - 1e-9 * X


class Powerset(Listener):
    def predict_proba(self, X):
        return np.tile(X, 4)


def stored(spec, data, folder):
    outcomes = JobRunner(None, 1, False).run(job(spec), data, "cpu", "here")
    Store(folder).write("key0", *outcomes["key0"])
    return Store(folder).read("key0")


def test_confident_probabilities_keep_their_order_in_the_store(data, mine, tmp_path):
    (scores,) = stored(mine("Confident"), data, tmp_path).scores
    assert np.array_equal(scores, 1 - 1e-9 * data.X_test)


@pytest.mark.parametrize(
    ("name", "reason"), [("Powerset", "the shape (30, 16)"), ("Listener", "has neither")]
)
def test_a_fit_without_a_score_for_each_label_says_why(data, mine, tmp_path, name, reason):
    result = stored(mine(name), data, tmp_path)
    assert result.scores is None and reason in result.no_ranking
    assert np.array_equal(result.predictions[0], data.X_test > 0.5)


class Raises(Listener):
    def __init__(self, message):
        self.message = message

    def fit(self, X, Y):
        raise RuntimeError(self.message)


@pytest.mark.parametrize(
    ("message", "is_full"),
    [
        ("CUDA out of memory. Tried to allocate 2.00 GiB", True),
        ("CUDA error: out of memory\nCUDA kernel errors might be reported later", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("CUDA error: no kernel image is available for execution on the device", False),
    ],
)
def test_a_full_gpu_is_known_by_each_of_its_messages(data, mine, message, is_full):
    spec = EstimatorSpec("fitting_tests.Raises", {"message": message})
    failure = run_job(job(spec), data.take(WHOLE))["key0"]
    assert (failure.kind == FailureKind.OUT_OF_GPU_MEMORY) == is_full
