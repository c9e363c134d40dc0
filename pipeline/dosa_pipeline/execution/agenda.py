"""What a sweep still has to do, and what has become of the rest."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dosa_pipeline.execution.progress import SweepProgress
from dosa_pipeline.execution.runner import Outcomes
from dosa_pipeline.planning import limits
from dosa_pipeline.planning.fits import Fits
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.planning.search import Search
from dosa_pipeline.planning.tuning import SEARCHES, Entry, entries
from dosa_pipeline.storage.failures import Failure, FailureKind
from dosa_pipeline.storage.store import Store

_LISTED_FAILURES = 20


class Agenda:
    """Hands out jobs and saves their outcomes. The searches among them add jobs as they go.

    `advise` gives an adaptive search its sampler and stopper.
    """

    def __init__(
        self, plan: Plan, fits: Fits, store: Store, advise: Callable[[Search], None]
    ) -> None:
        self.data, self.progress = fits.data, SweepProgress()
        self.n_saved = self.n_saved_of_folds = 0
        self.failures: dict[str, Failure] = {}  # by the key of a fit or of a search
        self._fits, self._store, self._limits = fits, store, limits.by_fit(plan)
        self._finished = store.finished()
        self._with_model = store.finished(with_model=True) if plan.log_models else self._finished
        self._handed_out: set[str] = set()
        self._excused: set[str] = set()  # fits of drawn candidates that failed and lost
        self._where: dict[str, tuple[str, int]] = {}  # a failed fit's job and seed
        self._n_written, self._next_write = 0, 0.0  # of the failures
        self._settled: list[Combination] = []
        self._n_due = 0  # of those, the ones whose jobs have been made
        self._open: dict[Search, list[Entry]] = defaultdict(list)  # and what each one decides
        self._awaited: dict[str, dict[tuple[Search, int], None]] = defaultdict(
            dict
        )  # by candidates
        self._woken: dict[Search, list[int]] = defaultdict(list)
        for entry in entries(plan, store, fits.data.__getitem__):
            if entry.search and entry.search.first.keys:
                self._open[entry.search].append(entry)
            else:
                self._settled.append(entry.settled(None))
        for search in list(self._open):
            if search.is_adaptive:
                if outcome := store.read_record(SEARCHES, search.key):
                    self._close(search, outcome)
                    continue
                advise(search)
            self._woken[search] = []

    @property
    def may_grow(self) -> bool:
        return any(not search.failure for search in self._open)

    @property
    def searched_datasets(self) -> set[str]:
        return {search.first.dataset for search in self._open}

    @property
    def chosen(self) -> list[Combination]:
        """As `tuning.chosen` would give them now, in any order."""
        undecided = (entry for waiting in self._open.values() for entry in waiting)
        return self._settled + [entry.settled(None) for entry in undecided]

    def due(self) -> list[Job]:
        """The jobs that can run now and have not been handed out."""
        jobs: list[Job] = []
        while self._woken or self._n_due < len(self._settled):
            woken, self._woken = self._woken, defaultdict(list)
            ready = [job for each in woken.items() for job in self._advance(*each)]
            ready += self._fits.jobs(self._settled[self._n_due :], self._with_model)
            self._n_due = len(self._settled)
            jobs += filter(None, map(self._hand_out, ready))  # a remembered verdict wakes searches
        return jobs

    def settle(self, job: Job, outcomes: Outcomes) -> list[Job]:
        """Save these outcomes. Returns the jobs that they make due."""
        for key, end in outcomes.items():
            if isinstance(end, Failure):
                limits.remember(self._store, key, job.limits, end)
                self._fail(job, key, end)
                continue
            self._store.write(key, *end)
            self._finished.add(key)
            self._wake(key)
            self.n_saved += job.cut.held_out is None
            self.n_saved_of_folds += job.cut.held_out is not None
        n_failed = sum(isinstance(end, Failure) for end in outcomes.values())
        self.progress.advance(job, len(outcomes), n_failed)
        jobs = self.due()
        self.write_failures(at_once=False)
        return jobs

    def write_failures(self, *, at_once: bool) -> None:
        """All of them go into one file, so it is written seldom enough to cost a tenth at most."""
        started = time.monotonic()
        if len(self.failures) > self._n_written and (at_once or started > self._next_write):
            self._store.write_failures(self.failures)
            self._n_written = len(self.failures)
            self._next_write = started + 10 * (time.monotonic() - started)

    def warnings(self) -> list[str]:
        """The failures that leave the study whole."""
        over = [key for key in self._where if self.failures[key].kind == FailureKind.OVER_LIMIT]
        lost = self._excused.difference(over)
        headings = {
            "warning: These fits are left out until their limits rise:": over,
            "warning: These fits failed, so their candidates lost the search:": [
                key for key in self._where if key in lost
            ],
        }
        return [
            line for text, keys in headings.items() if keys for line in (text, *self._listed(keys))
        ]

    def failure_summary(self) -> list[str]:
        """The other failures, if there are any."""
        failed = [
            key
            for key in self._where
            if key not in self._excused and self.failures[key].kind != FailureKind.OVER_LIMIT
        ]
        if not failed:
            return []
        lines = ["These fits failed:", *self._listed(failed)]
        if first := next(filter(None, (self.failures[key].traceback for key in failed)), None):
            lines += ["The first failure in full:", first.rstrip()]
        return lines

    def _advance(self, search: Search, woken: list[int]) -> list[Job]:
        if search not in self._open:
            return []
        jobs = []
        for candidate, fold in search.advance(self._finished, self.failures, woken):
            if (key := candidate.combination.fold_keys[fold]) not in self._finished:
                self._awaited[key][search, candidate.number] = None
                if key not in self._handed_out:
                    jobs.append(self._fits.fold_job(candidate.combination, fold))
        if search.failure:
            self.failures[search.key] = search.failure
        elif outcome := search.outcome():
            if search.is_adaptive:
                self._store.write_record(SEARCHES, search.key, outcome)
            losers = (each for each in search.candidates if each.failure)
            self._excused.update(key for each in losers for key in each.combination.fold_keys)
            self._close(search, outcome)
        return jobs

    def _close(self, search: Search, outcome: dict[str, Any]) -> None:
        self._settled += [entry.settled(outcome) for entry in self._open.pop(search)]

    def _hand_out(self, job: Job) -> Job | None:
        """Of studies that share a fit, the first runs it."""
        keys = [key for key in job.fits.values() if key not in self._handed_out]
        self._handed_out.update(keys)
        allowed = limits.widest([job.limits, *(self._limits.get(key, job.limits) for key in keys)])
        for key in keys:
            if verdict := limits.recall(self._store, key, allowed):
                self._fail(job, key, verdict)
        job = replace(job.only([key for key in keys if key not in self.failures]), limits=allowed)
        self.progress.expect(job)
        return job if job.fits else None

    def _fail(self, job: Job, key: str, failure: Failure) -> None:
        self.failures[key] = failure
        self._where[key] = job.name, next(seed for seed in job.fits if job.fits[seed] == key)
        self._wake(key)

    def _wake(self, key: str) -> None:
        for search, number in self._awaited.pop(key, ()):
            self._woken[search].append(number)

    def _listed(self, keys: list[str]) -> list[str]:
        seeds = defaultdict(list)
        for key in keys:
            name, seed = self._where[key]
            seeds[name, self.failures[key].cause].append(str(seed))
        lines = [
            f"  {name}, seed {', '.join(each)}: {cause}" for (name, cause), each in seeds.items()
        ]
        more = ["  ... and more, in store/failures.json"] * (len(lines) > _LISTED_FAILURES)
        return lines[:_LISTED_FAILURES] + more
