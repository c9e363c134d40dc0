"""Labels in a file of their own, matched to the rows by an identifier or else by position."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.columns import FindRoles, Names, Roles, set_aside
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.labels.selection import Labelled, read_labels, with_features
from dosa.datasets.readers.labels.values import is_label_cell
from dosa.datasets.readers.table import Naming, RawTable, listed, quoted


def read_two_files(path: Path, options: ReadOptions, find_roles: FindRoles) -> Labelled:
    """`options.labels` and `options.tags` speak of the labels file, the rest of the features."""
    for_features = replace(options, labels=None, tags=None)
    second = _read_second(Path(options.labels_file or ""), options)

    def with_identifier(names: Names, naming: Naming) -> Roles:
        roles = find_roles(names, naming)
        key = frozenset(list(_shared(names, naming, second))[:1])
        return replace(roles, unread=roles.unread - key, verbatim=roles.verbatim | key)

    table = read_table(path, for_features, with_identifier, needs_labels=False)
    names = Names(path, table.names)
    shared = _shared(names, table.naming, second)
    is_stated = options.labels is not None or options.tags is not None
    unused = {other for other in shared.values() if not _holds_labels(second, other, options)}
    columns, label_names, Y = read_labels(second, options, unused, all_are_labels=not is_stated)
    key = next((column for column, other in shared.items() if other not in columns), None)
    rows = None if key is None else _join(table, key, second, shared[key])
    if rows is None:
        _check_lengths(table, second)
    table.notes += [f"{second.source.name}: {note}" for note in second.notes]
    raw = names.select(options.text, "--text") + names.select(options.images, "--images")
    left_out = {column for column, other in shared.items() if other in columns}
    left_out |= {key} - {*raw} if key is not None and rows is not None else set()
    left_out |= set_aside(names, options)
    labelled = with_features(table, left_out, [], label_names, Y if rows is None else Y[rows])
    return replace(labelled, is_joined=rows is not None)


def _read_second(path: Path, options: ReadOptions) -> RawTable:
    """All is kept as text: as a number, a long identifier would lose its last digits."""

    def verbatim(names: Names, _: Naming) -> Roles:
        tags = frozenset(names.select(options.tags, "--tags"))
        return Roles(text=tags, verbatim=frozenset(range(len(names.names))) - tags)

    table = read_table(
        path, replace(options, format=None, labels=None), verbatim, needs_labels=False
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
    if column in Names(second.source, second.names).select(options.tags, "--tags"):
        return True
    return len(cells) < len(second) and all(map(is_label_cell, cells - stated))


def _check_lengths(table: RawTable, second: RawTable) -> None:
    if len(table) != len(second):
        raise InputError(
            f"{table.source} has {len(table):,} rows, but {second.source} has {len(second):,}. "
            "Give both the same rows, or an identifier column of the same name."
        )


def _join(table: RawTable, key: int, second: RawTable, other: int) -> np.ndarray | None:
    """The row of `second` for each row, or None if the column agrees but identifies nothing."""
    name, wanted, known = quoted(table.names[key]), table.texts(key), second.texts(other)
    if len(set(known)) < len(known):
        if wanted == known:
            return None
        repeated = Counter(known).most_common(1)[0][0]
        raise second.error(
            known.index(repeated, known.index(repeated) + 1),
            f"{quoted(repeated)} comes again in {name}, the column that matches these rows to "
            f"those of {table.source.name}. Keep one row for each, or rename the column.",
        )
    rows = Names(second.source, known).match(wanted)
    if None in rows:
        row = rows.index(None)
        raise table.error(
            row,
            f"{second.source} has no row whose {name} is {quoted(wanted[row])}. "
            "Add its labels there, or delete this row.",
        )
    if extra := [known[row] for row in np.setdiff1d(np.arange(len(known)), np.array(rows))]:
        second.notes.append(f"Not in {table.source.name}, and passed over: {listed(extra)}.")
    return np.array(rows, int)
