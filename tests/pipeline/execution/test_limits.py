"""Fits that pass a study's limits of time and memory. No Ray."""

from contextlib import closing

import pytest
from dosa_pipeline.execution.agenda import Agenda
from dosa_pipeline.execution.cluster.advisers import advise
from dosa_pipeline.execution.fit_process import FitProcess
from dosa_pipeline.execution.runner import JobRunner
from dosa_pipeline.planning.fits import Fits
from dosa_pipeline.planning.limits import verdict
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.storage.failures import Failure, FailureKind

MINE = """
import ctypes, importlib, re, time
import numpy as np

class Model:
    def __init__(self, name, random_state=0):
        self.name, self.random_state = name, random_state

    def fit(self, X, Y):
        self.n_labels = Y.shape[1]
        if self.name == "hangs" and self.random_state > 0:
            re.match("(a+)+$", "a" * 80 + "b")  # never ends, and holds the GIL
        if self.name == "swells":
            self.ballast = np.ones(20_000_000)
            time.sleep(60)
        if self.name == "asks_too_much":
            np.ones(10**15)
        if self.name == "segfaults" and self.random_state == 1:
            ctypes.string_at(0)
        if self.name == "imports":
            importlib.import_module("heavy")
        return self

    def predict(self, X):
        return np.ones((len(X), self.n_labels))
"""
RUNNER = JobRunner(None, 1, False)


@pytest.fixture
def plan(study):
    (study.root / "mine.py").write_text(MINE)

    def write(**studies):
        study.configure(
            seeds=[0, 1, 2],
            methods={"mine": {"estimator": "mine.Model"}},
            studies={name: {"datasets": "digits"} | each for name, each in studies.items()},
            ray={"in_process": True},
        )
        study.here("fetch", "split", "plan")
        planned = Plan.read(study.root)
        fits = Fits(study.root, planned.studies, planned.datasets)
        return Agenda(planned, fits, study.store, advise)

    return write


def of(*names, **limits):
    return {"compare": {"mine": {"name": list(names)}}, "limits": limits}


def sweep(study, agenda, time_limit=None):
    with study.entered(), closing(FitProcess(time_limit)) as process:
        for job in agenda.due():
            agenda.settle(job, RUNNER.run(job, agenda.data["digits"], "cpu", "here", process.run))
    agenda.write_failures(at_once=True)


def test_a_crash_costs_one_seed_and_an_import_counts_against_no_limit(study, plan):
    (study.root / "heavy.py").write_text(
        "import time, numpy\nballast = numpy.ones(30_000_000)\ntime.sleep(2.5)\n"
    )
    sweep(study, plan(one=of("segfaults", "imports", seconds=2, gigabytes=0.1)))
    assert study.finished() == study.fits().keys() - {"segfaults-1"}
    (failure,) = study.store.failures().values()
    assert failure == Failure(FailureKind.CRASHED, "its process ended with status -11")


def test_the_time_limit_is_an_error_that_is_not_remembered(study, plan):
    agenda = plan(one=of("hangs", seconds=60))
    sweep(study, agenda, time_limit=1)
    assert study.finished() == {"hangs-0"}
    assert "seed 1, 2: it passed ray.time_limit, 1 s a fit." in agenda.failure_summary()[1]
    assert [list(job.fits) for job in plan(one=of("hangs", seconds=60)).due()] == [[1, 2]]


def test_a_fit_over_a_limit_is_ended_and_tried_again_only_when_that_limit_rises(
    study, plan, capsys
):
    def studies(seconds=1, gigabytes=0.1):
        return {
            "time": of("hangs", seconds=seconds, gigabytes=gigabytes),
            "memory": of("swells", "asks_too_much", gigabytes=gigabytes),
        }

    agenda = plan(**studies())
    sweep(study, agenda)
    expected = {"hangs-1": "over the limit of 1 seconds", "hangs-2": "over the limit of 1 seconds"}
    expected |= {
        fit: "over the limit of 0.1 gigabytes" for fit in study.fits() if "hangs" not in fit
    }
    expected = {
        study.fits()[fit]: Failure(FailureKind.OVER_LIMIT, expected[fit]) for fit in expected
    }
    assert study.finished() == {"hangs-0"} and study.store.failures() == expected

    study.here("plan", "train")
    output = capsys.readouterr()
    assert "9 fits wanted, 0 of them new" in output.out and "Trained 0 fit(s)" in output.out
    assert "1 are finished and 8 over their limits" in output.out
    assert "are left out until" in output.err and study.store.failures() == expected
    assert plan(**studies(seconds=0.5)).due() == []
    assert [list(job.fits) for job in plan(**studies(seconds=2)).due()] == [[1, 2]]
    assert [list(job.fits) for job in plan(**studies(gigabytes=1)).due()] == [[0, 1, 2]] * 2


def test_a_fit_that_studies_share_gets_the_widest_of_their_limits(plan):
    agenda = plan(tight=of("a", "b", seconds=1, gigabytes=1), loose=of("a", seconds=9))
    assert [job.limits for job in agenda.due()] == [{"seconds": 9}, {"seconds": 1, "gigabytes": 1}]


@pytest.mark.parametrize("tune", [{"folds": 2}, {"folds": 2, "scheduler": "asha"}])
def test_a_candidate_over_the_limit_loses_its_search(study, plan, tune):
    agenda = plan(one=of("slow", "quick", seconds=1) | {"tune": tune})
    with study.entered():
        for job in agenda.due():
            if "slow" in job.name:
                agenda.settle(job, {job.fits[0]: verdict(job.limits, "seconds")})
    study.here("train")
    (winner,) = chosen(study.root, Plan.read(study.root))
    assert [each["state"] for each in winner.tuning["candidates"]] == ["failed", "complete"]
    assert winner.arguments["name"] == "quick" and study.store.finished() >= set(winner.keys)
