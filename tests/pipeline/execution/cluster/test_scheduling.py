"""Sweeps on a cluster of several nodes on this machine, with GPUs that are only declared."""

import json
import socket
import sys
from pathlib import Path

import pytest

TRAIN = ("dosa", "stage", "train")
LOOPBACK_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": "made up for this test",
}


class Cluster:
    def __init__(self, study):
        self.folder = study.home / "cluster"
        self.folder.mkdir()
        study.env |= LOOPBACK_ONLY
        script = Path(__file__).with_name("local_cluster.py")
        self.running = study.start(sys.executable, "-P", script, self.folder)
        self.address = self._answer("address")

    def _answer(self, name):
        self.running.until((self.folder / name).exists)
        return (self.folder / name).read_text()

    def add(self, name, **options):
        (self.folder / "order").write_text(json.dumps(options))
        (self.folder / "order").rename(self.folder / f"add-{name}")
        return self._answer(f"node-{name}")

    def kill(self, name):
        (self.folder / f"kill-{name}").touch()
        self.running.until(lambda: not (self.folder / f"kill-{name}").exists())


@pytest.fixture
def cluster(study):
    return Cluster(study)


def provenance(study, field):
    return {fit: study.store.read(study.fits()[fit]).provenance[field] for fit in study.finished()}


def test_a_node_that_joins_gets_work_and_takes_over_from_one_that_is_killed(study, cluster):
    first = cluster.add("first", num_cpus=1)
    study.probe(["a", "b", "c"], ray={"address": cluster.address})
    study.order("hold-b-1")
    sweep = study.start(*TRAIN)
    sweep.until(lambda: study.start_counts()["b-1"])
    second = cluster.add("second", num_cpus=1)
    sweep.until(lambda: "c-1" in study.finished())
    cluster.kill("first")
    sweep.until(lambda: study.start_counts()["b-1"] == 2)
    study.order()
    sweep.wait()
    nodes = provenance(study, "node")
    assert (nodes["a-0"], nodes["b-0"], nodes["c-0"]) == (first, second, second)
    assert len({pid for _, pid, _ in study.starts()}) == 2  # each node's worker was reused
    assert (study.control / "threads").read_text() == "1"


@pytest.mark.slow
def test_a_sweep_that_loses_its_last_node_stops_and_goes_on_with_the_next(study, cluster):
    cluster.add("first", num_cpus=1)
    study.probe(["a", "b"], ray={"address": cluster.address})
    study.order("hold-b-1")
    sweep = study.start(*TRAIN)
    sweep.until(lambda: study.start_counts()["b-1"])
    cluster.kill("first")
    output = sweep.wait(fails=True)
    assert "No Ray node has 1 CPU(s)" in output and "Traceback" not in output
    study.order()
    cluster.add("second", num_cpus=1)
    study.run(*TRAIN)
    assert study.start_counts() == {"a-0": 1, "a-1": 1, "b-0": 2, "b-1": 2}
    study.assert_as_if_undisturbed()


def test_gpu_trials_go_to_gpus_while_the_others_keep_the_cpus_busy(study, cluster):
    cluster.add("cpu", num_cpus=1)
    args = {"control": str(study.control)}
    params = {
        "seeds": [0],
        "methods": {
            "network": {"estimator": "probe.DeviceProbe", "args": args},
            "apple": {"estimator": "probe.CpuOnlyProbe", "args": args},
            "plain": {"estimator": "probe.Probe", "args": args},
        },
        "studies": {
            "both": {
                "datasets": ["digits"],
                "compare": {
                    "network": {"name": ["x", "y", "huge"]},
                    "apple": {"name": "z"},
                    "plain": {"name": ["a", "b"]},
                },
            }
        },
    }
    study.env["RAY_ADDRESS"] = cluster.address
    study.configure(**params, ray={"device": "cuda"})
    study.here("fetch", "split", "plan")
    output = study.run(*TRAIN, fails=True)
    assert "No Ray node has a GPU" in output and "Traceback" not in output

    cluster.add("gpu", num_cpus=2, num_gpus=1)
    study.configure(**params, ray={"device": "auto", "gpus_per_trial": 0.5})
    study.order("hold-x-0", "hold-y-0")
    sweep = study.start(*TRAIN)
    sweep.until(lambda: study.finished() == {"a-0", "b-0"} and len(study.starts()) == 4)
    study.order()
    output = sweep.wait(fails=True)
    assert "name=huge, seed 0: out of GPU memory" in output and "and 1 unfinished" in output
    assert "probe.CpuOnlyProbe runs on the CPU instead" in output
    assert provenance(study, "device") == {
        "x-0": "cuda",
        "y-0": "cuda",
        "a-0": "cpu",
        "b-0": "cpu",
        "z-0": "cpu",
    }
    assert {gpu for fit, _, gpu in study.starts() if fit in ("x-0", "y-0")} == {"0"}
    assert {gpu for fit, _, gpu in study.starts() if fit in ("a-0", "b-0", "z-0")} == {"none"}


@pytest.mark.slow
def test_cuda_can_wait_for_a_gpu_node(study, cluster):
    settings = {"address": cluster.address, "device": "cuda", "wait_for_nodes": True}
    study.probe(["a"], estimator="probe.DeviceProbe", ray=settings)
    assert "wants its token" in study.run(*TRAIN, fails=True, RAY_AUTH_TOKEN="another")
    sweep = study.start(*TRAIN)
    sweep.until(lambda: "0/2 fits" in sweep.output)
    cluster.add("gpu", num_cpus=1, num_gpus=1)
    sweep.wait()
    assert set(provenance(study, "device").values()) == {"cuda"}


def test_an_address_where_no_cluster_listens_is_refused_at_once(study):
    study.probe(["a"])
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        output = study.run(*TRAIN, fails=True, RAY_ADDRESS=f"127.0.0.1:{unheard.getsockname()[1]}")
    assert "Cannot join a Ray cluster" in output and "Traceback" not in output
