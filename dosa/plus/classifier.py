"""DOSA+: threshold cells, a fixed random layer, and a read-out in closed form."""

import warnings
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from dosa._numerics.features import FEATURE_KINDS, rows_with
from dosa._numerics.thresholds import check_grid
from dosa._utils.checks import check_choice, check_count
from dosa._utils.errors import InputError, suggest
from dosa.base import Capabilities, Matrix, Task, WeightedContinualClassifier, row_blocks
from dosa.plus import hidden, old_formats, stored
from dosa.plus.encoder import SPACINGS, Cells
from dosa.plus.explanation import Explanation, contributions
from dosa.plus.learning import PlusModel, learn
from dosa.plus.readout import Readout

if TYPE_CHECKING:
    from dosa.plus.network import PlusNetwork

_ROWS_AT_ONCE, _ROWS_TO_EXPLAIN_AT_ONCE = 2048, 128
_SWITCHES = ("normalise_words", "weigh_features", "tune_thresholds")


class DOSAPlusClassifier(WeightedContinualClassifier):
    """A spiking classifier with a fixed random hidden layer and a read-out in closed form.

    Threshold cells turn a row into one volley of spikes. Hidden neurons relay them and detect
    their coincidences, and a positive and a negative accumulator for each label decide. It learns
    at once, task by task or from a stream, and keeps sums in place of the rows.

    Parameters
    ----------
    n_neurons : int, default=32768
        Coincidence neurons. With 0, the model is additive in the features.
    n_levels : int, default=32
        Most cells that a task gives a feature.
    spacing : {"mixed", "quantile", "even"}, default="mixed"
        Thresholds at quantiles, evenly within three standard deviations, or half of each.
    normalise_words : bool, default=True
        Weigh the features that are words by their rarity, and divide each row by its length.
    weigh_features : bool, default=True
        Give a feature more synapses and a lower penalty if it follows the labels.
    ridges : sequence of float, default=(0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
        Penalties of a new label's read-out; held-out scores choose one for each task.
    tune_thresholds : bool, default=True
        Set each label's threshold for F1, on held-out scores. If False, it is 0.5.
    other_rows : {"auto", "negative", "unknown"}, default="auto"
        What other tasks' rows are for a task's labels: negative if each task has all rows of its
        labels (class-incremental), or unknown. With "auto" the task says which, and if it does
        not, the tasks' rows decide.
    contrast_tasks : bool, default=True
        Where other tasks' rows are unknown but of another kind, take a task's labels to be rarer
        on them. If False, such a task never changes the scores of a label that it does not show.
    random_state : int or None, default=None
        Seeds the wiring.

    Attributes
    ----------
    model_ : PlusModel
        The network, its calibration, and the state for further learning.
    feature_kinds_ : ndarray of str, shape (features,)
    other_rows_ : {"negative", "unknown"}

    Examples
    --------
    >>> from dosa.datasets import load
    >>> digits = load("digits")
    >>> model = DOSAPlusClassifier(n_neurons=2048, random_state=0)
    >>> model.fit(digits.X_train, digits.Y_train).score(digits.X_test, digits.Y_test) > 0.9
    True
    """

    _takes_unknown_cells = True
    _network_arguments = ("n_neurons", "n_levels", "spacing", *_SWITCHES)

    model_: PlusModel

    def __init__(
        self,
        *,
        n_neurons: int = 32768,
        n_levels: int = 32,
        spacing: str = "mixed",
        normalise_words: bool = True,
        weigh_features: bool = True,
        ridges: Sequence[float] = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
        tune_thresholds: bool = True,
        other_rows: str = "auto",
        contrast_tasks: bool = True,
        random_state: Any = None,
    ):
        self.n_neurons = n_neurons
        self.n_levels = n_levels
        self.spacing = spacing
        self.normalise_words = normalise_words
        self.weigh_features = weigh_features
        self.ridges = ridges
        self.tune_thresholds = tune_thresholds
        self.other_rows = other_rows
        self.contrast_tasks = contrast_tasks
        self.random_state = random_state

    @property
    def feature_kinds_(self) -> np.ndarray:
        """What the first task said each feature is, or what it was taken for."""
        return np.array(FEATURE_KINDS)[self.model_.layers.kinds]

    @property
    def other_rows_(self) -> str:
        """What other tasks' rows were, or were taken to be, for the latest task's labels."""
        return str(self.model_.other_rows)

    @property
    def cells_(self) -> Cells:
        """Each cell's feature and threshold."""
        return self.model_.layers.cells

    @property
    def wiring_(self) -> np.ndarray:
        """The cells of each coincidence neuron, (fan-in, neurons)."""
        return self.model_.layers.wiring

    @property
    def readout_(self) -> Readout:
        """The accumulators' whole-number weights, and what one of them is worth."""
        return self.model_.readout

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        labels: Sequence[str] | None = None,
        feature_kinds: str | Sequence[str] | None = None,
        groups: ArrayLike | None = None,
        other_rows: str | None = None,
    ) -> Self:
        """Learn from one more batch of a stream, which may be a single row.

        The first rows are kept until there are 200, on which the cells are then placed.

        Parameters
        ----------
        X, y, sample_weight, feature_kinds, groups, other_rows
            As for `fit_task`. Weights are relative to the mean of the first rows. A group must lie
            within one batch.
        classes : array-like of shape (2,), optional
            The classes of a vector `y`, if the first batch may lack one.
        labels : sequence of str, optional
            The names of the columns of `y`. Columns without names are the labels so far, in
            order, and then new ones.

        Returns
        -------
        self
        """
        facts: dict[str, Any] = {"feature_kinds": feature_kinds, "groups": groups}
        facts |= {"other_rows": other_rows, "sample_weight": sample_weight}
        return self._partial_fit(X, y, labels, classes, **facts)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Each label's probability: a sigmoid of its score, fitted on held-out scores.

        `predict` aims at F1, so it says yes to a rare label well below a probability of 0.5.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows, labels)
            If `y` was a vector, (rows, 2), in the order of `classes_`.
        """
        scores, calibration = self.decision_function(X), self.model_.calibration
        if not calibration.slope.all():
            raise InputError(
                f"The label {self.label_names_[np.argmin(calibration.slope)]!r} was learned by an "
                "earlier release, which gave no probabilities. Fit again, or show it more rows."
            )
        positive = expit(calibration.slope * scores + calibration.intercept)
        return np.column_stack([1 - positive, positive]) if self.flat_target_ else positive

    def explain(
        self, X: ArrayLike, label: str | int = 0, *, background: ArrayLike | None = None
    ) -> Explanation:
        """How much each feature pushed a label's score up or down.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)
        label : str or int, default=0
            A name of `label_names_`, or its position.
        background : array-like or sparse matrix of shape (any, features), optional
            Typical rows, such as some of the training rows. A feature then gets what it adds
            beyond its mean on those, and the baseline is their mean score. Without them, the
            baseline is the score of a row that has no word and each other feature's median.

        Returns
        -------
        contributions : ndarray of shape (rows, features)
            Sparse if `X` is and there is no `background`.
        baseline : float
            With a row's contributions, it adds up to that row's `decision_function`.
        """
        check_is_fitted(self)
        names, rows = self.label_names_, self._check_rows(X, reset=False)
        if label not in (range(len(names)) if isinstance(label, Integral) else names):
            raise InputError(f"The model has no label {label!r}. {suggest(label, names)}")
        column = names.index(label) if isinstance(label, str) else label
        unit = self.readout_.unit[column]
        weights = unit * self.readout_.weights[:, column]
        blocks = row_blocks(rows, _ROWS_TO_EXPLAIN_AT_ONCE)
        found = sparse.vstack([contributions(self.model_.layers, weights, each) for each in blocks])
        baseline = float(unit * self.readout_.bias[column])
        if background is not None:
            usual = self.explain(background, label).contributions.mean(axis=0)
            return Explanation(found.toarray() - usual, baseline + float(usual.sum()))
        return Explanation(found if sparse.issparse(rows) else found.toarray(), baseline)

    def without_learning_state(self) -> Self:
        """A far smaller copy that predicts and explains alike, but cannot go on learning."""
        check_is_fitted(self)
        light = copy(self)
        light.model_ = replace(self.model_, state=None)
        return light

    def encode(self, X: ArrayLike) -> np.ndarray:
        """The cells' spikes, which are the network's input.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        float32 ndarray of shape (1 step, rows, cells)
        """
        check_is_fitted(self)
        spikes = self.model_.layers.cell_spikes(self._check_rows(X, reset=False))
        return spikes.T.toarray()[None].astype(np.float32)

    def to_spikingjelly(self) -> "PlusNetwork":
        """The fitted network as torch modules, from the output of `encode` to the accumulators."""
        from dosa.plus.network import PlusNetwork

        check_is_fitted(self)
        return PlusNetwork(*hidden.synapses(self.wiring_, len(self.cells_)), self.readout_).eval()

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """What the average row costs to predict.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (rows, features)

        Returns
        -------
        dict
            With the keys that docs/cost.md describes.
        """
        check_is_fitted(self)
        layers, weights = self.model_.layers, self.readout_.weights
        rows = self._check_rows(X, reset=False)
        rates = sum(layers.hidden_spikes(some).row_sums() for some in self._blocks(rows))
        rates = rates / rows.shape[0]
        n_cells, is_word = len(layers.cells), layers.normaliser.is_word
        synapses, _ = hidden.synapses(layers.wiring, n_cells)
        cell_rates = rates[layers.wiring.shape[1] :]  # a relay fires with its cell
        # Only the words that a row has are weighed, squared and divided, and meet their thresholds.
        present = rows_with(rows) / rows.shape[0]
        comparisons = np.where(is_word, present, 1)[layers.cells.feature].sum()
        to_hidden = cell_rates[synapses.indices].sum()
        to_labels = rates @ np.count_nonzero(weights, axis=1)
        connections = n_cells + synapses.nnz + weights.size
        return {
            "parameters": float(connections + weights.shape[1] + is_word.sum()),
            "spikes": float(cell_rates.sum() + rates.sum()),
            "accumulates": float(comparisons + to_hidden + to_labels),
            "multiply_accumulates": float(3 * present[is_word].sum()),
            "dense_operations": float(connections + 3 * is_word.sum()),
        }

    def capabilities(self) -> Capabilities:
        """What it can do with its present arguments."""
        return replace(super().capabilities(), compiles=True)

    def check_arguments(self) -> None:
        """Raise `InputError` for a bad constructor argument. Needs no data."""
        check_count("n_neurons", self.n_neurons, least=0)
        check_count("n_levels", self.n_levels)
        check_choice("spacing", self.spacing, SPACINGS)
        check_choice("other_rows", self.other_rows, ("auto", "negative", "unknown"))
        check_grid("ridges", self.ridges)
        for switch in (*_SWITCHES, "contrast_tasks"):
            check_choice(switch, getattr(self, switch), (True, False))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of an earlier release holds the arrays of that release's saved models."""
        arrays = {}
        if "model_" in state and not hasattr(state["model_"], "other_rows"):
            arrays = stored.to_arrays(state.pop("model_"))
        elif "homes_" in state:
            arrays = {"wiring": state.pop("wiring_"), "evidence": state.pop("evidence_")}
            for part in ("cells_", "readout_", "homes_"):
                arrays |= vars(state.pop(part))
        super().__setstate__(state)
        if arrays:
            self._import_state(arrays)
            if not self.fitted_arguments_:
                self._note_arguments()

    def _learn(self, task: Task) -> None:
        if self.n_tasks_ and self.model_.state is None:
            raise InputError(
                "This model was saved without its learning state, so it can only predict. "
                "Go on from a copy that has it, or fit afresh."
            )
        before = self.model_ if self.n_tasks_ else None
        self.model_ = learn(before, task, self, self.seed_, self.n_tasks_)
        state, shows_old = self.model_.state, not np.isnan(task.Y[:, : task.n_old]).all()
        if shows_old and state and state.n_rows >= 2 * state.seen.count:
            warnings.warn(
                "The rows so far weigh twice as much as the distinct ones among them: rows repeat, "
                "or sample_weight has grown. DOSA+ takes both for new evidence, and gets too sure. "
                "Give each observation once, and keep the weights on one scale.",
                stacklevel=6,
            )
        stated, is_word = task.feature_kinds, self.model_.layers.normaliser.is_word
        differs = (stated != "auto") & ((stated == "word") != is_word) & self.normalise_words
        if differs.any():
            warnings.warn(
                f"feature_kinds differs from feature_kinds_ for {differs.sum()} feature(s). They "
                "keep the kinds that they had in the first task; fit afresh to change them.",
                stacklevel=6,
            )

    def _blocks(self, X: Matrix) -> Iterator[Matrix]:
        return row_blocks(X, _ROWS_AT_ONCE)

    def _scores(self, X: Matrix) -> np.ndarray:
        return self.readout_.scores(self.model_.layers.hidden_spikes(X))

    def _export_state(self) -> dict[str, np.ndarray]:
        return stored.to_arrays(self.model_)

    def _import_state(self, state: dict[str, np.ndarray]) -> None:
        arrays = old_formats.upgraded(state, self.n_features_in_, self.n_levels)
        self.model_ = stored.from_arrays(arrays)

    def _check_state(self) -> None:
        stored.check(self.model_, self.n_features_in_)
