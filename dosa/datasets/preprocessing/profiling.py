"""Deciding, from the training rows alone, what each column becomes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from dosa._numerics.sequences import has_steps
from dosa._utils.errors import InputError
from dosa.datasets.options import IMAGE_MODEL, ReadOptions
from dosa.datasets.preprocessing.images import describe_network
from dosa.datasets.preprocessing.preprocessor import Preprocessor
from dosa.datasets.preprocessing.text import learn_terms
from dosa.datasets.readers.columns import Names
from dosa.datasets.readers.gathering import steps_of
from dosa.datasets.readers.labels import Labelled
from dosa.datasets.readers.pictures import SUFFIXES, picture_paths
from dosa.datasets.readers.spelling import fold, truths
from dosa.datasets.readers.table import RawTable, listed, recode

MOST_CATEGORIES = 100  # of one column
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|idx|index|uid)|(id|unnamed)([\W_\d].*)?|row|no\.?|nr\.?|#)|.*[a-z](Id|ID)"
)
_FEWEST_ROWS_TO_TELL = 5
_REMARKS = {
    "empty": "Left out, being empty in the training rows",
    "identifier": "Left out as identifiers or free text, since hardly a value repeats",
    "index": "No feature, being the index that pandas wrote",
    "barren": "This text yields nothing, since no two rows share a word or a part of one",
    "counter": "Kept, but counting the rows; --ignore identifiers",
    "merged": "Values that differ only in case or spacing were merged in",
    "text": "To learn from the words, name in --text",
    "pictures": "To learn from the pictures, name in --images",
}


def fit_preprocessor(
    labelled: Labelled, examples: np.ndarray, options: ReadOptions
) -> tuple[Preprocessor, list[str]]:
    """The preprocessor that these examples teach, perhaps without any feature, and notes on it."""
    table, rows = labelled.table, steps_of(labelled.table, examples)
    profile = _Profile(table, rows)
    categorical = set(Names.of(table).select(options.categorical, "--categorical"))
    free_text, pictures = _raw_columns(labelled, options)
    plain = [column for column in labelled.features if column not in free_text + pictures]
    is_numeric = {c: table.is_numeric(c) and c not in categorical for c in plain}
    profile.add_numbers([column for column, numeric in is_numeric.items() if numeric])
    texts = [column for column, numeric in is_numeric.items() if not numeric]
    for column, cells in zip(texts, table.columns(texts), strict=True):
        profile.add_text(column, cells[rows], may_be_yes_no=column not in categorical)
    terms = {table.names[column]: learn_terms(table.texts(column, rows)) for column in free_text}
    if barren := [name for name, found in terms.items() if not any(found)]:
        profile.remarks["barren"] = barren
    if index := sorted(table.index_columns.difference(labelled.features)):
        profile.remarks["index"] = [table.names[column] for column in index]
    kinds = sorted(profile.remarks, key=lambda kind: kind in ("text", "pictures"))  # advice last
    notes = [f"{_REMARKS[kind]}: {listed(profile.remarks[kind])}." for kind in kinds]
    columns = sorted(profile.fills)
    # In single precision a fill is the same number whatever type a later file is held in.
    fills = np.clip([profile.fills[column] for column in columns], -3e38, 3e38).astype(np.float32)
    example = "row" if table.lengths is None else "sequence"
    preprocessor = Preprocessor(
        dict(zip((table.names[column] for column in columns), fills.tolist(), strict=True)),
        profile.yes_no,
        profile.categories,
        profile.defaults,
        _layouts(labelled),
        has_header=table.naming != "positions" or table.targets is not None,
        pictures={table.names[c]: _network(table, c, rows, options.image_model) for c in pictures},
        vocabularies={name: words for name, (words, _) in terms.items()},
        ngrams={name: ngrams for name, (_, ngrams) in terms.items()},
        label_names=labelled.label_names,
        labels_at="step" if has_steps(labelled.Y) else example,
    )
    return preprocessor, notes


def _raw_columns(labelled: Labelled, options: ReadOptions) -> tuple[list[int], list[int]]:
    """The columns of free text, and that of pictures."""
    names = Names.of(labelled.table)
    evident = set(labelled.table.text_columns).intersection(labelled.features)
    free_text = sorted(evident.union(names.select(options.text, "--text")))
    pictures = names.select(options.images, "--images")
    if len(pictures) > 1:
        raise InputError("--images takes one column.")
    if not pictures and (options.image_folder or options.image_model):
        raise InputError("--image-folder and --image-model go with --images COLUMN.")
    usable = set(labelled.features).difference(set(free_text).intersection(pictures))
    if taken := [names.names[column] for column in free_text + pictures if column not in usable]:
        raise InputError(
            f"{listed(taken[:1])} can be only one of: labels, left out, --text and --images."
        )
    return free_text, pictures


def _network(table: RawTable, column: int, rows: np.ndarray, model: str | None) -> dict[str, Any]:
    paths = picture_paths(table, column, np.arange(len(table)))
    return describe_network(paths, rows, model or IMAGE_MODEL)


@dataclass
class _Profile:
    table: RawTable
    rows: np.ndarray
    fills: dict[int, float] = field(default_factory=dict)
    yes_no: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add_numbers(self, columns: list[int]) -> None:
        table, rows = self.table, self.rows
        means, is_counter = _means(table, rows), _counters(table, rows)
        for column in columns:
            name = table.names[column]
            if np.isnan(means[column]):
                self.remarks["empty"].append(name)
            elif _IDENTIFIER_NAME.fullmatch(name) and _is_serial(
                next(table.columns([column]))[rows]
            ):
                self.remarks["identifier"].append(name)
            else:
                self.fills[column] = means[column]
                if is_counter[column]:
                    self.remarks["counter"].append(name)

    def add_text(self, column: int, cells: np.ndarray, *, may_be_yes_no: bool) -> None:
        name, (codes, values) = self.table.names[column], self.table.distinct(column, cells)
        counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(values))
        if raw := _raw_kind([values[code] for code in np.flatnonzero(counts)[:100]], counts):
            self.remarks[raw].append(name)
        if not counts.any() or _hardly_repeats(counts):
            self.remarks["identifier" if counts.any() else "empty"].append(name)
            return
        folded: Counter[str] = Counter()
        for code in np.flatnonzero(counts):
            folded[fold(values[code])] += counts[code]
        if len(folded) < np.count_nonzero(counts):
            self.remarks["merged"].append(name)
        default = None
        if sparse.issparse(self.table.cells):
            default = fold(self.table.categories.get(column, ["0"])[0])
        if may_be_yes_no and _is_yes_no(folded) and truths([default or "no"]) == 0:
            self.yes_no.append(name)
            self.fills[column] = np.nanmean(recode(codes, truths(values)))
        elif common := _common(folded):
            self.categories[name] = [value for value in common if value != default]
            if default is not None:
                self.defaults[name] = default
        else:
            self.remarks["identifier"].append(name)


def _means(table: RawTable, rows: np.ndarray) -> np.ndarray:
    """Of every column's present cells; NaN where there are none."""
    sums, n_missing = table.totals(rows)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(sums) / (len(rows) - n_missing)


def _counters(table: RawTable, rows: np.ndarray) -> np.ndarray:
    """Whether each column goes up by one from row to row."""
    if sparse.issparse(table.cells) or len(rows) < _FEWEST_ROWS_TO_TELL:
        return np.zeros(len(table.names), bool)
    sample = rows[:: -(-len(rows) // 20)]
    offsets = table.cells[sample] - sample[:, None].astype(float)
    return (offsets == offsets[0]).all(axis=0)


def _is_serial(cells: np.ndarray) -> bool:
    return not (cells % 1).any() and _hardly_repeats(np.unique(cells, return_counts=True)[1])


def _hardly_repeats(counts: np.ndarray) -> bool:
    return counts.sum() >= _FEWEST_ROWS_TO_TELL and np.count_nonzero(counts) > 0.9 * counts.sum()


def _raw_kind(sample: list[str], counts: np.ndarray) -> str | None:
    """Whether values that seldom repeat look like pictures' names or like sentences."""
    if 2 * np.count_nonzero(counts) <= counts.sum():
        return None
    if 2 * sum(value.lower().endswith(SUFFIXES) for value in sample) > len(sample):
        return "pictures"
    # Some scripts have no spaces, and their letters take three bytes.
    n_words = sum(len(text.split()) + (len(text.encode()) - len(text)) / 6 for text in sample)
    return "text" if n_words >= 3 * len(sample) > 0 else None


def _is_yes_no(values: Collection[str]) -> bool:
    """Two letters such as f and n are categories, although each can mean no."""
    meanings = truths(values)
    are_initials = all(len(value) == 1 and value.isalpha() for value in values)
    return not np.isnan(meanings).any() and (len(set(meanings)) == len(values) or not are_initials)


def _common(counts: Counter[str]) -> list[str]:
    """A value that was seen once teaches nothing about other rows."""
    ranked = sorted(counts, key=lambda value: (-counts[value], value))[:MOST_CATEGORIES]
    return sorted(value for value in ranked if counts[value] > 1)


def _layouts(labelled: Labelled) -> list[list[str]]:
    """All the file's columns, and all but the labels."""
    names, labels = labelled.table.names, set(labelled.label_columns)
    unlabelled = [name for column, name in enumerate(names) if column not in labels]
    return [names, unlabelled] if labels else [names]
