"""One search: the candidates of one method on one data set, judged on held-out training rows.

Its course does not depend on the order in which fits end. The sampler hears of the candidates in
the order of their numbers, always the same number of them behind, and the stopper compares a
candidate with just those before it. So a search that is begun again retraces its steps through
the store.
"""

import math
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from dosa._utils.errors import InputError
from dosa_pipeline.config import Tuning, is_distribution
from dosa_pipeline.planning import keys
from dosa_pipeline.planning.fits import folds
from dosa_pipeline.planning.limits import OVER_LIMIT
from dosa_pipeline.planning.methods import plain
from dosa_pipeline.planning.metrics import Metric, as_truth, metric_named
from dosa_pipeline.planning.plan import Combination
from dosa_pipeline.planning.spaces import is_adaptive, sampled_space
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
    failure: str | None = None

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
            "failure": self.failure,
        }


class Search:
    """`rivals` are the plan's combinations of one grid, with any distribution at its lower end.

    Where `tune` asks for them, `sampler` and `stopper` must be set before `advance`.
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
        self, finished: Container[str], lost: Mapping[str, str]
    ) -> list[tuple[Combination, int]]:
        """Go on as far as the finished fits allow. Returns the candidates and folds it waits for.

        `lost` gives the cause for each fit whose failure puts its candidate out of the race.
        """
        at_once = self.tune.max_concurrent if self.tune.search == "optuna" else self._size
        while not self.is_over:
            while len(self.candidates) < min(self._size, self._n_told + at_once):
                self.candidates.append(self._draw(len(self.candidates) + 1))
            oldest = self.candidates[self._n_told]
            self._judge(oldest, finished, lost, math.inf)
            if oldest.state == "running":
                break
            self._n_told += 1
            if self.sampler:
                self.sampler.tell(oldest.number, oldest.scores, complete=oldest.state == "complete")
        wanted, allowed = [], math.inf
        for each in self.candidates[self._n_told :]:
            self._judge(each, finished, lost, allowed)
            if each.state == "running":
                done, n_folds = len(each.scores), len(each.combination.fold_keys)
                allowed = min(allowed, done) if self.stopper else allowed
                next_folds = range(done, done + 1 if self.stopper else n_folds)
                wanted += [(each.combination, fold) for fold in next_folds]
        return wanted

    def outcome(self) -> dict[str, Any] | None:
        """What `Combination.tuning` holds; None until there is a winner."""
        if not self.is_over:
            return None
        finalists = [each for each in self.candidates if each.state == "complete"]
        causes = [each.failure for each in self.candidates if each.failure]
        if not finalists and not all(cause.startswith(OVER_LIMIT) for cause in causes):
            return None
        # With no finalist, the first is fitted on all rows, and marked as over the limit there.
        scores = np.nan_to_num([each.scores[-1] for each in finalists] or [0], nan=-np.inf)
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

    def winner(self, outcome: dict[str, Any] | None) -> Combination:
        """The combination that stands for the search. Without an outcome it has no keys."""
        if outcome is None:
            return replace(self.first, varied={}, arguments=self.first.method_arguments, keys=[])
        best = self._at(outcome["chosen"]) if self.space else self._rivals[outcome["winner"] - 1]
        return replace(best, varied={}, tuning=outcome)

    def _draw(self, number: int) -> Candidate:
        if self.sampler:
            return Candidate(number, self._at(plain(self.sampler.ask(number))))
        return Candidate(number, self._rivals[number - 1])

    def _at(self, point: dict[str, Any]) -> Combination:
        """The combination of a point, which is given as `plain` writes it."""
        numbers = {name: point[name] for name in point if is_distribution(self.space[name])}
        wanted = keys.digest(point)
        return next(
            each.at(numbers)
            for each in self._rivals
            if keys.digest(plain(each.varied | numbers)) == wanted
        )

    def _judge(
        self, candidate: Candidate, finished: Container[str], lost: Mapping[str, str], most: float
    ) -> None:
        """Score the candidate's next folds, as far as they are finished and up to `most` in all."""
        fold_keys, scores = candidate.combination.fold_keys, candidate.scores
        while candidate.state == "running" and len(scores) < most:
            key = fold_keys[len(scores)]
            if key in finished:
                self._score(candidate, key)
                if len(scores) == len(fold_keys):
                    candidate.state = "complete"
                elif self.stopper and not self.stopper.goes_on(candidate.number, scores):
                    candidate.state = "stopped"
            elif key in lost:
                candidate.state, candidate.failure = "failed", lost[key]
            else:
                return
        if candidate.state != "running":
            candidate.answers.clear()

    def _score(self, candidate: Candidate, key: str) -> None:
        """Folds are pooled, since a single fold may have no row of a rare label."""
        result, metric = self._store.read(key), self._metric
        if metric.takes_scores and result.scores is None:
            raise InputError(
                f"{self.first.describe()} cannot be tuned by {metric.name}: {result.no_ranking} "
                "Choose another 'tune.metric'."
            )
        truth, learned = self._folds[len(candidate.answers)]
        said = (
            result.scores[-1] if metric.takes_scores and result.scores else result.predictions[-1]
        )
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
            (data.Y_train[fold.held_out][:, labels], np.isin(labels, fold.labels))
            for fold in folds(data, self.first, self.tune)
        ]

    def _grid_values(self) -> dict[str, list[Any]]:
        values: dict[str, dict[str, Any]] = {}
        for each in self._rivals:
            for name, value in each.varied.items():
                values.setdefault(name, {})[repr(value)] = value
        return {name: list(found.values()) for name, found in values.items()}
