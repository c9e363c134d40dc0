"""The one scaler: features as firing probabilities, as standard scores, or as tf-idf."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from dosa._numerics.features import (
    canonical_rows,
    inverse_document_frequency,
    rows_with,
    weigh_words,
)
from dosa._numerics.outliers import find_outliers

RATE_SCALINGS = ("minmax", "standard", "robust", "none")
SCALINGS = (*RATE_SCALINGS, "zscore", "tfidf", "auto")
REACH = 3.0  # standard deviations on each side of the mean
WORD_LENGTH = 32.0  # of a row that has nothing but words


def _no_columns() -> np.ndarray:
    return np.empty(0, int)


@dataclass(frozen=True, eq=False)
class Scaler:
    """``clip((x - offset) * factor, low, high)`` for each feature that is not among the `words`.

    A word becomes ln(1 + x) · factor, and a row's words are then brought to the `word_length`.
    A factor of 0 marks a feature that was constant. A bound is one number, or one for each feature.
    """

    offset: np.ndarray
    factor: np.ndarray
    low: Any = -np.inf
    high: Any = np.inf
    words: np.ndarray = field(default_factory=_no_columns)
    categories: np.ndarray = field(default_factory=_no_columns)
    word_length: float = WORD_LENGTH

    @classmethod
    def fit(cls, X: Any, scaling: str, kinds: np.ndarray | None = None) -> Self:
        """Fit on dense or sparse rows. A constant feature maps to 0.

        "minmax" maps the range to [0, 1], "standard" the mean ± 3 standard deviations, and
        "robust" the range without the outliers. "zscore" takes every feature for a number,
        "tfidf" for a word, and "auto" for what `kinds` says; see `by_kind`.
        """
        if scaling not in RATE_SCALINGS:
            kind = {"zscore": "number", "tfidf": "word"}.get(scaling)
            return cls.by_kind(X, np.broadcast_to(kind or np.asarray(kinds), X.shape[1]))
        if scaling == "none":
            return cls(np.zeros(X.shape[1]), np.ones(X.shape[1]))
        if scaling == "standard":
            scores = cls.standard_scores(X)
            width = 2 * REACH * _inverse(scores.factor)
            return cls(scores.offset - width / 2, _inverse(width), 0.0, 1.0)
        low, high = extremes(X)
        if scaling == "robust":
            outliers = find_outliers(X)
            low[outliers.columns], high[outliers.columns] = outliers.low, outliers.high
        return cls(low, _inverse(high - low), 0.0, 1.0)

    @classmethod
    def standard_scores(cls, X: Any, *, reach: float = REACH, robust: bool = False) -> Self:
        """(x − mean) / standard deviation, cut to ±`reach`.

        If `robust`, outliers such as a code of -9999 are first cut to the range of the rest.
        """
        inliers, outliers = np.outer([-np.inf, np.inf], np.ones(X.shape[1])), None
        if robust and (outliers := find_outliers(X)):
            inliers[:, outliers.columns] = outliers.low, outliers.high
            X = cls(np.zeros(X.shape[1]), np.ones(X.shape[1]), *inliers).transform(X)
        (low, high), moments = extremes(X), StandardScaler(with_mean=False).fit(X)
        mean = np.where(high > low, moments.mean_, low)
        factor = _inverse(np.sqrt(moments.var_)) * (high > low)
        if not outliers:
            return cls(mean, factor, -reach, reach)
        return cls(mean, factor, *((inliers - mean) / moments.scale_).clip(-reach, reach))

    @classmethod
    def by_kind(
        cls, X: Any, kinds: np.ndarray, *, word_length: float = WORD_LENGTH, robust: bool = False
    ) -> Self:
        """Numbers become standard scores, words tf-idf, and categories stay 0 or 1.

        Beside other features, a row's words get the length at which a typical one is about 1.
        """
        counts, n_rows = rows_with(X), X.shape[0]
        numbers, categories, words = (
            np.flatnonzero(kinds == kind) for kind in ("number", "category", "word")
        )
        offset, factor = np.zeros(X.shape[1]), (counts > 0).astype(float)
        factor[words] *= inverse_document_frequency(counts[words], n_rows)
        if len(numbers):
            rows = X if len(numbers) == X.shape[1] else X[:, numbers]
            scores = cls.standard_scores(rows, robust=robust)
            offset[numbers], factor[numbers] = scores.offset, scores.factor
        if len(words) < X.shape[1]:
            word_length = float(np.sqrt(max(1, counts[words].sum() / n_rows)))
        return cls(offset, factor, -REACH, REACH, words, categories, word_length)

    def extended(self, X: Any, scaling: str) -> Self:
        """For a later task: features that were constant so far are fitted on `X`; the rest stay."""
        constant = np.flatnonzero(self.factor == 0)
        if not len(constant):
            return self
        # Their earlier value counts as a row, so that a feature may differ between tasks alone.
        rows, earlier = X[:, constant], self.offset[None, constant]
        if sparse.issparse(X):
            rows = sparse.vstack([rows, sparse.csr_array(earlier)], "csr")
        else:
            rows = np.vstack([rows, earlier])
        later = self.fit(rows, scaling, self.feature_kinds[constant])
        offset, factor = self.offset.copy(), self.factor.copy()
        offset[constant], factor[constant] = later.offset, later.factor
        return replace(self, offset=offset, factor=factor)

    def keeping_zeros(self) -> Self:
        """The same scaling less its `background`, for a model that does not mind a shift."""
        shift = self.background
        is_cut = (shift == self.low) | (shift == self.high)
        offset = is_cut * (self.offset + shift * _inverse(self.factor))
        return replace(self, offset=offset, low=self.low - shift, high=self.high - shift)

    @property
    def feature_kinds(self) -> np.ndarray:
        kinds = np.full(len(self.offset), "number", "U8")
        kinds[self.categories], kinds[self.words] = "category", "word"
        return kinds

    @property
    def background(self) -> np.ndarray:
        """What a zero of each feature scales to."""
        return self.scale(np.zeros(len(self.offset)))

    def transform(self, X: Any) -> Any:
        """Dense rows give an array and sparse ones a CSR matrix, with equal float64 values."""
        if not sparse.issparse(X):
            return self.transform(canonical_rows(X)).toarray() if len(self.words) else self.scale(X)
        gain = np.zeros(len(self.factor))
        gain[self.words] = self.factor[self.words]
        rows = weigh_words(X, gain, self.word_length, _term_frequency)
        shifted = np.flatnonzero(background := self.background)
        others = gain[rows.indices] == 0
        rows.data[others] = self.scale(rows.data[others], rows.indices[others])
        if len(shifted):  # their zeros do not stay zeros, so they are scaled as a dense block
            rows.data[background[rows.indices] != 0] = 0
            block = sparse.csr_array(self.scale(X[:, shifted].toarray(), shifted))
            rows += sparse.csr_array((block.data, shifted[block.indices], block.indptr), X.shape)
        return canonical_rows(rows)

    def in_best_form(self, X: Any) -> Any:
        """`transform`, but sparse if most features keep their zeros, however `X` is stored."""
        if 2 * (len(self.words) + len(self.categories)) > len(self.offset):
            return self.transform(sparse.csr_array(X))
        return self.transform(X.toarray() if sparse.issparse(X) else X)

    def scale(self, values: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        """Values of these columns, none of which may be a word."""
        scaled = (values - self.offset[columns]) * self.factor[columns]
        low, high = (end[columns] if np.ndim(end) else end for end in (self.low, self.high))
        return scaled.clip(low, high, out=scaled)

    def check(self, n_features: int) -> None:
        special = np.concatenate([self.words, self.categories])
        has_columns = special.dtype.kind == "i" and ((special >= 0) & (special < n_features)).all()
        if not (has_columns and self.offset.shape == self.factor.shape == (n_features,)):
            raise ValueError(f"the scaling is not one of {n_features} features")

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For a saved model, which holds no infinity: bounds that cut nothing are left out."""
        arrays = {each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}
        return {name: array for name, array in arrays.items() if not np.isinf(array).any()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> Self:
        """Formats 1 and 2 have flags in place of the bounds and the words."""
        if "clips" not in arrays:
            return cls(**arrays)
        plain = cls(arrays["offset"], arrays["factor"])
        if "tfidf" in arrays:
            return replace(plain, words=np.arange(len(plain.offset)))
        if "zscore" in arrays:
            return replace(plain, low=-REACH, high=REACH)
        return replace(plain, low=0.0, high=1.0) if arrays["clips"] else plain

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Scaler.from_arrays(state)))


def extremes(X: Any) -> list[np.ndarray]:
    """The lowest and the highest value of each feature of dense or sparse rows."""
    rows = X.min(axis=0), X.max(axis=0)
    return [np.ravel(row.toarray() if sparse.issparse(row) else row).astype(float) for row in rows]


def _inverse(widths: np.ndarray) -> np.ndarray:
    return np.divide(1, widths, out=np.zeros_like(widths), where=widths > np.finfo(float).tiny)


def _term_frequency(counts: np.ndarray) -> np.ndarray:
    return np.sign(counts) * np.log1p(np.abs(counts))
