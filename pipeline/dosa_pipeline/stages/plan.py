"""Write every wanted fit and its key to data/plan.json, and say how many are new."""

from itertools import product
from pathlib import Path

from dosa_pipeline.config import read_settings
from dosa_pipeline.planning import keys
from dosa_pipeline.planning.combinations import combinations
from dosa_pipeline.planning.fits import Fits
from dosa_pipeline.planning.metrics import import_metrics
from dosa_pipeline.planning.plan import Plan
from dosa_pipeline.planning.tuning import chosen
from dosa_pipeline.storage.formats import read_json
from dosa_pipeline.storage.splits import cut_name
from dosa_pipeline.storage.store import Store


def run(root: Path) -> None:
    settings = read_settings(root)
    studies = {name: study.model_dump() for name, study in settings.active.items()}
    datasets = read_json(root / "data" / "sources.json")["datasets"]
    fits = Fits(root, studies, datasets)
    wanted = fits.with_keys(combinations(settings))
    _try_metrics(fits)
    plan = Plan(
        studies=studies,
        datasets=datasets,
        combinations=wanted,
        sources=keys.sources({path for each in wanted for path in each.recipe.import_paths()}),
        log_models=settings.mlflow.log_models,
        keys=sorted({key for each in wanted for key in each.keys + each.fold_keys}),
    )
    plan.write(root)
    store = Store(root)
    store.fits.mkdir(parents=True, exist_ok=True)  # dvc.yaml has train depend on it
    finals = {key for each in chosen(root, plan) for key in each.keys}
    folds = {key for each in wanted for key in each.fold_keys}
    new = (finals - store.finished(with_model=plan.log_models)) | (folds - store.finished())
    more = " Cross-validation then chooses the rest." if new & folds else ""
    print(f"{len(finals | folds)} fits wanted, {len(new)} of them new.{more}")


def _try_metrics(fits: Fits) -> None:
    """A mistake in a user's metric should show now, not after the sweep."""
    for study in fits.studies.values():
        at_hand = [fits.data[name] for name in study["datasets"] if name in fits.data]
        for metric, data in product(import_metrics(study["metrics"]), at_hand[:1]):
            truth = data.take(data.cuts[cut_name(study["labels"], None)]).Y_train.astype(int)
            metric.measure(truth, truth[::-1].astype(float if metric.takes_scores else int))
