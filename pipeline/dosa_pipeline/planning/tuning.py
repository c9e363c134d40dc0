"""Choosing among a grid's candidates by cross-validation on the training rows."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from dosa.datasets.splitting import stratified_folds
from dosa_pipeline.planning.metrics import Metric, as_truth, metric_named
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.storage.splits import Cut, SplitData
from dosa_pipeline.storage.store import Store


def folds(data: SplitData, cut: Cut, tune: dict[str, Any]) -> list[Cut]:
    """Seeded folds of the training rows, stratified by label."""
    Y = data.Y_train[np.ix_(cut.rows, cut.labels)]
    splits = stratified_folds(Y, tune["folds"], seed=tune["seed"])
    return [cut.holding_out(held_out) for _, held_out in splits]


def chosen(root: Path, plan: Plan) -> list[Combination]:
    """The plan's combinations, with each tuned grid reduced to its best candidate.

    The winner has an empty `varied`, since it differs between data sets, and `tuning` holds
    `metric`, `folds`, `chosen`, `score` and all `candidates`. While a fold is missing there is no
    winner: the grid is then one combination without keys.
    """
    store = Store(root)
    finished = store.finished()

    read = cache(partial(SplitData.read, root))

    def truths(each: Combination) -> list[np.ndarray]:
        data = read(each.dataset)
        cuts = folds(data, data.cut(*each.cut), plan.studies[each.study]["tune"])
        return [data.take(cut).Y_test for cut in cuts]

    def answers(rival: Combination, metric: Metric) -> np.ndarray:
        results = [store.read(key) for key in rival.fold_keys]
        if not metric.takes_scores:
            return np.vstack([result.predictions[-1] for result in results]).astype(int)
        return np.vstack([(result.scores or result.predictions)[-1] for result in results])

    def settle(rivals: list[Combination]) -> Combination:
        first = rivals[0]
        tune = plan.studies[first.study]["tune"]
        if not first.keys or not all(finished.issuperset(each.fold_keys) for each in rivals):
            return replace(first, varied={}, arguments=first.method_arguments, keys=[])
        # Folds are pooled: a single fold may have no row of a rare label.
        truth = as_truth(np.vstack(truths(first)))
        metric = metric_named(tune["metric"], plan.studies[first.study])
        scores = [metric.measure(truth, answers(rival, metric)) for rival in rivals]
        best = int(np.argmax(np.nan_to_num(scores, nan=-np.inf)))
        tuning = {
            "metric": tune["metric"],
            "folds": tune["folds"],
            "chosen": rivals[best].varied,
            "score": scores[best],
            "candidates": [
                {"varied": rival.varied, "score": score}
                for rival, score in zip(rivals, scores, strict=True)
            ],
        }
        return replace(rivals[best], varied={}, tuning=tuning)

    grids = defaultdict(list)
    for index, each in enumerate(plan.combinations):
        is_tuned = plan.studies[each.study]["tune"] is not None
        grids[each.grid if is_tuned else index].append(each)
    return [settle(rivals) if len(rivals) > 1 else rivals[0] for rivals in grids.values()]
