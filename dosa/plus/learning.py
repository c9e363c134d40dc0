"""How one task changes a model.

Labels are learned in one of two ways. Those of the first task, and new labels for which the other
tasks' rows are unknown, are solved by `ridge` on the task's rows. All else is a correction by
`running`: a batch of a stream, a label that comes back, a class-incremental task.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from sklearn.utils import gen_batches

from dosa._numerics.features import choose_kinds
from dosa._numerics.other_rows import choose_other_rows
from dosa._utils.checks import check_memory
from dosa.base import Task
from dosa.plus import hidden, ridge
from dosa.plus.held_out import Calibration, HeldOutScores, Histograms, binned
from dosa.plus.kernels.bits import BitMatrix
from dosa.plus.layers import FixedLayers
from dosa.plus.readout import Readout
from dosa.plus.running import RunningRidge
from dosa.plus.state import FirstRows, LearningState, SeenRows, sample_weight
from dosa.plus.tasks import TaskRates
from dosa.plus.terms import Terms
from dosa.plus.words import Normaliser

WARM_UP_ROWS = 200
_FEWEST_ROWS = 20  # of a task that can stand alone
_USUAL_RIDGE = 1.0
_SAMPLE_ROWS = 4096  # for rates, variances and importances
_LABELS_AT_ONCE = 64
_FADING = 8  # a calibration keeps (rows before / rows now) to this power of its present values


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
    other_rows: np.ndarray  # "negative" or "unknown", as of the latest task
    state: LearningState | None

    @classmethod
    def blank(cls, task: Task, arguments: PlusArguments) -> Self:
        kinds = choose_kinds(task.X, task.feature_kinds)
        is_word = (kinds == "word") & bool(arguments.normalise_words)
        normaliser = Normaliser.fit(task.X, is_word, task.Y if arguments.weigh_features else None)
        state = LearningState(
            n_rows=np.array(0.0),
            weight_unit=np.array(sample_weight(task).mean()),
            held_out=HeldOutScores.none(),
            tasks=TaskRates.none(),
            seen=SeenRows.none(),
        )
        layers = FixedLayers.without_cells(task.X, kinds, normaliser)
        return cls(layers, Readout.none(), Calibration.none(), np.array(""), state)


def learn(
    model: PlusModel | None, task: Task, arguments: PlusArguments, seed: int, number: int
) -> PlusModel:
    """A new model that has learned task `number` too. The state of `model` must be there.

    A stream, and a first task that is too small, keep their rows and start afresh with each batch
    until there are enough to place the cells on, or until a task brings other labels.
    """

    def afresh(first: Task, *, warms_up: bool) -> PlusModel:
        lesson = _Lesson(PlusModel.blank(first, arguments), first, arguments, [seed, 0])
        return lesson.run(keeps_rows=warms_up and len(first.Y) < WARM_UP_ROWS)

    if task.sample_weight is not None and not (counts := task.sample_weight > 0).all():
        groups, weight = (a if a is None else a[counts] for a in (task.groups, task.sample_weight))
        task = replace(
            task, X=task.X[counts], Y=task.Y[counts], sample_weight=weight, groups=groups
        )
    if model is None:
        return afresh(task, warms_up=task.is_batch or len(task.Y) < _FEWEST_ROWS)
    assert model.state is not None
    kept = model.state.first_rows
    if kept and (task.is_batch or task.Y.shape[1] == task.n_old):
        return afresh(kept.followed_by(task), warms_up=True)
    start = afresh(kept.as_task(), warms_up=False) if kept else model
    return _Lesson(start, task, arguments, [seed, number]).run(keeps_rows=False)


class _Lesson:
    """Grown copies of a model's parts, while they learn one task."""

    def __init__(self, model: PlusModel, task: Task, arguments: PlusArguments, seed: list[int]):
        assert model.state is not None
        self.task, self.arguments, self.model, self.before = task, arguments, model, model.state
        self.rng, self.known = np.random.default_rng(seed), ~np.isnan(task.Y)
        self.weight = sample_weight(task) / model.state.weight_unit
        self.sample = np.sort(self.rng.permutation(len(task.Y))[:_SAMPLE_ROWS])
        self.layers = self._grown_layers()
        n_hidden, n_labels = self.layers.n_hidden, task.Y.shape[1]
        check_memory(
            n_labels * (10 * n_hidden + 24 * len(task.Y)),
            f"{n_labels:,} labels on {n_hidden:,} hidden neurons",
            "Lower n_neurons, or use fewer words or labels.",
        )
        self.readout = model.readout.padded(n_hidden, n_labels)
        self.calibration = model.calibration.padded(n_labels)
        self.held_out = model.state.held_out.padded(n_labels)
        self.tasks = model.state.tasks.revisited(self.known.any(axis=0), n_hidden)

    def run(self, *, keeps_rows: bool) -> PlusModel:
        task, before, stated = self.task, self.before, self.arguments.other_rows
        other_rows, first_task = task.other_rows if stated == "auto" else stated, None
        if other_rows is None:
            so_far = "unknown" if task.is_batch else str(self.model.other_rows) or None
            other_rows, first_task = choose_other_rows(
                task.X, task.Y, task.n_old, so_far, before.first_task
            )
        is_first, shown, is_old = not before.n_rows, self.known.any(axis=0), self.held_out.rows > 0
        is_joint = other_rows == "negative" and not is_first
        is_small = task.is_batch or len(task.Y) < _FEWEST_ROWS
        is_solved = shown & ~is_old & (is_first or not (is_joint or is_small))
        # In class-incremental tasks, a row that comes back for new labels is in the sums already.
        seen, is_new_row = before.seen.met(task.X)
        is_fresh = is_new_row | self.known[:, is_old].any(axis=1) | (not is_joint)
        state = replace(
            before,
            n_rows=np.array(before.n_rows + self.weight @ is_fresh),
            seen=seen,
            first_rows=FirstRows.of(task) if keeps_rows else None,
            first_task=first_task,
        )
        penalty = self._solve(np.flatnonzero(is_solved)) if is_solved.any() else _USUAL_RIDGE
        if not keeps_rows:
            labels = np.flatnonzero((shown | is_old & is_joint) & ~is_solved)
            running = self._correct(self._sums(penalty), labels, is_fresh, is_joint)
            state = replace(state, running=running)
        if is_solved.any():
            self._contrast(np.flatnonzero(is_solved))
        state = replace(state, held_out=self.held_out, tasks=self.tasks)
        return PlusModel(self.layers, self.readout, self.calibration, np.array(other_rows), state)

    def _grown_layers(self) -> FixedLayers:
        task, arguments, old = self.task, self.arguments, self.model.layers
        n_rows = int(self.before.seen.count) + len(task.Y)
        layers = old.grown(task.X, arguments.n_levels, arguments.spacing, n_rows, self.rng)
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

    def _solve(self, labels: np.ndarray) -> float:
        """Returns the ridge that it chose."""
        rows = np.flatnonzero(self.known[:, labels].any(axis=1))
        Y, weight, groups = self.task.Y[np.ix_(rows, labels)], self.weight[rows], self.task.groups
        spikes, weighs = self._sample_spikes, self.arguments.weigh_features
        importance = self.layers.importance(spikes, self.task.Y[self.sample]) if weighs else 1.0
        terms = Terms.fit(self.layers, spikes, importance)
        found = ridge.solve(
            lambda some: terms.design(self.layers, self._cell_spikes(rows[some])),
            Y,
            weight,
            None if groups is None else groups[rows],
            self.arguments.ridges,
            self.rng,
        )
        histograms = binned(found.held_out, Y, weight[:, None] * ~np.isnan(Y))
        self.held_out.start(labels, histograms)
        self._change_readout(labels, terms, found.weights, histograms)
        return found.ridge

    def _sums(self, penalty: float) -> RunningRidge:
        # Terms that were fitted before there were any cells are of no use.
        if self.before.running and len(self.model.layers.cells):
            return self.before.running.extended(self.layers)
        spikes = self._sample_spikes if len(self.weight) >= _FEWEST_ROWS else None
        return RunningRidge.start(self.layers, spikes, penalty, float(self.before.n_rows))

    def _correct(
        self, sums: RunningRidge, labels: np.ndarray, is_fresh: np.ndarray, is_joint: bool
    ) -> RunningRidge:
        """Add the rows to the sums, and correct these labels, which may be none.

        An unknown target has no residual, as if it were what the model says. If `is_joint`, fresh
        rows are negative for the labels that they do not show, and earlier rows for new labels.
        """
        Y, known = np.nan_to_num(self.task.Y[:, labels]), self.known[:, labels]
        if is_joint:
            known = np.where(known.any(axis=0), known, is_fresh[:, None])
        learned, found = sums.learn(
            lambda rows: sums.terms.design(self.layers, self._cell_spikes(rows)),
            known * (Y - self._estimates(labels)) if len(labels) else Y,
            self.weight,
            is_fresh,
            self.task.groups,
        )
        if len(labels):
            held_out, n_rows = self.held_out, self.before.n_rows + self.weight @ is_fresh
            rows, positives = held_out.rows[labels], held_out.positives[labels]
            added = np.where(is_joint & (rows == 0), n_rows, self.weight @ known)
            held_out.scale[labels] += (1 - held_out.scale[labels]) * added / n_rows
            held_out.rows[labels] += added
            held_out.positives[labels] += self.weight @ Y
            # At the ridge solution the cost is Σ y · residual, and a residual is 1 − leverage of
            # the row's held-out error.
            leverage = float(learned.leverage)
            cost = held_out.shortfall[labels] * (1 - (sums.leverage or leverage)) + found.cost
            held_out.shortfall[labels] = cost / (1 - leverage)
            kept = np.minimum(
                rows / held_out.rows[labels],
                (positives + 1e-9) / (held_out.positives[labels] + 1e-9),
            )
            histograms = held_out.histograms(labels, leverage)
            self._change_readout(labels, sums.terms, found.change, histograms, kept**_FADING)
        return learned

    def _contrast(self, labels: np.ndarray) -> None:
        prevalence = self.held_out.positives[labels] / self.held_out.rows[labels]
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

    def _change_readout(
        self,
        labels: np.ndarray,
        terms: Terms,
        change: np.ndarray,
        histograms: Histograms,
        kept: np.ndarray | float = 0.0,
    ) -> None:
        """Add the (terms, labels) `change`, and set the thresholds by the histograms."""
        before, to_hidden = self.calibration.threshold[labels], terms.of_hidden(self.layers).T
        self.calibration.fit(labels, histograms, self.arguments.tune_thresholds, kept)
        bias = change[0] + before - self.calibration.threshold[labels]
        for some in gen_batches(len(labels), _LABELS_AT_ONCE):
            self.readout.add(labels[some], to_hidden @ change[:, some], bias[some], self.rng)
