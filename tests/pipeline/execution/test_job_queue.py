"""The order of jobs, and the device of each."""

from types import SimpleNamespace

import numpy as np
import pytest
from dosa_pipeline.execution.job_queue import JobQueue
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.specs import EstimatorSpec
from dosa_pipeline.storage.failures import Failure, FailureKind
from dosa_pipeline.storage.splits import Cut

DATA = {"data": SimpleNamespace(X_train=np.zeros((50, 7)))}
CUT = Cut.of_runs(np.arange(40), np.arange(3), [40], [3])


class Network:
    def __init__(self, device="cpu"):
        self.device = device


class Choosy(Network):
    def gains_from_gpu(self, n_rows, n_features, n_labels, n_seeds):
        assert (n_rows, n_features, n_labels) == (40, 7, 3)
        return n_seeds > 1


def job(name, model=Network, *, n_seeds=1, work=1, takes_gpu=True):
    spec = EstimatorSpec(f"{__name__}:{model.__name__}", {}, takes_gpu=takes_gpu)
    return Job(name, spec, "data", CUT, False, {n: f"{name}{n}" for n in range(n_seeds)}, work)


def queue_of(device, *jobs):
    queue = JobQueue(device, DATA)
    for each in jobs:
        queue.add(each)
    return queue


def drain(queue, device):
    return [queue.take(device, 1)[0].name for _ in range(queue.length(device))]


def test_the_most_work_comes_first_and_equals_keep_their_order():
    jobs = *map(job, "abcde"), job("seeds", n_seeds=3)
    assert drain(queue_of("cpu", *jobs), "cpu")[:2] == ["seeds", "a"]
    assert drain(queue_of("cpu", *jobs[:5]), "cpu") == list("abcde")


def test_the_shortest_jobs_slip_in_between_the_longest():
    jobs = [job(str(work), work=work) for work in (1, 2, 3, 5, 9, 12, 13)]
    assert drain(queue_of("cpu", *jobs), "cpu") == ["13", "1", "2", "12", "3", "9", "5"]


@pytest.mark.parametrize(
    ("device", "expected"),
    [("cpu", []), ("auto", ["many", "any"]), ("cuda", ["many", "one", "any"])],
)
def test_auto_asks_the_estimator_whether_a_gpu_pays(device, expected):
    jobs = (
        job("many", Choosy, n_seeds=2),
        job("one", Choosy),
        job("any"),
        job("no", takes_gpu=False),
    )
    assert drain(queue_of(device, *jobs), "cuda") == expected


def is_retried(queue, failed, kind, device="cuda", cause="no kernel image"):
    return not queue.retry(
        failed, device, dict.fromkeys(failed.fits.values(), Failure(kind, cause))
    )


def test_auto_gives_up_a_gpu_on_which_an_estimator_fails_and_says_so_once(capsys):
    assert not is_retried(queue_of("cuda"), job("a"), FailureKind.RAISED)
    queue = queue_of("auto", job("waiting"), job("other", Choosy, n_seeds=2))
    for kind in (FailureKind.DIVERGED, FailureKind.OUT_OF_GPU_MEMORY, FailureKind.OVER_LIMIT):
        assert not is_retried(queue, job("a"), kind)
    assert all(is_retried(queue, job(name), FailureKind.RAISED) for name in "ab")
    queue.add(job("later"))
    assert drain(queue, "cuda") == ["other"]
    assert drain(queue, "cpu") == ["waiting", "a", "b", "later"]
    assert capsys.readouterr().err.count("since it failed on the GPU: no kernel image") == 1


def test_jobs_go_in_bundles_once_they_are_known_to_be_short_but_not_at_the_end():
    queue = queue_of("cpu", *(job(str(number)) for number in range(100)))
    (first,) = queue.take("cpu", n_workers=2)
    queue.note_time(first, 0.25)
    sizes = [len(queue.take("cpu", n_workers=2)) for _ in range(100)]
    assert sizes[0] == 8 and sum(sizes) == 99 and [size for size in sizes if size][-8:] == [1] * 8


def test_a_job_whose_worker_died_runs_alone_and_then_seed_by_seed():
    queue = queue_of("cpu", *(job(str(number), n_seeds=2) for number in range(40)))
    queue.note_time(job("any"), 0.001)
    died = job("died", n_seeds=3)
    assert is_retried(queue, died, FailureKind.CRASHED, "cpu")
    (alone,) = queue.take("cpu", n_workers=1)
    assert alone.fits == died.fits and is_retried(queue, alone, FailureKind.CRASHED, "cpu")
    bundles = [queue.take("cpu", n_workers=1) for _ in range(50)]
    apart = [bundle for bundle in bundles if any(each.name == "died" for each in bundle)]
    assert [[len(each.fits) for each in bundle] for bundle in apart] == [[1]] * 3
    assert not is_retried(queue, apart[0][0], FailureKind.CRASHED, "cpu")
