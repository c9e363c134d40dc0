"""A study folder as the train stage leaves it, with made-up fits, and real MLflow servers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import requests
from dosa_pipeline.config import Study
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.planning.specs import EstimatorSpec
from dosa_pipeline.stages import collect
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.splits import Cut, SplitData
from dosa_pipeline.storage.store import FitResult, Store
from dosa_pipeline.tracking import UI_COMMAND
from sqlalchemy import URL

LABELS = ["sky", "sea & <sand>", "sea % <sand>"]


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.2)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def combination(study, dataset, loss, order=None):
    arguments = {"loss": loss, "n_layers": 2, "method": "a name that the pipeline uses too"}
    return Combination(
        study=study,
        dataset=dataset,
        labels="all",
        order=order,
        method="dosa",
        role="method",
        varied={"loss": loss},
        arguments=arguments,
        method_arguments=arguments,
        spec=EstimatorSpec("dosa.DOSAClassifier", {}),
        seeds=[0, 1],
        keys=[f"{study}-{dataset}-{loss}-{seed}" for seed in (0, 1)],
        data_hash="d" * 8,
        code_hash="c" * 8,
    )


@dataclass
class Stored:
    root: Path

    def make_up(self):
        rng = np.random.default_rng(0)
        cuts = {
            "all-plain": Cut.of_runs(np.arange(20), np.arange(3), [20], [3]),
            "all-file": Cut.of_runs(np.arange(20), np.arange(3), [10, 10], [2, 1]),
        }
        for dataset in ("coast", "hills"):
            X, Y = rng.random((2, 20, 2)), rng.integers(0, 2, (2, 20, 3), np.int8)
            SplitData(X[0], Y[0], X[1], Y[1], LABELS, ["a", "b"], cuts).write(self.root, dataset)
        combinations = [
            *(combination("mll", on, loss) for on in ("coast", "hills") for loss in ("mm", "fmm")),
            replace(combination("mll", "absent", "mm"), keys=[]),
            combination("cmll", "coast", "mm", "file"),
        ]
        study = Study(datasets=["coast"], compare={"dosa": {}}, description="Made up.").model_dump()
        datasets = {name: {"missing": name == "absent"} for name in ("coast", "hills", "absent")}
        keys = sorted(key for each in combinations for key in each.keys)
        Plan({"mll": study, "cmll": study}, datasets, combinations, {}, False, keys).write(
            self.root
        )
        (self.root / "params.yaml").write_text("# made up\n")
        for number, key in enumerate(keys):
            self.fit(key, seed=number)

    def fit(self, key, seed):
        rng = np.random.default_rng(seed)
        scores = [rng.normal(size=(20, width)) for width in ([2, 3] if "cmll" in key else [3])]
        provenance = {"engine": "fused", "device": "cpu", "commit": "abc123", "cpu": "a CPU"}
        provenance |= {"versions": {"numpy": "2.0"}, "finished_at": 1_700_000_000 + seed}
        predictions, curve = [each > 0 for each in scores], np.linspace(1, 0.1, 250)
        fit = FitResult(predictions, scores, curve, rng.random(3), None, 0.5, {}, provenance)
        Store(self.root).write(key, fit.pack())

    def replan(self, **changes):
        replace(self.plan, **changes).write(self.root)

    @property
    def plan(self):
        return Plan.read(self.root)

    @property
    def client(self):
        from mlflow import MlflowClient

        own = URL.create("sqlite", database=f"{self.root}/mlflow.db").render_as_string()
        return MlflowClient(os.getenv("MLFLOW_TRACKING_URI", own))

    def runs(self, query="", study="mll"):
        experiment = self.client.get_experiment_by_name(study)
        return self.client.search_runs([experiment.experiment_id], query) if experiment else []

    def collect(self):
        collect.run(self.root)
        return Results.read(self.root)

    def collect_in_new_process(self):
        """For when a connection that MLflow keeps open would hide a change to the file."""
        command = [sys.executable, "-m", "dosa_pipeline", "stage", "collect"]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True)

    def assert_in_line(self):
        """Each finished fit has the one finished run that results/ names, under its summary."""
        for (study,), own in self.finished_fits().group_by("study"):
            runs = self.runs("tags.current = 'true' and tags.level != 'candidate'", study)
            assert {run.info.status for run in runs} == {"FINISHED"}
            found = [
                (run.data.tags["fit_key"], run.info.run_id, run.data.tags["mlflow.parentRunId"])
                for run in runs
                if run.data.tags["level"] == "seed"
            ]
            assert sorted(found) == sorted(own["fit_key", "run_id", "summary_run_id"].rows())
            summaries = {run.info.run_id for run in runs if run.data.tags["level"] == "summary"}
            assert summaries == set(own["summary_run_id"])

    def finished_fits(self):
        fits = Results.read(self.root).fits
        return fits.filter(fits["failure"].is_null())


class Server:
    """`mlflow ui` on a loopback port, serving the mlflow.db of `folder`."""

    def __init__(self, folder):
        self.port = free_port()
        self.folder, self.uri, self.process = folder, f"http://127.0.0.1:{self.port}", None

    def start(self, *options, **variables):
        environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | variables
        environment.pop("MLFLOW_TRACKING_URI", None)
        options = ["--workers", "1", "--port", str(self.port), *options]
        self.process = subprocess.Popen(
            [sys.executable, "-m", *UI_COMMAND.split(), *options],
            cwd=self.folder,
            env=environment,
            start_new_session=True,
        )
        until(self.answers)

    def answers(self):
        with suppress(requests.RequestException):
            return requests.get(f"{self.uri}/health", timeout=5).ok
        assert self.process is None or self.process.poll() is None, "the server ended"
        return False

    def stop(self):
        if self.process:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None
            until(lambda: not self.answers())


@pytest.fixture(autouse=True)
def no_server_by_default(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session")
def collected_once(tmp_path_factory):
    stored = Stored(tmp_path_factory.mktemp("collected"))
    stored.make_up()
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        stored.collect()
    return stored


@pytest.fixture
def collected(collected_once, tmp_path):
    """A copy of a study that is collected already: its database included."""
    return Stored(shutil.copytree(collected_once.root, tmp_path / "study"))


@pytest.fixture
def stored(tmp_path):
    stored = Stored(tmp_path / "Études (2), 50%25 of a [study] #1")
    stored.make_up()
    return stored


@pytest.fixture
def searched():
    """Collects a study as if a search of three learning rates had chosen its one combination."""
    courses = {0.01: ("complete", [0.5, 0.6]), 1e-5: ("stopped", [0.1]), 0.1: ("failed", [])}
    candidates = [
        {"arguments": {"learning_rate": rate, "n_layers": 2}, "state": state, "scores": scores}
        | {"seconds": 1.0, "failure": None if scores else "diverged"}
        for rate, (state, scores) in courses.items()
    ]
    tuning = {"metric": "macro_f1", "winner": 1, "score": 0.6, "candidates": candidates}

    def collect_it(stored):
        winner = replace(stored.plan.combinations[0], varied={}, tuning=tuning)
        tuned = Study(
            datasets=["coast"], compare={"dosa": {"learning_rate": [*courses]}}, tune={}
        ).model_dump()
        stored.replan(combinations=[winner], studies={"mll": tuned})
        return stored.collect()

    return collect_it


@pytest.fixture
def serve():
    """Makes servers, not yet started, and stops them after the test."""
    servers = []

    def make(folder):
        folder.mkdir(exist_ok=True)
        servers.append(Server(folder))
        return servers[-1]

    yield make
    for server in servers:
        server.stop()


@pytest.fixture
def postgresql():
    """The address of a PostgreSQL server of the test's own, on loopback."""
    if not (programs := max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)):
        pytest.skip("needs Debian's package postgresql")
    user, port = "nobody" if os.getuid() == 0 else None, free_port()  # it refuses to run as root
    with TemporaryDirectory() as folder:
        shutil.chown(folder, user or os.getuid())
        run = partial(subprocess.run, cwd=folder, user=user, check=True)
        run([programs / "initdb", "--username=team", "--auth=trust", "--no-sync", "data"])
        control = [programs / "pg_ctl", "--pgdata=data", "--log=log"]
        run([*control, f"--options=-h 127.0.0.1 -p {port} -k {folder} -F", "start"])
        yield f"postgresql+psycopg://team@127.0.0.1:{port}/postgres"
        run([*control, "--mode=immediate", "stop"])


@pytest.fixture(name="until")
def until_fixture():
    return until
