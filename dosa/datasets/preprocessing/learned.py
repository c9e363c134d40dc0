"""What the training rows taught about a file's columns. Saved models hold these fields as JSON."""

from dataclasses import dataclass, field
from typing import Any

from dosa.datasets.preprocessing.text import term_names


@dataclass(frozen=True)
class LearnedColumns:
    """The features are the numbers, the categories, the pictures and the words, in that order.

    Attributes
    ----------
    numeric : each numeric column, with the value that fills its missing cells
    yes_no : those of them that held words for yes and no
    categories : each categorical column, with the values that have a 0/1 feature
    defaults : the value of such a column that a sparse file omits; a feature for it would be dense
    layouts : the orders in which a file without names may hold the columns
    has_header : whether the training file named its columns
    pictures : the column of pictures, with the network that embeds them
    vocabularies : each column of free text, with the words that have a feature of their own
    label_names : the labels that it was fitted beside, which name those of a saved model
    ngrams : each column of free text, with its character n-grams; earlier releases had none
    options : those of the training file that later files share, such as `tags` and `sequence`
    labels_at : "row" for a table; for sequences, "sequence" or "step"
    """

    numeric: dict[str, float | None]
    yes_no: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    defaults: dict[str, str] = field(default_factory=dict)
    layouts: list[list[str]] = field(default_factory=list)
    has_header: bool = True
    pictures: dict[str, dict[str, Any]] = field(default_factory=dict)
    vocabularies: dict[str, list[str]] = field(default_factory=dict)
    label_names: list[str] = field(default_factory=list)
    ngrams: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    labels_at: str = "row"

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of an earlier release lacks the later fields."""
        vars(self).update(vars(LearnedColumns({})) | state)

    @property
    def columns(self) -> list[str]:
        """The columns that are needed, in the order of their features."""
        return [*self.numeric, *self.categories, *self.pictures, *self.vocabularies]

    @property
    def feature_kinds(self) -> list[str]:
        """A file's plain numbers are "auto", since they may be counts of words."""
        kinds = ["auto"] * len(self.numeric)
        kinds += ["category"] * sum(map(len, self.categories.values()))
        kinds += ["number"] * sum(network["width"] for network in self.pictures.values())
        return kinds + ["word"] * (len(self.feature_names) - len(kinds))

    @property
    def feature_names(self) -> list[str]:
        names = list(self.numeric)
        for column, values in self.categories.items():
            names += [f"{column}={value}" for value in values]
        for column, network in self.pictures.items():
            names += [f"{column}:{unit}" for unit in range(network["width"])]
        for column, vocabulary in self.vocabularies.items():
            names += term_names(column, vocabulary, self.ngrams.get(column, []))
        return names
