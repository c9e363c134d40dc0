"""What the commands that use a saved model share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dosa._numerics.sequences import pool_steps
from dosa._utils.errors import InputError
from dosa.datasets.options import ReadOptions, labels_xml
from dosa.datasets.preprocessing.preprocessor import Preprocessor
from dosa.datasets.readers.columns import Names, set_aside
from dosa.datasets.readers.detect import read_table
from dosa.datasets.readers.labels import label
from dosa.io.saved_models import load_model


def load_for_files(model_path: Path, file: Path, options: ReadOptions, *, trust_code: bool) -> Any:
    """A saved model whose `preprocessor_` gives the arrays that it takes.

    A model that was fitted on a frame takes its columns by name. One that was fitted on an array
    knows no names, and takes the columns of `file` that are neither labels nor ignored.
    """
    model = load_model(model_path, trust_code=trust_code)
    names = list(getattr(model, "feature_names_in_", []))
    if model.preprocessor_ is None:
        layouts = [names]
        if not names:
            names, columns = _feature_columns(model, file, options)
            layouts = [columns, names]
        model.preprocessor_ = Preprocessor(dict.fromkeys(names), layouts=layouts)
    return model


@contextmanager
def taking_arrays() -> Iterator[list[warnings.WarningMessage]]:
    """Collects warnings, but for the one that arrays lack names: the preprocessor matched those."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        yield caught


def scores_of(model: Any, X: Any, method: str = "decision_function") -> np.ndarray:
    """A row for each row or step, and a column for each label."""
    found = pool_steps(getattr(model, method)(X))
    # A vector's probabilities come as two columns, the positive class last.
    return found.reshape(len(found), -1)[:, -len(model.label_names_) :]


def _feature_columns(model: Any, file: Path, options: ReadOptions) -> tuple[list[str], list[str]]:
    """The names of the features, and of all the file's columns."""
    table = read_table(file, options, needs_labels=False)
    if options.labels or options.tags or table.label_columns or labels_xml(file, None):
        features = label(table, replace(options, missing_labels="no")).features
    else:
        names = Names.of(table)
        others = set_aside(names, options)
        labels = names.match(model.label_names_)
        features = sorted(set(range(len(table.names))).difference(others, labels))
    if len(features) != model.n_features_in_:
        raise InputError(
            f"The model was fitted on {model.n_features_in_} columns without names, but {file} "
            f"has {len(features)}. Name the others in --ignore."
        )
    return [table.names[column] for column in features], table.names
