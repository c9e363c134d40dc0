"""Free text as a sparse bag of words and of the character n-grams within them.

A word or n-gram that several training rows share has a column of its own. Every other word is
hashed into a few spare columns, so a word that first comes in a later task can still be learned.
No count over rows enters a value, since it would tell a task about later ones.
"""

from collections.abc import Sequence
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

_Counts = tuple[sparse.csr_matrix, list[str]]  # of shape (texts or words, terms), and those terms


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


def _count_words(texts: Sequence[str], pattern: str) -> _Counts:
    plain = pl.Series(texts, dtype=pl.String).str.normalize("NFKC").str.to_lowercase()
    return _count(_matches(plain, pattern), len(texts))


def _count_ngrams(words: list[str], known: Sequence[str] | None = None) -> _Counts:
    """ASCII has so few letters that its shorter n-grams would double the work and say no more."""
    letters = _matches(" " + pl.Series(words, dtype=pl.String) + " ", ".")
    word, term, found = pl.col("index"), pl.col("term"), []
    for n in range(1, _LONGEST_NGRAM + 1):
        ngram = pl.concat_str(term.shift(-later) for later in range(n))
        is_kept = (n == _LONGEST_NGRAM) | (term.str.len_bytes() > n)
        found.append(letters.with_columns(term=ngram).filter(is_kept, word == word.shift(1 - n)))
    return _count(pl.concat(found), len(words), known)


def _matches(texts: pl.Series, pattern: str) -> pl.DataFrame:
    """Each match as a `term`, with the `index` of its text."""
    return texts.str.extract_all(pattern).to_frame("term").with_row_index().explode("term")


def _count(found: pl.DataFrame, n_rows: int, known: Sequence[str] | None = None) -> _Counts:
    """Of the `known` terms, or else of all."""
    terms = found["term"].drop_nulls().unique().sort().to_list() if known is None else [*known]
    found = found.cast({"term": pl.Enum(terms)}, strict=False).drop_nulls()
    places = found["index"].to_numpy(), found["term"].to_physical().to_numpy()
    entries = np.ones(len(found), np.float32), places
    return sparse.csr_matrix(entries, shape=(n_rows, len(terms))), terms


def _commonest(counts: sparse.csr_matrix, terms: list[str]) -> list[str]:
    """`terms` are sorted, so ties go by the alphabet."""
    n_texts = counts.getnnz(axis=0)
    commonest = np.sort(np.argsort(-n_texts, kind="stable")[:MOST_TERMS])
    return [terms[column] for column in commonest if n_texts[column] > 1]
