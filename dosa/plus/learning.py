"""How one task changes a model.

A label that is new, in a task of some size, gets a read-out of its own from `ridge`. All else is a
correction by `running`: a label that comes back, a batch of a stream, a class-incremental task.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from dosa.base import Task
from dosa.plus import hidden, ridge
from dosa.plus.held_out import Calibration, HeldOutScores
from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.layers import FixedLayers
from dosa.plus.readout import Readout
from dosa.plus.running import RunningRidge
from dosa.plus.state import FirstRows, LearningState, SeenRows, sample_weight
from dosa.plus.tasks import TaskRates
from dosa.plus.terms import Terms
from dosa.plus.words import Normaliser

OTHER_ROWS = ("auto", "negative", "unknown")
WARM_UP_ROWS = 200
_FEWEST_ROWS = 20  # of a task that can stand alone
_USUAL_RIDGE = 1.0
_SAMPLE_ROWS = 4096  # for rates, variances and importances


class PlusArguments(Protocol):
    n_neurons: int
    n_levels: int
    spacing: str
    normalise_words: bool
    weigh_features: bool
    ridges: Any
    tune_thresholds: bool
    contrast_tasks: bool
    other_rows: str


@dataclass(frozen=True)
class PlusModel:
    """All that has been learned."""

    layers: FixedLayers
    readout: Readout
    calibration: Calibration
    state: LearningState | None

    @classmethod
    def blank(cls, task: Task, arguments: PlusArguments) -> Self:
        normaliser = Normaliser.without_words(task.X.shape[1])
        if arguments.normalise_words:
            normaliser = Normaliser.fit(task.X, task.Y if arguments.weigh_features else None)
        state = LearningState(
            n_rows=np.array(0.0),
            weight_unit=np.array(sample_weight(task).mean()),
            held_out=HeldOutScores.of_uncounted(np.empty(0)),
            tasks=TaskRates.none(),
            seen=SeenRows.none(),
        )
        layers = FixedLayers.without_cells(task.X, normaliser)
        return cls(layers, Readout.none(), Calibration.none(), state)


def learn(
    model: PlusModel | None, task: Task, arguments: PlusArguments, seed: int, number: int
) -> PlusModel:
    """A new model that has learned task `number` too. The state of `model` must be there."""
    if task.sample_weight is not None and not (kept := task.sample_weight > 0).all():
        task = replace(task, X=task.X[kept], Y=task.Y[kept], sample_weight=task.sample_weight[kept])
    warms_up = model is None and (task.is_batch or len(task.Y) < _FEWEST_ROWS)
    first_rows = model and model.state and model.state.first_rows
    if first_rows and (task.is_batch or task.Y.shape[1] == task.n_old):
        model, task, number, warms_up = None, first_rows.followed_by(task), 0, True
    model = model or PlusModel.blank(task, arguments)
    lesson = _Lesson(model, task, arguments, np.random.default_rng([seed, number]))
    return lesson.run(warms_up=warms_up and len(task.Y) < WARM_UP_ROWS)


class _Lesson:
    """Grown copies of a model's parts, while they learn one task."""

    def __init__(
        self, model: PlusModel, task: Task, arguments: PlusArguments, rng: np.random.Generator
    ):
        assert model.state is not None
        self.task, self.arguments, self.rng, self.before = task, arguments, rng, model.state
        self.known = ~np.isnan(task.Y)
        self.weight = sample_weight(task) / model.state.weight_unit
        self.sample = np.sort(rng.permutation(len(task.Y))[:_SAMPLE_ROWS])
        self.layers = self._grow(model.layers)
        n_hidden, n_labels = self.layers.n_hidden, task.Y.shape[1]
        self.readout = model.readout.padded(n_hidden, n_labels)
        self.calibration = model.calibration.padded(n_labels)
        self.held_out = model.state.held_out.padded(n_labels)
        self.tasks = model.state.tasks.revisited(self.known.any(axis=0), n_hidden)
        # Terms that were fitted before there were any cells are of no use.
        self.running = model.state.running if len(model.layers.cells) else None

    def run(self, *, warms_up: bool) -> PlusModel:
        is_first, shown = not self.before.n_rows, self.known.any(axis=0)
        is_new = shown & (self.held_out.rows == 0)
        seen, is_fresh = self._class_incremental(is_new)
        by_class = seen is not None and not is_first
        stands_alone = not (by_class or self.task.is_batch) and len(self.task.Y) >= _FEWEST_ROWS
        alone = is_new & (is_first or stands_alone)
        penalty = self._solve_alone(np.flatnonzero(alone)) if alone.any() else _USUAL_RIDGE
        running = None if warms_up else self._running_with(self.weight * is_fresh, penalty)
        if running and by_class:
            self._correct_by_class(running, is_new, is_fresh)
        elif running and (shown & ~alone).any():
            self._correct(running, np.flatnonzero(shown & ~alone))
        if alone.any():
            self._contrast(np.flatnonzero(alone))
        state = replace(
            self.before,
            n_rows=np.array(self.before.n_rows + self.weight @ is_fresh),
            held_out=self.held_out,
            tasks=self.tasks,
            running=running,
            seen=seen,
            first_rows=FirstRows.of(self.task) if warms_up else None,
        )
        return PlusModel(self.layers, self.readout, self.calibration, state)

    def _grow(self, old: FixedLayers) -> FixedLayers:
        task, arguments = self.task, self.arguments
        # Only with new labels, or a drifting feature would add cells without end.
        refine = task.Y.shape[1] > task.n_old > 0
        layers = old.grown(task.X, arguments.n_levels, arguments.spacing, refine=refine)
        if len(old.cells) or not len(layers.cells):
            return layers
        Y = task.Y[self.sample] if arguments.weigh_features else None
        return layers.wired(task.X[self.sample], Y, arguments.n_neurons, self.rng)

    @cached_property
    def _sample_spikes(self) -> BitMatrix:
        return self.layers.cell_spikes(self.task.X[self.sample])

    def _cell_spikes(self, rows: np.ndarray) -> BitMatrix:
        if np.array_equal(rows, self.sample):
            return self._sample_spikes
        return self.layers.cell_spikes(self.task.X[rows])

    def _class_incremental(self, is_new: np.ndarray) -> tuple[SeenRows | None, np.ndarray]:
        """If the tasks so far are class-incremental, the rows seen; and which rows count anew.

        Such a task shows only new labels, and has a positive in every row. That alone would also
        fit tasks that each ask for one class of several, so the second must bring some rows
        back, or have rows of another kind.
        """
        task, seen, every_row = self.task, self.before.seen, np.ones(len(self.task.Y), bool)
        if self.arguments.other_rows == "unknown" or task.is_batch or not is_new.any():
            return None, every_row
        shows_old = self.known[:, ~is_new].any(axis=1)
        if self.arguments.other_rows == "negative":
            seen, is_fresh = (seen or SeenRows.none()).met(task.X)
            return seen, is_fresh | shows_old
        if seen is None or shows_old.any() or not (task.Y == 1).any(axis=1).all():
            return None, every_row
        seen, is_fresh = seen.met(task.X)
        is_second = task.n_old > 0 and (self.tasks.task[: task.n_old] == 0).all()
        if is_second and is_fresh.all():
            spikes = hidden.fire(self._sample_spikes, self.layers.wiring)
            if not self.tasks.differs_from_first(spikes):
                return None, every_row
        return seen, is_fresh

    def _running_with(self, weight: np.ndarray, penalty: float) -> RunningRidge:
        if self.running:
            running = self.running.extended(self.layers)
        else:
            spikes = self._sample_spikes if len(weight) >= _FEWEST_ROWS else None
            running = RunningRidge.start(self.layers, spikes, penalty, float(self.before.n_rows))
        return running.with_rows(self.layers, self._cell_spikes, weight)

    def _solve_alone(self, labels: np.ndarray) -> float:
        """Returns the ridge that it chose."""
        rows = np.flatnonzero(self.known[:, labels].any(axis=1))
        Y, weight = self.task.Y[np.ix_(rows, labels)], self.weight[rows]
        spikes, weighs = self._sample_spikes, self.arguments.weigh_features
        importance = self.layers.importance(spikes, self.task.Y[self.sample]) if weighs else 1.0
        terms = Terms.fit(self.layers, spikes, importance)
        found = ridge.solve(
            lambda some: terms.design(self.layers, self._cell_spikes(rows[some])),
            Y,
            weight,
            self.arguments.ridges,
            self.rng,
        )
        self.held_out.count(labels, found.held_out, Y, weight[:, None] * ~np.isnan(Y))
        self._change_readout(labels, terms, found.weights)
        return found.ridge

    def _correct(self, running: RunningRidge, labels: np.ndarray) -> None:
        """An unknown cell has no residual, as if it were what the model says."""
        Y, weights = self.task.Y[:, labels], self.weight[:, None] * self.known[:, labels]
        estimates, added = self._estimates(labels), weights.sum(axis=0)
        residuals = np.nan_to_num(Y - estimates)
        found = running.correct(self.layers, self._cell_spikes, residuals, self.weight)
        scale = self.held_out.scale[labels] * (self.held_out.rows[labels] > 0)
        scale += (1 - scale) * added / (self.before.n_rows + self.weight.sum())
        self.held_out.scale[labels] = scale
        self.held_out.fade(labels, added)
        self.held_out.count(labels, estimates + found.held_out, Y, weights)
        self._change_readout(labels, running.terms, found.weights)

    def _correct_by_class(
        self, running: RunningRidge, is_new: np.ndarray, is_fresh: np.ndarray
    ) -> None:
        """Fresh rows are negative for the earlier labels, and earlier rows for the new labels.

        So all labels end as joint training on the running terms would leave them.
        """
        labels = np.flatnonzero(is_new | (self.held_out.rows > 0))
        is_new, known = is_new[labels], self.known[:, labels]
        Y, estimates = np.nan_to_num(self.task.Y[:, labels]), self._estimates(labels)
        counted = np.where(is_new, known, is_fresh[:, None])
        residuals = counted * (Y - estimates)
        found = running.correct(self.layers, self._cell_spikes, residuals, self.weight)
        weights, before = self.weight[:, None] * counted, self.calibration.threshold[labels]
        self._add(labels, running.terms, found.weights, before)
        # By the normal equations, the earlier rows' estimates fall by Σ e in all, and those of
        # their positives by Σ e · old estimate, where e is the error left on the fresh rows.
        errors = weights * (self._estimates(labels) - Y)
        falls = zip(errors.sum(axis=0), np.sum(errors * estimates, axis=0), strict=True)
        for label, new, (in_all, of_positives) in zip(labels, is_new, falls, strict=True):
            if not new:
                self.held_out.lower(int(label), (in_all - of_positives, of_positives))
        # A new label's negatives here stand in for those that did not come back.
        negatives, absent = (
            weights * (Y == 0) * is_new,
            self.before.n_rows - self.weight @ ~is_fresh,
        )
        weights += negatives * max(absent, 0) / negatives.sum(axis=0).clip(min=1e-9)
        self.held_out.count(labels, estimates + found.held_out, Y, weights)
        self._change_readout(labels, running.terms, np.zeros_like(found.weights))

    def _contrast(self, labels: np.ndarray) -> None:
        prevalence = (
            self.weight @ (self.task.Y[:, labels] == 1) / (self.weight @ self.known[:, labels])
        )
        spikes = self._sample_spikes
        self.tasks = self.tasks.joined(hidden.fire(spikes, self.layers.wiring), labels, prevalence)
        if self.arguments.contrast_tasks and len(self.tasks.sizes) > 1:
            terms = Terms.fit(self.layers, spikes)
            design, to_terms = terms.design(self.layers, spikes), terms.of_hidden(self.layers)
            self.tasks.contrast_newest(design, to_terms, self.readout, self.rng)

    def _estimates(self, labels: np.ndarray) -> np.ndarray:
        blocks = map(self._cell_spikes, ridge.blocks_of(np.arange(len(self.task.Y))))
        scores = [self.readout.scores(hidden.fire(each, self.layers.wiring)) for each in blocks]
        return (np.vstack(scores) + self.calibration.threshold)[:, labels].astype(np.float32)

    def _change_readout(self, labels: np.ndarray, terms: Terms, change: np.ndarray) -> None:
        """Add the (terms, labels) `change`, and set the thresholds by the counts."""
        before, tune = self.calibration.threshold[labels], self.arguments.tune_thresholds
        self.calibration = self.held_out.calibrate(labels, self.calibration, tune=tune)
        self._add(labels, terms, change, before)

    def _add(
        self, labels: np.ndarray, terms: Terms, change: np.ndarray, before: np.ndarray
    ) -> None:
        bias = change[0] + before - self.calibration.threshold[labels]
        self.readout.add(labels, terms.of_hidden(self.layers).T @ change, bias, self.rng)
