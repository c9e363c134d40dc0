"""One search: the candidates of one method on one data set, judged on held-out training rows.

Its course does not depend on the order in which fits end. The sampler hears of the candidates in
the order of their numbers, always the same number of them behind, and the stopper compares a
candidate with just those before it. So a search that is begun again retraces its steps through
the store.
"""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from dosa._numerics.sequences import pool_steps
from dosa._utils.errors import InputError
from dosa_pipeline.config import Tuning, is_distribution
from dosa_pipeline.planning import keys
from dosa_pipeline.planning.fits import folds
from dosa_pipeline.planning.methods import plain
from dosa_pipeline.planning.metrics import Metric, as_truth, direction, metric_named
from dosa_pipeline.planning.plan import Combination
from dosa_pipeline.planning.spaces import is_adaptive, sampled_space
from dosa_pipeline.storage.failures import Failure, FailureKind
from dosa_pipeline.storage.splits import SplitData
from dosa_pipeline.storage.store import Store


class Sampler(Protocol):
    def ask(self, number: int) -> dict[str, Any]: ...
    def tell(self, number: int, scores: list[float], *, complete: bool) -> None: ...


class Stopper(Protocol):
    def goes_on(self, number: int, scores: list[float]) -> bool: ...


@dataclass
class Candidate:
    number: int  # from 1
    combination: Combination
    state: str = "running"  # then complete, stopped or failed
    scores: list[float] = field(default_factory=list)  # pooled over the first 1, 2, ... folds
    answers: list[np.ndarray] = field(default_factory=list)
    seconds: float = 0.0
    failure: Failure | None = None
    cleared: float = 0  # the folds that it and all before it have been judged on

    @property
    def keys_tried(self) -> list[str]:
        return self.combination.fold_keys[: len(self.scores) + bool(self.failure)]

    def record(self) -> dict[str, Any]:
        scores = [score if math.isfinite(score) else None for score in self.scores]
        return {
            "number": self.number,
            "varied": plain(self.combination.varied),
            "arguments": self.combination.arguments,
            "state": self.state,
            "score": None if self.failure else scores[-1],
            "scores": scores,
            "seconds": self.seconds,
            "failure": self.failure and self.failure.cause,
        }


class Search:
    """`rivals` are the plan's combinations of one grid, with any distribution at its lower end.

    Where `tune` asks for them, `sampler` and `stopper` must be set before `advance`.
    `failure` says why it can have no winner.
    """

    def __init__(
        self,
        rivals: list[Combination],
        study: dict[str, Any],
        store: Store,
        data_of: Callable[[str], SplitData],
    ) -> None:
        self.first, self.tune = rivals[0], Tuning(**study["tune"])
        self.space = sampled_space(study, self.first.method)
        self.is_adaptive = is_adaptive(study)
        self.sampler: Sampler | None = None
        self.stopper: Stopper | None = None
        self.candidates: list[Candidate] = []
        self.failure: Failure | None = None
        self._rivals, self._study, self._store, self._data_of = rivals, study, store, data_of
        self._size = (self.space and self.tune.num_samples) or len(rivals)
        self._n_told = 0

    @property
    def is_over(self) -> bool:
        return self._n_told == self._size

    @cached_property
    def key(self) -> str:
        """A hash of all that its course depends on."""
        fits = [each.fold_keys for each in self._rivals]
        rules = (self._study["tune"], self._study["limits"], self.first.metric_hash)
        return keys.digest(fits, plain(self.space), *rules)

    def advance(
        self, finished: Container[str], failures: Mapping[str, Failure], woken: Iterable[int] = ()
    ) -> list[tuple[Candidate, int]]:
        """Go on as far as the ended fits allow. Returns candidates and folds that it waits for.

        After the first call, `woken` numbers the candidates for which such a fit has ended. No
        other is looked at unless it waited for those, so a call costs the same in any search.
        """
        wanted = [each for n in woken for each in self._judge_from(n, finished, failures)]
        at_once = self.tune.max_concurrent if self.tune.search == "optuna" else self._size
        while not self.is_over:
            if len(self.candidates) < min(self._size, self._n_told + at_once):
                self.candidates.append(self._draw(len(self.candidates) + 1))
                wanted += self._judge_from(len(self.candidates), finished, failures)
            elif (oldest := self.candidates[self._n_told]).state == "running":
                break
            else:
                self._n_told += 1
                if self.sampler:
                    is_complete = oldest.state == "complete"
                    self.sampler.tell(oldest.number, self._gains(oldest), complete=is_complete)
        if self.is_over and not any(each.state == "complete" for each in self.candidates):
            lost = (each.failure for each in self.candidates if each.failure)
            if why := next((each for each in lost if each.kind != FailureKind.OVER_LIMIT), None):
                self.failure = Failure(
                    why.kind, f"no candidate of its search got through: {why.cause}"
                )
        return wanted

    def outcome(self) -> dict[str, Any] | None:
        """What `Combination.tuning` holds; None until there is a winner."""
        if not self.is_over or self.failure:
            return None
        finalists = [each for each in self.candidates if each.state == "complete"]
        # With no finalist, the first is fitted on all rows, and marked as over the limit there.
        scores = np.nan_to_num([self._gains(each)[-1] for each in finalists] or [0], nan=-np.inf)
        winner = (finalists or self.candidates)[int(np.argmax(scores))].record()
        return self.tune.model_dump(exclude={"seed", "num_samples", "max_concurrent"}) | {
            "space": plain(self.space or self._grid_values()),
            "key": self.key,
            "chosen": winner["varied"],
            "score": winner["score"],
            "winner": winner["number"],
            "n_fits": len({key for each in self.candidates for key in each.keys_tried}),
            "candidates": [each.record() for each in self.candidates],
        }

    def choice(self, outcome: dict[str, Any]) -> tuple[int, dict[str, float]]:
        """The position of the winning rival, and the numbers drawn for its distributions."""
        return self._locate(outcome["chosen"]) if self.space else (outcome["winner"] - 1, {})

    def _gains(self, candidate: Candidate) -> list[float]:
        """Its scores, signed so that more is better."""
        return [direction(self.tune.metric) * score for score in candidate.scores]

    def _draw(self, number: int) -> Candidate:
        if not self.sampler:
            return Candidate(number, self._rivals[number - 1])
        rival, numbers = self._locate(plain(self.sampler.ask(number)))
        return Candidate(number, self._rivals[rival].at(numbers))

    def _locate(self, point: dict[str, Any]) -> tuple[int, dict[str, float]]:
        """As `choice`, for a point as `plain` writes it."""
        numbers = {name: point[name] for name in point if is_distribution(self.space[name])}
        return self._positions[self._listed_part(point)], numbers

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {self._listed_part(plain(each.varied)): at for at, each in enumerate(self._rivals)}

    def _listed_part(self, point: dict[str, Any]) -> str:
        return keys.digest({n: point[n] for n in point if not is_distribution(self.space[n])})

    def _judge_from(
        self, number: int, finished: Container[str], failures: Mapping[str, Failure]
    ) -> Iterator[tuple[Candidate, int]]:
        """Judge a candidate, and under a stopper the later ones that it has kept waiting."""
        for at in range(number - 1, len(self.candidates)):
            each, allowed = self.candidates[at], math.inf
            if self.stopper and at:
                allowed = self.candidates[at - 1].cleared
            self._judge(each, finished, failures, allowed)
            if each.state == "running":
                allowed, n_folds = len(each.scores), len(each.combination.fold_keys)
                folds_due = range(len(each.scores), n_folds)
                yield from ((each, fold) for fold in folds_due[: 1 if self.stopper else None])
            if not self.stopper or allowed == each.cleared:
                return
            each.cleared = allowed

    def _judge(
        self,
        candidate: Candidate,
        finished: Container[str],
        failures: Mapping[str, Failure],
        most: float,
    ) -> None:
        """Score the candidate's next folds, as far as they are finished and up to `most` in all."""
        fold_keys, scores = candidate.combination.fold_keys, candidate.scores
        while candidate.state == "running" and len(scores) < most:
            key = fold_keys[len(scores)]
            if key in finished:
                self._score(candidate, key)
                if len(scores) == len(fold_keys):
                    candidate.state = "complete"
                elif self.stopper and not self.stopper.goes_on(
                    candidate.number, self._gains(candidate)
                ):
                    candidate.state = "stopped"
            elif (why := failures.get(key)) is None:
                return
            # A drawn candidate may simply be a bad one. A listed one is the user's to mend.
            elif why.kind == FailureKind.OVER_LIMIT or (self.space and why.traceback):
                candidate.state, candidate.failure = "failed", why
            else:
                self.failure = Failure(why.kind, f"a candidate of its search failed: {why.cause}")
                return
        if candidate.state != "running":
            candidate.answers.clear()

    def _score(self, candidate: Candidate, key: str) -> None:
        """Folds are pooled, since a single fold may have no row of a rare label."""
        result, metric = self._store.read(key), self._metric
        if (by_task := getattr(result, metric.takes)) is None:
            why = result.no_ranking or "It gives no probabilities."
            raise InputError(
                f"{self.first.describe()} cannot be tuned by {metric.name}: {why} "
                "Choose another 'tune.metric'."
            )
        (truth, learned), said = self._folds[len(candidate.answers)], by_task[-1]
        # A label that the fold could not learn is never predicted, and ranks last.
        answers = np.full(truth.shape, said.min() if metric.takes_scores else 0)
        answers[:, learned] = said
        candidate.answers.append(answers)
        truth = as_truth(np.vstack([truth for truth, _ in self._folds[: len(candidate.answers)]]))
        try:
            score = metric.measure(truth, np.vstack(candidate.answers))
        except (ValueError, ArithmeticError):  # as many do for a label without a true row
            if len(candidate.answers) == len(self._folds):
                raise
            score = math.nan  # which stops no candidate
        candidate.scores.append(score)
        candidate.seconds += result.seconds

    @cached_property
    def _metric(self) -> Metric:
        return metric_named(self.tune.metric, self._study)

    @cached_property
    def _folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each fold, its held-out rows' true labels, and which of the labels it learns."""
        data = self._data_of(self.first.dataset)
        labels = data.cut(*self.first.cut).labels
        return [
            (pool_steps(data.Y_train[fold.held_out])[:, labels], np.isin(labels, fold.labels))
            for fold in folds(data, self.first, self.tune)
        ]

    def _grid_values(self) -> dict[str, list[Any]]:
        values: dict[str, dict[str, Any]] = {}
        for each in self._rivals:
            for name, value in each.varied.items():
                values.setdefault(name, {})[repr(value)] = value
        return {name: list(found.values()) for name, found in values.items()}
