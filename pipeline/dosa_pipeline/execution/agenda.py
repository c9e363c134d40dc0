"""What a sweep still has to do, and what has become of the rest."""

from collections import ChainMap, defaultdict
from collections.abc import Callable
from dataclasses import replace

from dosa_pipeline.execution.fitting import Outcome
from dosa_pipeline.execution.progress import SweepProgress
from dosa_pipeline.planning import limits
from dosa_pipeline.planning.fits import Fits
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.planning.plan import Combination, Plan
from dosa_pipeline.planning.search import Search
from dosa_pipeline.planning.tuning import SEARCHES, entries
from dosa_pipeline.storage.store import Store

_LISTED_FAILURES = 20


class Agenda:
    """Hands out jobs and saves their outcomes. The searches among them add jobs as they go.

    `advise` gives an adaptive search its sampler and stopper.
    """

    def __init__(
        self, plan: Plan, fits: Fits, store: Store, advise: Callable[[Search], None], *, refit: bool
    ) -> None:
        self.data, self.progress = fits.data, SweepProgress()
        self.wanted: set[str] = set()  # the fits to be scored on the test rows, as far as known
        self.saved: set[str] = set()
        self.causes: dict[str, str] = {}
        self._fits, self._store, self._advise, self._refit = fits, store, advise, refit
        self._finished = set() if refit else store.finished()
        self._with_model = store.finished(with_model=plan.log_models) & self._finished
        self._handed_out: set[str] = set()
        self._raised: dict[str, str] = {}  # by the fit's own code
        self._over_limit: dict[str, str] = {}
        self._excused: set[str] = set()  # fits of drawn candidates that failed and lost
        self._where: dict[str, tuple[str, int]] = {}  # a failed fit's job and seed
        self._tracebacks: dict[str, str] = {}
        self._limits = limits.by_fit(plan)
        self._combinations: list[Combination] = []
        self._searches: list[Search] = []
        for each in entries(plan, store, fits.data.__getitem__):
            if isinstance(each, Combination):
                self._combinations.append(each)
            elif each.first.keys:
                self._open(each)

    @property
    def may_grow(self) -> bool:
        return bool(self._searches)

    @property
    def searched_datasets(self) -> set[str]:
        return {search.first.dataset for search in self._searches}

    def due(self) -> list[Job]:
        """The jobs that can run now and have not been handed out."""
        jobs: list[Job] = []
        n_failed = -1
        while n_failed < len(self.causes):  # a remembered failure may let a search go on
            n_failed = len(self.causes)
            ready = [job for search in [*self._searches] for job in self._advance(search)]
            ready += self._fits.jobs(self._combinations, self._with_model)
            self.wanted.update(key for each in self._combinations for key in each.keys)
            self._combinations.clear()
            jobs += filter(None, map(self._hand_out, ready))
        return jobs

    def settle(self, job: Job, outcomes: list[Outcome]) -> list[Job]:
        """Save these outcomes. Returns the jobs that they make due."""
        for outcome in outcomes:
            if outcome.result is not None:
                self._store.write(outcome.key, outcome.result, outcome.model)
                self.saved.add(outcome.key)
                self._finished.add(outcome.key)
            else:
                limits.remember(self._store, outcome.key, job.limits, outcome.cause)
        failures = [outcome for outcome in outcomes if outcome.result is None]
        self._note(job, failures)
        self.progress.advance(job, len(outcomes), len(failures))
        return self.due()

    def warnings(self) -> list[str]:
        """The failures that leave the study whole."""
        lines = []
        if self._over_limit:
            lines.append(
                f"warning: {len(self._over_limit)} fit(s) are left out until their limits rise."
            )
            lines += self._listed(set(self._over_limit))
        if raised := self._excused & self._raised.keys():
            lines.append(
                f"warning: {len(raised)} fit(s) failed, so their candidates lost the search."
            )
            lines += self._listed(raised)
        return lines

    def failure_summary(self) -> str | None:
        """The other failures, if there are any."""
        if not (failed := self.causes.keys() - self._over_limit.keys() - self._excused):
            return None
        lines = [f"{len(failed)} fit(s) failed; {len(self.saved)} finished and are kept."]
        lines += self._listed(failed)
        if first := next((text for key, text in self._tracebacks.items() if key in failed), None):
            lines += ["The first failure in full:", first.rstrip()]
        lines.append(
            "`dvc repro` retries only these. For a partial report, run `dosa stage collect report`."
        )
        return "\n".join(lines)

    def _open(self, search: Search) -> None:
        if search.is_adaptive:
            if not self._refit and (outcome := self._store.read_record(SEARCHES, search.key)):
                self._combinations.append(search.winner(outcome))
                return
            self._advise(search)
        self._searches.append(search)

    def _advance(self, search: Search) -> list[Job]:
        # A drawn candidate may simply be a bad one. A listed one that fails is the user's to mend.
        lost = ChainMap(self._over_limit, self._raised if search.space else {})
        wanted = search.advance(self._finished, lost)
        if search.is_over:
            self._searches.remove(search)
        if outcome := search.outcome():
            if search.is_adaptive:
                self._store.write_record(SEARCHES, search.key, outcome)
            losers = (each for each in search.candidates if each.failure)
            self._excused.update(key for each in losers for key in each.combination.fold_keys)
            self._combinations.append(search.winner(outcome))
        return [
            self._fits.fold_job(each, fold)
            for each, fold in wanted
            if each.fold_keys[fold] not in self._finished
            and each.fold_keys[fold] not in self._handed_out
        ]

    def _hand_out(self, job: Job) -> Job | None:
        """Of studies that share a fit, the first runs it."""
        fits = {seed: key for seed, key in job.fits.items() if key not in self._handed_out}
        self._handed_out.update(fits.values())
        allowed = limits.widest(
            [job.limits, *(self._limits.get(key, job.limits) for key in fits.values())]
        )
        known = (
            {}
            if self._refit
            else {key: limits.recall(self._store, key, allowed) for key in fits.values()}
        )
        self._note(job, [Outcome(key, cause=cause) for key, cause in known.items() if cause])
        fits = {seed: key for seed, key in fits.items() if not known.get(key)}
        if not fits:
            return None
        job = replace(job, fits=fits, limits=allowed)
        self.progress.expect(job)
        return job

    def _note(self, job: Job, failures: list[Outcome]) -> None:
        seed_of = {key: seed for seed, key in job.fits.items()}
        for failure in failures:
            self.causes[failure.key] = failure.cause
            self._where[failure.key] = job.name, seed_of[failure.key]
            if failure.cause.startswith(limits.OVER_LIMIT):
                self._over_limit[failure.key] = failure.cause
            elif failure.traceback:
                self._raised[failure.key] = failure.cause
                self._tracebacks[failure.key] = failure.traceback
        if failures:
            self._store.write_failures(self.causes)

    def _listed(self, keys: set[str]) -> list[str]:
        seeds = defaultdict(list)
        for key in filter(keys.__contains__, self.causes):
            name, seed = self._where[key]
            seeds[name, self.causes[key]].append(str(seed))
        lines = [
            f"  {name}, seed {', '.join(each)}: {cause}" for (name, cause), each in seeds.items()
        ]
        more = ["  ... and more, in store/failures.json"] * (len(lines) > _LISTED_FAILURES)
        return lines[:_LISTED_FAILURES] + more
