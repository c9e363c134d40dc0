"""Study folders, and the real processes that run them."""

import os
import runpy
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir, closing, contextmanager, suppress
from importlib import import_module, invalidate_caches
from pathlib import Path

import psutil
import pytest
from dosa_pipeline.cli import scaffold
from dosa_pipeline.planning import methods
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.storage.results import Results
from dosa_pipeline.storage.store import Store
from ruamel.yaml import YAML
from sklearn.metrics import f1_score

import dosa.datasets

PROBE = Path(__file__).with_name("probe.py")
PATIENCE = 600  # seconds; reached only when a test fails


def members(session):
    """The live processes of a session, which holds all that its first process started."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


class Running:
    """A command in a session of its own, with its output in a file."""

    def __init__(self, command, folder, env, log):
        self.log = log
        with log.open("w") as sink:
            self.process = subprocess.Popen(
                command, cwd=folder, env=env, stdout=sink, stderr=sink, start_new_session=True
            )

    @property
    def output(self):
        return self.log.read_text()

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while True:
            ended = self.process.poll() is not None
            if value := condition():
                return value
            assert not ended and time.monotonic() < deadline, self.output
            time.sleep(0.05)

    def wait(self, *, fails=False):
        assert (self.process.wait(PATIENCE) != 0) == fails, self.output
        return self.output

    def processes(self):
        return members(self.process.pid)

    def process_names(self):
        with suppress(psutil.Error):
            return [process.name() for process in self.processes()]
        return []

    def survivors(self, seconds=30):
        deadline = time.monotonic() + seconds
        while (left := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.2)
        return left

    def stop(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)
        self.process.wait()


class StudyFolder:
    def __init__(self, home):
        self.home, self.root, self.control = home, home / "study", home / "control"
        self.control.mkdir()
        scaffold.write_study(self.root, "")
        shutil.copy(PROBE, self.root)
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("RAY_", "MLFLOW_TRACKING", "DOSA_"))
        }
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env |= {"DOSA_OFFLINE": "1", "DVC_STUDIO_OFFLINE": "true"}
        self.env["DVC_SITE_CACHE_DIR"] = str(home / "dvc")
        self.env["RAY_worker_niceness"] = "0"  # or a busy machine starves the trials
        self._started = []

    @property
    def store(self):
        return Store(self.root)

    def configure(self, **params):
        writer = YAML(typ="safe")
        writer.sort_base_mapping_type_on_output = False
        writer.dump(params, self.root / "params.yaml")

    def probe(self, names, *, estimator="probe.Probe", seeds=(0, 1), **more):
        """Plan a study of the probe on the digits, with a combination for each name."""
        self.configure(
            seeds=list(seeds),
            methods={"probe": {"estimator": estimator, "args": {"control": str(self.control)}}},
            studies={"probes": {"datasets": ["digits"], "compare": {"probe": {"name": names}}}},
            **more,
        )
        self.here("fetch", "split", "plan")

    def start(self, *command, **env):
        log = self.home / f"{len(self._started)}.log"
        self._started.append(Running(list(map(str, command)), self.root, self.env | env, log))
        return self._started[-1]

    def run(self, *command, fails=False, **env):
        return self.start(*command, **env).wait(fails=fails)

    def stages(self, *names, fails=False, **env):
        """Run stages in one process, which saves importing everything for each."""
        code = (
            "import sys; from dosa_pipeline.cli import main; "
            "sys.exit(any(main(['stage', name]) for name in sys.argv[1:]))"
        )
        return self.run(sys.executable, "-P", "-c", code, *names, fails=fails, **env)

    def here(self, *names):
        """Run stages in this process, which is far quicker."""
        with self.entered():
            for name in names:
                import_module(f"dosa_pipeline.stages.{name}").run(self.root)

    @contextmanager
    def entered(self):
        """As within the `dosa` command. The study's modules are forgotten afterwards."""
        with pytest.MonkeyPatch.context() as patch, chdir(self.root):
            patch.setattr(sys, "path", [*sys.path, str(self.root)])
            patch.setattr(sys, "dont_write_bytecode", True)  # it would hide a quick edit
            invalidate_caches()
            try:
                yield
            finally:
                own = {path.stem for path in self.root.iterdir()}
                for name in [name for name in sys.modules if name.partition(".")[0] in own]:
                    del sys.modules[name]
                methods.defaults.cache_clear()
                methods._checked_spec.cache_clear()

    def order(self, *orders):
        """Replace the probe's orders, such as "hold-a-0": hold the fit named a with seed 0."""
        for path in self.control.glob("*-*"):
            if path.name not in orders:
                path.unlink()
        for name in orders:
            (self.control / name).touch()

    def starts(self):
        """(fit, process id, visible GPU) for each fit that a probe has begun."""
        log = self.control / "started"
        return [line.split() for line in log.read_text().splitlines()] if log.exists() else []

    def start_counts(self):
        return Counter(fit for fit, *_ in self.starts())

    def fits(self):
        """The key of each probe's fit, by names such as "a-0"."""
        return {
            f"{each.varied['name']}-{seed}": key
            for each in Plan.read(self.root).combinations
            for seed, key in each.fits.items()
        }

    def finished(self):
        keys = self.store.finished()
        return {fit for fit, key in self.fits().items() if key in keys}

    def finished_runs(self):
        """How many finished MLflow runs each fit has."""
        query = """select value from tags join runs using (run_uuid)
            where key = 'fit_key' and status = 'FINISHED' and lifecycle_stage = 'active'"""
        with closing(sqlite3.connect(self.root / "mlflow.db")) as database:
            return Counter(key for (key,) in database.execute(query))

    def assert_as_if_undisturbed(self):
        """Collect, then check each probe's score against a direct fit, and count its runs."""
        self.stages("collect")
        digits, probe = dosa.datasets.load("digits"), runpy.run_path(str(PROBE))["Probe"]
        scores = Results.read(self.root).scores.filter(metric="macro_f1")
        assert sorted(scores["fit_key"]) == sorted(self.fits().values())
        for seed, value in scores.select("seed", "value").rows():
            model = probe(random_state=seed).fit(digits.X_train, digits.Y_train)
            expected = f1_score(digits.Y_test, model.predict(digits.X_test), average="macro")
            assert value == pytest.approx(expected, abs=1e-12)
        assert self.finished_runs() == Counter(self.fits().values())

    def close(self):
        for running in reversed(self._started):
            running.stop()


@pytest.fixture
def study(tmp_path):
    with closing(StudyFolder(tmp_path)) as folder:
        yield folder


@pytest.fixture
def namespaces():
    """The start of a command that runs in mount and network namespaces of its own."""
    command = ["unshare", "--map-root-user", "--mount", "--net"]
    trial = [*command, "sh", "-c", "ip link set lo up && mount -t tmpfs none /mnt"]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("needs Linux namespaces and the ip command")
    return command
