"""Free text as a sparse bag of words.

A word that several training rows share has a column of its own. Every other word is hashed into
a few spare columns, so a word that first comes in a later task can still be learned. No count
over rows enters a value, since it would tell a task about later ones.
"""

from collections.abc import Sequence
from zlib import crc32

import numpy as np
import polars as pl
from scipy import sparse

# Saved models rely on both of these, and on the hash.
SPARE_COLUMNS = 4096
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}]+"

MOST_WORDS = 20_000  # with a column of their own


def learn_vocabulary(texts: Sequence[str]) -> list[str]:
    """The commonest words that occur in two or more of the texts, sorted.

    >>> learn_vocabulary(["Red sky, red sea", "SKY"])
    ['sky']
    """
    n_texts = _count_words(texts).group_by("word").len().filter(pl.col("len") > 1)
    commonest = n_texts.sort("len", "word", descending=[True, False]).head(MOST_WORDS)
    return sorted(commonest["word"])


def bag_of_words(texts: Sequence[str], vocabulary: Sequence[str]) -> sparse.csr_matrix:
    """1 + ln(count) for each word of each text, of shape (texts, vocabulary + SPARE_COLUMNS)."""
    counts = _count_words(texts)
    column_of = {word: column for column, word in enumerate(vocabulary)}
    for word in counts["word"].unique():
        column_of.setdefault(word, len(vocabulary) + crc32(word.encode()) % SPARE_COLUMNS)
    columns = counts["word"].replace_strict(column_of, default=0, return_dtype=pl.Int32)
    bag = sparse.csr_matrix(
        (counts["len"].to_numpy(), (counts["row"].to_numpy(), columns.to_numpy())),
        shape=(len(texts), len(vocabulary) + SPARE_COLUMNS),
        dtype=np.float32,
    )
    bag.data = 1 + np.log(bag.data)
    return bag


def word_names(column: str, vocabulary: Sequence[str]) -> list[str]:
    spare = (f"#{number}" for number in range(SPARE_COLUMNS))
    return [f"{column}:{word}" for word in (*vocabulary, *spare)]


def _count_words(texts: Sequence[str]) -> pl.DataFrame:
    """The columns row, word and len. Chinese and Japanese have no spaces, so go by character."""
    plain = pl.Series("word", texts, pl.String).str.normalize("NFKC").str.to_lowercase()
    words = plain.str.extract_all(_WORD).to_frame().with_row_index("row")
    return words.explode("word").drop_nulls().group_by("row", "word").len()
