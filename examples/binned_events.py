"""Events, given as times and units, binned into the steps of a sequence.

The Heidelberg sets hold each recording so, in ``spikes/times`` and ``spikes/units`` of an HDF5
file. The events here are made up: a rising sweep over the units, a falling one, both or neither.
"""

import numpy as np

from dosa import DOSASequenceClassifier

N_UNITS = 16


def binned(times: np.ndarray, units: np.ndarray, n_units: int, step: float) -> np.ndarray:
    """The events of each unit in each step, (steps, units). `step` is in the unit of `times`."""
    steps = (np.asarray(times, float) / step).astype(int)
    counts = np.zeros((steps.max(initial=0) + 1, n_units), np.float32)
    np.add.at(counts, (steps, units), 1)
    return counts


def recording(rises: bool, falls: bool, draw: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The times in seconds and the units of its events. Only their order tells the sweeps apart."""
    seconds = draw.uniform(0.3, 0.5)
    times = draw.uniform(0, seconds, (3, 80))
    rising, falling = (N_UNITS * times[:2] / seconds).astype(int)
    sweeps = [rising, N_UNITS - 1 - falling]
    noise = draw.integers(N_UNITS, size=times.shape)
    units = np.where([[rises], [falls], [False]], [*sweeps, noise[2]], noise)
    return times.ravel(), units.ravel()


if __name__ == "__main__":
    draw = np.random.default_rng(0)
    Y = draw.integers(2, size=(300, 2))
    X = [binned(*recording(*labels, draw), N_UNITS, step=0.01) for labels in Y]
    model = DOSASequenceClassifier(n_neurons=32, n_epochs=15, random_state=0).fit(X[:200], Y[:200])
    print(f"macro F1 {model.score(X[200:], Y[200:]):.3f}")
