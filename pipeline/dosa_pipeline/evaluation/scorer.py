"""What has become of each combination of the plan: its finished fits, scored."""

import json
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from dosa_pipeline.evaluation.scoring import Score, score_fit
from dosa_pipeline.planning.metrics import import_metrics
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.storage.results import SplitFacts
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


class Scorer:
    """Scores combinations from the store, reading each split once."""

    def __init__(self, root: Path, plan: Plan) -> None:
        self._plan, self._store = plan, Store(root)
        self._data = lru_cache(maxsize=2)(partial(SplitData.read, root))
        self._splits: dict[tuple[str, str], SplitFacts] = {}
        self._own_metrics = {
            name: import_metrics(study["metrics"]) for name, study in plan.studies.items()
        }
        self._tuned = {
            each.grid
            for each in plan.combinations
            if each.varied and plan.studies[each.study]["tune"]
        }

    def score(self, combination: Combination) -> ScoredCombination:
        fits = [
            self._scored_fit(combination, seed, key)
            for seed, key in combination.fits.items()
            if self._store.path(key).is_file()
        ]
        return ScoredCombination(combination, self._variant(combination), fits)

    def _scored_fit(self, combination: Combination, seed: int, key: str) -> ScoredFit:
        fit, model = self._store.read(key), self._store.model_path(key)
        scores = score_fit(
            fit,
            self._split(combination),
            continual=combination.protocol != "plain",
            own_metrics=self._own_metrics[combination.study],
        )
        logged = model if self._plan.log_models and model.is_file() else None
        return ScoredFit(
            seed, key, scores, fit.loss_curve, fit.seconds, fit.provenance, logged, fit.no_ranking
        )

    def _split(self, combination: Combination) -> SplitFacts:
        if (identity := (combination.dataset, repr(combination.cut))) not in self._splits:
            data = self._data(combination.dataset)
            split = data.take(data.cut(*combination.cut))
            self._splits[identity] = SplitFacts.of(split, count_repeats=False)
        return self._splits[identity]

    def _variant(self, combination: Combination) -> str:
        """The point of the grid in words. A tuned grid's point differs between data sets."""
        if not combination.varied and combination.grid in self._tuned:
            return "tuned"
        return ", ".join(f"{name}={spell(value)}" for name, value in combination.varied.items())


def spell(value: Any) -> str:
    """An argument's value as params.yaml has it."""
    return value if isinstance(value, str) else json.dumps(value)
