"""Write every wanted fit and its key to data/plan.json, and say how many are new."""

import sys
from pathlib import Path

import numpy as np

from dosa._numerics.sequences import pool_steps
from dosa_pipeline.config import read_settings
from dosa_pipeline.planning.combinations import combinations
from dosa_pipeline.planning.fits import Fits
from dosa_pipeline.planning.limits import left_out
from dosa_pipeline.planning.metrics import as_truth, import_metrics
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.storage.formats import read_json
from dosa_pipeline.storage.packs import gather_store
from dosa_pipeline.storage.store import Store


def run(root: Path) -> None:
    settings = read_settings(root)
    gather_store(root)
    studies = {name: study.model_dump() for name, study in settings.active.items()}
    datasets = read_json(root / "data" / "sources.json")["datasets"]
    fits = Fits(root, studies, datasets)
    wanted = fits.with_keys(combinations(settings))
    _try_metrics(fits)
    _warn_of_unknown_cells(fits, wanted)
    _warn_of_lost_tasks(fits, wanted)
    mentions = {text for each in wanted for text in each.spec.mentions()}
    # The metric that tunes is in no fit's key, but an edit to it can change which fits are wanted.
    for study in settings.active.values():
        if study.tune and study.tune.metric in study.metrics:
            mentions.add(study.metrics[study.tune.metric].function)
    plan = Plan(
        studies=studies,
        datasets=datasets,
        combinations=wanted,
        sources=fits.sources.of_fit(mentions),
        log_models=settings.mlflow.log_models,
        summaries_only=settings.mlflow.summaries_only,
        keys=sorted({key for each in wanted for key in each.keys + each.fold_keys}),
    )
    plan.write(root)
    print(_count(root, plan, Store(root)))


def _count(root: Path, plan: Plan, store: Store) -> str:
    settled = chosen(root, plan)
    tally = plan.tally(settled, store.finished(with_model=plan.log_models), left_out(plan, store))
    counts = f"{tally.wanted} fits wanted, {tally.unfinished} of them new"
    if searches := {each.search_key for each in settled if each.search_key and each.data_hash}:
        # A winner may turn out to be a fit that another study has too.
        return f"Up to {counts}, and those on the folds of {len(searches)} search(es)."
    return f"{counts}."


def _try_metrics(fits: Fits) -> None:
    """A mistake in a user's metric should show now, not after the sweep."""
    for name, study in fits.studies.items():
        at_hand = [fits.data[name] for name in study["datasets"] if name in fits.data]
        for metric in import_metrics(study["metrics"]):
            if metric.guessed_from:
                _warn(
                    f"studies.{name}.metrics.{metric.name} gets {metric.takes}, which is a guess "
                    f"from its argument {metric.guessed_from!r}. State it, as in "
                    "{function: PATH, takes: scores}, or 'takes: predictions' for 0 and 1."
                )
            for data in at_hand[:1]:
                truth = as_truth(
                    pool_steps(data.Y_train)[:, data.cut(study["labels"], None).labels]
                )
                answers = (truth[::-1] == 1).astype(float if metric.takes_scores else int)
                metric.measure(truth, answers)


def _warn_of_unknown_cells(fits: Fits, wanted: list[Combination]) -> None:
    for name, data in fits.data.items():
        unable = (each for each in wanted if not each.spec.takes_unknown_cells)
        methods = sorted({each.method for each in unable if each.dataset == name})
        if methods and np.isnan(pool_steps(data.Y_train)).any():
            _warn(
                f"{name} has unknown label cells. These methods see 0 there: {', '.join(methods)}."
            )


def _warn_of_lost_tasks(fits: Fits, wanted: list[Combination]) -> None:
    """A class-incremental study may have fewer labels to learn than it seems."""
    firsts = {(each.study, each.dataset): each for each in wanted if each.tasks and each.keys}
    for (study, name), each in firsts.items():
        data = fits.data[name]
        cut = data.cut(*each.cut)
        if n_dropped := len(data.cut(each.labels, None).labels) - len(cut.labels):
            _warn(f"{study} leaves out {n_dropped} label(s) of {name} with no positive to train.")
        if len(cut.tasks) == 1:
            _warn(
                f"{study} has a single task on {name}, so nothing can be forgotten. "
                "For one label a task, give that data set 'tasks: {increment: 1}'."
            )


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
