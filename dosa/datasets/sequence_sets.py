"""The files of the named sets that have labels at each step."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.io import loadmat

from dosa._numerics.sequences import as_rows

_SECONDS_IN_A_STEP = 60
_N_SENSORS, _N_ACTIVITIES = 20, 27


def read_spike_trains(paths: Sequence[Path]) -> tuple[np.ndarray, np.ndarray]:
    """A step without a label counts as the first label, as in the published scores.

    The files mark each sequence's last step with a -1, which is no spike.
    """
    files = [loadmat(path) for path in paths]
    X, Y = (np.concatenate([file[name] for file in files]) for name in "xy")
    return (X > 0).astype(np.float32), np.eye(Y.shape[2], dtype=np.int8)[Y.argmax(axis=2)]


def read_piano_rolls(paths: Sequence[Path]) -> tuple[np.ndarray, np.ndarray]:
    """A step's input is a frame, and its labels are the next. The validation pieces stay out."""
    file = loadmat(paths[0])
    rolls = [*file["traindata"][0], *file["testdata"][0]]
    X = as_rows([np.ascontiguousarray(roll[:-1], np.float32) for roll in rolls])
    return X, as_rows([np.ascontiguousarray(roll[1:], np.int8) for roll in rolls])


def read_sensor_days(paths: Sequence[Path]) -> tuple[np.ndarray, np.ndarray]:
    """A line is a second: the sensors, then each resident's activity, counted from 1.

    A step is a minute, in which a sensor or an activity is on if it was so in any second.
    """
    X, Y = [], []
    for path in paths:
        seconds = pl.read_csv(path, has_header=False, separator=" ").to_numpy()
        minutes = seconds.reshape(-1, _SECONDS_IN_A_STEP, seconds.shape[1])
        X.append(minutes[:, :, :_N_SENSORS].max(axis=1))
        activities = minutes[:, :, _N_SENSORS:].reshape(len(minutes), -1) - 1
        Y.append(np.eye(_N_ACTIVITIES, dtype=np.int8)[activities].max(axis=1))
    return np.array(X, np.float32), np.array(Y)


READERS: dict[str, Callable[[Sequence[Path]], tuple[Any, Any]]] = {
    "spike_trains": read_spike_trains,
    "piano_rolls": read_piano_rolls,
    "sensor_days": read_sensor_days,
}
