"""Rows to the values that enter the network, as firing probabilities or as currents."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler, normalize

from dosa._numerics import scaling
from dosa._numerics.rows import MOSTLY_ZERO, ScaledRows, scaled_rows
from dosa._numerics.scaling import Scaler, extremes
from dosa.base import dense_chunks

SCALINGS = (*scaling.SCALINGS, "zscore", "tfidf", "auto")
_REACH = 3.0  # of a z-score
_LENGTH = 32.0  # of a tf-idf row
_FARTHEST = 2**14  # from 0, in units of a feature's range
_MOST_DECADES = 30  # by which a feature's size may differ from 1


class ZScoreScaler(Scaler):
    """(x − mean) / standard deviation, cut to ±3."""

    @classmethod
    def fit(cls, X: Any, kind: str) -> Self:
        low, high = extremes(X)
        moments = StandardScaler(with_mean=False).fit(X)
        spread = np.sqrt(moments.var_)
        varies = (high > low) & (spread > np.finfo(float).tiny)
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        return cls(np.where(varies, moments.mean_, low), factor)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.offset) * self.factor).clip(-_REACH, _REACH).astype(np.float32)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {"zscore": np.array(True)}


class TfidfScaler(Scaler):
    """log(1 + x) · idf, with each row brought to one length. Zeros stay zeros.

    idf = 1 + log(rows / rows with the feature), and 0 for a feature that no row has.
    """

    @classmethod
    def fit(cls, X: Any, kind: str) -> Self:
        counts = np.ravel((X != 0).sum(axis=0))
        idf = (counts > 0) * (1 + np.log(X.shape[0] / np.maximum(counts, 1)))
        return cls(np.zeros(X.shape[1]), idf, clips=False)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.transform_sparse(np.atleast_2d(X)).toarray().reshape(X.shape)

    def transform_sparse(self, X: Any) -> sparse.csr_array:
        rows = sparse.csr_array(X, dtype=float, copy=True)
        rows.check_format()
        rows.sum_duplicates()
        rows.data = np.sign(rows.data) * np.log1p(np.abs(rows.data)) * self.factor[rows.indices]
        return (_LENGTH * normalize(rows, copy=False)).astype(np.float32)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return super().to_arrays() | {"tfidf": np.array(True)}


_FOR_CURRENTS = {"zscore": ZScoreScaler, "tfidf": TfidfScaler}


def chosen_scaling(X: Any, kind: str) -> str:
    """For "auto", tf-idf if the rows are mostly zero and never negative, else z-scores."""
    if kind != "auto":
        return kind
    is_mostly_zero = (X != 0).sum() <= MOSTLY_ZERO * X.shape[0] * X.shape[1]
    return "tfidf" if is_mostly_zero and X.min() >= 0 else "zscore"


def fit_scaler(X: Any, kind: str) -> Scaler:
    kind = chosen_scaling(X, kind)
    return _FOR_CURRENTS.get(kind, Scaler).fit(X, kind)


def scaler_from_arrays(arrays: dict[str, np.ndarray]) -> Scaler:
    kind = next((kind for name, kind in _FOR_CURRENTS.items() if name in arrays), Scaler)
    return kind.from_arrays(arrays)


def network_rows(X: Any, scaler: Scaler, *, rounded: bool = False) -> ScaledRows:
    """Dense or sparse rows, scaled; if `rounded`, from their values `as_float32`."""
    if rounded and X.dtype != np.float32:
        X = as_float32(X)
        if not sparse.issparse(X):  # this copy can hold the result
            for block in dense_chunks(X):
                block[...] = scaler.transform(block)
            return scaled_rows(X[:0], scaler)._replace(values=X.ravel())
    if isinstance(scaler, TfidfScaler) and sparse.issparse(X):
        return ScaledRows.from_csr(scaler.transform_sparse(X))
    return scaled_rows(X, scaler)


def suits_float32(X: Any) -> bool:
    """Whether float32 resolves each feature's range. It does not for a narrow one far from 0."""
    low, high = extremes(X)
    sizes, ranges = np.maximum(-low, high)[high > low], (high - low)[high > low]
    return bool(((sizes < _FARTHEST * ranges) & (np.abs(np.log10(sizes)) < _MOST_DECADES)).all())


def as_float32(X: Any) -> Any:
    """A row's last bits seed its spikes, so float64 rows are rounded to draw as float32 ones do."""
    if X.dtype == np.float32:
        return X
    with np.errstate(over="ignore"):
        rows = X.astype(np.float32)
    values, most = rows.data if sparse.issparse(rows) else rows, np.finfo(np.float32).max
    values.clip(-most, most, out=values)
    return rows
