"""What a user may state about a file. This module imports nothing heavy."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

from dosa._utils.errors import InputError, suggest

FilePath = str | os.PathLike[str]
Columns = str | int | Sequence[str | int]

FORMATS = (
    "arff",
    "csv",
    "tsv",
    "excel",
    "json",
    "parquet",
    "mat",
    "npz",
    "libsvm",
    "xc",
    "fasttext",
)
MISSING_LABELS = ("refuse", "no", "unknown")
PATH_OPTIONS = ("labels_file", "test_labels_file", "image_folder")
KEY_OPTIONS = ("group", "item", "sequence", "time")  # each names a column that relates the rows
IMAGE_MODEL = "resnet18.a1_in1k"
COMPRESSION_SUFFIX = r"(\.(gz|bz2|xz|zip))?"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `dosa.datasets.read`, which describes them."""

    labels: Columns | os.PathLike[str] | None = None
    labels_file: FilePath | None = None
    test_labels_file: FilePath | None = None
    label_values: str | Mapping[str, Any] | None = None
    label_cut: float | None = None
    tags: Columns | None = None
    tag_separator: str | Sequence[str] | None = None
    ignore: Columns | None = None
    group: str | int | None = None
    item: str | int | None = None
    sequence: str | int | None = None
    time: str | int | None = None
    categorical: Columns | None = None
    text: Columns | None = None
    images: str | int | None = None
    image_folder: FilePath | None = None
    image_model: str | None = None
    missing_labels: str = "refuse"
    format: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    separator: str | None = None
    quoting: bool | None = None
    decimal: str | None = None
    encoding: str | None = None

    @classmethod
    def of(cls, stated: dict[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in stated.keys() - known:
            raise InputError(f"There is no option {name!r}. {suggest(name, known)}")
        return cls(**stated)

    def __post_init__(self) -> None:
        choices = {"format": FORMATS, "decimal": (".", ","), "missing_labels": MISSING_LABELS}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} cannot be {value!r}. {suggest(value, allowed)}")
        if self.labels is not None and self.tags is not None:
            raise InputError("Give either --labels or --tags, not both.")
        if self.test_labels_file is not None and self.labels_file is None:
            raise InputError("--test-labels-file goes with --labels-file.")
        self.label_spellings()
        if self.item is not None and self.sequence is not None:
            raise InputError("Give either --item or --sequence, not both.")
        if not isinstance(cut := self.label_cut or 0, Real) or not math.isfinite(cut):
            raise InputError(f"--label-cut must be a number, such as 0.5, not {cut!r}.")
        if "" in self.tag_separators:
            raise InputError("--tag-separator cannot be empty.")
        if (mark := self.field_separator) is not None and not re.fullmatch('[^"\r\n]+', mark):
            raise InputError(f"--separator cannot be {mark!r}. Give a mark such as ';' or 'tab'.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise InputError(f"{self.encoding!r} is not an encoding, as cp1250 is.") from None

    def or_else(self, usual: Mapping[str, Any]) -> Self:
        """With the `usual` value for each option that is not stated."""
        blank = type(self)()
        unstated = (name for name in usual if getattr(self, name) == getattr(blank, name))
        return replace(self, **{name: usual[name] for name in unstated})

    @property
    def field_separator(self) -> str | None:
        if self.separator in ("tab", "\\t") or (self.separator is None and self.format == "tsv"):
            return "\t"
        return self.separator

    @property
    def tag_separators(self) -> list[str]:
        stated = self.tag_separator
        marks = [stated] if isinstance(stated, str) else stated or []
        return [{"\\n": "\n", "\\t": "\t", "tab": "\t"}.get(mark, mark) for mark in marks]

    def label_spellings(self) -> list[tuple[str, str]]:
        """`label_values` as pairs of a meaning and a way to write it.

        >>> ReadOptions(label_values="yes=x, yes=X, no=").label_spellings()
        [('yes', 'x'), ('yes', 'X'), ('no', '')]
        """
        stated = self.label_values or {}
        if not isinstance(stated, Mapping):
            items = str(stated).split(",")
            pairs = [[part.strip() for part in item.split("=", 1)] for item in items]
        else:
            pairs = [
                [meaning, "" if value is None else str(value)]
                for meaning, values in stated.items()
                for value in (values if isinstance(values, list | tuple) else [values])
            ]
        if any(len(pair) != 2 or pair[0] not in ("yes", "no", "unknown") for pair in pairs):
            raise InputError(
                f"--label-values cannot be {stated!r}. Say how yes, no or unknown is written, "
                "as in yes=1,no=0,unknown=-1 or yes=x,no="
            )
        return [(meaning, value) for meaning, value in pairs]


def labels_xml(path: Path, labels: object) -> Path | None:
    """The Mulan XML file that `labels` names or, without `labels`, the one beside an ARFF file.

    Mulan's ``yeast-train.arff`` and ``yeast-test.arff`` share ``yeast.xml``.
    """
    if isinstance(labels, str | os.PathLike):
        if not os.fspath(labels).lower().endswith(".xml"):
            return None
        stated, beside = Path(labels), path.parent / labels
        return beside if beside.exists() and not stated.exists() else stated
    arff = re.fullmatch(rf"(.+)\.arff{COMPRESSION_SUFFIX}", path.name, re.IGNORECASE)
    if labels is not None or not arff:
        return None
    stems = (arff[1], re.sub(r"[-_.](train|test)$", "", arff[1], flags=re.IGNORECASE))
    siblings = (path.with_name(stem + suffix) for stem in stems for suffix in (".xml", ".XML"))
    return next((sibling for sibling in siblings if sibling.is_file()), None)


def model_files(image_model: str | None) -> list[Path]:
    """The files of an image model that is given as a folder."""
    files = sorted(Path(image_model).glob("*")) if image_model else []
    return [file for file in files if file.is_file()]


def input_files(
    path: FilePath, test: FilePath | None = None, labels: object = None, **options: Any
) -> list[Path]:
    """Every file that `read` would open, but for the pictures: see `reading.picture_files`."""
    labels_files = options.get("labels_file"), options.get("test_labels_file")
    files = (path, test, labels_xml(Path(labels_files[0] or path), labels), *labels_files)
    return [Path(file) for file in files if file] + model_files(options.get("image_model"))
