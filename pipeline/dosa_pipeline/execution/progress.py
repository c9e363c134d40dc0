"""A bar that shows how far a sweep has come."""

import sys

from tqdm import tqdm

from dosa_pipeline.planning.jobs import Job

_FORMAT = "{l_bar}{bar}| {elapsed} so far, {remaining} left{postfix}"
_SHARE_TO_FORECAST_FROM = 0.01  # with less of the work done, the start-up would pass for the pace


class SweepProgress:
    """Long jobs come first, so the time left goes by estimated work, not by the count of fits."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None
        self._n_fits = self._n_ended = self._n_failed = self._work = 0

    def expect(self, job: Job) -> None:
        self._n_fits += len(job.fits)
        self._work += job.work

    def show(self) -> tqdm:
        self._bar = tqdm(
            desc="Training",
            total=self._work,
            bar_format=_FORMAT,
            postfix=self._counts(),
            mininterval=0.2 if sys.stderr.isatty() else 30,
            maxinterval=60,
            miniters=1,
            smoothing=0.02,
        )
        return self._bar

    def advance(self, job: Job, n_ended: int, n_failed: int) -> None:
        self._n_ended += n_ended
        self._n_failed += n_failed
        if self._bar is not None:
            self._bar.total = self._work  # a search adds fits as it goes
            self._bar.set_postfix_str(self._counts(), refresh=False)
            work = job.work_per_fit * n_ended
            is_early = self._bar.n + work < _SHARE_TO_FORECAST_FROM * self._work
            self._bar.bar_format = _FORMAT.replace("{remaining}", "?") if is_early else _FORMAT
            self._bar.update(work)

    def _counts(self) -> str:
        failed = f", {self._n_failed} failed" if self._n_failed else ""
        return f"{self._n_ended}/{self._n_fits} fits{failed}"
