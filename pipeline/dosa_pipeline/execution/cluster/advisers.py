"""Tune's searchers and its ASHA scheduler, asked by a search in the driver.

They are not handed to `tune.run`, which takes one searcher, and would tell it of results in
whatever order the trials end. A sweep holds a search for each data set and method.
"""

from types import SimpleNamespace
from typing import Any

import optuna
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from dosa_pipeline.planning.search import Search
from dosa_pipeline.planning.spaces import Space

_GOAL: dict[str, Any] = {"metric": "score", "mode": "max"}
REMEMBERED = 1000  # candidates


def advise(search: Search) -> None:
    """Give the search the sampler and the stopper that its study asks for."""
    if search.space:
        search.sampler = TuneSampler(search.space, search.tune.search, search.tune.seed)
    if search.tune.scheduler:
        search.stopper = TuneStopper(len(search.first.fold_keys))


class _LatestTrials(optuna.storages.InMemoryStorage):
    """TPE models every trial that it is shown, so each draw would take longer than the last."""

    def get_all_trials(self, study_id: int, deepcopy: bool = True, states: Any = None) -> list[Any]:
        latest = super().get_all_trials(study_id, deepcopy)[-REMEMBERED:]
        return [trial for trial in latest if states is None or trial.state in states]


class TuneSampler:
    """Draws candidates: by Optuna's TPE, which learns from the scores, or at random."""

    def __init__(self, space: Space, search: str, seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space = space
        # A list's values may be lists or mappings, so the searcher draws their positions.
        domains = {
            name: tune.choice(range(len(values)))
            if isinstance(values, list)
            else getattr(tune, next(iter(values)))(*next(iter(values.values())))
            for name, values in space.items()
        }
        kind = {"optuna": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
        self._searcher = OptunaSearch(
            sampler=kind[search](seed=seed), storage=_LatestTrials(), **_GOAL
        )
        self._searcher.set_search_properties(None, None, domains)

    def ask(self, number: int) -> dict[str, Any]:
        drawn: Any = self._searcher.suggest(str(number))
        return {
            name: values[drawn[name]] if isinstance(values, list) else drawn[name]
            for name, values in self._space.items()
        }

    def tell(self, number: int, scores: list[float], *, complete: bool) -> None:
        """A candidate that is not complete ranks below those that are, by how far it came."""
        results = [_result(score, n_folds) for n_folds, score in enumerate(scores, 1)]
        for result in results:
            self._searcher.on_trial_result(str(number), result)
        self._searcher.on_trial_complete(str(number), results[-1] if complete else None)


class TuneStopper:
    """ASHA: after 1, 2, 4, ... folds, a candidate below the median of those before it stops."""

    def __init__(self, n_folds: int) -> None:
        self._scheduler: Any = ASHAScheduler(max_t=n_folds, reduction_factor=2, **_GOAL)

    def goes_on(self, number: int, scores: list[float]) -> bool:
        trial = SimpleNamespace(trial_id=str(number))
        if len(scores) == 1:
            self._scheduler.on_trial_add(None, trial)
        decision = self._scheduler.on_trial_result(None, trial, _result(scores[-1], len(scores)))
        return decision == ASHAScheduler.CONTINUE


def _result(score: float, n_folds: int) -> dict[str, Any]:
    return {"score": score, "training_iteration": n_folds}
