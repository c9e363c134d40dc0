"""Combinations -> their fits' keys, and the jobs that the store still lacks."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa_pipeline.config import refusal
from dosa_pipeline.planning import keys
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.plan import Combination
from dosa_pipeline.planning.tuning import folds
from dosa_pipeline.storage.splits import Cut, SplitData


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
        rivals = Counter(each.grid for each in combinations)
        keyed = []
        for each in combinations:
            if each.dataset in self.data:
                code_hash = keys.digest(self.sources.of_fit(each.recipe.mentions()))
                each = replace(each, code_hash=code_hash)
                (cut,) = self._cuts_of(each)
                competes = self.studies[each.study]["tune"] and rivals[each.grid] > 1
                fold_cuts = self._cuts_of(each, folded=True) if competes else []
                each = replace(
                    each,
                    data_hash=self._hash(each, cut),
                    keys=[self._key(each, cut, seed) for seed in each.seeds],
                    fold_keys=[self._key(each, fold, each.seeds[0]) for fold in fold_cuts],
                )
            keyed.append(each)
        return keyed

    def fold_jobs(self, combinations: Iterable[Combination], done: set[str]) -> list[Job]:
        """A job for each fold of each candidate. Candidates compete with their first seed."""
        jobs = []
        for each in combinations:
            for index, key in enumerate(each.fold_keys):
                cut = self._cuts_of(each, folded=True)[index]
                name = f"{each.describe()} / fold {index + 1}"
                jobs.append(self._job(name, each, cut, {each.seeds[0]: key}))
        return _unfinished(jobs, done)

    def jobs(self, combinations: Iterable[Combination], done: set[str]) -> list[Job]:
        """A job for the missing seeds of each combination."""
        jobs = [
            self._job(each.describe(), each, self._cuts_of(each)[0], each.fits)
            for each in combinations
            if each.keys
        ]
        return _unfinished(jobs, done)

    def _job(self, name: str, each: Combination, cut: Cut, fits: dict[int, str]) -> Job:
        X = self.data[each.dataset].X_train
        n_features = X.nnz // X.shape[0] if sparse.issparse(X) else int(np.prod(X.shape[1:]))
        # A rough guess at a fit's time, which only orders the queue and paces the progress bar.
        per_row = n_features + 100 if each.recipe.compiles else 3 * (n_features + 1000)
        return Job(
            name,
            each.recipe,
            each.dataset,
            cut,
            each.order is not None,
            fits,
            sum(len(task.rows) for task in cut.tasks) * per_row,
        )

    def _cuts_of(self, each: Combination, *, folded: bool = False) -> list[Cut]:
        joint = each.recipe.sees == "all_tasks"
        identity = (each.dataset, repr(each.cut), joint, each.study if folded else None)
        if identity not in self._cuts:
            data = self.data[each.dataset]
            try:
                cuts = [data.cut(*each.cut)]
            except InputError as error:
                raise refusal(f"studies.{each.study}.tasks", f"{each.dataset}: {error}") from None
            if folded:
                cuts = folds(data, cuts[0], self.studies[each.study]["tune"])
            self._cuts[identity] = [cut.joined() if joint else cut for cut in cuts]
        return self._cuts[identity]

    def _hash(self, each: Combination, cut: Cut) -> str:
        if cut not in self._hashes:
            self._hashes[cut] = self.data[each.dataset].take(cut).digest()
        return self._hashes[cut]

    def _key(self, each: Combination, cut: Cut, seed: int) -> str:
        recipe = each.recipe
        # Joint training is a plain fit, and shares it.
        protocol = "plain" if each.order is None or recipe.sees == "all_tasks" else recipe.sees
        data_hash = self._hash(each, cut)
        return keys.digest(
            data_hash,
            protocol,
            recipe.estimator,
            each.arguments,
            recipe.engine,
            seed,
            each.code_hash,
        )


def _unfinished(jobs: list[Job], done: set[str]) -> list[Job]:
    """The jobs without their finished fits. Of studies that share a fit, the first runs it."""
    taken, left = set(done), []
    for job in jobs:
        if fits := {seed: key for seed, key in job.fits.items() if key not in taken}:
            taken.update(fits.values())
            left.append(replace(job, fits=fits))
    return left
