"""The unit of work of a sweep."""

from dataclasses import dataclass, field, replace
from typing import Self

from dosa_pipeline.planning.recipes import Recipe
from dosa_pipeline.storage.splits import Cut

DIVERGED = FloatingPointError.__name__  # how such a fit's cause of failure begins


@dataclass(frozen=True, eq=False)
class Job:
    """The missing seeds of one combination, or one of its folds: one Tune trial."""

    name: str
    recipe: Recipe
    dataset: str
    cut: Cut
    continual: bool
    fits: dict[int, str]  # seed -> key
    work_per_fit: int
    limits: dict[str, float] = field(default_factory=dict)  # seconds and gigabytes for one fit

    def batches(self) -> list[Self]:
        """A job for each seed, unless its seeds train together."""
        if self.recipe.seeds_together:
            return [self]
        return [replace(self, fits={seed: key}) for seed, key in self.fits.items()]
