import numpy as np
import pytest

from dosa import DOSAClassifier
from dosa._numerics.rows import scaled_rows
from dosa._numerics.scaling import Scaler
from dosa.snn.job import StartingPoint
from dosa.snn.weights import grown_weights


@pytest.fixture
def job():
    """Makes settings, rows and seeds whose hidden neurons fire, with soft and unknown cells."""

    def make(*, n_rows=13, n_features=37, n_labels=5, n_seeds=1, X=None, **arguments):
        settings = DOSAClassifier(**arguments)._settings()
        rng = np.random.default_rng(0)
        X = rng.random((n_rows, n_features)) if X is None else X
        starts = []
        for seed in range(n_seeds):
            weights = grown_weights(settings, {}, X.shape[1], n_labels, rng)
            for name, array in weights.items():
                if name.endswith(".w"):
                    array += rng.normal()
                elif name.startswith("backbone") and settings.neuron != "relu":
                    array[...] = 4 * array + (1 if name.endswith("bias") else 0)
            state = {}
            if settings.switches and not settings.switches.cross_entropy:
                state["margins"] = rng.uniform(0.2, 1.2, n_labels).astype(np.float32)
            targets = rng.choice([-1, -1, 1, 1, 0, 0.4, -0.7], (X.shape[0], n_labels))
            starts.append(StartingPoint(weights, state, targets.astype(np.float32), seed, n_old=0))
        return settings, scaled_rows(X, Scaler.fit(X, "none")), starts

    return make
