"""A table's labels as 0 and 1: from its columns, from a column of tags, or from a second file."""

from dosa.datasets.readers.labels.selection import Labelled, label

__all__ = ["Labelled", "label"]
