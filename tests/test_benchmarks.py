"""The benchmarks reach into private code, so a change there can break them unseen."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def output_of(*arguments):
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=BENCHMARKS, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_benchmark_imports():
    names = [path.stem for path in BENCHMARKS.glob("*.py")]
    assert output_of("-c", f"import {', '.join(names)}; print(soak.REPRO)").startswith("dvc repro")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("readers.py --megabytes 0.1 mixed.csv", "| mixed.csv |"),
        ("reader_growth.py --rows 60 text.csv", "| text.csv |"),
        ("orchestration.py logging --fits 5", "| this |"),
        ("orchestration.py growth --fits 15 --kinds optuna", "| optuna | 15 |"),
    ],
)
def test_one_on_made_data_runs_at_a_small_size(command, expected):
    assert expected in output_of(*command.split())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["cifdm.py", "--datasets", "flags", "--epochs", "1"], "flags"),
        (["stages.py"], "| eukaryote_go |"),
        (
            [
                *("speed.py", "--sets", "flags", "--epochs", "1", "--warm"),
                *("--skip", "JAX", "SpikingJelly, compiled"),
            ],
            "Fused against each set's fastest peer",
        ),
    ],
    ids=["cifdm", "stages", "speed"],
)
def test_one_on_real_data_runs_at_a_small_size(arguments, expected, real_datasets, monkeypatch):
    monkeypatch.setenv("DOSA_DATA_MIRROR", str(real_datasets))
    assert expected in output_of(*arguments)


def test_the_gpu_check_runs_with_the_library_alone():
    absent = dict.fromkeys(["dosa_pipeline", "dvc", "mlflow", "polars", "ray", "yaml"])
    code = f"import sys; sys.modules.update({absent}); import gpu; sys.exit(gpu.main())"
    assert "All checks passed" in output_of("-c", code, "--rehearse", "--no-sweep")
