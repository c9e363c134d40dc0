"""The driver's account of a sweep: it saves each outcome and shows how far the work has come."""

import sys
from collections import defaultdict

from tqdm import tqdm

from dosa_pipeline.execution.fitting import Outcome
from dosa_pipeline.planning.jobs import Job
from dosa_pipeline.storage.store import Store

_LISTED_FAILURES = 20


class SweepProgress:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.saved: set[str] = set()
        self.causes: dict[str, str] = {}
        self._seeds: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._first_traceback = ""

    def begin(self, jobs: list[Job], title: str) -> None:
        self._left = self._total = sum(len(job.fits) for job in jobs)
        # Long trials come first, so the time left goes by estimated work, not by the count of fits.
        self._bar = tqdm(
            desc=title,
            total=sum(job.work_per_fit * len(job.fits) for job in jobs),
            bar_format="{l_bar}{bar}| {elapsed} so far, {remaining} left{postfix}",
            postfix=f"0/{self._total} fits",
            mininterval=0.2 if sys.stderr.isatty() else 30,
            maxinterval=60,
            miniters=1,
            smoothing=0.02,
        )

    def end(self) -> None:
        self._bar.close()

    def record(self, job: Job, outcomes: list[Outcome]) -> None:
        seed_of = {key: seed for seed, key in job.fits.items()}
        for outcome in outcomes:
            if outcome.result is not None:
                self.store.write(outcome.key, outcome.result, outcome.model)
                self.saved.add(outcome.key)
            else:
                self.causes[outcome.key] = outcome.cause
                self._seeds[job.name, outcome.cause].append(seed_of[outcome.key])
                self._first_traceback = self._first_traceback or outcome.traceback
        if any(outcome.result is None for outcome in outcomes):
            self.store.write_failures(self.causes)
        self._left -= len(outcomes)
        failed = f", {len(self.causes)} failed" if self.causes else ""
        self._bar.set_postfix_str(f"{self._total - self._left}/{self._total} fits{failed}", False)
        self._bar.update(job.work_per_fit * len(outcomes))

    def fail(self, job: Job, cause: str) -> None:
        self.record(job, [Outcome(key, cause=cause) for key in job.fits.values()])

    def failure_summary(self) -> str:
        lines = [f"{len(self.causes)} fit(s) failed; {len(self.saved)} finished and are kept."]
        for (name, cause), seeds in list(self._seeds.items())[:_LISTED_FAILURES]:
            lines.append(f"  {name}, seed {', '.join(map(str, seeds))}: {cause}")
        if len(self._seeds) > _LISTED_FAILURES:
            lines.append("  ... and more, in store/failures.json")
        if self._first_traceback:
            lines += ["The first failure in full:", self._first_traceback.rstrip()]
        lines.append(
            "`dvc repro` retries only these. For a partial report, run "
            "`dosa stage collect && dosa stage report`."
        )
        return "\n".join(lines)
