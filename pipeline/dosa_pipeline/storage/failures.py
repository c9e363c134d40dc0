"""Why a wanted fit has no result, and how many have one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Self


class FailureKind(StrEnum):
    """The values are stored."""

    RAISED = auto()  # an exception that no other kind covers
    REFUSED = auto()  # an InputError, whose message says all
    DIVERGED = auto()
    OUT_OF_MEMORY = auto()
    OUT_OF_GPU_MEMORY = auto()
    OVER_LIMIT = auto()  # of the study, which goes on without the fit
    TIMED_OUT = auto()  # by ray.time_limit
    CRASHED = auto()  # its process or its node died
    NOT_RUN = auto()
    MISSING_DATA = auto()


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    cause: str  # for people
    traceback: str = ""  # if the fit's own code raised; it is not stored


NOT_RUN = Failure(FailureKind.NOT_RUN, "not run")
MISSING_DATA = Failure(FailureKind.MISSING_DATA, "missing data set")


def kind_in_format_1(cause: str) -> FailureKind:
    """That format stored the cause alone."""
    beginnings = {
        "InputError": FailureKind.REFUSED,
        "FloatingPointError": FailureKind.DIVERGED,
        "MemoryError": FailureKind.OUT_OF_MEMORY,
        "out of GPU memory": FailureKind.OUT_OF_GPU_MEMORY,
        "over the limit": FailureKind.OVER_LIMIT,
        "it passed ray.time_limit": FailureKind.TIMED_OUT,
        "its worker died": FailureKind.CRASHED,
        "not run": FailureKind.NOT_RUN,
        "missing data set": FailureKind.MISSING_DATA,
    }
    found = (kind for words, kind in beginnings.items() if cause.startswith(words))
    return next(found, FailureKind.RAISED)


@dataclass(frozen=True)
class Tally:
    """The fits to be scored on test rows, as every stage counts them.

    A fit that several studies share counts once. Those of a missing data set do not count, nor
    those on the folds of a search.
    """

    finished: int
    over_limit: int
    unfinished: int

    @classmethod
    def of(cls, fits: Iterable[tuple[str | None, str | None]]) -> Self:
        """From each fit's key and kind of failure. Until a search has a winner, there is no key.

        >>> print(Tally.of([("a", None), ("a", None), (None, "raised"), (None, "raised")]))
        Of 3 fits wanted, 1 are finished and 2 unfinished.
        """
        kinds = Counter({key or row: kind for row, (key, kind) in enumerate(fits)}.values())
        del kinds[FailureKind.MISSING_DATA]
        return cls(kinds.pop(None, 0), kinds.pop(FailureKind.OVER_LIMIT, 0), kinds.total())

    @property
    def wanted(self) -> int:
        return self.finished + self.over_limit + self.unfinished

    def __str__(self) -> str:
        rest = {"over their limits": self.over_limit, "unfinished": self.unfinished}
        others = "".join(f" and {count} {state}" for state, count in rest.items() if count)
        if not others:
            return f"All {self.wanted} fits wanted are finished."
        return f"Of {self.wanted} fits wanted, {self.finished} are finished{others}."
