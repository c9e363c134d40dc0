"""When two spellings mean the same: names, categories, yes and no, and missing cells."""

import json
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from dosa._utils.targets import TRUTH_OF_WORD

MISSING = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")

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


def as_text(value: object, decimal: str = ".") -> str:
    """A cell of a workbook or of JSON as CSV would hold it.

    >>> [as_text(value, ",") for value in (None, 2.0, 0.5, True, ["a"])]
    ['', '2', '0,5', 'True', '["a"]']
    """
    if isinstance(value, float):
        return spell(value).replace(".", decimal)
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    text = "" if value is None else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()  # half an emoji


def truths(values: Iterable[str]) -> np.ndarray:
    """1 for each word that means yes, 0 for no, and NaN for any other."""
    return np.array([TRUTH_OF_WORD.get(fold(value), np.nan) for value in values])
