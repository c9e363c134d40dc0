"""params.yaml as typed, validated settings."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML, YAMLError

from dosa._utils.errors import InputError, suggest

T = TypeVar("T")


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
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Values = Annotated[Many[Any], Field(min_length=1)]
Columns = str | list[str | int]
Order = Literal["file", "shuffled", "labels_shuffled"]


class Section(BaseModel):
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


class Tasks(Section):
    """Each task's size, or a number of even tasks."""

    rows: Count | list[Count]
    labels: Count | list[Count]


class DataFile(Section):
    """A user's own data set."""

    path: Name
    test_path: Name | None = None
    test_size: Annotated[float, Field(gt=0, lt=1)] = 0.3
    seed: Seed = 0
    tasks: Count | Tasks | None = None
    # The rest are the options of `dosa.datasets.read`.
    labels: Columns | None = None
    tags: str | None = None
    tag_separator: str | None = None
    ignore: Columns | None = None
    categorical: Columns | None = None
    header: bool | None = None
    format: Literal["arff", "csv", "tsv", "parquet", "mat", "libsvm", "xc"] | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    missing_labels: Literal["refuse", "no"] | None = None


class Method(Section):
    estimator: Name
    args: dict[str, Any] = {}
    per_dataset: dict[str, dict[str, Any]] = {}
    role: Literal["method", "baseline", "trivial", "contrast", "reference"] = "method"
    sees: Literal["task", "old_labels", "all_tasks"] = "task"


class Grid(Section):
    """Arguments and their values, all combined; then each of `one_at_a_time` changed alone."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Values] = Field(init=False)
    one_at_a_time: dict[str, Values] = {}


class Tuning(Section):
    folds: Annotated[int, Field(ge=2)] = 5
    metric: Name = "macro_f1"
    seed: Seed = 0


class Study(Section):
    datasets: Annotated[Many[Name], Field(min_length=1)]
    compare: Annotated[dict[str, Annotated[Many[Grid], Field(min_length=1)]], Field(min_length=1)]
    protocol: Literal["plain", "continual"] = "plain"
    labels: Literal["all", "paper"] = "all"
    order: Annotated[Many[Order], Field(min_length=1)] = ["file"]
    seeds: Annotated[Many[Seed], Field(min_length=1)] | None = None
    baselines: Many[Name] | None = None
    metrics: dict[Name, Name] = {}  # name -> import path
    tune: Tuning | None = None
    description: str = ""

    @model_validator(mode="after")
    def _fits_its_protocol(self) -> Self:
        if self.protocol == "plain" and "order" in self.model_fields_set:
            raise ValueError("'order' is for tasks, so it needs 'protocol: continual'.")
        return self


class RaySettings(Section):
    address: Name | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    gpus_per_trial: Annotated[float, Field(ge=0.001, le=1)] = 0.25
    cpus_per_trial: Count = 1
    wait_for_nodes: bool = False
    time_limit: Annotated[float, Field(gt=0)] | None = None  # seconds for one fit


class MlflowSettings(Section):
    log_models: bool = False


class Settings(Section):
    methods: dict[Name, Method]
    studies: Annotated[dict[Name, Study], Field(min_length=1)]
    run: Annotated[Many[Name], Field(min_length=1)] | None = None
    groups: dict[Name, Many[Name]] = {}
    seeds: Annotated[Many[Seed], Field(min_length=1)] = [0, 1, 2, 3, 4]
    baselines: Many[Name] = []
    datasets: dict[Name, DataFile] = {}
    strict: bool = False
    ray: RaySettings = RaySettings()
    mlflow: MlflowSettings = MlflowSettings()

    @property
    def active(self) -> dict[str, Study]:
        """The studies that `run` names, directly or through groups, in the file's order."""
        wanted, waiting = set(), list(self.run or self.studies)
        while waiting:
            if (name := waiting.pop()) not in wanted:
                wanted.add(name)
                waiting += self.groups.get(name, [])
        return {name: study for name, study in self.studies.items() if name in wanted}


def read_settings(root: Path) -> Settings:
    """The settings of a study folder. DOSA_RUN, if set, stands in for `run`."""
    try:
        # YAML 1.2, as DVC reads it: 1e-3 is a number, and a repeated key is an error.
        given = YAML(typ="safe").load(root / "params.yaml")
    except FileNotFoundError:
        raise InputError(
            f"There is no params.yaml in {root}. Change to a study folder, "
            "or make one with `dosa init DIR`."
        ) from None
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
    for name, study in settings.studies.items():
        check_known(f"studies.{name}.compare", study.compare, settings.methods)
        check_known(f"studies.{name}.baselines", study.baselines or [], settings.methods)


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


_TYPE_NAME = re.compile(r"(str|int|Tasks)$|constrained-|list\[|function-|\[key\]")
