"""The order of jobs, and the device of each."""

from types import SimpleNamespace

import numpy as np
import pytest
from dosa_pipeline.execution.job_queue import JobQueue
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.recipes import Recipe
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
    recipe = Recipe(f"{__name__}:{model.__name__}", {}, takes_gpu=takes_gpu)
    return Job(name, recipe, "data", CUT, False, dict.fromkeys(range(n_seeds), "key"), work)


def queue_of(device, *jobs):
    queue = JobQueue(device, DATA)
    for each in jobs:
        queue.add(each)
    return queue


def drain(queue, device):
    return [queue.take(device).name for _ in range(queue.length(device))]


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


def test_auto_gives_up_a_gpu_on_which_an_estimator_fails_and_says_so_once(capsys):
    cause = "RuntimeError: no kernel image is available"
    assert not queue_of("cuda").fall_back(job("a"), cause)
    queue = queue_of("auto", job("waiting"), job("other", Choosy, n_seeds=2))
    assert not queue.fall_back(job("a"), "FloatingPointError: training diverged")
    assert queue.fall_back(job("a"), cause) and queue.fall_back(job("b"), cause)
    queue.add(job("later"))
    assert (drain(queue, "cuda"), drain(queue, "cpu")) == (["other"], ["waiting", "later"])
    assert capsys.readouterr().err.count(f"CPU instead, since it failed on the GPU: {cause}") == 1
