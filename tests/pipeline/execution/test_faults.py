"""Each fault strikes real processes, and a rerun must end as an undisturbed run would."""

import json
import os
import signal
from contextlib import suppress

import psutil
import pytest

TRAIN = ("dosa", "stage", "train")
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
            commands += " ".join(process.cmdline())
            libraries += " ".join(each.path for each in process.memory_maps())
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert "raylet" in commands and "dashboard.py" not in commands
    assert "numpy" in libraries and "libtorch" not in libraries


@pytest.mark.parametrize(
    "fault", ["SIGKILL", pytest.param("ctrl-c", marks=slow), pytest.param("SIGTERM", marks=slow)]
)
def test_a_driver_stopped_in_mid_sweep_repeats_only_what_was_in_flight(study, fault):
    study.probe(["a", "b", "c"])
    study.order("hold-c-1")
    sweep = study.start(*TRAIN)
    sweep.until(lambda: len(study.finished()) == 4 and study.start_counts()["c-1"])

    assert_ray_is_private_and_lean(sweep)
    assert "Another sweep is running" in study.run(*TRAIN, fails=True)

    send(sweep, fault)
    assert "Traceback" not in sweep.wait(fails=True)
    assert sweep.survivors() == []
    assert not (study.root / "data" / "trained.json").exists()
    study.order()
    study.run(*TRAIN)
    assert study.start_counts() == {"a-0": 1, "a-1": 1, "b-0": 1, "b-1": 1, "c-0": 2, "c-1": 2}
    study.assert_as_if_undisturbed()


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
    study.order()
    study.run(*TRAIN)
    study.assert_as_if_undisturbed()


@slow
def test_ctrl_c_under_dvc_does_not_pass_for_a_finished_sweep(study):
    study.probe(["a"])
    study.order("hold-a-0")
    sweep = study.start("dvc", "repro", "train")
    sweep.until(study.starts)
    send(sweep, "ctrl-c")
    sweep.wait(fails=True)
    assert sweep.survivors() == []
    study.order()
    study.run("dvc", "repro", "train")
    study.assert_as_if_undisturbed()


def test_failed_trials_are_named_and_retried_alone_and_a_killed_worker_loses_nothing(study):
    study.probe(["killed", "raises", "diverges", "hangs", "sound"], ray={"time_limit": 5})
    study.order("hold-killed-1", "raise-raises-1", "nan-diverges-1", "hang-hangs-1")
    sweep = study.start(*TRAIN)
    (worker,) = sweep.until(lambda: [pid for fit, pid, _ in study.starts() if fit == "killed-1"])
    os.kill(int(worker), signal.SIGKILL)
    (study.control / "hold-killed-1").unlink()

    output = sweep.wait(fails=True)
    assert "probes / digits / probe name=raises, seed 1: RuntimeError: the probe was told" in output
    assert "name=diverges, seed 1: FloatingPointError: training diverged" in output
    assert "name=hangs, seed 0, 1: it passed ray.time_limit" in output
    failed = {"raises-1", "diverges-1", "hangs-0", "hangs-1"}
    assert study.finished() == study.fits().keys() - failed
    assert study.store.failures().keys() == {study.fits()[fit] for fit in failed}

    study.order()
    before = study.start_counts()
    study.run(*TRAIN)
    assert (study.start_counts() - before).keys() == failed
    assert study.store.failures() == {}
    study.assert_as_if_undisturbed()


@slow
def test_a_trial_that_always_kills_its_worker_fails_alone_and_the_report_says_so(study):
    study.probe(["crashes", "raises", "sound"])
    study.order("crash-crashes-0", "raise-raises-1")
    assert "name=crashes, seed 0, 1: its worker died 3 times" in study.run(*TRAIN, fails=True)
    assert study.finished() == {"raises-0", "sound-0", "sound-1"}
    study.stages("collect", "report")
    assert "the probe was told to raise" in (study.root / "reports" / "index.html").read_text()


def test_a_disk_that_fills_stops_the_sweep_and_keeps_what_was_saved(study, namespaces):
    study.probe(["a", "b", "c"])
    script = """ip link set lo up && mount -t tmpfs -o size=120k none store
        dosa stage train; status=$?
        cp -r store ../saved && umount store && cp -r ../saved/. store; exit $status"""
    output = study.run(*namespaces, "sh", "-c", script, fails=True)
    assert "No space left on device" in output and "Traceback" not in output
    kept = study.finished()
    assert 0 < len(kept) < 6
    before = study.start_counts()
    study.run(*TRAIN)
    assert (study.start_counts() - before).keys() == study.fits().keys() - kept
    study.assert_as_if_undisturbed()


def test_a_mistake_in_users_code_shows_with_its_traceback_before_ray_starts(study):
    (study.root / "mine.py").write_text(
        "class Model:\n"
        "    def __init__(self, control, name): pass\n"
        "    def fit(self, X, Y): return X @ X\n"
        "    def predict(self, X): pass\n"
    )
    study.probe(["a"], estimator="mine.Model")
    output = study.run(*TRAIN, fails=True, RAY_ADDRESS="ray://refused-if-reached")
    assert 'mine.py", line 3, in fit' in output and "nothing was trained" in output


def test_code_edited_after_planning_is_not_stored_under_the_old_key(study):
    study.probe(["a"])
    with (study.root / "probe.py").open("a") as file:
        file.write("EDITED = True\n")
    assert "probe has changed since the plan was made" in study.run(*TRAIN, fails=True)


def test_a_plan_of_a_newer_format_is_refused(study):
    (study.root / "data").mkdir()
    (study.root / "data" / "plan.json").write_text(json.dumps({"version": 99}))
    output = study.run(*TRAIN, fails=True)
    assert "Upgrade dosa-snn" in output and "Traceback" not in output
