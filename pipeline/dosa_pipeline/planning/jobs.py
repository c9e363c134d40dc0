"""The unit of work of a sweep."""

from dataclasses import dataclass

from dosa_pipeline.planning.recipes import Recipe
from dosa_pipeline.storage.splits import Cut


@dataclass(frozen=True, eq=False)
class Job:
    """The missing seeds of one combination: one Tune trial."""

    name: str
    recipe: Recipe
    dataset: str
    cut: Cut
    continual: bool
    fits: dict[int, str]  # seed -> key
    work_per_fit: int
