"""Combinations -> their fits' keys, and the jobs that the store still lacks."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.sequences import has_steps, lengths, sequence_labels
from dosa._utils.errors import InputError
from dosa.datasets.splitting import stratified_folds, stratified_split
from dosa_pipeline.config import Tuning, refusal
from dosa_pipeline.planning import keys
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.limits import stated_limits
from dosa_pipeline.planning.plan import Combination
from dosa_pipeline.planning.spaces import competes
from dosa_pipeline.storage.splits import Cut, SplitData, count_features


def folds(data: SplitData, each: Combination, tune: Tuning) -> list[Cut]:
    """Seeded folds of the training rows, stratified by label. A validation share makes one.

    A fold's tasks are formed from the rows that it keeps, so it may lack a rare label or a task.
    """
    cut = data.cut(*each.cut)
    by_row = sequence_labels(data.Y_train)
    Y = by_row[np.ix_(cut.rows, cut.labels)]
    groups = None if data.groups_train is None else data.groups_train[cut.rows]
    if tune.folds:
        splits = stratified_folds(Y, tune.folds, seed=tune.seed, groups=groups)
    else:
        splits = [stratified_split(Y, tune.validation or 0, seed=tune.seed, groups=groups)]
    found = []
    for _, held_out in splits:
        fold, tasks = cut.holding_out(held_out), []
        for task in (task for task in fold.tasks if len(task.rows)):
            has_positive = (by_row[np.ix_(task.rows, task.labels)] == 1).any(axis=0)
            tasks.append(replace(task, labels=task.labels[has_positive]) if each.tasks else task)
        found.append(replace(fold, tasks=tasks))
    return found


class Fits:
    """The fits of a study folder, over the data sets at hand."""

    def __init__(
        self, root: Path, studies: dict[str, dict[str, Any]], datasets: dict[str, dict[str, Any]]
    ) -> None:
        self.studies, self.sources = studies, keys.Sources(root)
        self.data = {
            name: SplitData.read(root, name) for name in datasets if not datasets[name]["missing"]
        }
        self._cuts: dict[tuple[Any, ...], list[Cut]] = {}
        self._hashes: dict[Cut, str] = {}

    def with_keys(self, combinations: list[Combination]) -> list[Combination]:
        n_points = Counter(each.grid for each in combinations)
        return [
            self._with_hashes(each, n_points[each.grid]).keyed()
            if each.dataset in self.data
            else each
            for each in combinations
        ]

    def fold_job(self, candidate: Combination, fold: int) -> Job:
        cut = self._cuts_of(candidate, folded=True)[fold]
        fits = {candidate.seeds[0]: candidate.fold_keys[fold]}
        return self._job(f"{candidate.describe()} / fold {fold + 1}", candidate, cut, fits)

    def jobs(self, combinations: Iterable[Combination], done: set[str]) -> list[Job]:
        """A job for the missing seeds of each combination."""
        return [
            self._job(each.describe(), each, self._cuts_of(each)[0], fits)
            for each in combinations
            if (fits := {seed: key for seed, key in each.fits.items() if key not in done})
        ]

    def _with_hashes(self, each: Combination, n_points: int) -> Combination:
        code_hash = keys.digest(self.sources.of_fit(each.spec.mentions()))
        each = replace(each, code_hash=code_hash, data_hash=self._hash(each, *self._cuts_of(each)))
        study = self.studies[each.study]
        if not competes(study, each.method, n_points):
            return each
        metric = study["metrics"].get(study["tune"]["metric"], {"function": "dosa.metrics"})
        return replace(
            each,
            fold_hashes=[self._hash(each, fold) for fold in self._cuts_of(each, folded=True)],
            metric_hash=keys.digest(metric, self.sources.of([metric["function"]])),
        )

    def _job(self, name: str, each: Combination, cut: Cut, fits: dict[int, str]) -> Job:
        X = self.data[each.dataset].X_train
        n_features = X.size // X.shape[0] if sparse.issparse(X) else count_features(X)  # as stored
        # A rough guess at a fit's time, which only orders the queue and paces the progress bar.
        per_row = n_features + 100 if each.spec.compiles else 3 * (n_features + 1000)
        per_row *= int(lengths(X).mean()) if has_steps(X) else 1
        return Job(
            name,
            each.spec,
            each.dataset,
            cut,
            each.order is not None,
            fits,
            sum(len(task.rows) for task in cut.tasks) * per_row,
            stated_limits(self.studies[each.study]),
        )

    def _cuts_of(self, each: Combination, *, folded: bool = False) -> list[Cut]:
        joint = each.spec.sees == "all_tasks"
        identity = (each.dataset, repr(each.cut), joint, each.study if folded else None)
        if identity not in self._cuts:
            data = self.data[each.dataset]
            try:
                cuts = [data.cut(*each.cut)]
            except InputError as error:
                raise refusal(f"studies.{each.study}.tasks", f"{each.dataset}: {error}") from None
            if folded:
                try:
                    cuts = folds(data, each, Tuning(**self.studies[each.study]["tune"]))
                except InputError as error:
                    reason = f"{each.dataset}: {error}"
                    raise refusal(f"studies.{each.study}.tune", reason) from None
            self._cuts[identity] = [cut.joined() if joint else cut for cut in cuts]
        return self._cuts[identity]

    def _hash(self, each: Combination, cut: Cut) -> str:
        if cut not in self._hashes:
            self._hashes[cut] = self.data[each.dataset].take(cut).digest()
        return self._hashes[cut]
