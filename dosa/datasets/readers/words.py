"""When two spellings mean the same: names, categories, yes and no, and missing cells."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

MISSING = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")

_YES = ("1", "yes", "y", "true", "t", "ja", "wahr", "oui", "vrai", "sí", "verdadero")
_NO = ("0", "no", "n", "false", "f", "nein", "falsch", "non", "faux", "falso")
_TRUTH = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
_PLAIN_PUNCTUATION = str.maketrans("‘’“”‐–—−", "''\"\"----")
_DECIMAL = re.compile(r"-?(0|[1-9]\d*)\.\d+")


def fold(text: str) -> str:
    """One spelling for all that differ only in case, spacing, typography or a closing period.

    >>> fold(" Yoda’s  Species. "), fold("2.50")
    ("yoda's species", '2.5')
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION)
    text = " ".join(text.casefold().split())
    if _DECIMAL.fullmatch(text):
        text = text.rstrip("0")
    return text.removesuffix(".") or text


def spell(number: float) -> str:
    """A number as a category."""
    return repr(float(number) + 0.0).removesuffix(".0")


def truths(values: Iterable[str]) -> np.ndarray:
    """1 for each word that means yes, 0 for no, and NaN for any other."""
    return np.array([_TRUTH.get(fold(value), np.nan) for value in values])
