"""fastText's lines of words, among which those that start with ``__label__`` are the labels."""

import numpy as np

from dosa.datasets.readers.source import Source
from dosa.datasets.readers.table import LIST_SEPARATOR, RawTable, line_error

LABEL_PREFIX = "__label__"
COLUMNS = ["text", LABEL_PREFIX]


def read_fasttext(source: Source) -> RawTable:
    texts: dict[str, int] = {}
    tag_lists: dict[str, int] = {}
    cells, lines = [], []
    for number, words in enumerate(map(str.split, source.lines()), 1):
        text = " ".join(word for word in words if not word.startswith(LABEL_PREFIX))
        if LABEL_PREFIX in text:  # as where a CSV writer has put quotes round the line
            reason = f"{LABEL_PREFIX} is within a word. Delete the quote or whatever precedes it."
            raise line_error(source.path, number, reason)
        tags = [word.removeprefix(LABEL_PREFIX) for word in words if word.startswith(LABEL_PREFIX)]
        listing = "".join(tag.rstrip(",") + LIST_SEPARATOR for tag in tags)
        if words:
            codes = (
                texts.setdefault(text, len(texts)),
                tag_lists.setdefault(listing, len(tag_lists)),
            )
            cells.append(codes)
            lines.append(number)
    return RawTable(
        source.path,
        list(COLUMNS),
        np.array(cells, float),
        categories={0: list(texts), 1: list(tag_lists)},
        lines=np.array(lines),
        tag_column=1,
        text_columns=[0],
    )
