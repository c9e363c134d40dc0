"""What has become of each combination of the plan: its finished fits, scored."""

import json
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from dosa_pipeline.evaluation import scoring
from dosa_pipeline.evaluation.scoring import Score
from dosa_pipeline.planning.keys import Sources, digest
from dosa_pipeline.planning.metrics import import_metrics
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.storage.split_facts import SplitFacts
from dosa_pipeline.storage.splits import SplitData
from dosa_pipeline.storage.store import Store


@dataclass(frozen=True)
class ScoredFit:
    """A finished fit without its predictions."""

    seed: int
    key: str
    scores: list[Score]
    loss_curve: np.ndarray | None
    seconds: float
    provenance: dict[str, Any]
    model: Path | None  # the pickled estimator, if MLflow is to have it
    no_ranking: str | None


@dataclass(frozen=True)
class ScoredCombination:
    """A combination of the plan with the scores of its seeds."""

    combination: Combination
    variant: str
    fits: list[ScoredFit]  # the finished ones


def scoring_code(root: Path) -> str:
    """A hash of the code that computes the built-in scores."""
    return digest(Sources(root).of([scoring.__name__]))


class Scorer:
    """Scores combinations from the store, reading each split once.

    A fit's worker has computed its built-in scores. They stand while their context is the same.
    """

    def __init__(self, root: Path, plan: Plan) -> None:
        self._plan, self._store, self._code = plan, Store(root), scoring_code(root)
        self._data = lru_cache(maxsize=2)(partial(SplitData.read, root))
        self._splits: dict[tuple[str, str], tuple[SplitFacts, str]] = {}
        self._own_metrics = {
            name: import_metrics(study["metrics"]) for name, study in plan.studies.items()
        }
        self._tuned = {
            each.grid
            for each in plan.combinations
            if each.varied and plan.studies[each.study]["tune"]
        }

    def score(self, combination: Combination, finished: Container[str]) -> ScoredCombination:
        fits = [
            self._scored_fit(combination, seed, key)
            for seed, key in combination.fits.items()
            if key in finished
        ]
        return ScoredCombination(combination, self._variant(combination), fits)

    def _scored_fit(self, combination: Combination, seed: int, key: str) -> ScoredFit:
        own, continual = self._own_metrics[combination.study], combination.protocol != "plain"
        split, context = self._split(combination)
        fit = self._store.read(key, with_answers=bool(own))
        if context in fit.scored:
            built_in = list(map(Score._make, fit.scored[context]))
            scores = scoring.add_own_scores(built_in, fit, split, continual, own)
        else:
            whole = fit if own else self._store.read(key)
            scores = scoring.score_fit(whole, split, continual=continual, own_metrics=own)
        model = self._store.model_path(key)
        logged = model if self._plan.log_models and model.is_file() else None
        return ScoredFit(
            seed, key, scores, fit.loss_curve, fit.seconds, fit.provenance, logged, fit.no_ranking
        )

    def _split(self, combination: Combination) -> tuple[SplitFacts, str]:
        if (identity := (combination.dataset, repr(combination.cut))) not in self._splits:
            data = self._data(combination.dataset)
            facts = SplitFacts.of(data.take(data.cut(*combination.cut)), count_repeats=False)
            continual = combination.protocol != "plain"
            self._splits[identity] = facts, scoring.context(self._code, facts, continual)
        return self._splits[identity]

    def _variant(self, each: Combination) -> str:
        """The point of the grid in words. A tuned grid's point differs between data sets."""
        is_tuned = each.start is not None or (not each.varied and each.grid in self._tuned)
        point = [f"{name}={spell(value)}" for name, value in each.varied.items()]
        return ", ".join(["tuned"] * is_tuned + point)


def spell(value: Any) -> str:
    """An argument's value as params.yaml has it."""
    return value if isinstance(value, str) else json.dumps(value)
