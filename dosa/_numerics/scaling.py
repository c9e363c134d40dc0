"""Bringing features to [0, 1], where a value can serve as a firing probability."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from dosa._numerics.outliers import find_outliers

SCALINGS = ("minmax", "standard", "robust", "none")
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

        "minmax" maps the range to [0, 1], "standard" the mean ± 3 standard deviations, and
        "robust" the range without the outliers.
        """
        if kind == "none":
            return cls(np.zeros(X.shape[1]), np.ones(X.shape[1]), clips=False)
        low, high = extremes(X)
        if kind == "robust":
            outliers = find_outliers(X)
            low[outliers.columns], high[outliers.columns] = outliers.low, outliers.high
        varies = high > low
        if kind == "standard":
            moments = StandardScaler(with_mean=False).fit(X)
            reach = _STANDARD_REACH * np.sqrt(moments.var_)
            low, high = moments.mean_ - reach, moments.mean_ + reach
        width = high - low
        varies &= width > np.finfo(float).tiny
        return cls(low, np.divide(1, width, out=np.zeros_like(width), where=varies))

    def extended(self, X: Any, kind: str) -> Self:
        """For a later task: features that were constant so far are fitted on `X`; the rest stay."""
        constant = np.flatnonzero(self.factor == 0)
        if not len(constant):
            return self
        # Their earlier value counts as a row, so that a feature may differ between tasks alone.
        rows, earlier = X[:, constant], self.offset[None, constant]
        if sparse.issparse(X):
            later = self.fit(sparse.vstack([rows, sparse.csr_array(earlier)], "csr"), kind)
        else:
            later = self.fit(np.vstack([rows, earlier]), kind)
        offset, factor = self.offset.copy(), self.factor.copy()
        offset[constant], factor[constant] = later.offset, later.factor
        return type(self)(offset, factor, self.clips)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(arrays["offset"], arrays["factor"], bool(arrays["clips"]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"offset": self.offset, "factor": self.factor, "clips": np.array(self.clips)}

    def check(self, n_features: int) -> None:
        if not self.offset.shape == self.factor.shape == (n_features,):
            raise ValueError(f"the scaling is not one of {n_features} features")

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Scale dense rows; the result is float32."""
        scaled = (X - self.offset) * self.factor
        return (scaled.clip(0, 1, out=scaled) if self.clips else scaled).astype(np.float32)


def extremes(X: Any) -> list[np.ndarray]:
    """The lowest and the highest value of each feature of dense or sparse rows."""
    rows = X.min(axis=0), X.max(axis=0)
    return [np.ravel(row.toarray() if sparse.issparse(row) else row).astype(float) for row in rows]
