"""params.yaml as typed, validated settings."""

import math
import os
import re
from collections import Counter
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from dosa._utils.errors import InputError, suggest

T = TypeVar("T")
_DISTRIBUTIONS = {"uniform": "numbers", "loguniform": "numbers above 0", "randint": "whole numbers"}
_DEFAULT_SAMPLES = 20


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    for value, count in Counter(map(repr, values)).items():
        if count > 1:
            raise ValueError(f"{value} is listed twice.")
    return values


Many = Annotated[list[T], BeforeValidator(_listed), AfterValidator(_distinct)]  # one stands alone
Name = Annotated[str, StringConstraints(min_length=1)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Values = Annotated[Many[Any], Field(min_length=1)]
Columns = str | list[str | int]
Order = Literal["file", "shuffled", "labels_shuffled"]


class Block(BaseModel):
    """A mapping of params.yaml, which refuses keys that it does not know."""

    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        given = {} if given is None else given
        if isinstance(given, dict) and cls.model_config.get("extra") != "allow":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"{key!r} is not a key. {suggest(key, cls.model_fields)}")
        return given


class TaskSizes(Block):
    """Each task's size, or a number of even tasks."""

    rows: Count | list[Count]
    labels: Count | list[Count]


class Increments(Block):
    """The labels of the first task, and of each later one. With a base of 0 all are alike."""

    base: Annotated[int, Field(ge=0)] = 0
    increment: Count


def _form_of_tasks(given: Any) -> str:
    keys = dict(given).keys() if isinstance(given, dict | Block) else None
    return "int" if keys is None else "TaskSizes" if keys & {"rows", "labels"} else "Increments"


Tasks = Annotated[
    Annotated[Count, Tag("int")]
    | Annotated[TaskSizes, Tag("TaskSizes")]
    | Annotated[Increments, Tag("Increments")],
    Discriminator(_form_of_tasks),
]


class DataSource(Block):
    """A user's own data set, from a file or a function; or just the tasks of a built-in one."""

    path: Name | None = None
    loader: Name | None = None
    args: dict[str, Any] | None = None  # the loader's
    test_path: Name | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    seed: Seed = 0
    tasks: Tasks | None = None
    # The rest are the options of `dosa.datasets.read`.
    labels: Columns | None = None
    tags: Columns | None = None
    tag_separator: str | list[str] | None = None
    ignore: Columns | None = None
    categorical: Columns | None = None
    header: bool | None = None
    labels_file: Name | None = None
    test_labels_file: Name | None = None
    label_values: str | dict[str, Any] | None = None
    sheet: str | int | None = None
    text: Columns | None = None
    images: str | int | None = None
    image_folder: Name | None = None
    image_model: Name | None = None
    format: Name | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    missing_labels: Literal["refuse", "no", "unknown"] | None = None
    quoting: bool | None = None
    label_cut: float | None = None
    group: str | int | None = None
    item: str | int | None = None
    sequence: str | int | None = None
    time: str | int | None = None

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        allowed = {"loader", "args", "test_size", "seed", "tasks"} if self.loader else {"tasks"}
        if self.path and (self.loader or self.args):
            raise ValueError("give either 'path', or 'loader' and its 'args'.")
        if not self.path and (stray := sorted(self.model_fields_set - allowed)):
            raise ValueError(f"{stray[0]!r} is for a file, so it needs 'path'.")
        return self


class Method(Block):
    estimator: Name
    name: Name | None = None  # in the report; by default its key
    args: dict[str, Any] = {}
    per_dataset: dict[str, dict[str, Any]] = {}
    role: Literal["method", "baseline", "trivial", "contrast", "reference"] = "method"
    sees: Literal["task", "old_labels", "all_tasks"] = "task"


class Grid(Block):
    """Arguments and their values, all combined; then each of `one_at_a_time` changed alone."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Values] = Field(init=False)
    one_at_a_time: dict[str, Values] = {}

    @property
    def distributions(self) -> list[str]:
        """The arguments whose values are drawn."""
        axes = (self.model_extra or {}) | self.one_at_a_time
        return [name for name, values in axes.items() if any(map(is_distribution, values))]

    @model_validator(mode="after")
    def _has_sound_distributions(self) -> Self:
        for name in self.distributions:
            values = (self.model_extra or {}).get(name, [])
            if len(values) != 1 or name in self.one_at_a_time:
                raise ValueError(f"the distribution of {name!r} must stand alone, in no list.")
            _check_distribution(*next(iter(values[0].items())))
        return self


def is_distribution(value: Any) -> bool:
    """Whether a value of a grid is one such as ``{loguniform: [0.001, 0.1]}``."""
    return isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _DISTRIBUTIONS


def _check_distribution(kind: str, ends: Any) -> None:
    number = (int,) if kind == "randint" else (int, float)
    is_pair = isinstance(ends, list) and len(ends) == 2 and all(type(end) in number for end in ends)
    least = 0 if kind == "loguniform" else -math.inf
    if not is_pair or not least < ends[0] < ends[1] < math.inf:
        numbers = _DISTRIBUTIONS[kind]
        raise ValueError(f"{kind!r} takes two {numbers}, the lower first, not {ends!r}.")


def _refuse_stray_distributions(name: str, values: list[Any]) -> None:
    """One that is misspelt or nested would reach the estimator as a mapping."""
    if is_distribution(values[0]):
        return
    waiting = [*values]
    while waiting:
        if is_distribution(value := waiting.pop()):
            raise ValueError(f"{name} has a distribution inside it. Name it as in 'part__name'.")
        if isinstance(value, dict) and len(value) == 1:
            for kind in get_close_matches(str(*value), _DISTRIBUTIONS, n=1, cutoff=0.8):
                raise ValueError(f"{name}: {str(*value)!r} is no distribution. Is it {kind!r}?")
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value


class Tuning(Block):
    search: Literal["grid", "random", "optuna"] = "grid"
    num_samples: Count | None = None
    scheduler: Literal["asha"] | None = None
    max_concurrent: Count = 4
    folds: Annotated[int, Field(ge=2)] | None = 5
    validation: Annotated[float, Field(gt=0, lt=1)] | None = None
    metric: Name = "macro_f1"
    seed: Seed = 0

    @model_validator(mode="before")
    @classmethod
    def _fills_in_what_follows(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        follows: dict[str, Any] = {"folds": None} if given.get("validation") else {}
        if given.get("num_samples") or given.get("search") in ("random", "optuna"):
            follows |= {"search": "random", "num_samples": _DEFAULT_SAMPLES}
        return follows | given

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if bool(self.folds) == bool(self.validation):
            raise ValueError("give either 'folds' or 'validation'.")
        if (self.search == "grid") == bool(self.num_samples):
            raise ValueError("'num_samples' goes with 'search: random' or 'optuna', not a grid.")
        if self.scheduler and self.validation:
            raise ValueError(
                "ASHA stops a candidate between folds, so give 'folds', not 'validation'."
            )
        return self


class OwnMetric(Block):
    """A user's metric. Its import path may stand alone."""

    function: Name
    takes: Literal["predictions", "scores", "probabilities"] | None = None


def _as_metric(given: Any) -> Any:
    return {"function": given} if isinstance(given, str) else given


class Limits(Block):
    """What one fit may use."""

    seconds: Positive | None = None
    gigabytes: Positive | None = None


# The keys of a study that only one protocol has.
_PROTOCOL_OF = {
    "order": "continual",
    "tasks": "class_incremental",
    "label_orders": "class_incremental",
}


class Study(Block):
    datasets: Annotated[Many[Name], Field(min_length=1)]
    compare: Annotated[dict[str, Annotated[Many[Grid], Field(min_length=1)]], Field(min_length=1)]
    protocol: Literal["plain", "continual", "class_incremental"] = "plain"
    labels: Literal["all", "paper"] = "all"
    order: Annotated[Many[Order], Field(min_length=1)] = ["file"]
    tasks: Tasks = 5
    label_orders: Count | None = None
    seeds: Annotated[Many[Seed], Field(min_length=1)] | None = None
    baselines: Many[Name] | None = None
    metrics: dict[Name, Annotated[OwnMetric, BeforeValidator(_as_metric)]] = {}
    headline: Name = "macro_f1"
    limits: Limits = Limits()
    tune: Tuning | None = None
    start_from: Name | None = None  # a tuned study, whose winners its methods start from
    under_test: Name | None = None
    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _tunes_for_its_headline(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("tune"), dict) and "headline" in given:
            return given | {"tune": {"metric": given["headline"]} | given["tune"]}
        return given

    @model_validator(mode="after")
    def _fits_its_protocol(self) -> Self:
        for key, protocol in _PROTOCOL_OF.items():
            if key in self.model_fields_set and self.protocol != protocol:
                raise ValueError(f"{key!r} needs 'protocol: {protocol}'.")
        return self

    @model_validator(mode="after")
    def _fits_its_search(self) -> Self:
        draws = self.tune and self.tune.num_samples
        for method, grids in self.compare.items():
            if draws and (len(grids) > 1 or grids[0].one_at_a_time):
                raise ValueError(
                    f"candidates are drawn from one grid, so {method!r} can have neither several "
                    "nor 'one_at_a_time'."
                )
            for name, values in (grids[0].model_extra or {}).items() if draws else ():
                _refuse_stray_distributions(f"{method}.{name}", values)
            if not draws and (drawn := [name for grid in grids for name in grid.distributions]):
                raise ValueError(
                    f"{method}.{drawn[0]} is a distribution, which needs a search such as "
                    "'tune: {search: optuna, num_samples: 50}'."
                )
        return self


class Leaderboard(Block):
    """Studies that meet the same labels and tasks, ranked together."""

    studies: Annotated[Many[Name], Field(min_length=1)]
    title: Name | None = None  # by default its key
    description: str = ""
    under_test: Name | None = None
    metrics: Many[Name] = []  # further columns


class RaySettings(Block):
    address: Name | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    gpus_per_trial: Annotated[float, Field(ge=0.001, le=1)] = 0.25
    cpus_per_trial: Count = 1
    wait_for_nodes: bool = False
    time_limit: Positive | None = None  # seconds for one fit
    in_process: bool = False


class MlflowSettings(Block):
    log_models: bool = False
    summaries_only: bool = False

    @model_validator(mode="after")
    def _has_runs_for_its_models(self) -> Self:
        if self.log_models and self.summaries_only:
            raise ValueError("models are logged on the seeds' runs, which 'summaries_only' omits.")
        return self


class Settings(Block):
    methods: dict[Name, Method]
    studies: Annotated[dict[Name, Study], Field(min_length=1)]
    run: Annotated[Many[Name], Field(min_length=1)] | None = None
    groups: dict[Name, Many[Name]] = {}
    seeds: Annotated[Many[Seed], Field(min_length=1)] = [0, 1, 2, 3, 4]
    baselines: Many[Name] = []
    datasets: dict[Name, DataSource] = {}
    leaderboards: dict[Name, Leaderboard] = {}
    strict: bool = False
    ray: RaySettings = RaySettings()
    mlflow: MlflowSettings = MlflowSettings()

    @property
    def active(self) -> dict[str, Study]:
        """The studies that `run` leads to, through groups and `start_from`, in the file's order."""
        wanted, waiting = set(), list(self.run or self.studies)
        while waiting:
            if (name := waiting.pop()) not in wanted:
                wanted.add(name)
                waiting += self.groups.get(name, [])
                if name in self.studies and (start := self.studies[name].start_from):
                    waiting.append(start)
        return {name: study for name, study in self.studies.items() if name in wanted}


def read_settings(root: Path) -> Settings:
    """The settings of a study folder."""
    if not (root / "params.yaml").is_file():
        raise InputError(
            f"There is no params.yaml in {root}. Change to a study folder, "
            "or make one with `dosa init DIR`."
        )
    return parse_settings(root / "params.yaml")


def parse_settings(source: Path | str) -> Settings:
    """From params.yaml or its text. DOSA_RUN, if set, stands in for `run`."""
    try:
        # YAML 1.2, as DVC reads it: 1e-3 is a number, and a repeated key is an error.
        given = YAML(typ="safe").load(source)
    except YAMLError as error:
        raise InputError(f"params.yaml is not valid YAML: {error}") from None
    if isinstance(given, dict) and (run := os.environ.get("DOSA_RUN")):
        given["run"] = [name.strip() for name in run.split(",")]
    try:
        settings = Settings.model_validate(given)
    except ValidationError as error:
        raise InputError("\n".join(dict.fromkeys(map(_explain, error.errors())))) from None
    _check_names(settings)
    return settings


def refusal(key: str, reason: str) -> InputError:
    """The error for a bad entry of params.yaml, such as ``studies.mll.datasets``."""
    return InputError(f"params.yaml: {key}: {reason}" if key else f"params.yaml: {reason}")


def check_known(key: str, names: Any, known: Any) -> None:
    for name in names:
        if name not in known:
            raise refusal(key, f"{name!r} is not known. {suggest(name, known)}")


def _check_names(settings: Settings) -> None:
    runnable = [*settings.studies, *settings.groups]
    check_known("run", settings.run or [], runnable)
    for name, members in settings.groups.items():
        check_known(f"groups.{name}", members, runnable)
    if not settings.active:
        raise refusal("run", "it leads to no study.")
    check_known("baselines", settings.baselines, settings.methods)
    shown = Counter(method.name or key for key, method in settings.methods.items())
    for name in (name for name, count in shown.items() if count > 1):
        raise refusal("methods", f"two are called {name!r}. Give one of them another 'name'.")
    for name, study in settings.studies.items():
        key = f"studies.{name}"
        check_known(f"{key}.compare", study.compare, settings.methods)
        check_known(f"{key}.baselines", study.baselines or [], settings.methods)
        check_known(f"{key}.under_test", filter(None, [study.under_test]), study.compare)
        if study.start_from:
            check_known(f"{key}.start_from", [study.start_from], settings.studies)
            _check_start(f"{key}.start_from", study, settings.studies[study.start_from])
    for name, board in settings.leaderboards.items():
        key = f"leaderboards.{name}"
        check_known(f"{key}.studies", board.studies, settings.studies)
        studies = [settings.studies[each] for each in board.studies]
        _check_alike(f"{key}.studies", studies, "headline")
        if len({each.metrics.get(each.headline) for each in studies}) > 1:
            raise refusal(f"{key}.studies", "their 'headline' must be one and the same function.")
        methods = [method for each in studies for method in each.compare]
        check_known(f"{key}.under_test", filter(None, [board.under_test]), methods)


def _check_start(key: str, study: Study, start: Study) -> None:
    """There must be a winner for each cut of each data set."""
    if study.tune or not start.tune:
        raise refusal(key, f"{study.start_from!r} must have 'tune', and this study must not.")
    _check_alike(key, [study, start])
    if not study.compare.keys() & start.compare.keys():
        raise refusal(key, f"{study.start_from!r} tunes none of this study's methods.")
    for own, tuned in ((study.datasets, start.datasets), (study.order, start.order)):
        for name in (name for name in own if name not in tuned):
            raise refusal(key, f"{study.start_from!r} has no winner for {name!r}. Add it there.")


def _check_alike(key: str, studies: list[Study], *more: str) -> None:
    for setting in ("protocol", "labels", "tasks", "label_orders", *more):
        if len({repr(getattr(study, setting)) for study in studies}) > 1:
            raise refusal(key, f"the studies differ in {setting!r}, so their runs do not compare.")


def _explain(error: Any) -> str:
    # Pydantic's location also holds list positions and the names of a union's members.
    parts = [part for part in error["loc"] if isinstance(part, str)]
    key = ".".join(part for part in parts if not _TYPE_NAME.match(part))
    if error["type"] == "value_error":
        reason = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        reason = "this key is required."
    elif error["type"] == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        reason = f"{error['input']!r} is not known. {suggest(error['input'], choices)}"
    elif error["type"] in ("model_type", "dict_type"):
        reason = f"this should hold keys and their values, not {error['input']!r}."
    else:
        reason = f"{error['msg']}; it is {error['input']!r}."
    return str(refusal(key, reason))


_TYPE_NAME = re.compile(r"(str|int|TaskSizes|Increments)$|constrained-|list\[|function-|\[key\]")
