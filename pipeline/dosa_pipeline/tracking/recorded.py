"""Reading the scores back from MLflow, which is their record."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mlflow import MlflowClient
from mlflow.entities import Run

from dosa_pipeline.evaluation.scorer import ScoredCombination, ScoredFit
from dosa_pipeline.tracking.records import Point, is_logged, point_of
from dosa_pipeline.tracking.sync import Logged, Tracker

_IDS_A_QUERY = 200


def read_back(
    tracker: Tracker, combinations: Sequence[ScoredCombination], logged: Mapping[int, Logged]
) -> list[ScoredCombination]:
    """The combinations with MLflow's values in place of the computed ones.

    Parameters
    ----------
    tracker : Tracker
        The one that logged them.
    combinations : sequence
        The scored combinations.
    logged : mapping
        The runs of each combination that has a finished fit, by its position.

    Returns
    -------
    list
        One for each given one. The scores of single labels stay as they were.
    """
    wanted = {run_id for each in logged.values() for run_id in each.seeds.values()}
    new = sorted(wanted - tracker.found.keys())
    client, recorded = tracker.connection.client, list(combinations)
    with tracker.connection.explained():
        runs = tracker.found | {run.info.run_id: run for run in _fetch(tracker, new)}
        for position, each in logged.items():
            scored = combinations[position]
            fits = [_recorded(client, runs[each.seeds[fit.seed]], fit) for fit in scored.fits]
            recorded[position] = replace(scored, fits=fits)
    return recorded


def _fetch(tracker: Tracker, run_ids: list[str]) -> Iterator[Run]:
    for start in range(0, len(run_ids), _IDS_A_QUERY):
        listed = ", ".join(map(repr, run_ids[start : start + _IDS_A_QUERY]))
        query = f"attributes.run_id IN ({listed})"
        yield from tracker.connection.search([*tracker.experiments.values()], query)


def _recorded(client: MlflowClient, run: Run, fit: ScoredFit) -> ScoredFit:
    points = [point_of(score) for score in fit.scores if is_logged(score)]
    # A run comes with each metric's last value, so only a series needs a query of its own.
    values: dict[Point, float] = {point: run.data.metrics[point[0]] for point in points}
    for key, length in Counter(key for key, _ in points).items():
        if length > 1:
            history = client.get_metric_history(run.info.run_id, key)
            for entry in sorted(history, key=lambda entry: entry.timestamp):
                values[key, entry.step] = entry.value
    scores = [
        score._replace(value=values[point_of(score)]) if is_logged(score) else score
        for score in fit.scores
    ]
    return replace(fit, scores=scores)
