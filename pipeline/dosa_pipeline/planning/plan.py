"""data/plan.json: every fit that the studies want."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from dosa_pipeline.planning.keys import is_users, location
from dosa_pipeline.planning.recipes import Recipe
from dosa_pipeline.storage.formats import read_json, write_json


@dataclass(frozen=True)
class Combination:
    """One data set, method and point of its grid in one study, with a fit for each seed."""

    study: str
    dataset: str
    labels: str  # paper or all
    order: str | None  # None in a plain study
    method: str
    role: str
    varied: dict[str, Any]  # the point of the grid
    arguments: dict[str, Any]  # all of the estimator's, but for the seed and the device
    method_arguments: dict[str, Any]  # the same before the grid: the method's own on this set
    recipe: Recipe
    seeds: list[int]
    keys: list[str] = field(default_factory=list)  # one a seed; none if the data set is missing
    data_hash: str | None = None
    code_hash: str | None = None
    fold_keys: list[str] = field(default_factory=list)  # a candidate of a tuned study has these
    tuning: dict[str, Any] | None = None  # set on the candidate that cross-validation chose

    @property
    def protocol(self) -> str:
        return "plain" if self.order is None else "continual"

    @property
    def fits(self) -> dict[int, str]:
        """The key of each seed's fit."""
        return dict(zip(self.seeds, self.keys, strict=False))

    @property
    def grid(self) -> tuple[str | None, ...]:
        """What it shares with the other points of its grid."""
        return self.study, self.dataset, self.order, self.method

    def describe(self) -> str:
        point = " ".join(f"{name}={value}" for name, value in self.varied.items())
        parts = (self.study, self.dataset, self.order, f"{self.method} {point}".strip())
        return " / ".join(part for part in parts if part)


@dataclass(frozen=True)
class Plan:
    """Read the combinations through `tuning.chosen`, which settles the tuned studies."""

    studies: dict[str, dict[str, Any]]  # as in params.yaml, with the defaults filled in
    datasets: dict[str, dict[str, Any]]  # kind (paper, builtin, user), credit, checksums, missing
    combinations: list[Combination]
    sources: dict[str, str]  # the hash of each module, ours or a user's, that the fits import
    log_models: bool
    keys: list[str]  # of all the fits that may be wanted, sorted

    @property
    def user_modules(self) -> list[Path]:
        """The user's top-level files and packages that the fits import."""
        tops = {module.partition(".")[0] for module in self.sources if is_users(module)}
        return sorted(filter(None, map(location, tops)))

    def write(self, root: Path) -> None:
        rows = [vars(each) | {"recipe": vars(each.recipe)} for each in self.combinations]
        write_json(root / "data" / "plan.json", vars(self) | {"combinations": rows})

    @classmethod
    def read(cls, root: Path) -> Self:
        content = read_json(root / "data" / "plan.json")
        rows = content.pop("combinations")
        combinations = [Combination(**row | {"recipe": Recipe(**row["recipe"])}) for row in rows]
        return cls(combinations=combinations, **content)
