"""Bringing features to [0, 1], where a value can serve as a firing probability."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

SCALINGS = ("minmax", "standard", "none")
_STANDARD_REACH = 3.0  # standard deviations on each side of the mean


@dataclass(frozen=True)
class Scaler:
    """``clip((x - offset) * factor, 0, 1)`` for each feature, or the identity."""

    offset: np.ndarray
    factor: np.ndarray
    clips: bool = True

    @classmethod
    def fit(cls, X: Any, kind: str) -> Self:
        """Fit on dense or sparse rows. A constant feature maps to 0.

        "minmax" maps the range to [0, 1], "standard" the mean ± 3 standard deviations.
        """
        if kind == "none":
            return cls(np.zeros(X.shape[1]), np.ones(X.shape[1]), clips=False)
        low, high = extremes(X)
        varies = high > low
        if kind == "standard":
            moments = StandardScaler(with_mean=False).fit(X)
            reach = _STANDARD_REACH * np.sqrt(moments.var_)
            low, high = moments.mean_ - reach, moments.mean_ + reach
        width = high - low
        varies &= width > np.finfo(float).tiny
        return cls(low, np.divide(1, width, out=np.zeros_like(width), where=varies))

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["offset"], arrays["factor"], bool(arrays["clips"]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"offset": self.offset, "factor": self.factor, "clips": np.array(self.clips)}

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Scale dense rows; the result is float32."""
        scaled = (X - self.offset) * self.factor
        return (scaled.clip(0, 1, out=scaled) if self.clips else scaled).astype(np.float32)


def extremes(X: Any) -> list[np.ndarray]:
    """The lowest and the highest value of each feature of dense or sparse rows."""
    rows = X.min(axis=0), X.max(axis=0)
    return [np.ravel(row.toarray() if sparse.issparse(row) else row).astype(float) for row in rows]
