"""The unit of work of a sweep."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Self

from dosa_pipeline.planning.specs import EstimatorSpec
from dosa_pipeline.storage.splits import Cut


@dataclass(frozen=True, eq=False)
class Job:
    """The missing seeds of one combination, or one of its folds."""

    name: str
    spec: EstimatorSpec
    dataset: str
    cut: Cut
    continual: bool
    fits: dict[int, str]  # seed -> key
    work_per_fit: int
    limits: dict[str, float] = field(default_factory=dict)  # seconds and gigabytes for one fit

    @property
    def work(self) -> int:
        return self.work_per_fit * len(self.fits)

    @property
    def by_task(self) -> bool:
        """Whether it learns task after task. Joint training is a plain fit."""
        return self.continual and self.spec.sees != "all_tasks"

    def batches(self) -> list[Self]:
        """A job for each seed, unless its seeds train together."""
        return [self] if self.spec.seeds_together else self.seed_by_seed()

    def seed_by_seed(self) -> list[Self]:
        return [replace(self, fits={seed: key}) for seed, key in self.fits.items()]

    def only(self, keys: Container[str]) -> Self:
        return replace(self, fits={seed: key for seed, key in self.fits.items() if key in keys})
