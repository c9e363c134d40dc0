"""Free text as a sparse bag of words and of the character n-grams within them.

A word or n-gram that several training rows share has a column of its own. Every other word is
hashed into a few spare columns, so a word that first comes in a later task can still be learned.
No count over rows enters a value, since it would tell a task about later ones.
"""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl
from scipy import sparse

# Saved models rely on all of these, and on the hash.
SPARE_COLUMNS = 4096
_LONGEST_NGRAM = 4
_WORD = r"[\p{L}\p{N}_]\w*|\p{S}"  # a symbol, such as an emoji, is a word too
_WORD_WITHOUT_NGRAMS = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}\p{Hiragana}\p{Katakana}]+"

MOST_TERMS = 20_000  # words with a column of their own, and as many n-grams


def learn_terms(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """The commonest words and n-grams that occur in two or more of the texts, sorted.

    >>> learn_terms(["Red sky, red sea", "SKY"])
    (['sky'], [' sky', 'sky '])
    """
    counts, words = _count_words(texts, _WORD)
    ngram_counts, ngrams = _count_ngrams(words)
    return _commonest(counts, words), _commonest(counts @ ngram_counts, ngrams)


def bag_of_terms(
    texts: Sequence[str], vocabulary: Sequence[str], ngrams: Sequence[str] | None
) -> sparse.csr_matrix:
    """1 + ln(count) for each of the `vocabulary`, of the spare columns and of the `ngrams`.

    `ngrams` is None for a preprocessor of release 0.2.0, which cut words by an older rule.
    """
    counts, words = _count_words(texts, _WORD_WITHOUT_NGRAMS if ngrams is None else _WORD)
    own = {word: column for column, word in enumerate(vocabulary)}
    columns = [own.get(word, len(own) + crc32(word.encode()) % SPARE_COLUMNS) for word in words]
    entries = np.ones(len(words), np.float32), (np.arange(len(words)), np.array(columns, int))
    terms = sparse.csr_matrix(entries, shape=(len(words), len(own) + SPARE_COLUMNS))
    if ngrams:
        terms = sparse.hstack([terms, _count_ngrams(words, ngrams)[0]], "csr")
    bag = (counts @ terms).sorted_indices()
    bag.data = 1 + np.log(bag.data)
    return bag


def term_names(column: str, vocabulary: Sequence[str], ngrams: Sequence[str]) -> list[str]:
    """An n-gram has a star at each end that is not the end of a word, as in ``plot:wiz*``."""
    spare = (f"#{number}" for number in range(SPARE_COLUMNS))
    parts = (f"*{ngram}*".replace("* ", "").replace(" *", "") for ngram in ngrams)
    starred = (part if "*" in part else f"[{part}]" for part in parts)  # a whole, short word
    return [f"{column}:{term}" for term in (*vocabulary, *spare, *starred)]


def _count_words(texts: Sequence[str], pattern: str) -> tuple[sparse.csr_matrix, list[str]]:
    """The counts, of shape (texts, distinct words), and those words."""
    plain = pl.Series("word", texts, pl.String).str.normalize("NFKC").str.to_lowercase()
    found = plain.str.extract_all(pattern).to_frame().with_row_index().explode("word").drop_nulls()
    words = found["word"].unique().sort()
    places = found["index"].to_numpy(), found["word"].cast(pl.Enum(words)).to_physical().to_numpy()
    entries = np.ones(len(found), np.float32), places
    return sparse.csr_matrix(entries, shape=(len(texts), len(words))), words.to_list()


def _count_ngrams(words: list[str], known: Sequence[str] | None = None) -> tuple[Any, list[str]]:
    """The counts, of shape (words, n-grams), and those n-grams: the `known` ones, or else all.

    ASCII has so few letters that its shorter n-grams would double the work and say nothing more.
    """
    from sklearn.feature_extraction.text import CountVectorizer  # slow to import

    cutter = CountVectorizer(analyzer="char_wb", ngram_range=(1, _LONGEST_NGRAM), lowercase=False)
    cut = cutter.build_analyzer()

    def ngrams_of(word: str) -> list[str]:
        return [gram for gram in cut(word) if len(gram) == _LONGEST_NGRAM or not gram.isascii()]

    if known is None and not any(map(ngrams_of, words)):
        return sparse.csr_matrix((len(words), 0)), []
    counter = CountVectorizer(analyzer=ngrams_of, vocabulary=known, dtype=np.float32)
    return counter.fit_transform(words), counter.get_feature_names_out().tolist()


def _commonest(counts: sparse.csr_matrix, terms: list[str]) -> list[str]:
    """`terms` are sorted, so ties go by the alphabet."""
    n_texts = counts.getnnz(axis=0)
    commonest = np.sort(np.argsort(-n_texts, kind="stable")[:MOST_TERMS])
    return [terms[column] for column in commonest if n_texts[column] > 1]
