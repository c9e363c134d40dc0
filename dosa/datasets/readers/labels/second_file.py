"""Labels in a file of their own, matched to the rows by an identifier or else by position."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.columns import Names, Roles, with_labels
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.gathering import add_up, distinct_keys, lay_out
from dosa.datasets.readers.labels.selection import (
    Labelled,
    read_labels,
    unused_columns,
    with_features,
)
from dosa.datasets.readers.labels.values import is_label_cell
from dosa.datasets.readers.table import Naming, RawTable, listed, quoted


def read_two_files(
    path: Path,
    options: ReadOptions,
    find_roles: Callable[[Names, Naming, ReadOptions], Roles],
    wanted: Sequence[str] = (),
) -> Labelled:
    """`options.labels` and `options.tags` speak of the labels file, the rest of the features.

    The column of groups may be in either file.
    """
    second = _read_second(Path(options.labels_file or ""), options)
    options = with_labels(options, Names.of(second), wanted)
    group = Names.of(second).get(options.group) if isinstance(options.group, str) else None
    own = replace(options, labels=None, tags=None, group=options.group if group is None else None)

    def with_identifier(names: Names, naming: Naming) -> Roles:
        roles = find_roles(names, naming, own)
        key = frozenset(list(_shared(names, naming, second))[:1])
        return replace(roles, unread=roles.unread - key, verbatim=roles.verbatim | key)

    table = read_table(path, own, with_identifier, needs_labels=False)
    names = Names.of(table)
    shared = _shared(names, table.naming, second)
    is_stated = options.labels is not None or options.tags is not None
    unused = {other for other in shared.values() if not _holds_labels(second, other, options)}
    unused |= second.index_columns.union(() if group is None else [group])
    columns, label_names, Y = read_labels(second, options, unused, all_are_labels=not is_stated)
    key = next((column for column, other in shared.items() if other not in columns), None)
    is_joined = key is not None and _identifies(table, key, second, shared[key])
    raw = names.select(options.text, "--text") + names.select(options.images, "--images")
    left_out = {column for column, other in shared.items() if other in (*columns, group)}
    left_out |= unused_columns(table, own)
    if key is not None and is_joined:
        rows, Y = _join(table, key, second, shared[key], Y, options)
        left_out |= {key} - {*raw}
    else:
        rows, Y = _pair_by_position(table, second), lay_out(second, Y)
    if group is not None:
        for row in np.flatnonzero(rows < 0)[:1]:
            raise table.error(row, f"{second.source} has no --group for this row. Add it there.")
        table.groups = second.keys(group)[rows]
    table.notes += [f"{second.source.name}: {note}" for note in second.notes]
    return replace(with_features(table, left_out, [], label_names, Y), is_joined=is_joined)


def _read_second(path: Path, options: ReadOptions) -> RawTable:
    """All is kept as text: as a number, a long identifier would lose its last digits."""

    def verbatim(names: Names, _: Naming) -> Roles:
        tags = frozenset(names.select(options.tags, "--tags"))
        return Roles(text=tags, verbatim=frozenset(range(len(names.names))))

    table = read_table(
        path, replace(options, format=None, labels=None, group=None), verbatim, needs_labels=False
    )
    if table.names[0] == "feature1" and table.naming == "positions":  # a bare matrix
        table.names = [f"label{number}" for number in range(1, len(table.names) + 1)]
    return table


def _shared(names: Names, naming: Naming, second: RawTable) -> dict[int, int]:
    """The columns of both files, the likeliest identifier first. A bare index comes last."""
    if naming != "names" or second.naming != "names":
        return {}
    pairs = [(c, other) for other, c in enumerate(names.match(second.names)) if c is not None]

    def doubt(pair: tuple[int, int]) -> tuple[int, bool]:
        return -len(set(second.texts(pair[1]))), second.names[pair[1]].lower().startswith("unnamed")

    return dict(sorted(pairs, key=doubt))


def _holds_labels(second: RawTable, column: int, options: ReadOptions) -> bool:
    """Whether a column that both files have is a label, and so must not be a feature."""
    cells = set(second.texts(column))
    stated = {text for _, text in options.label_spellings()}
    if column in Names.of(second).select(options.tags, "--tags"):
        return True
    return len(cells) < len(second) and all(map(is_label_cell, cells - stated))


def _identifies(table: RawTable, key: int, second: RawTable, other: int) -> bool:
    """A column that repeats its values, and is the same in both files, identifies nothing."""
    known = second.texts(other)
    return len(set(known)) == len(known) or table.texts(key) != known


def _pair_by_position(table: RawTable, second: RawTable) -> np.ndarray:
    if table.n_examples != second.n_examples:
        raise InputError(
            f"{table.source} has {table.n_examples:,} rows, but {second.source} has "
            f"{second.n_examples:,}. Give both the same rows, or an identifier column of the "
            "same name."
        )
    return np.arange(second.n_examples)


def _join(
    table: RawTable, key: int, second: RawTable, other: int, Y: np.ndarray, options: ReadOptions
) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `table`, its first row in `second` or -1, and its labels."""
    name, wanted, keys = quoted(table.names[key]), table.texts(key), second.texts(other)
    owners, firsts = distinct_keys(np.array(keys))
    if options.tags is None and options.item is None:
        for row in np.setdiff1d(np.arange(len(keys)), firsts)[:1]:
            raise second.error(
                row,
                f"{quoted(keys[row])} comes again in {name}, the column that matches these rows "
                f"to those of {table.source.name}. If an item's rows add up, give --item {name}; "
                "if the column identifies nothing, rename it.",
            )
    known = [keys[row] for row in firsts]
    found = np.array([-1 if at is None else at for at in Names(second.source, known).match(wanted)])
    Y = add_up(Y, owners)[found]
    if (absent := np.flatnonzero(found < 0)).size:
        if options.missing_labels == "refuse":
            raise table.error(
                absent[0],
                f"{second.source} has no row whose {name} is {quoted(wanted[absent[0]])}. Add its "
                "labels there, or say what that means with --missing-labels no or unknown.",
            )
        Y = Y.astype(np.float32) if options.missing_labels == "unknown" else Y
        Y[absent] = np.nan if options.missing_labels == "unknown" else 0
        second.notes.append(
            f"The labels of {len(absent)} absent row(s) are {options.missing_labels!r}."
        )
    if extra := [known[at] for at in np.setdiff1d(np.arange(len(known)), found)]:
        second.notes.append(f"Not in {table.source.name}, and passed over: {listed(extra)}.")
    return np.where(found < 0, -1, firsts[found]), Y
