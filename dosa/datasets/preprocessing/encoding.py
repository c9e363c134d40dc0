"""Applying what was learned of the columns to a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from dosa.datasets import limits
from dosa.datasets.preprocessing.images import embed_again
from dosa.datasets.preprocessing.learned import LearnedColumns
from dosa.datasets.preprocessing.text import bag_of_terms
from dosa.datasets.readers.pictures import picture_paths
from dosa.datasets.readers.spelling import fold, truths
from dosa.datasets.readers.table import RawTable, SparsePile, listed, quoted, recode


def encode(
    fitted: LearnedColumns, table: RawTable, rows: np.ndarray, located: list[int], *, consume: bool
) -> tuple[Any, list[str]]:
    """The features of these rows, and notes. `located` has the place of each of fitted.columns."""
    place_of, parts = dict(zip(fitted.columns, located, strict=True)), []
    for name, network in fitted.pictures.items():
        parts.append(embed_again(picture_paths(table, place_of[name], rows), network))
    for name, vocabulary in fitted.vocabularies.items():
        texts = table.texts(place_of[name], rows)
        parts.append(bag_of_terms(texts, vocabulary, fitted.ngrams.get(name)))
    encoder = _CellEncoder(fitted, table, rows, np.array(located[: len(located) - len(parts)], int))
    X = encoder.csr() if sparse.issparse(table.cells) else encoder.dense(consume=consume)
    if parts and (sparse.issparse(X) or fitted.vocabularies):
        X = sparse.hstack([sparse.csr_matrix(part) for part in (X, *parts)], "csr")
    elif parts:
        X = np.hstack([X, *parts])
    return X, encoder.notes()


class _CellEncoder:
    """Numbers and categories. Numeric columns are copied in blocks; the rest are derived."""

    def __init__(
        self, fitted: LearnedColumns, table: RawTable, rows: np.ndarray, located: np.ndarray
    ) -> None:
        self.fitted, self.table, self.rows = fitted, table, rows
        self.names = list(fitted.numeric)
        self.fills = np.array(list(fitted.numeric.values()), float)
        self.numeric, self.categorical = np.split(located, [len(self.names)])
        self.is_worded = ~np.array(list(map(table.is_numeric, self.numeric.tolist())), bool)
        self.shape = len(rows), len(self.names) + sum(map(len, fitted.categories.values()))
        self.dtype = np.promote_types(table.cells.dtype, np.float32)
        self.n_filled = np.zeros(len(self.names), int)
        self.unseen: list[str] = []

    def dense(self, *, consume: bool) -> np.ndarray:
        limits.check_shape(self.table.source, *self.shape)
        cells, derived = self.table.cells, self._derived()
        if consume and cells.dtype == self.dtype and self.shape[1] <= cells.shape[1]:
            # The rows ascend and are no wider than before, so writing never overtakes reading.
            derived = iter(list(derived))
            X = cells.reshape(-1)[: self.shape[0] * self.shape[1]].reshape(self.shape)
        else:
            X = np.empty(self.shape, self.dtype)
        for place, block in self.table.blocks(self.rows):
            numbers = block[:, self.numeric].astype(self.dtype)
            numbers[:, self.is_worded] = 0
            rows, columns = np.isnan(numbers).nonzero()
            numbers[rows, columns] = self._fill(place.start + rows, columns)
            X[place, : len(self.names)] = numbers
            X[place, len(self.names) :] = 0
        for column, rows, values in derived:
            X[rows, column] = values
        return X

    def csr(self) -> sparse.csr_matrix:
        copied = np.flatnonzero((self.numeric >= 0) & ~self.is_worded)
        selection = sparse.csr_matrix(
            (np.ones(len(copied), self.dtype), (self.numeric[copied], copied)),
            shape=(len(self.table.names), self.shape[1]),
        )
        derived = sparse.csr_matrix(self.shape, dtype=self.dtype)
        if parts := [np.broadcast_arrays(*part) for part in self._derived()]:
            columns, rows, values = map(np.concatenate, zip(*parts, strict=True))
            derived = sparse.csr_matrix((values, (rows, columns)), self.shape, self.dtype)
        pile = SparsePile()
        for place, block in self.table.blocks(self.rows):
            numbers = block @ selection
            missing = np.flatnonzero(np.isnan(numbers.data))
            rows = place.start + np.searchsorted(numbers.indptr, missing, side="right") - 1
            numbers.data[missing] = self._fill(rows, numbers.indices[missing])
            pile.add((numbers + derived[place]).sorted_indices())
        return pile.matrix(self.shape[1])

    def notes(self) -> list[str]:
        notes = []
        if self.n_filled.any():
            names = listed([self.names[place] for place in np.flatnonzero(self.n_filled)])
            total = self.n_filled.sum()
            notes.append(f"{total} missing cell(s) were filled with the training mean, in {names}.")
        if self.unseen:
            shown = listed(self.unseen)
            notes.append(
                f"Categories that are rare or absent in training count as missing: {shown}."
            )
        if self.table.naming == "indices":
            known = np.concatenate([self.numeric, self.categorical])
            if len(new := np.setdiff1d(np.arange(len(self.table.names)), known)):
                shown = listed([self.table.names[column] for column in new])
                notes.append(f"Not among the model's features, and passed over: {shown}.")
        return notes

    def _fill(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        for cell in np.flatnonzero(np.isnan(self.fills[places]))[:1]:
            name = quoted(self.names[places[cell]])
            reason = f"{name} is missing, and this model has learned no value to fill it with."
            raise self.table.error(self.rows[rows[cell]], reason)
        np.add.at(self.n_filled, places, 1)
        return self.fills[places]

    def _derived(self) -> Iterator[tuple[Any, np.ndarray, Any]]:
        """The cells that are not zero, as columns, rows and values."""
        yield from self._worded()
        start = len(self.names)
        columns = self.table.columns(self.categorical.tolist())
        for (name, known), index, cells in zip(
            self.fitted.categories.items(), self.categorical, columns, strict=True
        ):
            cells = cells[self.rows] if index >= 0 else np.zeros(len(self.rows))
            codes, values = self.table.distinct(index, cells)
            place_of = {value: start + place for place, value in enumerate(known)}
            if name in self.fitted.defaults:
                place_of[self.fitted.defaults[name]] = -1
            places = recode(codes, [place_of.get(fold(value), np.nan) for value in values])
            self._note_unseen(name, codes, values, places)
            rows = np.flatnonzero(places >= 0)
            yield places[rows].astype(int), rows, 1
            start += len(known)

    def _worded(self) -> Iterator[tuple[Any, np.ndarray, Any]]:
        places, yes_no = np.flatnonzero(self.is_worded), set(self.fitted.yes_no)
        indices = self.numeric[places].tolist()
        for place, index, cells in zip(places, indices, self.table.columns(indices), strict=True):
            name, codes, values = self.names[place], cells[self.rows], self.table.categories[index]
            numbers = recode(codes, truths(values))
            if name not in yes_no:
                for row in np.flatnonzero(np.isnan(numbers) & ~np.isnan(codes))[:1]:
                    shown = self.table.shown(index, codes[row])
                    reason = f"{quoted(name)} was learned as a number, but holds the text {shown}."
                    raise self.table.error(self.rows[row], reason)
            self._note_unseen(name, codes, values, numbers)
            missing = np.flatnonzero(np.isnan(numbers))
            numbers[missing] = self._fill(missing, np.full(len(missing), place))
            rows = np.flatnonzero(numbers)
            yield place, rows, numbers[rows]

    def _note_unseen(
        self, name: str, codes: np.ndarray, values: list[str], meanings: np.ndarray
    ) -> None:
        unseen = np.unique(codes[np.isnan(meanings) & ~np.isnan(codes)])
        self.unseen += [f"{name}={values[int(code)]}" for code in unseen]
