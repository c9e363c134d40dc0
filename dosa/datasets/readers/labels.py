"""Telling a table's labels from its features, and reading them as 0 and 1."""

import re
from collections import Counter
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from scipy import sparse

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions, labels_xml
from dosa.datasets.readers.columns import Names
from dosa.datasets.readers.mulan import read_label_names
from dosa.datasets.readers.table import LIST_SEPARATOR, Table, listed, quoted, recode
from dosa.datasets.readers.words import fold, truths


@dataclass(frozen=True)
class Labelled:
    """A table, the columns that are its features, and its labels.

    `Y` is int8, or float32 with NaN where cells are unknown.
    """

    table: Table
    features: list[int]
    label_columns: list[int]
    label_names: list[str]
    Y: np.ndarray


def label(table: Table, options: ReadOptions) -> Labelled:
    names = Names(table.source, table.names)
    ignored = set(names.select(options.ignore, "--ignore"))
    if table.targets is not None:
        if options.labels is not None or options.tags is not None:
            raise InputError(f"{table.source} keeps its labels apart: give no --labels or --tags.")
        columns, label_names = [], table.targets.names
        Y = _read_columns(table.targets, list(range(len(label_names))), options, table.notes)
    elif options.tags is not None:
        columns = names.select(options.tags, "--tags")
        if len(columns) != 1 or columns[0] in ignored:
            raise InputError("--tags takes one column, which --ignore must not name.")
        label_names, Y = _read_tags(table, columns[0], options.tag_separator)
    else:
        stated = _label_columns(table, names, options, ignored)
        columns = [column for column in stated if column not in ignored]
        label_names = [table.names[column] for column in columns]
        Y = _read_columns(table, columns, options, table.notes)
    left_out = ignored.union(columns)
    features = [column for column in range(len(table.names)) if column not in left_out]
    if not features or not label_names:
        raise InputError(
            f"{table.source} gives {len(features)} feature(s) and {len(label_names)} label(s), "
            "but both are needed. Check --labels and --ignore."
        )
    return Labelled(table, features, columns, label_names, Y)


def _label_columns(
    table: Table, names: Names, options: ReadOptions, ignored: set[int]
) -> list[int]:
    """The user's word comes first, then an XML file beside the data, then the file itself."""
    stated = options.labels
    if xml := labels_xml(table.source, stated):
        return _listed_columns(table, names, xml)
    if stated is None:
        if table.label_columns is None:
            raise InputError(
                f"{table.source} does not say which of its columns are labels. Give --labels "
                "(first:N, last:N, a list of names or an XML file) or --tags COLUMN. "
                f"The columns end with {listed(table.names[-20:], 20)}."
            )
        return table.label_columns
    if end := re.fullmatch(r"\s*(first|last)\s*:\s*(\d{1,9})\s*", str(stated), re.IGNORECASE):
        kept, count = [c for c in range(len(table.names)) if c not in ignored], int(end[2])
        if not 0 < count < len(kept):
            raise InputError(
                f"--labels {stated}: {table.source} has {len(kept)} column(s), and at least one "
                "must be a label and one a feature."
            )
        return kept[:count] if end[1].lower() == "first" else kept[-count:]
    return names.select(str(stated) if isinstance(stated, PathLike) else stated, "--labels")


def _listed_columns(table: Table, names: Names, xml: Path) -> list[int]:
    wanted, columns = read_label_names(xml), set()
    for name, column in zip(wanted, names.match(wanted), strict=True):
        if column is None:
            raise names.absent(name, f"which {xml} lists")
        columns.add(column)
    if table.label_columns not in (None, sorted(columns)):
        table.notes.append(f"The labels are those of {xml.name}; the relation's -C disagrees.")
    return sorted(columns)


def _read_columns(
    table: Table, columns: list[int], options: ReadOptions, notes: list[str]
) -> np.ndarray:
    limits.check_shape(table.source, len(table), len(columns))
    unknown = options.missing_labels == "unknown"
    Y = np.zeros((len(table), len(columns)), np.float32 if unknown else np.int8, order="F")
    first_of: dict[int, tuple[int, str]] = {}  # where 0 and -1 first stand
    n_missing = 0
    for place, (column, cells) in enumerate(zip(columns, table.columns(columns), strict=True)):
        name, missing, values = quoted(table.names[column]), np.isnan(cells), cells
        if texts := table.categories.get(column):
            signs = [{"-1": -1, "+1": 1}.get(fold(text), np.nan) for text in texts]
            values = recode(cells, np.fmin(truths(texts), signs))
        if (stray := ~missing & (values != 0) & (abs(values) != 1)).any():
            raise table.error(
                row := int(stray.argmax()),
                f"the label {name} holds {table.shown(column, cells[row])}. A label is 0/1, -1/+1, "
                "yes/no or true/false; multi-class and numeric targets are not supported.",
            )
        if missing.any() and options.missing_labels == "refuse":
            raise table.error(
                int(missing.argmax()),
                f"the label {name} is missing. Fill it in, or say what such a cell means with "
                "--missing-labels no or --missing-labels unknown.",
            )
        for value in (0, -1):
            if value not in first_of and (values == value).any():
                first_of[value] = int((values == value).argmax()), name
        n_missing += missing.sum()
        Y[:, place] = np.where(missing, np.nan if unknown else 0, values == 1)
    if len(first_of) == 2:
        row, name = first_of[-1]
        reason = f"the label {name} holds -1, but other label cells hold 0. Use one of them for no."
        raise table.error(row, reason)
    if n_missing:
        notes.append(f"{n_missing} missing label cell(s) count as {options.missing_labels!r}.")
    return Y


def _read_tags(table: Table, column: int, separator: str | None) -> tuple[list[str], np.ndarray]:
    codes, texts = table.distinct(column, next(table.columns([column])))
    used, text_of_row = np.unique(np.nan_to_num(codes, nan=-1).astype(int), return_inverse=True)
    cells = [texts[code] if code >= 0 else "" for code in used]
    separator = separator or _find_tag_separator(table, cells, text_of_row)
    tag_lists = [_split_tags(cell, separator) for cell in cells]
    spellings: Counter[str] = Counter()
    for tags, count in zip(tag_lists, np.bincount(text_of_row), strict=True):
        spellings.update(dict.fromkeys(tags, count))
    if all(re.fullmatch(r"-?\d+(\.\d+)?", tag) for tag in spellings) and "." in "".join(spellings):
        raise InputError(
            f"{table.source}: the column {quoted(table.names[column])} holds numbers, not tags. "
            "Numeric targets are not supported."
        )
    commonest = {fold(tag): tag for tag, _ in reversed(spellings.most_common())}
    if len(commonest) < len(spellings):
        merged = [tag for tag in spellings if commonest[fold(tag)] != tag]
        table.notes.append(f"Tags were merged with another spelling: {listed(merged)}.")
    place_of = {key: place for place, key in enumerate(sorted(commonest))}
    limits.check_shape(table.source, len(table), len(place_of))
    places = [place_of[fold(tag)] for tags in tag_lists for tag in tags]
    parts = (np.ones(len(places), bool), places, np.cumsum([0, *map(len, tag_lists)]))
    Y = sparse.csr_matrix(parts, shape=(len(cells), len(place_of)))[text_of_row].toarray()
    return [commonest[key] for key in place_of], Y.view(np.int8)


def _find_tag_separator(table: Table, cells: list[str], text_of_row: np.ndarray) -> str:
    holders = {
        mark: [index for index, cell in enumerate(cells) if mark in cell]
        for mark in (LIST_SEPARATOR, ",", ";", "|", " ")
    }
    found = [mark for mark, indices in holders.items() if indices and mark != " "]
    if LIST_SEPARATOR in found or len(found) == 1:
        return found[0]
    if not found and not holders[" "]:
        return ","
    example = min((holders[mark] for mark in found or " "), key=len)[0]
    doubt = " or ".join(map(repr, found)) or "spaces, or not at all"
    raise table.error(
        int((text_of_row == example).argmax()),
        f"tags such as {quoted(cells[example])} may be separated by {doubt}. "
        "State the --tag-separator.",
    )


def _split_tags(cell: str, separator: str) -> list[str]:
    if cell[:1] + cell[-1:] in ("[]", "{}"):  # a list as Python, JSON or PostgreSQL prints it
        tags = [tag.strip().strip("'\"") for tag in cell[1:-1].split(separator)]
    else:
        tags = cell.replace(LIST_SEPARATOR, separator).split(separator)
    return [" ".join(tag.split()) for tag in tags if tag.strip()]
