"""Extremely randomised trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils.validation import check_is_fitted
from tqdm import trange

from dosa._numerics.features import canonical_rows
from dosa._utils.checks import check_count, check_number
from dosa.base import Matrix, Task, dense_chunks
from dosa.baselines.held_out import HeldOutBaseline

_MOST_TARGETS = 16
_TREE_ROWS = 10**6  # trees × rows that "auto" aims at


@dataclass(frozen=True, eq=False)
class _Tree:
    """A tree without scikit-learn's dense table of nodes × labels, which would fill gigabytes."""

    children: np.ndarray  # (2, nodes), negative at a leaf
    feature: np.ndarray
    cut: np.ndarray
    shares: sparse.csr_array  # (nodes, labels): of a leaf's rows that have each label

    @classmethod
    def of(cls, tree: Any, leaves: np.ndarray, draws: np.ndarray, labels: Matrix) -> Self:
        """From scikit-learn's tree, and each training row's leaf, draws and labels."""
        weights = (draws / tree.weighted_n_node_samples[leaves]).astype(np.float32)
        cells = np.array([leaves, np.arange(len(leaves))], np.int32)
        members = sparse.csr_array((weights, tuple(cells)), (tree.node_count, len(leaves)))
        children = np.array([tree.children_left, tree.children_right], np.int32)
        return cls(children, tree.feature.astype(np.int32), tree.threshold.copy(), members @ labels)

    def leaves(self, X: np.ndarray) -> np.ndarray:
        nodes, moving = np.zeros(len(X), int), np.arange(len(X))
        while len(moving := moving[self.children[0, nodes[moving]] >= 0]):
            at = nodes[moving]
            nodes[moving] = self.children[(X[moving, self.feature[at]] > self.cut[at]) * 1, at]
        return nodes


class ExtraTrees(HeldOutBaseline):
    """Extremely randomised trees (Geurts et al., 2006), each on a bootstrap sample of the rows.

    A tree serves all labels, and a label's score is its mean share in the leaves that a row
    reaches. Out-of-bag scores set the thresholds. The splits reduce the variance of the labels,
    each divided by the root of its standard deviation so that rare ones count. Past 16 labels a
    tree sees 16 random projections of them instead (Joly et al., 2014).

    Parameters
    ----------
    n_trees : int or "auto", default="auto"
        "auto" is a million over the rows, but from 100 to 300.
    max_features : float or "auto", default="auto"
        The share of the features for which a split draws a cut. "auto" is 15% but at most 64
        features, or the square root of their number if that is more.
    min_samples_leaf : int, default=2
    random_state : int or None, default=None
        Seeds the samples and the cuts.
    """

    def __init__(
        self,
        *,
        n_trees: int | str = "auto",
        max_features: float | str = "auto",
        min_samples_leaf: int = 2,
        random_state: Any = None,
    ):
        self.n_trees = n_trees
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each label's mean share in the leaves, as (rows, labels).

        For a vector `y` it is (rows, 2), and stretched so that `predict` cuts it at 0.5, as
        scikit-learn requires. Give `y` as a column to get the shares themselves.
        """
        check_is_fitted(self)
        rows = self._check_rows(X, reset=False)
        shares = np.tile((self.thresholds_ < 0).astype(float), (rows.shape[0], 1))
        if self.varies_.any():
            found = np.concatenate([self._raw_scores(block) for block in self._blocks(rows)])
            shares[:, self.varies_] = found.clip(0, 1)
        if not self.flat_target_:
            return shares
        shares = np.interp(shares, [0, self.thresholds_[0].clip(1e-9, 1 - 1e-9), 1], [0, 0.5, 1])
        return np.hstack([1 - shares, shares])

    def check_arguments(self) -> None:
        if self.n_trees != "auto":
            check_count("n_trees", self.n_trees)
        if self.max_features != "auto":
            check_number("max_features", self.max_features, least=1e-6, most=1)
        check_count("min_samples_leaf", self.min_samples_leaf)

    def _fit_and_hold_out(self, task: Task) -> np.ndarray:
        X, Y, rng, n_rows = task.X, task.Y, np.random.default_rng(self.seed_), len(task.Y)
        groups = np.arange(n_rows) if task.groups is None else task.groups  # drawn whole
        n_groups = groups.max() + 1
        rows = (canonical_rows(X) if sparse.issparse(X) else X).astype(np.float32)
        columns = rows.tocsc() if sparse.issparse(X) else rows
        labels, share = sparse.csr_array(Y), Y.mean(axis=0, dtype=float)
        targets = labels @ sparse.diags_array((share * (1 - share)) ** -0.25)
        n_trees = (
            np.clip(_TREE_ROWS // n_rows, 100, 300) if self.n_trees == "auto" else self.n_trees
        )
        sums, counts, self.trees_ = np.zeros(Y.shape), np.zeros((n_rows, 1)), []
        for _ in trange(int(n_trees), unit="tree", delay=3, leave=False, disable=None):
            draws = np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups)[groups]
            grown = self._grow(columns, targets, draws, rng)
            leaves = grown.apply(rows)
            self.trees_.append(_Tree.of(grown.tree_, leaves, draws, labels))
            out_of_bag = np.flatnonzero(draws == 0)
            _add_shares(sums, out_of_bag, self.trees_[-1].shares[leaves[out_of_bag]])
            counts[out_of_bag] += 1
        return np.where(counts, sums / np.maximum(counts, 1), share)

    def _grow(
        self, X: Matrix, targets: Matrix, draws: np.ndarray, rng: np.random.Generator
    ) -> ExtraTreeRegressor:
        n_features, n_labels, share = X.shape[1], targets.shape[1], self.max_features
        if share == "auto":
            share = max(n_features**-0.5, min(0.15, 64 / n_features))
        is_wide = n_labels > _MOST_TARGETS
        mix = rng.normal(size=(n_labels, _MOST_TARGETS)) if is_wide else np.eye(n_labels)
        return ExtraTreeRegressor(
            max_features=float(share),
            min_samples_leaf=self.min_samples_leaf,
            random_state=rng.integers(2**31),
        ).fit(X, targets @ mix, sample_weight=draws)

    def _raw_scores(self, X: np.ndarray) -> np.ndarray:
        rows, sums = X.astype(np.float32), np.zeros((len(X), self.varies_.sum()))
        for tree in self.trees_:
            _add_shares(sums, np.arange(len(X)), tree.shares[tree.leaves(rows)])
        return sums / len(self.trees_)

    def _blocks(self, X: Matrix) -> Iterator[np.ndarray]:
        return dense_chunks(X)


def _add_shares(sums: np.ndarray, rows: np.ndarray, shares: sparse.csr_array) -> None:
    sums[rows.repeat(np.diff(shares.indptr)), shares.indices] += shares.data
