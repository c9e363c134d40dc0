"""DOSA+: threshold cells, a fixed random layer, and a read-out for each task."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from dosa._numerics.thresholds import check_grid
from dosa._utils.checks import check_choice, check_count
from dosa.base import ContinualClassifier, Task, dense_chunks
from dosa.plus import hidden
from dosa.plus.contrast import Homes
from dosa.plus.encoder import SPACINGS, Cells
from dosa.plus.readout import Readout
from dosa.plus.ridge import Regression
from dosa.plus.training import Trainer, importance, split_rows, with_same_known_rows

if TYPE_CHECKING:
    from dosa.plus.network import PlusNetwork


class DOSAPlusClassifier(ContinualClassifier):
    """A spiking classifier with a fixed random hidden layer and a read-out in closed form.

    Threshold cells turn a row into one volley of spikes. Hidden neurons relay them and detect
    their coincidences, and a positive and a negative accumulator for each label decide. A new
    task adds a read-out and keeps no rows. NaN in `y` is an unknown cell.

    Parameters
    ----------
    n_neurons : int, default=32768
        Coincidence neurons. With 0, the model is additive in the features.
    n_levels : int, default=32
        Most cells that a task gives a feature.
    spacing : {"mixed", "quantile", "even"}, default="mixed"
        Thresholds at quantiles, evenly within three standard deviations, or half of each.
    weigh_features : bool, default=True
        Give a feature more synapses and a lower penalty if it follows the labels.
    ridges : sequence of float, default=(0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
        Penalties of the read-out; leave-one-out scores choose one for each task.
    tune_thresholds : bool, default=True
        Set each label's threshold for F1, on leave-one-out scores. If False, it is 0.5.
    contrast_tasks : bool, default=True
        Where two tasks' rows differ, take each task's labels to be rarer on the other's rows.
        If False, a task never changes the scores of a label that it does not show.
    random_state : int or None, default=None
        Seeds the wiring.

    Examples
    --------
    >>> from dosa.datasets import load
    >>> digits = load("digits")
    >>> model = DOSAPlusClassifier(n_neurons=2048, random_state=0)
    >>> model.fit(digits.X_train, digits.Y_train).score(digits.X_test, digits.Y_test) > 0.9
    True
    """

    _takes_unknown_cells = True

    cells_: Cells
    wiring_: np.ndarray
    readout_: Readout
    homes_: Homes
    evidence_: np.ndarray  # for each label, what its read-out weighs against a later one

    def __init__(
        self,
        *,
        n_neurons: int = 32768,
        n_levels: int = 32,
        spacing: str = "mixed",
        weigh_features: bool = True,
        ridges: Sequence[float] = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
        tune_thresholds: bool = True,
        contrast_tasks: bool = True,
        random_state: Any = None,
    ):
        self.n_neurons = n_neurons
        self.n_levels = n_levels
        self.spacing = spacing
        self.weigh_features = weigh_features
        self.ridges = ridges
        self.tune_thresholds = tune_thresholds
        self.contrast_tasks = contrast_tasks
        self.random_state = random_state

    def encode(self, X: ArrayLike) -> np.ndarray:
        """The network's input when predicting `X`: (1 step, rows, cells)."""
        return np.hstack(list(self._cell_spikes(X))).T[None].astype(np.float32)

    def to_spikingjelly(self) -> "PlusNetwork":
        """The fitted network as torch modules, from the output of `encode` to the accumulators."""
        from dosa.plus.network import PlusNetwork

        check_is_fitted(self)
        return PlusNetwork(*hidden.synapses(self.wiring_, len(self.cells_)), self.readout_).eval()

    def count_operations(self, X: ArrayLike) -> dict[str, float]:
        """What the average row of `X` costs to predict; see `dosa.cost`."""
        check_is_fitted(self)
        n_cells, weights = len(self.cells_), self.readout_.weights
        fired, n_rows = np.zeros(len(weights)), 0
        for cell_spikes in self._cell_spikes(X):
            n_rows += cell_spikes.shape[1]
            fired += hidden.spike_counts(cell_spikes, self.wiring_)
        rates = fired / n_rows
        synapses, _ = hidden.synapses(self.wiring_, n_cells)
        cell_rates = rates[self.wiring_.shape[1] :]  # a relay fires with its cell
        to_hidden = cell_rates[synapses.indices].sum()
        to_labels = rates @ np.count_nonzero(weights, axis=1)
        connections = n_cells + synapses.nnz + weights.size
        return {
            "parameters": float(connections + weights.shape[1]),
            "spikes": float(cell_rates.sum() + rates.sum()),
            "accumulates": float(n_cells + to_hidden + to_labels),
            "multiply_accumulates": 0.0,
            "dense_operations": float(connections),
        }

    def check_arguments(self) -> None:
        check_count("n_neurons", self.n_neurons, least=0)
        check_count("n_levels", self.n_levels)
        check_choice("spacing", self.spacing, SPACINGS)
        check_grid("ridges", self.ridges)
        for switch in ("weigh_features", "tune_thresholds", "contrast_tasks"):
            check_choice(switch, getattr(self, switch), (True, False))

    def _learn(self, task: Task) -> None:
        rng = np.random.default_rng([self.seed_, self.n_tasks_])
        sample = split_rows(np.arange(len(task.Y)), rng)[0]
        known, positives = (np.sum(cells, axis=0) for cells in (~np.isnan(task.Y), task.Y == 1))
        if self.n_tasks_ == 0:
            self._start_empty(task)
        self._grow(task, sample, rng)
        self._train_readout(task, known, positives, rng)
        self.homes_ = self.homes_.revisited(known[: task.n_old] > 0, len(self.readout_.weights))
        if len(known) > task.n_old:
            spikes, prevalence = self.cells_.fire(task.X[sample]), positives / known.clip(min=1)
            self.homes_ = self.homes_.joined(spikes, self.wiring_, prevalence[task.n_old :])
            if self.contrast_tasks and task.n_old:
                regression = Regression(spikes, self.wiring_, self.cells_.levels)
                self.homes_.contrast_newest(regression, self.readout_)

    def _start_empty(self, task: Task) -> None:
        numbers, indices = np.empty(0), np.empty(0, np.int64)
        self.cells_ = Cells.fit(task.X, indices, self.n_levels, self.spacing)
        self.readout_ = Readout(np.empty((0, 0), np.int16), numbers, numbers)
        self.homes_ = Homes(np.empty((0, 0), np.float32), indices, indices, numbers)
        self.evidence_ = numbers

    def _grow(self, task: Task, sample: np.ndarray, rng: np.random.Generator) -> None:
        """Make room for the task, in new arrays. Earlier labels' scores stay as they are."""
        n_labels, unwired = task.Y.shape[1], len(self.cells_) == 0
        features = self.cells_.unresolved(task.X)
        if n_labels == task.n_old:  # or a drifting feature would add cells without end
            features = np.setdiff1d(features, self.cells_.feature)
        self.cells_ += Cells.fit(task.X, features, self.n_levels, self.spacing)
        if unwired:
            shares = self.cells_.levels
            if self.weigh_features:
                # Only half of the synapses: a feature may matter just in company, or later.
                weighed = importance(self.cells_, self.cells_.fire(task.X[sample]), task.Y[sample])
                shares = shares / shares.sum() + weighed / weighed.sum()
            self.wiring_ = hidden.wire(shares, self.n_neurons, rng)
        self.readout_ = self.readout_.padded(self.wiring_.shape[1] + len(self.cells_), n_labels)
        self.evidence_ = np.pad(self.evidence_, (0, n_labels - task.n_old))

    def _train_readout(
        self, task: Task, known: np.ndarray, positives: np.ndarray, rng: np.random.Generator
    ) -> None:
        """A label that comes back gets the mean of its read-outs, weighted by their evidence."""
        evidence = positives * (known - positives) / known.clip(min=1)
        self.evidence_ = self.evidence_ + evidence
        trainer = Trainer(
            self.cells_, self.wiring_, self.ridges, self.weigh_features, self.tune_thresholds
        )
        groups = list(with_same_known_rows(task.Y, np.flatnonzero(evidence)))
        total = sum(len(rows) for rows, _ in groups)
        with tqdm(
            desc="Fitting", total=total, unit="row", delay=2, leave=False, disable=None
        ) as bar:
            for rows, labels in groups:
                weights, bias = trainer.train(task.X, task.Y[:, labels], split_rows(rows, rng), bar)
                share = (evidence[labels] / self.evidence_[labels]).astype(np.float32)
                self.readout_.update(labels, share * weights, share * bias, keep=1 - share)
        # A label that has never taken both values within a task keeps the one that it last had.
        constant = np.flatnonzero((self.evidence_ == 0) & (known > 0))
        self.readout_.update(constant, 0.0, np.where(positives[constant], 0.5, -0.5), keep=0.0)

    def _cell_spikes(self, X: ArrayLike) -> Iterator[np.ndarray]:
        check_is_fitted(self)
        return map(self.cells_.fire, dense_chunks(self._check_rows(X, reset=False)))

    def _scores(self, X: np.ndarray) -> np.ndarray:
        sums = hidden.weighted_sums(self.cells_.fire(X), self.wiring_, self.readout_.weights)
        return self.readout_.unit * (sums + self.readout_.bias)

    def _export_state(self) -> dict[str, np.ndarray]:
        parts = vars(self.cells_) | vars(self.readout_) | vars(self.homes_)
        return parts | {"wiring": self.wiring_, "evidence": self.evidence_}

    def _import_state(self, state: dict[str, np.ndarray]) -> None:
        self.cells_ = Cells(*(state[field.name] for field in fields(Cells)))
        self.readout_ = Readout(*(state[field.name] for field in fields(Readout)))
        self.homes_ = Homes(*(state[field.name] for field in fields(Homes)))
        self.wiring_, self.evidence_ = state["wiring"], state["evidence"]
