"""Telling a table's labels from its features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions, labels_xml
from dosa.datasets.readers.columns import Names, set_aside, stated_labels, with_labels
from dosa.datasets.readers.gathering import lay_out
from dosa.datasets.readers.labels.tags import read_tags
from dosa.datasets.readers.labels.values import read_label_cells
from dosa.datasets.readers.mulan import read_label_names
from dosa.datasets.readers.table import RawTable, listed


@dataclass(frozen=True)
class Labelled:
    """A table, the columns that are its features, and its labels.

    `Y` has a row for each example. It is int8, or float32 with NaN where cells are unknown.
    `is_joined` says that it came from a second file, by an identifier.
    """

    table: RawTable
    features: list[int]
    label_columns: list[int]
    label_names: list[str]
    Y: np.ndarray
    is_joined: bool = False


def label(table: RawTable, options: ReadOptions, wanted: Sequence[str] = ()) -> Labelled:
    """Columns with the `wanted` names are the labels, in place of what --labels says."""
    if table.targets is None and table.tag_column is None:
        options = with_labels(options, Names.of(table), wanted)
    ignored = unused_columns(table, options)
    columns, label_names, Y = read_labels(table, options, ignored)
    return with_features(table, ignored.union(columns), columns, label_names, Y)


def unused_columns(table: RawTable, options: ReadOptions) -> set[int]:
    """--group names none of the columns if the groups came from elsewhere."""
    own = options if table.groups is None else replace(options, group=None)
    return set(set_aside(Names.of(table), own))


def read_labels(
    table: RawTable, options: ReadOptions, ignored: set[int], *, all_are_labels: bool = False
) -> tuple[list[int], list[str], np.ndarray]:
    """The columns that hold the labels, the labels' names, and Y."""
    names = Names.of(table)
    if (targets := table.targets) is not None:
        if options.tags is not None or (options.labels is not None and table.naming == "indices"):
            raise InputError(f"{table.source} keeps its labels apart: give no --labels or --tags.")
        Y = read_label_cells(targets, range(len(targets.names)), options, table.notes)
        return [], targets.names, lay_out(targets, Y)
    tags = options.tags
    if tags is None and options.labels is None and table.tag_column is not None:
        tags = table.tag_column + 1
    if tags is not None:
        columns = names.select(tags, "--tags")
        if not columns or ignored.intersection(columns):
            raise InputError("--tags takes columns that no other option, such as --ignore, names.")
        return columns, *read_tags(table, columns, options)
    everything = range(len(table.names))
    stated = everything if all_are_labels else _label_columns(table, names, options, ignored)
    columns = [column for column in stated if column not in ignored]
    Y = read_label_cells(table, columns, options, table.notes)
    return columns, [table.names[column] for column in columns], Y


def with_features(
    table: RawTable,
    left_out: Collection[int],
    columns: list[int],
    label_names: list[str],
    Y: np.ndarray,
) -> Labelled:
    features = [column for column in range(len(table.names)) if column not in left_out]
    if not features or not label_names:
        raise InputError(
            f"{table.source} gives {len(features)} feature(s) and {len(label_names)} label(s), "
            "but both are needed. Check --labels and --ignore."
        )
    return Labelled(table, features, columns, label_names, Y)


def _label_columns(
    table: RawTable, names: Names, options: ReadOptions, ignored: set[int]
) -> list[int]:
    """The user's word comes first, then an XML file beside the data, then the file itself."""
    stated = options.labels
    if xml := labels_xml(table.source, stated):
        return _listed_columns(table, names, xml)
    if stated is None:
        if table.label_columns is None:
            raise InputError(
                f"{table.source} does not say which of its columns are labels. Give --labels "
                "(first:N, last:N, a list of names or an XML file), --tags COLUMN or "
                f"--labels-file. The columns end with {listed(table.names[-20:], 20)}."
            )
        return table.label_columns
    return stated_labels(names, options, ignored)


def _listed_columns(table: RawTable, names: Names, xml: Path) -> list[int]:
    wanted, columns = read_label_names(xml), set()
    for name, column in zip(wanted, names.match(wanted), strict=True):
        if column is None:
            raise names.absent(name, f"which {xml} lists")
        columns.add(column)
    if table.label_columns not in (None, sorted(columns)):
        table.notes.append(f"The labels are those of {xml.name}; the relation's -C disagrees.")
    return sorted(columns)
