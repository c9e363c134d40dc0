"""The scalers that pickles of release 0.2.0 name. Each turns into a `Scaler` as it is loaded."""

from typing import Any

import numpy as np

from dosa._numerics.scaling import REACH, Scaler


class ZScoreScaler:
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, Scaler.from_arrays(state | {"zscore": True}))


class TfidfScaler:
    def __setstate__(self, state: dict[str, Any]) -> None:
        _become(self, Scaler.from_arrays(state | {"tfidf": True}))


class FeatureWeights:
    def __setstate__(self, state: dict[str, Any]) -> None:
        mean, factor = state["mean"], state["factor"]
        if mean is None:  # only the MLP does not bring these rows to length 1, and it wants 16
            _become(self, Scaler(0 * factor, factor, words=np.arange(len(factor)), word_length=16))
        else:
            _become(self, Scaler(mean, factor, -REACH, REACH))


def _become(old: Any, scaler: Scaler) -> None:
    vars(old).update(vars(scaler))
    old.__class__ = Scaler
