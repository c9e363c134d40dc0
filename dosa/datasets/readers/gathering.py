"""Rows that belong together: those of one item, the steps of one sequence, and groups."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.sequences import as_rows
from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import ReadOptions
from dosa.datasets.readers.columns import Names
from dosa.datasets.readers.table import RawTable, quoted, recode


def gather_rows(
    table: RawTable, options: ReadOptions, features: Collection[int]
) -> tuple[RawTable, np.ndarray | None]:
    """The table with a row for each item or with each sequence's steps in order, if so stated.

    The array gives the new place of each row. It is None if the rows stay as they are.
    """
    names = Names.of(table)
    if table.groups is None and (group := names.one(options.group, "--group")) is not None:
        table = replace(table, groups=table.keys(group))
    item, sequence = names.one(options.item, "--item"), names.one(options.sequence, "--sequence")
    if sequence is None and options.time is not None:
        raise InputError("--time goes with --sequence COLUMN.")
    if (key := sequence if item is None else item) is None:
        return table, None
    if sparse.issparse(table.cells) or table.lengths is not None:
        raise InputError(f"{table.source} is no dense table: give no --item or --sequence.")
    owners, firsts = distinct_keys(table.keys(key))
    if table.groups is not None:
        for row in np.flatnonzero(table.groups != table.groups[firsts][owners])[:1]:
            reason = f"the --group changes within one {quoted(table.names[key])}. Mend it."
            raise table.error(row, reason)
    if item is not None:
        return _merge_items(table, owners, firsts, features), owners
    time = names.one(options.time, "--time")
    times = np.arange(len(table)) if time is None else _times(table, time)
    order = np.lexsort((times, owners))
    for step in np.flatnonzero((np.diff(times[order]) == 0) & (np.diff(owners[order]) == 0))[:1]:
        table.notes.append(
            f"One sequence has two steps at the same time, in {table.place(order[step])} and "
            f"{table.place(order[step + 1])}. Check that no two recordings share a --sequence."
        )
    groups = None if table.groups is None else table.groups[firsts]
    return replace(table.take(order), lengths=np.bincount(owners), groups=groups), order.argsort()


def distinct_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row's key, in order of first occurrence, and the first row of each."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse], np.sort(firsts)


def add_up(cells: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """The largest cells of each owner's rows. So a yes wins over a no, and both over NaN."""
    order = owners.argsort(kind="stable")
    return np.fmax.reduceat(cells[order], np.unique(owners[order], return_index=True)[1])


def steps_of(table: RawTable, examples: np.ndarray) -> np.ndarray:
    """The table's rows that make up these examples, which ascend."""
    if table.lengths is None:
        return examples
    return np.flatnonzero(np.isin(np.arange(table.n_examples), examples).repeat(table.lengths))


def lay_out(table: RawTable, steps: Any, examples: np.ndarray | slice = slice(None)) -> Any:
    """The steps of these examples as sequences: a 3-D array if all of the table's are as long."""
    if table.lengths is None:
        return steps
    if sparse.issparse(steps):
        limits.check_shape(table.source, *steps.shape)
        steps = steps.toarray()
    lengths = table.lengths[examples]
    if not np.ptp(table.lengths):
        return steps.reshape(len(lengths), table.lengths[0], steps.shape[1])
    return as_rows(np.split(steps, lengths.cumsum())[:-1])


def _merge_items(
    table: RawTable, owners: np.ndarray, firsts: np.ndarray, features: Collection[int]
) -> RawTable:
    """An item's rows must agree on its features, but may leave them empty."""
    merged, columns = replace(table.take(firsts), cells=add_up(table.cells, owners)), [*features]
    differs = table.cells[:, columns] < merged.cells[:, columns][owners]
    for row, place in np.argwhere(differs)[:1]:
        raise table.error(
            row,
            f"the rows of this --item differ in the column {quoted(table.names[columns[place]])}. "
            "Mend them, or name the column in --ignore.",
        )
    return merged


def _times(table: RawTable, column: int) -> np.ndarray:
    """Numbers that order the rows as their times do."""
    cells = next(table.columns([column]))
    for row in np.flatnonzero(np.isnan(cells))[:1]:
        raise table.error(row, "the --time is missing. Fill it in, or delete the row.")
    if column not in table.categories:
        return cells
    try:
        with warnings.catch_warnings(action="ignore"):  # that time zones are converted to UTC
            moments = np.array(table.categories[column], "datetime64[us]")
    except ValueError as error:
        raise InputError(
            f"{table.source}: --time takes numbers, or times such as 2024-01-31 09:30:00 "
            f"({error}). If the rows are in order, name the column in --ignore instead."
        ) from None
    return recode(cells, np.unique(moments, return_inverse=True)[1])
