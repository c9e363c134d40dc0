"""Reading the scores back from MLflow, which is their record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dosa_pipeline.evaluation.scorer import ScoredCombination, ScoredFit
from dosa_pipeline.tracking.records import is_logged, point_of
from dosa_pipeline.tracking.sync import Logged, Tracker

_IDS_A_QUERY = 200


def read_back(
    tracker: Tracker, combinations: Sequence[ScoredCombination], logged: Mapping[int, Logged]
) -> list[ScoredCombination]:
    """The combinations with MLflow's values in place of the computed ones.

    `logged` has the runs of each combination that has a finished fit, by its position. The scores
    of single labels stay as they were.
    """
    connection, experiments = tracker.connection, [*tracker.experiments.values()]
    wanted = {run_id for each in logged.values() for run_id in each.seeds.values()}
    new = sorted(wanted - tracker.found.keys())

    def fetch(start: int) -> dict[str, dict[str, float]]:
        listed = ", ".join(map(repr, new[start : start + _IDS_A_QUERY]))
        runs = connection.search(experiments, f"attributes.run_id IN ({listed})")
        return {run_id: run.data.metrics for run_id, run in runs.items()}

    latest = {run_id: run.data.metrics for run_id, run in tracker.found.items()}
    for answer in connection.map(fetch, range(0, len(new), _IDS_A_QUERY), "Fetching runs"):
        latest |= answer

    def read(fit: ScoredFit, run_id: str) -> ScoredFit:
        points = {point_of(score): at for at, score in enumerate(fit.scores) if is_logged(score)}
        # A run comes with each metric's last value. The rest of a series takes a query of its own,
        # which is spared for a run that was written just now.
        last = dict(sorted(points))
        values = {(key, last[key]): value for key, value in latest[run_id].items() if key in last}
        if run_id in tracker.found:
            for key in {key for key, step in points if step != last[key]}:
                history = connection.client.get_metric_history(run_id, key)
                for entry in sorted(history, key=lambda entry: entry.timestamp):
                    values[key, entry.step] = entry.value
        scores = list(fit.scores)
        for point, at in points.items():
            if values.get(point, scores[at].value) != scores[at].value:
                scores[at] = scores[at]._replace(value=values[point])
        return replace(fit, scores=scores)

    def recorded(position: int) -> ScoredCombination:
        scored = combinations[position]
        return replace(scored, fits=[read(f, logged[position].seeds[f.seed]) for f in scored.fits])

    return connection.map(recorded, range(len(combinations)), "Reading scores back")
