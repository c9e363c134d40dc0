"""A user's estimator for the tests: quick, seeded, and steered by files in the folder `control`."""

import os
import re
import signal
import time
from pathlib import Path

import numpy as np


class Probe:
    def __init__(self, control=None, name="plain", random_state=0):
        self.control, self.name, self.random_state = control, name, random_state

    def fit(self, X, Y):
        rng = np.random.default_rng(self.random_state)
        rows = rng.integers(len(X), size=len(X))
        self.weights_ = np.linalg.solve(
            X[rows].T @ X[rows] + np.eye(X.shape[1]), X[rows].T @ (2.0 * Y[rows] - 1)
        )
        if self.control and len(X) > 100:  # not when it is tried on a few rows
            self._obey(Path(self.control))
        return self

    def decision_function(self, X):
        return X @ self.weights_

    def predict(self, X):
        return self.decision_function(X) > 0

    def _obey(self, control):
        fit = f"{self.name}-{self.random_state}"
        with (control / "started").open("a") as log:
            log.write(
                f"{fit} {os.getpid()} {os.environ.get('CUDA_VISIBLE_DEVICES', 'all') or 'none'}\n"
            )
        (control / "threads").write_text(os.environ.get("NUMBA_NUM_THREADS", "all"))
        while (control / f"hold-{fit}").exists():
            time.sleep(0.05)
        if (control / f"raise-{fit}").exists():
            raise RuntimeError("the probe was told to raise")
        if (control / f"nan-{fit}").exists():
            self.weights_ *= np.nan
        if (control / f"hang-{fit}").exists():
            re.match("(a+)+$", "a" * 80 + "b")  # never ends, and holds the GIL
        if (control / f"crash-{fit}").exists():
            os.kill(os.getpid(), signal.SIGKILL)


class DeviceProbe(Probe):
    def __init__(self, control=None, name="plain", device="cpu", random_state=0):
        super().__init__(control, name, random_state)
        self.device = device

    def _obey(self, control):
        super()._obey(control)
        if self.name == "huge" and self.device == "cuda":
            raise OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


class OutOfMemoryError(RuntimeError):
    """As torch names it."""


class CpuOnlyProbe(DeviceProbe):
    def _obey(self, control):
        assert self.device == "cpu", "Torch not compiled with CUDA enabled"
        super()._obey(control)
