"""Each fault strikes real processes, and a rerun must end as an undisturbed run would."""

import json
import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
from dosa_pipeline.storage.failures import FailureKind

from dosa._utils.errors import InputError

TRAIN = ("dosa", "stage", "train")
IN_PROCESS = {"in_process": True}
slow = pytest.mark.slow


def send(running, fault):
    if fault == "ctrl-c":  # a terminal signals the whole foreground group
        os.killpg(running.process.pid, signal.SIGINT)
    else:
        running.process.send_signal(getattr(signal, fault))


def assert_ray_is_private_and_lean(sweep):
    addresses, commands, libraries = set(), "", ""
    for process in sweep.processes():
        with suppress(psutil.NoSuchProcess):
            addresses |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
            commands += " ".join(process.cmdline()).lower()
            libraries += " ".join(each.path for each in process.memory_maps())
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert "raylet" in commands and "dashboard.py" not in commands
    assert "ray::dashboardagent" not in commands
    assert "numpy" in libraries and "libtorch" not in libraries


def test_a_killed_worker_a_hung_one_and_a_killed_driver_lose_only_what_is_in_flight(
    study, without_ray
):
    study.probe(["killed", "hangs", "sound", "last"], ray={"time_limit": 5})
    study.order("hold-killed-1", "hang-hangs-1", "hold-last-1")
    folder = study.home / ("long" * 20)  # too long for the paths of Ray's sockets
    folder.mkdir()
    sweep = study.start(*TRAIN, TMPDIR=str(folder))
    (worker,) = sweep.until(lambda: [pid for fit, pid, _ in study.starts() if fit == "killed-1"])
    os.kill(int(worker), signal.SIGKILL)
    (study.control / "hold-killed-1").unlink()
    (last,) = sweep.until(lambda: [pid for fit, pid, _ in study.starts() if fit == "last-1"])
    timekeeper = psutil.Process(int(last)).parent()
    timekeeper.suspend()  # or the time limit could end the job that is to stay in flight
    sweep.until(lambda: len(study.finished()) == 5 and study.store.failures())
    assert_ray_is_private_and_lean(sweep)
    with pytest.raises(InputError, match=f"Another sweep .* process {sweep.process.pid} on"):
        study.here("train")

    send(sweep, "SIGKILL")
    with suppress(psutil.NoSuchProcess):
        timekeeper.resume()
    assert "Traceback" not in sweep.wait(fails=True) and sweep.survivors() == []
    assert not (study.root / "data" / "trained.json").exists()
    assert study.store.failures()[study.fits()["hangs-1"]].kind == FailureKind.TIMED_OUT
    study.order()
    before = study.start_counts()
    without_ray()
    study.here("train")
    assert (study.start_counts() - before).keys() == {"hangs-1", "last-0", "last-1"}
    study.assert_as_if_undisturbed()


@pytest.mark.parametrize(
    ("fault", "ray"),
    [
        ("ctrl-c", IN_PROCESS),
        pytest.param("ctrl-c", {}, marks=slow),
        pytest.param("SIGTERM", {}, marks=slow),
    ],
)
def test_a_stopped_driver_says_what_is_kept_and_how_to_go_on(study, without_ray, fault, ray):
    study.probe(["a", "b", "c"], ray=ray)
    study.order("hold-c-0")
    sweep = study.start(*TRAIN)
    sweep.until(lambda: len(study.finished()) == 4 and study.start_counts()["c-0"])
    send(sweep, fault)
    output = sweep.wait(fails=True)
    assert "4 fit(s) of this sweep are kept" in output and "`dvc repro` goes on" in output
    assert "Traceback" not in output and sweep.survivors() == []
    study.order()
    without_ray()
    study.here("train")
    starts = study.start_counts()
    assert starts.pop("c-1") in (1, 2)  # a worker may begin it while Ray is ending
    assert starts == {"a-0": 1, "a-1": 1, "b-0": 1, "b-1": 1, "c-0": 2}


@slow
def test_a_driver_stopped_while_ray_starts_leaves_nothing_behind(study):
    study.probe(["a"])
    study.order("hold-a-0")
    for fault, process in [("ctrl-c", "raylet"), ("SIGTERM", "gcs_server"), ("SIGKILL", "raylet")]:
        sweep = study.start(*TRAIN)
        sweep.until(lambda: process in sweep.process_names())  # noqa: B023
        send(sweep, fault)
        sweep.wait(fails=True)
        assert sweep.survivors() == []


@slow
def test_a_ray_that_times_out_at_its_start_is_named_with_a_remedy(study):
    study.probe(["a"])
    sweep = study.start(*TRAIN)
    (raylet,) = sweep.until(lambda: [each for each in sweep.processes() if each.name() == "raylet"])
    raylet.suspend()
    output = sweep.wait(fails=True)
    assert "Ray did not start" in output and "in_process" in output and "Traceback" not in output
    assert sweep.survivors() == []


@pytest.mark.parametrize(
    ("fault", "ray"),
    [
        pytest.param("SIGTERM", IN_PROCESS, marks=slow),
        pytest.param("SIGTERM", {}, marks=slow),
        pytest.param("ctrl-c", {}, marks=slow),
    ],
)
def test_stopping_dvc_stops_the_sweep_which_does_not_pass_for_finished(
    study, without_ray, fault, ray
):
    study.probe(["a"], ray=ray)
    study.order("hold-a-0")
    sweep = study.start("dvc", "repro", "train")
    sweep.until(study.starts)
    send(sweep, fault)
    sweep.wait(fails=True)
    assert sweep.survivors() == [] and "`dvc repro` goes on" in sweep.output
    study.order()
    without_ray()
    study.run("dvc", "repro", "train")
    study.assert_as_if_undisturbed()


def test_an_interrupted_refit_goes_on_and_no_old_fit_is_reported(study):
    study.probe(["a", "b"], ray=IN_PROCESS)
    study.here("train")
    study.order("hold-b-0")
    sweep = study.start(*TRAIN, "--refit")
    sweep.until(lambda: study.start_counts()["b-0"] == 2)
    send(sweep, "ctrl-c")
    sweep.wait(fails=True)
    study.order()
    assert study.finished() == {"a-0", "a-1"}
    study.here("plan", "train", "plan", "train")
    assert study.start_counts() == {"a-0": 2, "a-1": 2, "b-0": 3, "b-1": 2}
    assert not (study.store.folder / "refit.json").exists()


def test_failed_fits_are_named_and_retried_alone(study):
    study.probe(["raises", "diverges", "sound"], ray=IN_PROCESS)
    study.order("raise-raises-1", "nan-diverges-1")
    with pytest.raises(InputError) as caught:
        study.here("train")
    summary = str(caught.value)
    assert "probes / digits / probe name=raises, seed 1: RuntimeError: the probe was" in summary
    assert "name=diverges, seed 1: FloatingPointError: Training diverged" in summary
    failed = {"raises-1", "diverges-1"}
    assert study.finished() == study.fits().keys() - failed
    assert study.store.failures().keys() == {study.fits()[fit] for fit in failed}

    study.order()
    before = study.start_counts()
    study.here("train")
    assert (study.start_counts() - before).keys() == failed
    assert study.store.failures() == {}


@slow
def test_a_trial_that_always_kills_its_worker_fails_alone_and_the_report_says_so(study):
    study.probe(["crashes", "raises", "sound"])
    study.order("crash-crashes-0", "raise-raises-1")
    assert "name=crashes, seed 0: it crashed 3 times" in study.run(*TRAIN, fails=True)
    assert study.finished() == {"crashes-1", "raises-0", "sound-0", "sound-1"}
    study.stages("collect", "report")
    pages = (study.root / "reports").rglob("*.html")
    assert any("the probe was told to raise" in page.read_text() for page in pages)


@pytest.mark.parametrize("ray", [IN_PROCESS, pytest.param({}, marks=slow)])
def test_a_disk_that_fills_stops_the_sweep_and_keeps_what_was_saved(
    study, namespaces, without_ray, ray
):
    study.probe(["a", "b", "c"], ray=ray)
    script = """ip link set lo up && mount -t tmpfs -o size=120k none store
        dosa stage train; status=$?
        cp -r store ../saved && umount store && cp -r ../saved/. store; exit $status"""
    output = study.run(*namespaces, "sh", "-c", script, fails=True)
    assert "No space left on device" in output and "Traceback" not in output
    kept = study.finished()
    assert 0 < len(kept) < 6
    before = study.start_counts()
    without_ray()
    study.here("train")
    assert (study.start_counts() - before).keys() == study.fits().keys() - kept


def write_model(study, fit):
    (study.root / "mine.py").write_text(
        "class Model:\n"
        "    def __init__(self, control, name): pass\n"
        f"    def fit(self, X, Y): {fit}\n"
        "    def predict(self, X): pass\n"
    )


def test_a_mistake_in_users_code_shows_with_its_traceback_before_ray_starts(
    study, capsys, monkeypatch
):
    for absent_on_windows in ("SIGALRM", "SIGHUP"):
        monkeypatch.delattr(signal, absent_on_windows)
    write_model(study, "return X @ X")
    study.probe(["a"], estimator="mine.Model", ray={"address": "ray://refused-if-reached"})
    with pytest.raises(InputError, match="nothing was trained"):
        study.here("train")
    assert 'mine.py", line 3, in fit' in capsys.readouterr().err


def test_in_process_a_breakpoint_opens_the_debugger_and_quit_ends_the_sweep(study, without_ray):
    write_model(study, "print('in my fit'); breakpoint(); return self")
    study.probe(["a"], estimator="mine.Model", ray={"address": "ray://refused-if-reached"})
    with pytest.raises(InputError, match="in_process: true"):
        study.here("train")
    without_ray()
    typed = {"input": "p Y.shape[1] * 111\nquit\n", "text": True, "capture_output": True}
    done = subprocess.run(TRAIN, cwd=study.root, env=study.env, **typed)
    assert done.stdout.count("in my fit\n") == 1 and "(Pdb) 888" in done.stdout
    assert done.returncode == 130 and "Traceback" not in done.stderr


def test_code_edited_after_planning_is_not_stored_under_the_old_key(study):
    study.probe(["a"])
    with (study.root / "probe.py").open("a") as file:
        file.write("EDITED = True\n")
    with pytest.raises(InputError, match="probe has changed since the plan was made"):
        study.here("train")


def test_a_plan_of_a_newer_format_is_refused(study):
    (study.root / "data").mkdir()
    (study.root / "data" / "plan.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(InputError, match="Upgrade dosa-snn"):
        study.here("train")
