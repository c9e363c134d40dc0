"""data/plan.json: every fit that the studies want."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from dosa._utils.errors import InputError
from dosa_pipeline.config import Study
from dosa_pipeline.planning.keys import FILE, Sources, digest, is_users, location
from dosa_pipeline.planning.spaces import with_point
from dosa_pipeline.planning.specs import EstimatorSpec
from dosa_pipeline.storage.failures import MISSING_DATA, NOT_RUN, Failure, Tally
from dosa_pipeline.storage.formats import from_json, read_json, to_json, write_json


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
    spec: EstimatorSpec
    seeds: list[int]
    keys: list[str] = field(default_factory=list)  # one a seed; none if the data set is missing
    data_hash: str | None = None
    code_hash: str | None = None
    fold_keys: list[str] = field(default_factory=list)  # a candidate of a tuned study has these
    tuning: dict[str, Any] | None = None  # set on the winner of a search
    tasks: dict[str, Any] | None = None  # class-incremental: the sizes for `class_incremental`
    label_order: int | None = None  # class-incremental: the seed of the labels' order
    fold_hashes: list[str] = field(default_factory=list)  # of the data of each of `fold_keys`
    metric_hash: str | None = None  # of the code of the metric that judges its folds
    start: int | None = None  # under `start_from`: the point of the tuned grid that it starts from
    search_key: str | None = None  # of the search for whose winner it waits

    @property
    def protocol(self) -> str:
        return "class_incremental" if self.tasks else "continual" if self.order else "plain"

    @property
    def cut(self) -> tuple[str, str | None, dict[str, Any] | None, int | None]:
        """The arguments of `SplitData.cut`."""
        return self.labels, self.order, self.tasks, self.label_order

    @property
    def fits(self) -> dict[int, str]:
        """The key of each seed's fit."""
        return dict(zip(self.seeds, self.keys, strict=False))

    @property
    def grid(self) -> tuple[str | int | None, ...]:
        """What it shares with the other points of its grid."""
        return self.study, self.dataset, self.order, self.method, self.label_order

    def keyed(self) -> Self:
        """With the keys that follow from its hashes. Candidates compete with their first seed."""
        # Joint training is a plain fit, and shares it.
        shown = "plain" if self.order is None or self.spec.sees == "all_tasks" else self.spec.sees
        model = (shown, self.spec.estimator, self.arguments, self.spec.engine)
        return replace(
            self,
            keys=[digest(self.data_hash, *model, seed, self.code_hash) for seed in self.seeds],
            fold_keys=[
                digest(fold, *model, self.seeds[0], self.code_hash) for fold in self.fold_hashes
            ],
        )

    def at(self, numbers: dict[str, float]) -> Self:
        """With these numbers drawn for its distributions."""
        return replace(
            self,
            varied=self.varied | numbers,
            arguments=with_point(self.arguments, numbers),
            spec=replace(self.spec, args=with_point(self.spec.args, numbers)),
        ).keyed()

    def starting_at(self, numbers: dict[str, float]) -> Self:
        """With the numbers that a search drew for its start, where its own point leaves them."""
        own = tuple(f"{name}__" for name in self.varied)
        left = {name: numbers[name] for name in numbers if not f"{name}__".startswith(own)}
        base = with_point(self.method_arguments, numbers)
        return replace(self.at(left), varied=self.varied, method_arguments=base)

    def describe(self) -> str:
        point = " ".join(f"{name}={value}" for name, value in self.varied.items())
        order = self.order if self.label_order is None else f"label order {self.label_order}"
        parts = (self.study, self.dataset, order, f"{self.method} {point}".strip())
        return " / ".join(part for part in parts if part)


@dataclass(frozen=True)
class Plan:
    """Read the combinations through `tuning.chosen`, which settles the tuned studies."""

    studies: dict[str, dict[str, Any]]  # as in params.yaml, with the defaults filled in
    datasets: dict[str, dict[str, Any]]  # kind (paper, builtin, user), credit, checksums, missing
    combinations: list[Combination]
    sources: dict[str, str]  # the hash of each module and file that the fits depend on
    log_models: bool
    keys: list[str]  # of all the fits that may be wanted, sorted
    summaries_only: bool = False

    @property
    def user_modules(self) -> list[Path]:
        """The user's top-level files and packages that the fits import."""
        tops = {module.partition(".")[0] for module in self.sources if is_users(module)}
        return sorted(filter(None, map(location, tops)))

    @property
    def user_files(self) -> list[Path]:
        """The files and folders within the study folder that the fits read, counted from it."""
        paths = (Path(name.removeprefix(FILE)) for name in self.sources if name.startswith(FILE))
        return [path for path in paths if not path.is_absolute() and ".." not in path.parts]

    def failures_of(
        self, each: Combination, finished: Container[str], failures: Mapping[str, Failure]
    ) -> dict[int, Failure]:
        """For each seed that has no finished fit, why not."""
        absence = MISSING_DATA if self.datasets[each.dataset]["missing"] else NOT_RUN
        keys = dict.fromkeys(each.seeds, each.search_key or "") | each.fits
        unfinished = ((seed, key) for seed, key in keys.items() if key not in finished)
        return {seed: failures.get(key, absence) for seed, key in unfinished}

    def tally(
        self,
        chosen: Iterable[Combination],
        finished: Container[str],
        failures: Mapping[str, Failure],
    ) -> Tally:
        fits = []
        for each in chosen:
            kinds = {s: why.kind for s, why in self.failures_of(each, finished, failures).items()}
            fits += [(each.fits.get(seed), kinds.get(seed)) for seed in each.seeds]
        return Tally.of(fits)

    def check_sources(self, root: Path) -> None:
        """Refuse to train code other than that which the keys were made from."""
        now = Sources(root)
        for source, planned in self.sources.items():
            if not now.exists(source) or now.hash(source) != planned:
                name = source.removeprefix(FILE)
                raise InputError(f"{name} has changed since the plan was made. Run `dvc repro`.")

    def write(self, root: Path) -> None:
        rows = [vars(each) | {"spec": vars(each.spec)} for each in self.combinations]
        write_json(root / "data" / "plan.json", to_json(vars(self) | {"combinations": rows}))

    @classmethod
    def read(cls, root: Path) -> Self:
        content = from_json(read_json(root / "data" / "plan.json"))
        rows = content.pop("combinations")
        for row in rows:  # format 1 called the spec a recipe
            row["spec"] = EstimatorSpec(**row.pop("recipe" if "recipe" in row else "spec"))
        combinations = [Combination(**row) for row in rows]
        # An earlier release's plan lacks the keys that came later.
        defaults = Study.model_construct().model_dump()
        studies = {name: defaults | study for name, study in content.pop("studies").items()}
        return cls(studies=studies, combinations=combinations, **content)
