"""What a user may state about a file. This module imports nothing heavy."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from dosa._utils.errors import InputError, suggest

FilePath = str | os.PathLike[str]
Columns = str | int | Sequence[str | int]

FORMATS = ("arff", "csv", "tsv", "parquet", "mat", "libsvm", "xc")
MISSING_LABELS = ("refuse", "no", "unknown")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `dosa.datasets.read`, which describes them."""

    labels: Columns | os.PathLike[str] | None = None
    tags: str | int | None = None
    tag_separator: str | None = None
    ignore: Columns | None = None
    categorical: Columns | None = None
    missing_labels: str = "refuse"
    format: str | None = None
    header: bool | None = None
    separator: str | None = None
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
        if self.tag_separator == "":
            raise InputError("--tag-separator cannot be empty.")
        if (mark := self.field_separator) is not None and (len(mark) != 1 or mark in '"\r\n'):
            raise InputError(f"--separator must be one character or 'tab', not {mark!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise InputError(f"{self.encoding!r} is not an encoding, as cp1250 is.") from None

    @property
    def field_separator(self) -> str | None:
        if self.separator in ("tab", "\\t") or (self.separator is None and self.format == "tsv"):
            return "\t"
        return self.separator


def labels_xml(path: Path, labels: object) -> Path | None:
    """The Mulan XML file that `labels` names or, without `labels`, the one beside an ARFF file.

    Mulan's ``yeast-train.arff`` and ``yeast-test.arff`` share ``yeast.xml``.
    """
    if isinstance(labels, str | os.PathLike):
        if not os.fspath(labels).lower().endswith(".xml"):
            return None
        stated, beside = Path(labels), path.parent / labels
        return beside if beside.exists() and not stated.exists() else stated
    arff = re.fullmatch(r"(.+)\.arff(\.gz|\.bz2)?", path.name, re.IGNORECASE)
    if labels is not None or not arff:
        return None
    stems = (arff[1], re.sub(r"[-_.](train|test)$", "", arff[1], flags=re.IGNORECASE))
    siblings = (path.with_name(stem + suffix) for stem in stems for suffix in (".xml", ".XML"))
    return next((sibling for sibling in siblings if sibling.is_file()), None)


def input_files(path: FilePath, test: FilePath | None = None, labels: object = None) -> list[Path]:
    """Every file that `read` would open."""
    return [Path(file) for file in (path, test, labels_xml(Path(path), labels)) if file]
